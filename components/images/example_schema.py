"""The schema of the examples, from schemas/examples.pbtxt."""

from importlib import resources

from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2


def whole() -> schema_pb2.Schema:
    text = resources.files("wgan.schemas").joinpath("examples.pbtxt").read_text("utf-8")
    return text_format.Parse(text, schema_pb2.Schema())


def without_pixels() -> schema_pb2.Schema:
    """Returns the schema for StatisticsGen, where pixels, taken as strings, would be slow and say nothing."""
    return schema_pb2.Schema(feature=[feature for feature in whole().feature if feature.name != "pixels"])

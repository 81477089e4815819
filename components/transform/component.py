"""The Transform step."""

from tfx.components import Transform
from tfx.proto import transform_pb2
from tfx.types import BaseChannel

from wgan.components import channels
from wgan.components.transform import preprocessing
from wgan.schemas.settings.sections import Settings


def analysing_transform(settings: Settings, *, examples: BaseChannel, schema: BaseChannel) -> Transform:
    """Returns the stock Transform, set to analyse the training images without writing transformed ones.

    Inputs:
        examples: From ExampleGen.
        schema: Survey's schema, with the pixels.
    Outputs:
        transform_graph: The labels' counts and the pixels' moments, which `preprocessing.read_profile` reads.
    """
    shape = settings.data.shape
    return Transform(
        examples=examples,
        schema=schema,
        # An import path: a module file would be built into a wheel and installed with pip on every run.
        preprocessing_fn=f"{preprocessing.__name__}.{preprocessing.preprocessing_fn.__name__}",
        custom_config={"area": shape.height * shape.width, "channels": shape.channels},
        splits_config=transform_pb2.SplitsConfig(analyze=[channels.TRAIN]),
        materialize=False,
        disable_analyzer_cache=True,
        disable_statistics=True,
    )

"""TFRecord files of tf.train.Example with an encoded image."""

import functools
import itertools
import struct
from collections.abc import Iterator
from typing import IO, Any

from wgan.components.images import names
from wgan.components.images.formats import base
from wgan.components.images.formats.base import (
    MAX_MEMBER_BYTES,
    Index,
    NoImagesError,
    Record,
    Source,
    read_exactly,
)
from wgan.components.images.formats.content import UnreadableError
from wgan.components.images.formats.signatures import is_image, is_tfrecord, tfrecord_checksum

_LABELS = ("image/class/text", "image/class/label", *base.LABEL_COLUMNS)
_RECORDS_TO_PROBE = 20


def read(source: Source) -> Iterator[Record | Index]:
    records = map(_features, _payloads(source.stream))
    first = list(itertools.islice(records, _RECORDS_TO_PROBE))
    encoded = {key for features in first for key in features if is_image(_bytes(features, key))}
    others = sorted({key for features in first for key in features} - encoded)
    if not encoded:
        raise NoImagesError(
            f"none of its features ({base.listed(others)}) is an encoded image, and raw pixels are not read from "
            "TFRecords: name the images that it was made from, or save them as .npz"
        )
    column, label = source.image_column(sorted(encoded)), source.label_column(others, _LABELS)
    if label and not any(_label(features, label) for features in first):
        yield Index("", {}, f"the feature {label} is empty, or has several values for each image")
    origin = f"the feature {label}" if label else ""
    for index, features in enumerate(itertools.chain(first, records)):
        load = functools.partial(_image, features, column)
        yield Record(f"[{index}]", _label(features, label) if label else None, load, origin)


def _label(features: Any, key: str) -> str | None:
    values = _values(features, key)
    return names.one_label(values[0] if len(values) == 1 else values) or None


def _payloads(stream: IO[bytes]) -> Iterator[bytes]:
    """Yields each record's bytes. TensorFlow's own reader takes only paths, not streams."""
    while header := stream.read(12):
        if not is_tfrecord(header):
            raise ValueError("a record's length is damaged")
        (size,) = struct.unpack("<Q", header[:8])
        if size > MAX_MEMBER_BYTES:
            raise ValueError(f"a record of {size:,} bytes is over the limit of {MAX_MEMBER_BYTES:,}")
        payload = read_exactly(stream, size)
        if read_exactly(stream, 4) != tfrecord_checksum(payload):
            raise ValueError("a record's checksum is wrong")
        yield payload


def _features(payload: bytes) -> Any:
    from google.protobuf.message import DecodeError
    from tensorflow.core.example.example_pb2 import Example

    try:
        return Example.FromString(payload).features.feature
    except DecodeError as error:
        raise NoImagesError("its records are not tf.train.Example") from error


def _values(features: Any, key: str) -> list[Any]:
    kind = features[key].WhichOneof("kind") if key in features else None
    return list(getattr(features[key], kind).value) if kind else []


def _bytes(features: Any, key: str) -> bytes:
    return next((value for value in _values(features, key) if isinstance(value, bytes)), b"")


def _image(features: Any, key: str) -> bytes:
    if content := _bytes(features, key):
        return content
    raise UnreadableError(f"it has nothing under {key}")

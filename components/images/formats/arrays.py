"""IDX, .npy and .npz files, streamed in blocks. Pickled arrays are never loaded."""

import functools
import math
import re
import struct
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO, NamedTuple, Protocol

import numpy as np

from wgan.components.images import names, split_names
from wgan.components.images.formats import numbers
from wgan.components.images.formats.base import (
    LABEL_COLUMNS,
    Index,
    NoImagesError,
    Record,
    Source,
    ask_for_labels,
    read_exactly,
)
from wgan.components.images.formats.content import Values
from wgan.components.images.formats.signatures import IDX_TYPES, NPY_MAGIC, is_array
from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.text import excerpt

BLOCK_BYTES = 4 << 20


class Array(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def whole(self) -> np.ndarray: ...
    def blocks(self) -> Iterator[np.ndarray]: ...


class _Stream(NamedTuple):
    stream: IO[bytes]
    shape: tuple[int, ...]
    dtype: np.dtype
    start: int
    fortran: bool = False

    @classmethod
    def open(cls, stream: IO[bytes]) -> "_Stream":
        head = stream.read(16)
        stream.seek(0)
        if not is_array(head):
            raise ValueError("it is neither IDX nor .npy")
        if head.startswith(NPY_MAGIC):
            version = np.lib.format.read_magic(stream)
            if version > (1, 0) and struct.unpack("<8xI", head[:12])[0] > BLOCK_BYTES:
                raise ValueError("its header claims to be longer than any real one")
            header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
            shape, fortran, dtype = header(stream)
            return cls(stream, shape, dtype, stream.tell(), fortran)
        shape = struct.unpack(f">4x{head[3]}I", read_exactly(stream, 4 + 4 * head[3]))
        return cls(stream, shape, np.dtype(IDX_TYPES[head[2]]), stream.tell())

    def whole(self) -> np.ndarray:
        self.stream.seek(self.start)
        values = np.frombuffer(read_exactly(self.stream, math.prod(self.shape) * self.dtype.itemsize), self.dtype)
        return values.reshape(self.shape, order="F" if self.fortran else "C")

    def blocks(self) -> Iterator[np.ndarray]:
        if self.fortran:  # Its images do not lie one after another.
            yield self.whole()
            return
        self.stream.seek(self.start)
        item = math.prod(self.shape[1:]) * self.dtype.itemsize
        per_block = max(1, BLOCK_BYTES // item)
        for first in range(0, self.shape[0], per_block):
            content = read_exactly(self.stream, min(per_block, self.shape[0] - first) * item)
            yield np.frombuffer(content, self.dtype).reshape(-1, *self.shape[1:])


def read_array(source: Source) -> Iterator[Record]:
    return _records(source, "", _Stream.open(source.stream), _Stream.open(source.labels) if source.labels else None, "")


def read_npz(source: Source, archive: zipfile.ZipFile) -> Iterator[Record | Index]:
    arrays = {name.removesuffix(".npy"): _Stream.open(archive.open(name)) for name in archive.namelist()}
    return read_named(source, arrays)


def read_named(source: Source, arrays: Mapping[str, Array]) -> Iterator[Record | Index]:
    """Reads a file of several arrays."""
    if arrays.keys() == {"mu", "sigma"}:
        raise NoImagesError("it holds FID statistics, and no images: name the images that they were computed from")
    candidates = [name for name, array in arrays.items() if _why_not_images(source, array) is None]
    if not source.settings.column:  # If there is a stack of images, any 2-D arrays are probably their features.
        candidates = [name for name in candidates if len(arrays[name].shape) > 2] or candidates
    # Keras's x_train and x_test are parts of one collection, not alternatives.
    parts = len({re.sub("train|test|val(id(ation)?)?", "", name.lower()) for name in candidates}) == 1
    take_all = candidates and parts and not source.settings.column
    chosen = candidates if take_all else [source.image_column(candidates)]
    others = [other for other in arrays if other not in chosen]
    for name in chosen:
        usual = names.label_names(name) + (list(LABEL_COLUMNS) if len(chosen) == 1 else [])
        label = source.label_column(others, usual)
        beside = [other for other in others if arrays[other].shape[:1] == arrays[name].shape[:1]]
        spare = [other for other in beside if other not in (source.settings.split_column, source.settings.group_column)]
        if label is None and len(likely := [other for other in spare if _are_classes(source, arrays[other])]) == 1:
            label = likely[0]
        elif label is None and spare:
            yield Index("", {}, ask_for_labels(spare))
        origin = f"the array {excerpt(label)}" if label else ""
        if label and not _labels(source, arrays[label], arrays[name].shape[0]):
            yield Index("", {}, f"{origin} is pickled, or has several values for each image")
        records = _records(source, f"/{name}", arrays[name], arrays[label] if label else None, origin)
        columns = {other: arrays[other] for other in beside if other != label and len(arrays[other].shape) == 1}
        yield from _with_sides(source, records, columns)


def _with_sides(source: Source, records: Iterator[Record], columns: Mapping[str, Array]) -> Iterator[Record]:
    """Gives the records their split and their group, from the arrays that have a value for each."""

    def values(name: str | None) -> list[str]:
        return (_labels(source, columns[name], columns[name].shape[0]) or []) if name else []

    splits, groups = values(source.split_column(list(columns), values)), values(source.group_column(list(columns)))
    for index, record in enumerate(records):
        yield record._replace(split=splits[index] if splits else "", group=groups[index] if groups else "")


def _are_classes(source: Source, array: Array) -> bool:
    """Whether an array of any name holds text or whole numbers that repeat, unlike ids, measurements and splits."""
    labels = _labels(source, array, array.shape[0]) if len(array.shape) <= 2 else None
    if not labels or (array.dtype.kind == "f" and not all(label.lstrip("-").isdigit() for label in labels)):
        return False
    return 1 < len(set(labels)) <= max(2, len(labels) / 2) and not split_names.are_splits(labels)


def _why_not_images(source: Source, array: Array) -> str | None:
    if array.dtype.kind not in "buif":
        return f"an array of {array.dtype}, not of numbers"
    if len(array.shape) not in (2, 3, 4) or 0 in array.shape:
        return f"an array of shape {array.shape}, such as labels"
    could_be_pixels = array.dtype == np.uint8 or (source.named and array.dtype.kind in "ui")
    if len(array.shape) == 2 and could_be_pixels and array.shape[0] != array.shape[1]:
        rows = next(array.blocks())
        if numbers.are_flat_images(rows, 1) or (source.named and numbers.are_flat_images(rows, 3)):
            return None
    if len(array.shape) == 2 and not source.named:
        return f"an array of shape {array.shape}, which is only read as rows of pixels when data.source names it"
    size = math.prod(source.settings.size or (0,))
    if len(array.shape) == 2 and array.shape[1] not in (size, 3 * size):
        return f"an array of shape {array.shape}; if each row is an image, set data.size to its size"
    return None


def _is_one_image(source: Source, array: Array) -> bool:
    if len(array.shape) != 3 or array.shape[2] in (1, 3, 4):
        return len(array.shape) == 3
    if array.shape[0] in (3, 4) and source.settings.layout is None:
        raise SettingsError(
            f"{source.path} has the shape {array.shape}. Set data.layout: channels-first if that is one colour image, "
            "or channels-last if they are grey ones."
        )
    return array.shape[0] in (3, 4) and source.settings.layout == "channels-first"


def _records(source: Source, prefix: str, array: Array, label_array: Array | None, origin: str) -> Iterator[Record]:
    if reason := _why_not_images(source, array):
        raise NoImagesError(reason)
    single = _is_one_image(source, array)
    if single and array.dtype != np.uint8 and source.settings.range is None:
        raise SettingsError(
            f"{source.path} is a single image, so it is not clear which values are black and white: set data.range."
        )
    count, *dims = (1, *array.shape) if single else array.shape
    axes = numbers.axes(source, tuple(dims))

    def blocks() -> Iterator[np.ndarray]:
        return map(axes.bands, [array.whole()] if single else array.blocks())

    span = numbers.value_range(source, (block[..., :3] for block in blocks()), is_bytes=array.dtype == np.uint8)
    if axes.dims[0 if axes.channels_first else 2] == 4:
        numbers.require_known_bands(source, blocks(), span)
    labels = _labels(source, label_array, count) if label_array else None
    for index, values in enumerate(values for block in blocks() for values in block):
        label = labels[index] if labels else None
        yield Record(f"{prefix}[{index}]", label, functools.partial(Values, values, span), origin if labels else "")


def _labels(source: Source, array: Array, count: int) -> list[str] | None:
    if array.dtype.hasobject:
        return None  # Pickles are never loaded. A conditional run then stops for want of labels.
    values = array.whole()
    if values.ndim == 2 and values.dtype.kind in "buif" and values.shape[1] > 1 and (values.sum(axis=1) == 1).all():
        values = values.argmax(axis=1)  # One-hot.
    if values.ndim > 1 and values.size != len(values):
        return None  # Masks or boxes, which are no classes.
    if values.size != count:
        raise WganError(f"{source.path} has {count:,} images but {values.size:,} labels: fix or remove the labels.")
    return [names.tidy_label(value) for value in values.ravel().tolist()]

"""Writes a collection as TFX's standard Examples: gzipped TFRecords, as schemas/examples.pbtxt describes them."""

import math
import operator
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from wgan.components.images import beam_workers
from wgan.components.images.beam_workers import MakePipeline
from wgan.components.images.decode import packs
from wgan.components.images.manifest import Manifest, Row
from wgan.components.images.split_history import SplitHistory
from wgan.runtime import files
from wgan.runtime.values import digest
from wgan.schemas.records.ingest import ExamplesInfo, IngestReport
from wgan.schemas.records.job import Split
from wgan.schemas.settings.complete import CompleteData
from wgan.schemas.shape import Shape
from wgan.trainer import bitmaps

TRAIN, HELD_OUT = "train", "eval"
INFO_FILE, INGEST_REPORT_FILE, SPLIT_HISTORY_FILE = "examples.json", "account.json", "split_history.npz"
FILE_BYTES = 32 << 20
# A few numbers for each image, which are stored with its example, and which the guard compares between runs.
MEASURES = ("brightness", "contrast", "detail", "saturation", "colour balance")
BLANK_CONTRAST = 4.0  # In grey levels; a dark sensor's noise stays below it.
BLOCK_PIXELS = 1 << 18  # Small enough for the processor's cache.


class _Example(NamedTuple):
    """What a Beam worker needs of a row, which is much quicker to send than the row."""

    key: int
    pack: str
    slot: int
    label: str
    source_height: int
    source_width: int


@dataclass(frozen=True)
class Examples:
    """A folder of examples in our own form: ExampleGen's artifact, or other examples after they are normalised."""

    folder: str

    @classmethod
    def write(
        cls, folder: str, found: Manifest, data: CompleteData, make_pipeline: MakePipeline | None = None
    ) -> "Examples":
        splits = {split_folder(folder, TRAIN): found.train, split_folder(folder, HELD_OUT): found.held_out}
        _write_splits(splits, found.folder, data.shape, make_pipeline)
        labels = Counter(image.label for image in found.train)
        trained = digest([(image.key, image.label if data.conditional else "") for image in found.train])
        ExamplesInfo(shape=data.shape, train_labels=labels, train_digest=trained).write(files.join(folder, INFO_FILE))
        found.ingest_report.write(files.join(folder, INGEST_REPORT_FILE))
        found.split_history.write(files.join(folder, SPLIT_HISTORY_FILE))
        return cls(folder)

    @cached_property
    def info(self) -> ExamplesInfo:
        return ExamplesInfo.read(files.join(self.folder, INFO_FILE))

    @cached_property
    def ingest_report(self) -> IngestReport:
        return IngestReport.read(files.join(self.folder, INGEST_REPORT_FILE))

    @property
    def split_history(self) -> SplitHistory:
        """The side of every image so far, these included."""
        return SplitHistory.read(files.join(self.folder, SPLIT_HISTORY_FILE))

    @property
    def train(self) -> Split:
        return _split(split_folder(self.folder, TRAIN), self.ingest_report.train)

    @property
    def held_out(self) -> Split:
        return _split(split_folder(self.folder, HELD_OUT), self.ingest_report.held_out)


def schema() -> Any:
    """Returns the examples' features, as a Schema of TensorFlow Metadata."""
    from google.protobuf import text_format
    from tensorflow_metadata.proto.v0 import schema_pb2

    text = resources.files("wgan.schemas").joinpath("examples.pbtxt").read_text("utf-8")
    return text_format.Parse(text, schema_pb2.Schema())


def measure(images: np.ndarray) -> dict[str, np.ndarray]:
    """For uint8 [N, H, W, C], returns MEASURES in grey levels, and `blank` as 0 or 1, each [N].

    Grey images have no saturation or colour balance.
    """
    size = max(1, BLOCK_PIXELS // (images.shape[1] * images.shape[2]))
    blocks = [_measure_block(images[start : start + size]) for start in range(0, max(1, len(images)), size)]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def write_train(rows: Sequence[Row], packs_folder: str, shape: Shape, folder: str) -> Split:
    """Writes a training split alone, for training outside any pipeline."""
    written = split_folder(folder, TRAIN)
    _write_splits({written: rows}, packs_folder, shape, None)
    return _split(written, len(rows))


def split_folder(folder: str, split: str) -> str:
    return files.join(folder, f"Split-{split}")


def _split(folder: str, count: int) -> Split:
    return Split(files=tuple(files.join(folder, name) for name in files.names(folder)), count=count)


def _write_splits(
    splits: Mapping[str, Sequence[Row]], packs_folder: str, shape: Shape, make_pipeline: MakePipeline | None
) -> None:
    """Writes each split's images to the folder that is its key. The files sort in the images' order."""
    work = [part for folder, rows in splits.items() for part in _parts(folder, rows, shape)]
    pipeline = make_pipeline() if make_pipeline else beam_workers.local_pipeline()
    beam_workers.run_each(pipeline, "WriteExamples", _write_file, work, packs_folder, shape)


def _parts(folder: str, rows: Sequence[Row], shape: Shape) -> Iterator[tuple[str, list[_Example]]]:
    """Yields each file's path and images. An empty split gets one too, as TFX refuses a folder with none."""
    per_file = max(1, FILE_BYTES // max(math.prod(shape.dims), 1024))
    needed = operator.attrgetter(*_Example._fields)
    starts = range(0, max(1, len(rows)), per_file)
    for number, start in enumerate(starts):
        name = f"data_tfrecord-{number:05d}-of-{len(starts):05d}.gz"
        yield files.join(folder, name), list(map(_Example._make, map(needed, rows[start : start + per_file])))


def _write_file(part: tuple[str, list[_Example]], packs_folder: str, shape: Shape) -> None:
    import tensorflow as tf

    path, rows = part
    images = packs.read_pixels(packs_folder, rows, shape)
    measured = {name: values.tolist() for name, values in measure(images).items()}
    files.make_folder(path.rpartition("/")[0])
    # One message is filled in again and again, which is several times faster than building each anew.
    example = tf.train.Example()
    features = example.features.feature
    pixels, label = (features[name].bytes_list.value for name in ("pixels", "label"))
    height, width = (features[name].int64_list.value for name in ("source_height", "source_width"))
    numbers = [(features[name].float_list.value, values) for name, values in measured.items()]
    with tf.io.TFRecordWriter(path, tf.io.TFRecordOptions("GZIP", compression_level=1)) as writer:
        for place, row in enumerate(rows):
            pixels[:], label[:] = [images[place].tobytes()], [row.label.encode()]
            height[:], width[:] = [row.source_height], [row.source_width]
            for feature, values in numbers:
                feature[:] = [values[place]]
            writer.write(example.SerializeToString())


def _measure_block(images: np.ndarray) -> dict[str, np.ndarray]:
    bands = np.moveaxis(bitmaps.on_grey(images), 3, 0).astype(np.float32, order="C")
    grey = bands.mean(axis=0)
    found = {
        "brightness": grey.mean(axis=(1, 2)),
        "contrast": grey.std(axis=(1, 2)),
        "detail": sum(np.abs(np.diff(grey, axis=axis)).mean(axis=(1, 2)) for axis in (1, 2)) / 2,
    }
    if len(bands) == 3:
        found["saturation"] = np.ptp(bands, axis=0).mean(axis=(1, 2))
        found["colour balance"] = (bands[0] - bands[2]).mean(axis=(1, 2))
    return found | {"blank": (found["contrast"] < BLANK_CONTRAST).astype(np.float32)}

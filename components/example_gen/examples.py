"""Writes a collection as TFX's standard Examples: gzipped TFRecords, as schemas/examples.pbtxt describes them."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wgan.components.example_gen import beam_workers, packs
from wgan.components.example_gen.beam_workers import MakePipeline
from wgan.components.example_gen.packs import PackedImage
from wgan.schemas.records.job import DataProfile, Split
from wgan.schemas.settings.sections import DataSettings
from wgan.schemas.shape import Shape
from wgan.schemas.support import files

FILE_BYTES = 32 << 20

Pictures = Sequence[PackedImage]


def write(splits: Mapping[str, Pictures], packs_folder: str, shape: Shape, make_pipeline: MakePipeline | None) -> None:
    """Writes each split's pictures to the folder that is its key. The files sort in the pictures' order."""
    work = [part for folder, pictures in splits.items() for part in _parts(folder, pictures, shape)]
    pipeline = make_pipeline() if make_pipeline else beam_workers.local_pipeline()
    beam_workers.run_each(pipeline, "WriteExamples", _write_file, work, packs_folder, shape)


def split(folder: str, count: int) -> Split:
    return Split(files=tuple(files.join(folder, name) for name in files.names(folder)), count=count)


def for_job(
    train: Pictures, held_out: Pictures, packs_folder: str, settings: DataSettings, folder: str
) -> dict[str, Any]:
    """Writes examples, and returns a job's `train`, `held_out` and `profile`, without ExampleGen and Transform."""
    parts = {"train": train, "held_out": held_out}
    write({files.join(folder, name): part for name, part in parts.items()}, packs_folder, settings.shape, None)
    sample = train[: max(1, FILE_BYTES // math.prod(settings.shape.dims))]
    pixels = packs.scaled(packs.read_pixels(packs_folder, sample, settings.shape)).reshape(-1, settings.shape.channels)
    counts = Counter(picture.label or "" for picture in train if settings.conditional)
    profile = DataProfile.of(settings.shape, pixels.mean(axis=0, dtype=float), pixels.std(axis=0, dtype=float), counts)
    return {"profile": profile, **{name: split(files.join(folder, name), len(part)) for name, part in parts.items()}}


def _parts(folder: str, pictures: Pictures, shape: Shape) -> Iterator[tuple[str, Pictures]]:
    """Yields each file's path and pictures. An empty split gets one too, as TFX refuses a folder with none."""
    per_file = max(1, FILE_BYTES // max(math.prod(shape.dims), 1024))
    starts = range(0, max(1, len(pictures)), per_file)
    for number, start in enumerate(starts):
        name = f"data_tfrecord-{number:05d}-of-{len(starts):05d}.gz"
        yield files.join(folder, name), pictures[start : start + per_file]


def _write_file(part: tuple[str, Pictures], packs_folder: str, shape: Shape) -> None:
    import tensorflow as tf

    path, pictures = part
    images = packs.read_pixels(packs_folder, pictures, shape)
    brightness = images.mean(axis=(1, 2, 3)) / 255
    files.make_folder(path.rpartition("/")[0])
    with tf.io.TFRecordWriter(path, tf.io.TFRecordOptions("GZIP", compression_level=1)) as writer:
        for picture, pixels, level in zip(pictures, images, brightness, strict=True):
            example = tf.train.Example()
            features = example.features.feature
            features["pixels"].bytes_list.value.append(pixels.tobytes())
            features["label"].bytes_list.value.append((picture.label or "").encode())
            features["source_height"].int64_list.value.append(picture.source_height)
            features["source_width"].int64_list.value.append(picture.source_width)
            features["brightness"].float_list.value.append(level)
            writer.write(example.SerializeToString())

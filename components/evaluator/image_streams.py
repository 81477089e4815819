"""Streams of images, boiled down to what scoring needs so that memory does not grow with their size."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wgan.components.evaluator.feature_cache import FeatureCache
from wgan.components.evaluator.metrics.distances import PAIRWISE_LIMIT
from wgan.components.evaluator.models import Model, batch_size
from wgan.components.example_gen import packs
from wgan.components.example_gen.similarity import shrink
from wgan.schemas.records.job import Shape, Split
from wgan.schemas.support import events
from wgan.trainer import data

SMALL_SIDE = 32
SHOWN = 64

PixelBatch = tuple[np.ndarray, np.ndarray]  # uint8 images [N, H, W, C], and their labels as strings [N].
Stream = Callable[
    [], Iterator[PixelBatch]
]  # Each call starts again, in the same order, and any start is a fair sample.


@dataclass(frozen=True)
class Sample:
    features: np.ndarray
    labels: np.ndarray
    small: np.ndarray  # The first PAIRWISE_LIMIT images, at most SMALL_SIDE on a side.
    shown: np.ndarray  # The first SHOWN, whole.

    def __len__(self) -> int:
        return len(self.labels)

    def of(self, classes: tuple[str, ...]) -> "Sample":
        rows = among(self.labels, classes)
        if rows.all():
            return self
        return Sample(*(part[rows[: len(part)]] for part in (self.features, self.labels, self.small, self.shown)))


def among(labels: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    """Which labels are of these classes; all, if there are none."""
    return np.isin(labels, classes) if classes else np.ones(len(labels), bool)


def stored(split: Split, shape: Shape) -> Stream:
    def stream() -> Iterator[PixelBatch]:
        for records in data.in_order(split).batch(batch_size(shape)):
            pixels, labels = data.parse(records, shape)
            yield pixels.numpy(), np.array([label.decode() for label in labels.numpy()])

    return stream


def packed(folder: str, pictures: Sequence[packs.PackedImage], shape: Shape) -> Stream:
    def stream() -> Iterator[PixelBatch]:
        size = batch_size(shape)
        for part in (pictures[start : start + size] for start in range(0, len(pictures), size)):
            yield packs.read_pixels(folder, part, shape), np.array([picture.label or "" for picture in part])

    return stream


def generated(model: Model, seeds: np.ndarray, labels: np.ndarray, shape: Shape) -> Iterator[PixelBatch]:
    size = batch_size(shape)
    for start in range(0, len(seeds), size):
        place = slice(start, start + size)
        yield model.images(seeds[place], labels[place].tolist()), labels[place]


def limited(batches: Iterable[PixelBatch], count: int, classes: tuple[str, ...] = ()) -> Iterator[PixelBatch]:
    """The first `count` images; with classes, only of those."""
    for images, labels in batches:
        wanted = np.flatnonzero(among(labels, classes))[:count]
        if len(wanted):
            yield images[wanted], labels[wanted]
        count -= len(wanted)
        if count <= 0:
            return


def smaller(images: np.ndarray) -> np.ndarray:
    _, height, width, _ = images.shape
    scale = min(1.0, SMALL_SIDE / max(height, width))
    return shrink(images, max(1, round(height * scale)), max(1, round(width * scale)))


def collect(name: str, batches: Iterable[PixelBatch], expected: int, cache: FeatureCache) -> Sample:
    keys, features, labels, small, shown = [], [], [], [], []
    done, began = 0, time.monotonic()
    for images, batch_labels in batches:
        batch_keys, batch_features = cache.features(images)
        keys.append(batch_keys)
        features.append(batch_features)
        labels.append(batch_labels)
        if done < PAIRWISE_LIMIT:
            small.append(smaller(images[: PAIRWISE_LIMIT - done]))
        if done < SHOWN:
            shown.append(images[: SHOWN - done])
        done += len(images)
        events.progress(
            f"Features of {name} images", done, expected, (time.monotonic() - began) * (expected / done - 1)
        )
    if not done:
        return Sample(*[np.empty(0)] * 4)
    sample = Sample(*map(np.concatenate, (features, labels, small, shown)))
    cache.keep(name, np.concatenate(keys), sample.features)
    return sample

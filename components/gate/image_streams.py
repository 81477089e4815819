"""Streams of images, and their reduction to features, so that memory does not grow with the images' size.

Features are cached by each image's content, so that a run computes them only for new images.
"""

import contextlib
import hashlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from wgan.components.gate.metrics.distances import PAIRWISE_LIMIT
from wgan.components.gate.metrics.pixels import detail
from wgan.components.images.decode import packs
from wgan.components.images.manifest import Manifest, Row
from wgan.components.images.similarity import shrink, size_within
from wgan.runtime import events, files
from wgan.schemas.records.job import Split
from wgan.schemas.shape import Shape
from wgan.trainer.exported import ExportedModel, batch_size

KEPT_SETS = ("held-out", "train", "class", "champion", "candidate")


class FeatureCache:
    """Keeps the latest of each of KEPT_SETS, which bounds its size. A pushed candidate is the next champion."""

    def __init__(self, extract: Callable[[np.ndarray], np.ndarray], folder: str | None) -> None:
        self._extract = extract
        self._paths = {name: f"{folder}/{name}.safetensors" for name in KEPT_SETS} if folder else {}
        self._known: dict[bytes, np.ndarray] = {}
        for path in filter(files.exists, self._paths.values()):
            self._load(path)

    def features(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For uint8 [N, H, W, C]: the images' keys [N, 16] and their features [N, D]."""
        shape = str(images.shape[1:]).encode()
        keys = [hashlib.sha256(shape + image.tobytes()).digest()[:16] for image in images]
        missing = [index for index, key in enumerate(keys) if key not in self._known]
        if missing:
            self._known.update(zip((keys[index] for index in missing), self._extract(images[missing]), strict=True))
        return np.frombuffer(b"".join(keys), np.uint8).reshape(-1, 16), np.stack([self._known[key] for key in keys])

    def keep(self, name: str, keys: np.ndarray, features: np.ndarray) -> None:
        if name in self._paths:
            arrays = {"keys": keys, "features": features, "checksum": _checksum(keys, features)}
            files.write(self._paths[name], safetensors.numpy.save(arrays))

    def _load(self, path: str) -> None:
        with contextlib.suppress(safetensors.SafetensorError, KeyError):  # Damaged ones are computed again.
            stored = safetensors.numpy.load(files.read(path))
            if np.array_equal(stored["checksum"], _checksum(stored["keys"], stored["features"])):
                self._known.update(zip(map(bytes, stored["keys"]), stored["features"], strict=True))


def _checksum(keys: np.ndarray, features: np.ndarray) -> np.ndarray:
    return np.frombuffer(hashlib.sha256(keys.tobytes() + features.tobytes()).digest(), np.uint8)


SMALL_SIDE = 32
SHOWN = 64
GOLDEN_RATIO = (1 + 5**0.5) / 2

PixelBatch = tuple[np.ndarray, np.ndarray]  # uint8 images [N, H, W, C], and their labels as strings [N].
# Each call starts again, in the same order. That order is random, so any prefix is a fair sample.
Stream = Callable[[], Iterator[PixelBatch]]


class RealImages(NamedTuple):
    shape: Shape
    train: Stream
    held_out: Stream
    held_out_count: int
    train_count: int

    @classmethod
    def of_splits(cls, train: Split, held_out: Split, shape: Shape) -> "RealImages":
        return cls(shape, stored(train, shape), stored(held_out, shape), held_out.count, train.count)

    @classmethod
    def of_collection(cls, found: Manifest, shape: Shape) -> "RealImages":
        train, held_out = (partial(packed, found.folder, part, shape) for part in (found.train, found.held_out))
        return cls(shape, train, held_out, len(found.held_out), len(found.train))


@dataclass(frozen=True)
class EmbeddedImages:
    features: np.ndarray
    labels: np.ndarray
    detail: np.ndarray
    small: np.ndarray  # The first PAIRWISE_LIMIT images, at most SMALL_SIDE on a side.
    shown: np.ndarray  # The first 2 * SHOWN, whole, so that some can be left out.

    def __len__(self) -> int:
        return len(self.labels)

    def shown_without(self, left_out: np.ndarray) -> np.ndarray:
        """Returns up to SHOWN of the first images, skipping those that the mask marks."""
        return self.shown[~left_out[: len(self.shown)]][:SHOWN]

    def of(self, classes: tuple[str, ...]) -> "EmbeddedImages":
        rows = among(self.labels, classes)
        if rows.all():
            return self
        return EmbeddedImages(**{name: part[rows[: len(part)]] for name, part in vars(self).items()})


def among(labels: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    """Returns a mask of the labels that are among `classes`. With no classes, all are."""
    return np.isin(labels, classes) if classes else np.ones(len(labels), bool)


def labels_for_seeds(real_labels: np.ndarray, count: int) -> np.ndarray:
    """A label for each of the seeds 0 to `count` - 1, with the classes in the shares that `real_labels` has.

    The multiples of the golden ratio spread evenly over 0 to 1, so every prefix has those shares too. When images are
    added, most seeds keep their label, so the cached features of the champion's images still serve.
    """
    places = np.arange(count) * GOLDEN_RATIO % 1
    return np.sort(real_labels)[(places * len(real_labels)).astype(int)]


def stored(split: Split, shape: Shape) -> Stream:
    from wgan.trainer import data  # `wgan generate` uses this module too, and should not wait for TensorFlow.

    def stream() -> Iterator[PixelBatch]:
        for records in data.in_order(split).batch(batch_size(shape)):
            pixels, labels = data.parse(records, shape)
            yield pixels.numpy(), np.array([label.decode() for label in labels.numpy()])

    return stream


def packed(folder: str, rows: Sequence[Row], shape: Shape) -> Iterator[PixelBatch]:
    size = batch_size(shape)
    for part in (rows[start : start + size] for start in range(0, len(rows), size)):
        yield packs.read_pixels(folder, part, shape), np.array([row.label for row in part])


def generated(model: ExportedModel, seeds: np.ndarray, labels: np.ndarray, shape: Shape) -> Iterator[PixelBatch]:
    size = batch_size(shape)
    for start in range(0, len(seeds), size):
        place = slice(start, start + size)
        yield model.images(seeds[place], labels[place].tolist()), labels[place]


def limited(batches: Iterable[PixelBatch], count: int, classes: tuple[str, ...] = ()) -> Iterator[PixelBatch]:
    """Yields the first `count` images, of the given classes if there are any."""
    for images, labels in batches:
        wanted = np.flatnonzero(among(labels, classes))[:count]
        if len(wanted):
            yield images[wanted], labels[wanted]
        count -= len(wanted)
        if count <= 0:
            return


def smaller(images: np.ndarray) -> np.ndarray:
    return shrink(images, *size_within(images, SMALL_SIDE))


def copy_targets(batches: Iterable[PixelBatch], total: int) -> Iterator[np.ndarray]:
    """Yields training images at the size at which copies are looked for, and shows the progress."""
    done = 0
    for images, _ in batches:
        yield smaller(images)
        events.progress("Looking for copies of training images", done := done + len(images), total, 0)


def embed(name: str, batches: Iterable[PixelBatch], expected: int, cache: FeatureCache) -> EmbeddedImages:
    """Computes the features of a stream, and caches them under `name`. `expected` is for showing progress."""
    keys: list[np.ndarray] = []
    parts: dict[str, list[np.ndarray]] = {field.name: [] for field in fields(EmbeddedImages)}
    done, began = 0, time.monotonic()
    for images, batch_labels in batches:
        batch_keys, batch_features = cache.features(images)
        keys.append(batch_keys)
        parts["features"].append(batch_features)
        parts["labels"].append(batch_labels)
        parts["detail"].append(detail(images))
        if done < PAIRWISE_LIMIT:
            parts["small"].append(smaller(images[: PAIRWISE_LIMIT - done]))
        if done < 2 * SHOWN:
            parts["shown"].append(images[: 2 * SHOWN - done])
        done += len(images)
        seconds_left = (time.monotonic() - began) * (expected / done - 1)
        events.progress(f"Features of {name} images", done, expected, seconds_left)
    sample = EmbeddedImages(**{field: np.concatenate(part) if done else np.empty(0) for field, part in parts.items()})
    if done:
        cache.keep(name, np.concatenate(keys), sample.features)
    return sample

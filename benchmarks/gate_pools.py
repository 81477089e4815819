"""The images that benchmarks/gate.py draws its trials from: real ones, a model's, and those of spoilt models."""

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import photo_set
from photo_set import Photos
from scipy import ndimage

from wgan.components.gate import classes, evaluation, image_streams
from wgan.components.gate.metrics import copying
from wgan.components.gate.metrics.pixels import detail
from wgan.runtime import code, files
from wgan.trainer.exported import ExportedModel

# isort: split
import tensorflow as tf

SETTINGS = photo_set.settings().evaluate
FEWEST_HELD_OUT = 25  # Every draw has the class shares of this many images.


def cached(name: str, images: np.ndarray, compute: Callable[[], np.ndarray]) -> np.ndarray:
    key = hashlib.sha256(images.tobytes()).hexdigest()[:12]
    path = Path(files.cache_path("benchmarks", code.VERSION, f"{name}-{key}.npy"))
    if not path.exists():
        np.save(path, compute())
    return np.load(path)


class RememberingExtractor:
    """Computes each image's features once, and keeps those of whole pools in the user's cache."""

    def __init__(self) -> None:
        self._extract = evaluation.load_extractor(SETTINGS)
        self._known: dict[bytes, np.ndarray] = {}
        self.name = self._extract.name

    def __call__(self, images: np.ndarray) -> np.ndarray:
        if new := {image.tobytes(): image for image in images if image.tobytes() not in self._known}:
            self._known.update(zip(new, self._extract(np.stack([*new.values()])), strict=True))
        return np.stack([self._known[image.tobytes()] for image in images])

    def of_pool(self, images: np.ndarray) -> np.ndarray:
        features = cached(self.name, images, lambda: self(images))
        self._known.update(zip(map(np.ndarray.tobytes, images), features, strict=True))
        return features


@dataclasses.dataclass(frozen=True, eq=False)
class Pool:
    images: np.ndarray
    labels: np.ndarray
    features: np.ndarray
    small: np.ndarray
    near: copying.Neighbours
    detail: np.ndarray

    def sample(self, rows: slice | np.ndarray = np.s_[:]) -> classes.Sample:
        return classes.Sample(self.labels[rows], self.features[rows], self.small[rows], self.near.part(rows))


class Pools:
    def __init__(self, archive: Path) -> None:
        self.train, self._unseen = photo_set.read(archive)
        self._tenth, self._third, self.model = photo_set.one_long_run(archive)
        self.extract = RememberingExtractor()
        self.small_train = image_streams.smaller(self.train.images)
        # No image of the smallest class is held out, so the pooled scores miss it, as they would a rare one.
        self.rare = Counter(self.train.labels).most_common()[-1][0]
        others = self._unseen.labels[self._unseen.labels != self.rare]
        self.shares = image_streams.labels_for_seeds(others, FEWEST_HELD_OUT)
        pooled = image_streams.labels_for_seeds(self.shares, SETTINGS.samples)
        self.class_counts = classes.wanted(self.model.classes, SETTINGS.samples)
        self.class_seeds, class_labels = classes.seeds(pooled, self.class_counts)
        self.labels = np.tile(np.concatenate([pooled, class_labels[self.class_seeds >= len(pooled)]]), 2)
        self._made: dict[str, Pool] = {}

    @cached_property
    def real(self) -> Pool:
        return self._pool(*self._unseen)

    @cached_property
    def real_with_twins(self) -> Pool:
        """One image in ten is the mirror image of a training image, as if the split had missed it."""
        images, labels = self._unseen
        twins = _of_same_classes(self.train, labels)[:, :, ::-1]
        return self._pool(np.where(np.arange(len(labels))[:, None, None, None] % 10, images, twins), labels)

    @cached_property
    def train_of_each_class(self) -> Pool:
        [(images, labels)] = classes.first_images([self.train], self.class_counts)
        return self._pool(images, labels, own=len(images))

    def generated(self, kind: str) -> Pool:
        if kind not in self._made:
            self._made[kind] = self._pool(self._images(kind), self.labels)
        return self._made[kind]

    def _images(self, kind: str) -> np.ndarray:
        labels = self.labels
        if model := {"model": self.model, "third": self._third, "tenth": self._tenth}.get(kind):
            return _generated(model, labels)
        images, copies = self.generated("model").images, _of_same_classes(self.train, labels)
        random, number = np.random.default_rng(0), np.arange(len(labels))[:, None, None, None]
        (first, _), (second, _) = Counter(labels).most_common(2)
        exchanged = np.where(labels == first, second, np.where(labels == second, first, labels))
        rare = (labels == self.rare)[:, None, None, None]
        spoilt = {
            "one-class-copied": lambda: np.where(rare, copies + 4 * random.standard_normal(images.shape), images),
            "one-class-collapsed": lambda: np.where(rare, _of_same_classes(Photos(images, labels), labels, 2), images),
            "blurred": lambda: ndimage.gaussian_filter(images.astype(float), (0, 0.6, 0.6, 0)),
            "noisy": lambda: images + 4 * random.standard_normal(images.shape),
            "truncated": lambda: _truncated(self.model, labels),
            "half-collapsed": lambda: np.where(number % 2, images, _of_same_classes(Photos(images, labels), labels, 2)),
            "copying": lambda: np.where(number % 5, images, copies),
            "mirror-copying": lambda: np.where(
                number % 5, images, ndimage.shift(copies[:, :, ::-1], (0, 2, -3, 0), order=0, mode="nearest")
            ),
            "labels-shuffled": lambda: random.permutation(images),
            "labels-exchanged": lambda: _generated(self.model, exchanged),
        }
        return spoilt[kind]()

    def _pool(self, images: np.ndarray, labels: np.ndarray, own: int = 0) -> Pool:
        images = np.rint(images).clip(0, 255).astype(np.uint8)
        small = image_streams.smaller(images)
        near = copying.neighbours(small, [self.small_train], own)
        return Pool(images, labels, self.extract.of_pool(images), small, near, detail(images))


def _generated(model: ExportedModel, labels: np.ndarray) -> np.ndarray:
    made = image_streams.generated(model, np.arange(len(labels)), labels, model.shape)
    return np.concatenate([images for images, _ in made])


def _truncated(model: ExportedModel, labels: np.ndarray) -> np.ndarray:
    latents = 0.8 * model.signatures["latents"](seed=tf.range(len(labels), dtype=tf.int64))["latent"].numpy()
    parts = zip(np.array_split(latents, 40), np.array_split(labels, 40), strict=True)
    render = model.signatures["pixels"]
    return np.concatenate([render(latent=tf.constant(z), label=tf.constant(y.tolist()))["images"] for z, y in parts])


def _of_same_classes(photos: Photos, labels: np.ndarray, among_first: int | None = None) -> np.ndarray:
    """For each label, one of `photos` that has it."""
    random = np.random.default_rng(0)
    return photos.images[[random.choice(np.flatnonzero(photos.labels == label)[:among_first]) for label in labels]]

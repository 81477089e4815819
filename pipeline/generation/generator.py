"""An exported model as people use it: in NumPy arrays, and through its quick form if it has one."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from wgan.components.store import versions
from wgan.pipeline.generation import selection
from wgan.runtime import events, files
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.job import QUICK_FILE
from wgan.schemas.records.runs import CARD_FILE, Card
from wgan.schemas.settings import machines
from wgan.trainer import bitmaps, quick_form, quiet
from wgan.trainer import seeds as seed_rule
from wgan.trainer.exported import ExportedModel, batch_size

RUN_PIXELS = 1 << 14  # In one run of the network. Its layers then stay in the processor's cache.
MAX_SAMPLE_BYTES = 4 << 30
MAX_SHOWN = 256


class Images(np.ndarray):
    """uint8 images [N, H, W, C]. It is a plain array, except that a notebook shows it as a sheet."""

    def _repr_png_(self) -> bytes | None:
        images = np.asarray(self[None] if self.ndim == 3 else self)
        if images.dtype != np.uint8 or images.ndim != 4 or images.shape[3] not in (1, 3, 4) or not images.size:
            return None
        return bitmaps.png(bitmaps.sheet(images[:MAX_SHOWN]))

    def __array_wrap__(self, array: np.ndarray, context: object = None, return_scalar: bool = False) -> np.ndarray:
        return np.asarray(array)[()]  # What is computed from images is an ordinary array or number.


class Generator(ExportedModel):
    """A loaded model. It has the `labels` of its classes, the `shape` of its images, and its `version`."""

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self.labels = self.classes
        self.card = Card.read_if_valid(files.join(folder, CARD_FILE))  # None for a model that was never pushed.
        self.version = self.card.version if self.card else None
        self._run = self._runtime()

    def sample(self, count: int = 64, *, label: str | None = None, seed: int = 0, truncation: float = 1) -> Images:
        """Returns the uint8 images [count, H, W, C] of the seeds from `seed` on. None is tested for being a copy.

        Args:
            count: How many images.
            label: A conditional model's class. By default, each seed draws a class by its share.
            seed: The first seed.
            truncation: From 0 to 1. Lower values give more typical images, with less variety.
        """
        self._require(count, [seed], [label], truncation)
        selection.require_seeds(seed, count)
        latents, labels = self.latents(seed + np.arange(count), [label or ""] * count, truncation)
        return self.pixels(latents, labels).view(Images)

    def interpolate(
        self,
        seed: int,
        to_seed: int,
        count: int = 8,
        *,
        label: str | None = None,
        to_label: str | None = None,
        truncation: float = 1,
    ) -> Images:
        """Returns `count` images from one seed's to another's. If their classes differ, the classes blend too.

        Args:
            seed: The first image's seed.
            to_seed: The last image's.
            count: How many images, with both ends.
            label: A conditional model's class. By default, each seed draws a class by its share.
            to_label: The last image's class. By default, `label`.
            truncation: As in `sample`.
        """
        self._require(count, [seed, to_seed], [label, to_label], truncation)
        ends = self.latents(np.array([seed, to_seed]), [label or "", to_label or label or ""], truncation)
        return self.between(*ends, np.linspace(0, 1, count)).view(Images)

    def _repr_png_(self) -> bytes | None:
        return self.sample()._repr_png_()

    @cached_property
    def identity(self) -> str:
        """Eight characters that tell this model from others. A rollback's copy has those of its original."""
        return (self.card.digest if self.card else versions.model_digest(self.folder))[:8]

    def require_label(self, label: str) -> None:
        if label not in self.classes:
            shown = ", ".join(self.classes[:50]) + (", and more" if len(self.classes) > 50 else "")
            has = f"its labels are {shown}" if self.classes else "it was trained without data.conditional"
            name = label if isinstance(label, str) else f"{label!r}, since labels are strings"
            raise SettingsError(f"The model has no label {name:.200}: {has}.")

    def latents(self, seeds: np.ndarray, labels: Sequence[str], truncation: float = 1) -> tuple[np.ndarray, list[str]]:
        """Returns the seeds' latents, and the labels with each empty one replaced by the class that its seed draws.

        Truncation scales the latents towards their mean, zero, which trades variety for typical images.
        """
        shares, names = self.training.profile.class_shares, self.classes or ("",)
        latents, drawn = seed_rule.draw(np, np.asarray(seeds, np.int64), self.latent_size, shares)
        filled = [label or names[index] for label, index in zip(labels, drawn, strict=True)]
        return latents * np.float32(truncation), filled

    def pixels(self, latents: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        """uint8 [N, H, W, C]. Each label is one of the classes, or is empty if the model has none."""
        return self._render("images", latents, self._one_hot(labels))

    def floats(self, latents: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        """The same images before they are rounded, in [-1, 1]."""
        return self._render("floats", latents, self._one_hot(labels))

    def images(self, seeds: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        return self.pixels(*self.latents(seeds, labels))

    def class_numbers(self, labels: Sequence[str]) -> np.ndarray:
        return np.array([self._numbers[label] for label in labels], np.int32)

    def batches(self, count: int) -> Iterator[slice]:
        """Cuts a number of images into as many as are held at a time."""
        size = batch_size(self.shape)
        return (slice(start, start + size) for start in range(0, count, size))

    def draw(
        self, seeds: np.ndarray, labels: Sequence[str], truncation: float
    ) -> Iterator[tuple[np.ndarray, list[str]]]:
        """Yields the seeds' images a batch at a time, with the labels that they were drawn with."""
        for batch in self.batches(len(seeds)):
            latents, drawn = self.latents(seeds[batch], labels[batch], truncation)
            yield self.pixels(latents, drawn), drawn

    def between(self, ends: np.ndarray, labels: Sequence[str], shares: np.ndarray) -> np.ndarray:
        """Returns the images at these shares of the way from one latent to another. Their classes blend."""
        weights = np.stack([1 - shares, shares], axis=1) @ self._one_hot(labels)
        return self._render("images", slerp(ends[0], ends[1], shares), weights)

    def _runtime(self) -> quick_form.Runtime:
        if files.exists(path := files.join(self.folder, QUICK_FILE)):
            with self._loading():
                return quick_form.load(files.read(path))
        events.note(f"The model in {self.folder} has no quick form, so it is loaded with TensorFlow.")
        quiet.import_tensorflow()
        from wgan.trainer import converters

        return converters.in_tensorflow(self)

    def _render(self, output: str, latents: np.ndarray, weights: np.ndarray) -> np.ndarray:
        latents, weights = latents.astype(np.float32), weights.astype(np.float32)
        images = np.empty((len(latents), *self.shape.dims), np.uint8 if output == "images" else np.float32)
        size = math.ceil(RUN_PIXELS / (self.shape.height * self.shape.width))

        def render(start: int) -> None:
            rows = slice(start, start + size)
            images[rows] = self._run(output, {"latent": latents[rows], "class_weights": weights[rows]})

        starts = range(0, len(latents), size)
        if len(starts) == 1:  # Starting a thread takes longer than a few small images do.
            render(0)
        else:
            with ThreadPoolExecutor(machines.cores()) as pool:
                list(pool.map(render, starts))
        return images

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.classes or [""])}

    def _one_hot(self, labels: Sequence[str]) -> np.ndarray:
        return self.class_numbers(labels)[:, None] == np.arange(len(self._numbers))

    def _require(self, count: int, seeds: list[int], labels: list[str | None], truncation: float) -> None:
        most = MAX_SAMPLE_BYTES // (math.prod(self.shape.dims) + 64 * self.latent_size)
        selection.require_whole("count", count, 1, most)
        selection.checked_truncation(truncation, "truncation")
        for seed in seeds:
            selection.require_whole("seed", seed, 0, selection.HIGHEST_SEED)
        for label in labels:
            if label is not None:
                self.require_label(label)


def slerp(a: np.ndarray, b: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Spherical interpolation (White 2016): a straight line would pass through latents shorter than any trained on."""
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    angle = np.arccos(np.clip(a @ b / lengths, -1, 1)) if lengths else 0
    weights = np.stack([1 - shares, shares], axis=1)
    if np.sin(angle) > 1e-3:
        weights = np.sin(weights * angle) / np.sin(angle)
    return (weights @ np.stack([a, b])).astype(np.float32)

"""Finds the latents whose images are nearest to given ones, by gradient descent (Karras et al. 2020, section 5).

The distance is a mean squared difference: of the pixels and, if the model was trained with a backbone, of that
network's features, without which a rose comes out as a red blot. Each difference is also averaged over larger and
larger areas, which forgives a detail that is slightly out of place. A small penalty on the latent's length keeps the
search among the latents that the model was trained on.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wgan.components.images.decode.packs import scaled
from wgan.pipeline.generation.generator import Generator
from wgan.runtime.errors import WganError
from wgan.schemas.records.job import Weights
from wgan.trainer.backbones import stages

CANDIDATES = 256  # Seeds, of which the nearest images give the starts.
STARTS = 4
TRIAL_STEPS, FINAL_STEPS = 6, 50  # For every start, and then for the best of them.
PIXELS_AT_ONCE = 1 << 16  # Of the images that are projected together.
RATE = 0.3
FEATURE_WEIGHT = 2
LENGTH_WEIGHT = 0.3

Views = list[tf.Tensor]  # Of a batch of images: their pixels, and their features at each stage. Each is [N, H, W, C].


class Found(NamedTuple):
    latent: np.ndarray
    label: str  # Empty for a model without classes.
    image: np.ndarray


class Projector:
    def __init__(self, model: Generator, label: str | None, backbone: Weights | None) -> None:
        """With no label, each image's class is searched for too."""
        if "floats" not in model.signatures:
            raise WganError(
                f"The model in {model.folder} is too old to give gradients: push a newer one with `wgan run --force`."
            )
        self._model, choices = model, [label] if label else list(model.classes or [""])
        self._at_once = math.ceil(PIXELS_AT_ONCE / (model.shape.height * model.shape.width))
        count = max(CANDIDATES, len(choices))
        self._latents, self._labels = model.latents(np.arange(count), np.resize(choices, count).tolist())
        candidates = scaled(model.pixels(self._latents, self._labels))
        self._views = self._viewer(backbone, candidates)
        self._candidates = self._rows(candidates)
        specs = [tf.TensorSpec([None, size]) for size in (model.latent_size, self._candidates.shape[1])]
        self._slope = tf.function(self._with_gradient, [*specs, tf.TensorSpec([None], tf.int32)], autograph=False)

    def project(self, images: np.ndarray) -> Iterator[Found]:
        """Takes uint8 [N, H, W, C], in the model's shape."""
        for first in range(0, len(images), self._at_once):
            targets = self._rows(scaled(images[first : first + self._at_once]))
            starts = np.concatenate(list(map(self._starts, targets)))
            labels = np.array(self._labels)[starts]
            latents, losses = self._descend(self._latents[starts], targets.repeat(STARTS, axis=0), labels, TRIAL_STEPS)
            best = STARTS * np.arange(len(targets)) + losses.reshape(-1, STARTS).argmin(axis=1)
            latents, _ = self._descend(latents[best], targets, labels[best], FINAL_STEPS)
            yield from map(Found, latents, labels[best].tolist(), self._model.pixels(latents, labels[best].tolist()))

    def _viewer(self, backbone: Weights | None, candidates: np.ndarray) -> Callable[[tf.Tensor], Views]:
        if backbone is None:
            return lambda images: [images]
        recipe, shape = self._model.training.recipe, self._model.shape
        network = stages.Stages(recipe, backbone, shape, sample=candidates[: stages.sample_size(recipe, shape) // 2])
        # The features get about unit variance, and the stages share their weight.
        length = stages.LENGTH_PER_SIDE * network.side
        scales = [math.sqrt(FEATURE_WEIGHT / len(network.shapes) * math.prod(each)) / length for each in network.shapes]
        return lambda images: [images, *(scale * each for scale, each in zip(scales, network(images), strict=True))]

    @tf.function(autograph=False, input_signature=[tf.TensorSpec(None)])
    def _described(self, images: tf.Tensor) -> tf.Tensor:
        """Returns a row for each image. The squared distance between two rows is the distance to minimise."""
        views = self._views(tf.ensure_shape(images, [None, *self._model.shape.dims]))
        return tf.concat([_pyramid(view) for view in views], axis=1)

    def _rows(self, images: np.ndarray) -> np.ndarray:
        parts = np.split(images, range(self._at_once, len(images), self._at_once))
        return np.concatenate([self._described(part) for part in parts])

    def _starts(self, target: np.ndarray) -> list[int]:
        """Returns the nearest candidates, taking each class's best before any class's second."""
        losses = np.einsum("nd,nd->n", self._candidates, self._candidates) - 2 * self._candidates @ target
        ranked, taken = [], dict.fromkeys(self._labels, 0)
        for row in np.argsort(losses).tolist():
            ranked.append((taken[self._labels[row]], losses[row], row))
            taken[self._labels[row]] += 1
        return [row for *_, row in sorted(ranked)[:STARTS]]

    def _with_gradient(self, latents: tf.Tensor, targets: tf.Tensor, classes: tf.Tensor) -> list[tf.Tensor]:
        labelled = {"class_index": classes} if self._model.classes else {}
        with tf.GradientTape() as tape:
            tape.watch(latents)
            images = self._model.signatures["floats"](latent=latents, **labelled)["images"]
            distance = tf.reduce_sum(tf.square(self._described(images) - targets), axis=1)
            # By the logarithm, the penalty counts for little once the image is nearly found.
            losses = tf.math.log(distance + 1e-8) + LENGTH_WEIGHT * tf.reduce_mean(latents**2, axis=1)
        return [losses, tape.gradient(losses, latents)]

    def _descend(
        self, latents: np.ndarray, targets: np.ndarray, labels: np.ndarray, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Adam, with a rate that falls to zero along a cosine. Returns the latents and their losses."""
        classes, mean, square = self._model.class_numbers(labels.tolist()), 0.0, 0.0
        for step in range(1, steps + 1):
            losses, gradient = (each.numpy() for each in self._slope(latents, targets, classes))
            mean, square = 0.8 * mean + 0.2 * gradient, 0.99 * square + 0.01 * gradient**2
            direction = mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-12)
            latents = latents - RATE * (1 + math.cos(math.pi * step / steps)) / 2 * direction
        return latents, losses


def _pyramid(view: tf.Tensor) -> tf.Tensor:
    """Flattens [N, H, W, C] and ever smaller copies of it. A squared length is the mean of their mean squares."""
    levels = [view]
    while max(levels[-1].shape[1:3]) > 1:
        levels.append(tf.nn.avg_pool2d(levels[-1], 2, 2, "SAME"))
    sizes = [math.prod(level.shape[1:]) for level in levels]
    rows = [tf.reshape(level, [-1, size]) / math.sqrt(size) for level, size in zip(levels, sizes, strict=True)]
    return tf.concat(rows, axis=1) / math.sqrt(len(levels))

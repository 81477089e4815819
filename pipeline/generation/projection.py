"""Finds the latent whose image is nearest to a given one, by gradient descent (Karras et al. 2020, section 5).

The distance is a mean squared difference: of the pixels and, if the model was trained with a backbone, of that
network's features, since pixels alone favour a blurred image. Each difference is also averaged over larger and larger
areas, which forgives a detail that is slightly out of place. A small penalty on the latent's length keeps the search
among the latents that the model was trained on.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wgan.components.images.decode.packs import scaled
from wgan.pipeline.generation.generator import Generator
from wgan.runtime.errors import WganError
from wgan.schemas.records.job import Weights
from wgan.trainer.backbones import stages

CANDIDATES = 512  # Seeds, of which the nearest images give the starts.
BATCH = 32
STARTS = 8
TRIAL_STEPS, FINAL_STEPS = 30, 160  # For every start, and then for the best of them.
RATE = 0.2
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
        count = max(CANDIDATES, len(choices))
        self._latents, self._labels = model.latents(np.arange(count), np.resize(choices, count).tolist())
        self._views = self._viewer(backbone)
        self._distance, self._descend = (tf.function(each, autograph=False) for each in (self._between, self._descent))

    def project(self, image: np.ndarray) -> Found:
        """Takes uint8 [H, W, C], in the model's shape."""
        target = self._views(tf.constant(scaled(image[None])))
        rows = self._starts(target)
        classes = np.array([self._class_of(self._labels[row]) for row in rows], np.int32)
        latents, losses = self._descend(target, self._latents[rows], classes, TRIAL_STEPS)
        best = [int(np.argmin(losses))]
        latent = self._descend(target, latents.numpy()[best], classes[best], FINAL_STEPS)[0].numpy()
        label = self._labels[rows[best[0]]]
        return Found(latent[0], label, self._model.pixels(latent, [label])[0])

    def _candidates(self, place: slice) -> tf.Tensor:
        return tf.constant(scaled(self._model.pixels(self._latents[place], self._labels[place])))

    def _viewer(self, backbone: Weights | None) -> Callable[[tf.Tensor], Views]:
        if backbone is None:
            return lambda images: [images]
        recipe, shape = self._model.training.recipe, self._model.shape
        sample = self._candidates(slice(stages.sample_size(recipe, shape)))
        network = stages.Stages(recipe, backbone, shape, sample=sample)
        # The features get unit variance, and the stages share their weight.
        scales = [(FEATURE_WEIGHT / len(network.shapes) / np.var(each)) ** 0.5 for each in network(sample)]
        return lambda images: [images, *(scale * each for scale, each in zip(scales, network(images), strict=True))]

    def _starts(self, target: Views) -> list[int]:
        """Returns the nearest candidates, taking each class's best before any class's second."""
        places = (slice(start, start + BATCH) for start in range(0, len(self._labels), BATCH))
        losses = np.concatenate([self._distance(self._candidates(place), target) for place in places])
        ranked, taken = [], dict.fromkeys(self._labels, 0)
        for row in np.argsort(losses).tolist():
            ranked.append((taken[self._labels[row]], losses[row], row))
            taken[self._labels[row]] += 1
        return [row for *_, row in sorted(ranked)[:STARTS]]

    def _class_of(self, label: str) -> int:
        return self._model.classes.index(label) if label else 0

    def _between(self, images: tf.Tensor, target: Views) -> tf.Tensor:
        return tf.add_n([_error(ours - theirs) for ours, theirs in zip(self._views(images), target, strict=True)])

    def _descent(self, target: Views, start: tf.Tensor, classes: tf.Tensor, steps: int) -> list[tf.Tensor]:
        """Adam, with a rate that falls to zero along a cosine. Returns the latents and their losses."""
        labelled = {"class_index": classes} if self._model.classes else {}

        def loss_at(latents: tf.Tensor) -> tf.Tensor:
            images = self._model.signatures["floats"](latent=latents, **labelled)["images"]
            distance = self._between(tf.ensure_shape(images, [start.shape[0], *self._model.shape.dims]), target)
            # By the logarithm, the penalty counts for little once the image is nearly found.
            return tf.math.log(distance + 1e-8) + LENGTH_WEIGHT * tf.reduce_mean(latents**2, axis=1)

        def update(step: tf.Tensor, latents: tf.Tensor, mean: tf.Tensor, square: tf.Tensor) -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                tape.watch(latents)
                loss = loss_at(latents)
            gradient = tf.ensure_shape(tape.gradient(loss, latents), start.shape)
            mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
            direction = mean / (1 - 0.9**step) / (tf.sqrt(square / (1 - 0.99**step)) + 1e-12)
            return [step + 1, latents - RATE * (1 + tf.cos(np.pi * step / steps)) / 2 * direction, mean, square]

        state = [tf.constant(1.0), start, tf.zeros_like(start), tf.zeros_like(start)]
        latents = tf.while_loop(lambda step, *_: step <= steps, update, state)[1]
        return [latents, loss_at(latents)]


def _error(difference: tf.Tensor) -> tf.Tensor:
    """The mean square of [N, H, W, C], averaged with that of ever smaller copies, down to a single value a channel."""
    errors = [tf.reduce_mean(difference**2, axis=[1, 2, 3])]
    while max(difference.shape[1:3]) > 1:
        difference = tf.nn.avg_pool2d(difference, 2, 2, "SAME")
        errors.append(tf.reduce_mean(difference**2, axis=[1, 2, 3]))
    return tf.add_n(errors) / len(errors)

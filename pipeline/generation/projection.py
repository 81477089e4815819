"""Finds the latent whose image is nearest to a given one, by gradient descent (Karras et al. 2020, section 5).

The distance is the mean squared difference of the pixels, averaged over the whole image and over smaller copies of it.
Those copies weigh colour and outline above fine detail, which gives the descent a smoother path.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wgan.components.example_gen.packs import scaled
from wgan.pipeline.generation.generator import Generator
from wgan.schemas.support.errors import WganError
from wgan.trainer.exported import batch_size

CANDIDATES = 512  # Seeds, of which the nearest images give the starts.
STARTS = 8
TRIAL_STEPS, FINAL_STEPS = 60, 240  # For every start, and then for the best of them.
RATE = 0.2
MIN_SIDE = 4
# A standard normal latent's length is sqrt(Z) with a deviation of 0.7. The model has never seen much longer ones.
MAX_EXTRA_LENGTH = 2


class Found(NamedTuple):
    latent: np.ndarray
    label: str  # Empty for a model without classes.
    image: np.ndarray


class Projector:
    def __init__(self, model: Generator, label: str | None) -> None:
        """With no label, each image's class is searched for too."""
        if "floats" not in model.signatures:
            raise WganError(
                f"The model in {model.folder} is of the first release, which exported no gradients: push a newer one "
                "with `wgan run --force`."
            )
        self._model, choices = model, [label] if label else list(model.classes or [""])
        count = max(CANDIDATES, len(choices))
        self._latents, self._labels = model.latents(np.arange(count), np.resize(choices, count).tolist())
        self._descend = tf.function(self._descent, autograph=False)

    def project(self, image: np.ndarray) -> Found:
        """Takes uint8 [H, W, C], in the model's shape."""
        target = tf.constant(scaled(image[None]))
        rows = self._starts(target)
        classes = np.array([self._class_of(self._labels[row]) for row in rows], np.int32)
        latents, losses = self._descend(target, self._latents[rows], classes, TRIAL_STEPS)
        best = [int(np.argmin(losses))]
        latent = self._descend(target, latents.numpy()[best], classes[best], FINAL_STEPS)[0].numpy()
        label = self._labels[rows[best[0]]]
        return Found(latent[0], label, self._model.pixels(latent, [label])[0])

    def _starts(self, target: tf.Tensor) -> list[int]:
        """Returns the nearest candidates, taking each class's best before any class's second."""
        size, losses = batch_size(self._model.shape), []
        for place in (slice(start, start + size) for start in range(0, len(self._labels), size)):
            images = self._model.pixels(self._latents[place], self._labels[place])
            losses.extend(_distance(tf.constant(scaled(images)), target).numpy())
        ranked, taken = [], dict.fromkeys(self._labels, 0)
        for row in np.argsort(losses).tolist():
            ranked.append((taken[self._labels[row]], losses[row], row))
            taken[self._labels[row]] += 1
        return [row for *_, row in sorted(ranked)[:STARTS]]

    def _class_of(self, label: str) -> int:
        return self._model.classes.index(label) if label else 0

    def _descent(self, target: tf.Tensor, start: tf.Tensor, classes: tf.Tensor, steps: int) -> list[tf.Tensor]:
        """Adam, with a rate that falls to zero along a cosine. Returns the latents and their distances."""
        labelled = {"class_index": classes} if self._model.classes else {}
        longest = self._model.latent_size**0.5 + MAX_EXTRA_LENGTH

        def distance(latents: tf.Tensor) -> tf.Tensor:
            return _distance(self._model.signatures["floats"](latent=latents, **labelled)["images"], target)

        def update(step: tf.Tensor, latents: tf.Tensor, mean: tf.Tensor, square: tf.Tensor) -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                tape.watch(latents)
                loss = distance(latents)
            gradient = tf.ensure_shape(tape.gradient(loss, latents), start.shape)
            mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
            direction = mean / (1 - 0.9**step) / (tf.sqrt(square / (1 - 0.99**step)) + 1e-12)
            moved = latents - RATE * (1 + tf.cos(np.pi * step / steps)) / 2 * direction
            return [step + 1, tf.clip_by_norm(moved, longest, axes=[1]), mean, square]

        state = [tf.constant(1.0), start, tf.zeros_like(start), tf.zeros_like(start)]
        latents = tf.while_loop(lambda step, *_: step <= steps, update, state)[1]
        return [latents, distance(latents)]


def _distance(images: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    difference = tf.ensure_shape(images, [None, *target.shape[1:]]) - target
    errors = [tf.reduce_mean(difference**2, axis=[1, 2, 3])]
    while min(difference.shape[1:3]) >= 2 * MIN_SIDE:
        difference = tf.nn.avg_pool2d(difference, 2, 2, "SAME")
        errors.append(tf.reduce_mean(difference**2, axis=[1, 2, 3]))
    return tf.add_n(errors) / len(errors)

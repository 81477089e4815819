"""Float32 copies of the networks outside any strategy, for probing and export."""

from collections.abc import Iterator

import tensorflow as tf
import tf_keras

from wgan.schemas.records.job import DataProfile, Split, Weights
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer import losses
from wgan.trainer.critics import Critics
from wgan.trainer.data import draw_classes, one_hot
from wgan.trainer.networks import build as networks
from wgan.trainer.state import State, values
from wgan.trainer.step import repeat

STATISTICS_BATCH = 64


class Snapshot:
    def __init__(
        self, recipe: Recipe, profile: DataProfile, backbone: Weights | None = None, train: Split | None = None
    ) -> None:
        self.recipe, self.profile, self._shares = recipe, profile, profile.class_shares
        self.generator = networks.build("generator", recipe, profile)
        self.critics = Critics.build(recipe, profile, backbone, train)
        self._norms = [
            part
            for part in self.generator.submodules
            if isinstance(part, tf_keras.layers.BatchNormalization) and part.trainable  # A frozen one gathers nothing.
        ]

    def take(self, state: State, batches: int, averaged: bool = True) -> None:
        """Copy the weights, and measure the generator's batch-norm statistics anew on `batches` batches.

        The statistics from training do not fit the averaged weights, and lag behind even the current ones.
        """
        self.generator.set_weights(values(state.generator.weights))
        for ours, theirs in zip(self.critics.models, state.critics.models, strict=True):
            ours.set_weights(values(theirs.weights))
        if averaged:
            for variable, value in zip(self.generator.trainable_weights, values(state.average), strict=True):
                variable.assign(value)
        self.measure_statistics(batches)

    @tf.function(autograph=False)
    def measure_statistics(self, batches: int) -> None:
        """Sets the generator's batch-norm statistics to those of `batches` batches of its own images."""
        statistics = [
            (moment, norm.momentum) for norm in self._norms for moment in (norm.moving_mean, norm.moving_variance)
        ]
        for moment, _ in statistics:
            moment.assign(tf.zeros_like(moment))
        repeat(lambda batch, _: self._gather_statistics(batch), tf.constant(0), tf.constant(batches), ())
        for moment, momentum in statistics:
            # A moving average that starts at 0 is short by exactly this factor.
            moment.assign(moment / (1 - momentum**batches))

    def latents(self, count: int) -> tf.Tensor:
        """The same latents in every run."""
        return tf.random.stateless_normal([count, self.recipe.latent_size], [-4, 0])

    def sample(self, count: int) -> tuple[tf.Tensor, Iterator[tf.Tensor]]:
        """Fixed latents, and their images in batches. The classes are drawn by their shares."""
        latents = self.latents(count)
        classes = draw_classes(self._shares, tf.random.stateless_uniform([count], [-4, 1]))
        parts = (slice(at, at + STATISTICS_BATCH) for at in range(0, count, STATISTICS_BATCH))
        return latents, (self.generate(latents[part], classes[part]) for part in parts)

    @tf.function(autograph=False, reduce_retracing=True)
    def generate(self, latent: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        return self.generator([latent, one_hot(self._shares, classes)], training=False)

    @tf.function(autograph=False, reduce_retracing=True)
    def score(self, images: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        """The score [N] of the critic on the pixels."""
        inputs = [self.critics.pixels_input(images), one_hot(self._shares, classes)]
        return tf.reduce_mean(self.critics.pixels(inputs, training=False), axis=1)

    @tf.function(autograph=False, reduce_retracing=True)
    def inputs(self, images: tf.Tensor) -> list[tf.Tensor]:
        """What each critic is shown of the images. Training does not change it."""
        return self.critics.inputs(images)

    @tf.function(autograph=False, reduce_retracing=True)
    def estimates(
        self, real: list[tf.Tensor], fake: list[tf.Tensor], classes: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """For each pair of `inputs`, as means [N] over the critics: f(real) - f(fake), and the slope between them."""
        share, labels = tf.random.stateless_uniform(tf.shape(classes), [-5, 0]), one_hot(self._shares, classes)

        def of_one(critic: tf_keras.Model, real: tf.Tensor, fake: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            def score(inputs: tf.Tensor) -> tf.Tensor:
                return tf.reduce_mean(critic([inputs, labels], training=False), axis=1)

            return score(real) - score(fake), losses.gradient_norm(score, losses.mix(real, fake, share))

        found = map(of_one, self.critics.models, real, fake)
        differences, slopes = zip(*found, strict=True)
        return tf.reduce_mean(differences, axis=0), tf.reduce_mean(slopes, axis=0)

    def _gather_statistics(self, batch: tf.Tensor) -> tuple[()]:
        latent = tf.random.stateless_normal([STATISTICS_BATCH, self.recipe.latent_size], tf.stack([-1, batch]))
        numbers = tf.random.stateless_uniform([STATISTICS_BATCH], tf.stack([-2, batch]))
        classes = draw_classes(self.profile.training_shares, numbers)  # The mix that the weights were trained with.
        self.generator([latent, one_hot(self._shares, classes)], training=True)
        return ()

"""Turns a seed into a latent and a class. Every pushed model has this rule in its graph, so it must not change."""

from collections.abc import Sequence

import tensorflow as tf

from wgan.trainer.data import draw_classes


def draw(seeds: tf.Tensor, latent_size: int, class_shares: Sequence[float]) -> tuple[tf.Tensor, tf.Tensor]:
    """Turns int64 seeds [N] into latents [N, Z] and classes [N]. Each depends on its own seed alone.

    Every pushed model has this rule in its graph, so it must not change.
    """

    def draw_one(seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        latent = tf.random.stateless_normal([latent_size], tf.stack([seed, 0]))
        return latent, tf.random.stateless_uniform([], tf.stack([seed, 1]))

    latent, numbers = tf.map_fn(draw_one, seeds, fn_output_signature=(tf.TensorSpec([latent_size]), tf.TensorSpec([])))
    return latent, draw_classes(class_shares, numbers)

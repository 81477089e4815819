"""The Wasserstein losses, per example. Nothing here averages: see replicas.share_of_mean."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from wgan.schemas.recipes import Recipe

Critic = Callable[[tf.Tensor], tf.Tensor]  # [N, ...] -> float32 scores [N], with no sigmoid.


class CriticTerms(NamedTuple):
    """Each float32 [N]. `penalty` is unweighted; it and `gradient_norm` are 0 under weight clipping."""

    loss: tf.Tensor
    wasserstein: tf.Tensor
    penalty: tf.Tensor
    gradient_norm: tf.Tensor


def mix(real: tf.Tensor, fake: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    """A point on the line between each pair; `share` [N] is one number per example, not per pixel."""
    share = tf.reshape(share, [-1] + [1] * (real.shape.rank - 1))
    return fake + share * (real - fake)


def gradient_norm(critic: Critic, points: tf.Tensor) -> tf.Tensor:
    """The length [N] of the critic's gradient at each point. An enclosing tape can differentiate it."""
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(points)
        scores = critic(points)
    gradient = tf.cast(tape.gradient(scores, points), tf.float32)
    squared = tf.reduce_sum(tf.square(gradient), axis=list(range(1, points.shape.rank)))
    # The root's derivative is infinite at 0, which is where a dead critic sits.
    return tf.sqrt(tf.maximum(squared, 1e-30))


def penalty(norm: tf.Tensor, one_sided: bool) -> tf.Tensor:
    """Two-sided as in Gulrajani et al. 2017, or one-sided as in Petzka et al. 2018."""
    return tf.square(tf.nn.relu(norm - 1) if one_sided else norm - 1)


def critic_terms(recipe: Recipe, critic: Critic, real: tf.Tensor, fake: tf.Tensor, share: tf.Tensor) -> CriticTerms:
    real_scores = critic(real)
    wasserstein = real_scores - critic(fake)
    # The losses fix only differences of scores; the drift term (Karras et al. 2018) holds their level near 0.
    loss = recipe.drift * tf.square(real_scores) - wasserstein
    if recipe.loss == "wgan-clip":
        return CriticTerms(loss, wasserstein, tf.zeros_like(loss), tf.zeros_like(loss))
    norm = gradient_norm(critic, mix(real, fake, share))
    unweighted = penalty(norm, one_sided=recipe.loss == "wgan-lp")
    return CriticTerms(loss + recipe.penalty_weight * unweighted, wasserstein, unweighted, norm)


def generator_loss(critic: Critic, fake: tf.Tensor) -> tf.Tensor:
    return -critic(fake)

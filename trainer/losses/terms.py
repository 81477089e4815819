"""The Wasserstein losses, per example. Nothing here averages: see replicas.share_of_mean."""

from collections.abc import Callable

import tensorflow as tf

Critic = Callable[[tf.Tensor], tf.Tensor]  # [N, ...] -> float32 scores [N], with no sigmoid.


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


def critic_loss(on_real: tf.Tensor, on_fake: tf.Tensor, drift: float) -> tf.Tensor:
    """From the scores of each pair, without the penalty.

    The drift term (Karras et al. 2018) holds the scores near 0, which also damps the swings between the networks.
    """
    return on_fake - on_real + drift * (tf.square(on_real) + tf.square(on_fake))


def generator_loss(critic: Critic, fake: tf.Tensor) -> tf.Tensor:
    return -critic(fake)

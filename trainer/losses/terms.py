"""The formulas that the losses are made of, as pure functions with one result per example."""

from collections.abc import Callable

import tensorflow as tf

Critic = Callable[[tf.Tensor], tf.Tensor]  # [N, ...] -> float32 scores [N], with no sigmoid.


def mix(real: tf.Tensor, fake: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    """fake + share * (real - fake), with one number of `share` [N] for each pair of images."""
    share = tf.reshape(share, [-1] + [1] * (real.shape.rank - 1))
    return fake + share * (real - fake)


def gradient_norm(critic: Critic, points: tf.Tensor) -> tf.Tensor:
    """The length [N] of the critic's gradient at each point. An enclosing tape can differentiate it."""
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(points)
        scores = critic(points)
    return length(tf.cast(tape.gradient(scores, points), tf.float32))


def length(x: tf.Tensor) -> tf.Tensor:
    """The Euclidean length [N] of each example."""
    squared = tf.reduce_sum(tf.square(x), axis=list(range(1, x.shape.rank)))
    # The root's derivative is infinite at 0, which is where a dead critic sits.
    return tf.sqrt(tf.maximum(squared, 1e-30))


def penalty(norm: tf.Tensor, one_sided: bool) -> tf.Tensor:
    """(norm - 1)^2, or if one-sided, max(0, norm - 1)^2."""
    return tf.square(tf.nn.relu(norm - 1) if one_sided else norm - 1)


def critic_loss(on_real: tf.Tensor, on_fake: tf.Tensor, drift: float) -> tf.Tensor:
    """f(fake) - f(real) + drift * (f(real)^2 + f(fake)^2), without the penalty.

    The drift term (Karras et al. 2018) holds the scores near 0, which also damps the swings between the networks.
    """
    return on_fake - on_real + drift * (tf.square(on_real) + tf.square(on_fake))

"""The Wasserstein losses, each registered in schemas/settings/registry.py, and the terms that they are made of.

Every term has one value for each example, and devices/replicas.py averages them.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

import tensorflow as tf

from wgan.schemas.settings import registry
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer.devices.replicas import update_each

Critic = Callable[[tf.Tensor], tf.Tensor]  # [N, ...] -> float32 scores [N], with no sigmoid.
TRANSPORT_BLUR = 0.01  # The weight of the plan's entropy, as a share of the mean cost.
SINKHORN_ITERATIONS = 4


@dataclass(frozen=True)
class WassersteinLoss:
    """Arjovsky et al. 2017: W = max E[f(real)] - E[f(fake)] over critics f with a slope of at most 1.

    A subclass says how the slope is bounded, by overriding `penalty` or `constrain`.
    """

    recipe: Recipe

    def critic(self, on_real: tf.Tensor, on_fake: tf.Tensor) -> tf.Tensor:
        """f(fake) - f(real) + drift * (f(real)^2 + f(fake)^2), without the penalty.

        The drift (Karras et al. 2018) holds the scores near 0, which also damps the swings between the networks.
        """
        return on_fake - on_real + self.recipe.drift * (tf.square(on_real) + tf.square(on_fake))

    def generator(self, on_fake: tf.Tensor) -> tf.Tensor:
        return -on_fake

    def penalty(self, gradient_norm: tf.Tensor) -> tf.Tensor:
        """The unweighted penalty, at points x between real and generated images.

        It is taken only if the loss's registry entry has `gradient_norms`.
        """
        raise NotImplementedError

    def constrain(self, weights: list[tf.Variable]) -> None:
        """Called on each replica with the critic's weights, after each of its updates."""


class WeightClipping(WassersteinLoss):
    """The original WGAN, algorithm 1: after each update of the critic, w = clip(w, -c, c)."""

    def constrain(self, weights: list[tf.Variable]) -> None:
        limit = self.recipe.clip
        update_each(weights, lambda weight: weight.assign(tf.clip_by_value(weight, -limit, limit)))


class GradientPenalty(WassersteinLoss):
    """WGAN-GP, Gulrajani et al. 2017: (|grad f(x)| - 1)^2."""

    def penalty(self, gradient_norm: tf.Tensor) -> tf.Tensor:
        return tf.square(gradient_norm - 1)


class LipschitzPenalty(WassersteinLoss):
    """WGAN-LP, Petzka et al. 2018: max(0, |grad f(x)| - 1)^2."""

    def penalty(self, gradient_norm: tf.Tensor) -> tf.Tensor:
        return tf.square(tf.nn.relu(gradient_norm - 1))


def for_recipe(recipe: Recipe) -> WassersteinLoss:
    return pkgutil.resolve_name(registry.LOSSES[recipe.loss].code)(recipe)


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


def transport(real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
    """The distance [N] between two images' tokens [N, H, W, C] as sets, wherever in the image each token lies.

    It is how far the generated tokens must move under an optimal transport plan, by Sinkhorn's iterations (Cuturi
    2013). Compared place by place, a petal that is drawn elsewhere would cost more than a blur does.
    """
    real, fake = (tf.reshape(x, [-1, x.shape[1] * x.shape[2], x.shape[3]]) for x in (real, fake))
    fixed = tf.stop_gradient(fake)
    costs = tf.reduce_sum(tf.square(fixed), axis=2)[:, :, None] + tf.reduce_sum(tf.square(real), axis=2)[:, None]
    costs -= 2 * tf.matmul(fixed, real, transpose_b=True)
    blur = TRANSPORT_BLUR * tf.reduce_mean(costs, axis=[1, 2], keepdims=True)
    plan = tf.nn.softmax(-costs / tf.maximum(blur, 1e-12)) + 1e-20
    for _ in range(SINKHORN_ITERATIONS):
        plan /= tf.reduce_sum(plan, axis=1, keepdims=True)
        plan /= tf.reduce_sum(plan, axis=2, keepdims=True)
    return length(fake - plan @ real)


def length(x: tf.Tensor) -> tf.Tensor:
    """The Euclidean length [N] of each example."""
    squared = tf.reduce_sum(tf.square(x), axis=list(range(1, x.shape.rank)))
    # The root's derivative is infinite at 0, which is where a dead critic sits.
    return tf.sqrt(tf.maximum(squared, 1e-30))

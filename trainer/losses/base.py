"""What every loss shares. Terms are per example, and devices/replicas.py averages them."""

import pkgutil
from dataclasses import dataclass

import tensorflow as tf

from wgan.schemas.settings import registry
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer.losses import terms


@dataclass(frozen=True)
class WassersteinLoss:
    """Arjovsky et al. 2017: W = max E[f(real)] - E[f(fake)] over critics f with a slope of at most 1.

    A subclass says how the slope is bounded, by overriding `penalty` or `constrain`.
    """

    recipe: Recipe

    def critic(self, on_real: tf.Tensor, on_fake: tf.Tensor) -> tf.Tensor:
        return terms.critic_loss(on_real, on_fake, self.recipe.drift)

    def generator(self, on_fake: tf.Tensor) -> tf.Tensor:
        return -on_fake

    def penalty(self, gradient_norm: tf.Tensor) -> tf.Tensor:
        """The unweighted penalty. It is taken only if the loss's registry entry has `gradient_norms`."""
        raise NotImplementedError

    def constrain(self, weights: list[tf.Variable]) -> None:
        """Called on each replica with the critic's weights, after each of its updates."""


def for_recipe(recipe: Recipe) -> WassersteinLoss:
    return pkgutil.resolve_name(registry.LOSSES[recipe.loss].code)(recipe)

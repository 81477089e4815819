"""The original WGAN."""

import tensorflow as tf

from wgan.trainer.devices.replicas import update_each
from wgan.trainer.losses.base import WassersteinLoss


class WeightClipping(WassersteinLoss):
    """Arjovsky et al. 2017, algorithm 1: after each update of the critic, w = clip(w, -c, c)."""

    def constrain(self, weights: list[tf.Variable]) -> None:
        update_each(
            weights, lambda weight: weight.assign(tf.clip_by_value(weight, -self.recipe.clip, self.recipe.clip))
        )

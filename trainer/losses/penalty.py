"""Losses that bound the critic's slope by a penalty at points x between real and generated images."""

import tensorflow as tf

from wgan.trainer.losses import terms
from wgan.trainer.losses.base import WassersteinLoss


class GradientPenalty(WassersteinLoss):
    """WGAN-GP, Gulrajani et al. 2017: (|grad f(x)| - 1)^2."""

    def penalty(self, gradient_norm: tf.Tensor) -> tf.Tensor:
        return terms.penalty(gradient_norm, one_sided=False)


class LipschitzPenalty(WassersteinLoss):
    """WGAN-LP, Petzka et al. 2018: max(0, |grad f(x)| - 1)^2."""

    def penalty(self, gradient_norm: tf.Tensor) -> tf.Tensor:
        return terms.penalty(gradient_norm, one_sided=True)

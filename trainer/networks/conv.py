"""Strided and transposed convolutions, after DCGAN (Radford et al. 2016)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tf_keras import initializers, layers

from wgan.schemas.records.job import DataProfile
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer.networks import blocks
from wgan.trainer.networks.blocks import Symbolic


def generator(recipe: Recipe, profile: DataProfile, latent: Symbolic, label: Symbolic) -> Symbolic:
    sizes, width = blocks.pyramid(profile.shape), recipe.width
    x = _dense(blocks.with_class(latent, label, profile), [8 * width])
    x = _dense(x, [*sizes[-1], blocks.filters(width, len(sizes) - 1)])
    for level in reversed(range(1, len(sizes) - 1)):
        filters = blocks.filters(width, level)
        start = _Bilinear(stddev=math.sqrt(2 / 16 / (filters + x.shape[-1])))
        x = layers.Conv2DTranspose(filters, 4, 2, "same", use_bias=False, kernel_initializer=start)(x)
        x = blocks.norm_relu(blocks.crop(x, sizes[level]))
    output = blocks.output_initializers(profile, 4 * width, _Bilinear)
    return blocks.tanh(blocks.crop(layers.Conv2DTranspose(profile.shape.channels, 4, 2, "same", **output)(x), sizes[0]))


def critic(recipe: Recipe, profile: DataProfile, x: Symbolic, label: Symbolic) -> Symbolic:
    for level in range(1, len(blocks.pyramid(profile.shape))):
        x = blocks.leaky(layers.Conv2D(blocks.filters(recipe.width, level), 4, 2, "same")(x))
    return blocks.score(blocks.leaky(layers.Dense(8 * recipe.width)(layers.Flatten()(x))), label, profile)


def _dense(x: Symbolic, shape: Sequence[int]) -> Symbolic:
    """A dense layer with batch norm on each output. Its result is reshaped to four axes, for the fused kernel."""
    x = layers.Reshape([1, 1, -1])(layers.Dense(math.prod(shape), use_bias=False)(x))
    return layers.Reshape(shape)(blocks.norm_relu(x))


class _Bilinear(initializers.RandomNormal):
    """A 4x4 kernel that mixes channels at random and enlarges smoothly, so that images start with no checkerboard."""

    def __call__(self, shape: tuple[int, ...], dtype: Any = None, **_: Any) -> tf.Tensor:
        tent = np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 5  # Its mean square is 1.
        return super().__call__([1, 1, *shape[2:]], dtype) * tent[:, :, None, None]

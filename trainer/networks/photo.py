"""The networks of the recipe `photo`: a generator that enlarges without a grid, and critics that score patches."""

import math

import numpy as np
import tensorflow as tf
from tf_keras import initializers, layers

from wgan.schemas.records.job import DataProfile
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer.networks import blocks
from wgan.trainer.networks.blocks import Symbolic

MOST_PATCHES_A_SIDE = 6


def generator(recipe: Recipe, profile: DataProfile, latent: Symbolic, label: Symbolic) -> Symbolic:
    """The latent also scales and shifts each level's channels, and every level adds to the image, as in StyleGAN2."""
    sizes, style = blocks.pyramid(profile.shape), blocks.with_class(latent, label, profile)
    channels = [max(8, 8 * recipe.width >> min(depth, 5)) for depth in range(len(sizes))]
    x = _dense(_dense(style, [8 * recipe.width]), [*sizes[-1], channels[0]])
    image = None
    for size, filters in zip(reversed(sizes[:-1]), channels[1:], strict=True):
        x = layers.BatchNormalization()(blocks.crop(_UpConv(filters)(x), size))
        if size == sizes[0]:
            start = blocks.output_initializers(profile, 9 * filters)
            output = layers.Conv2D(profile.shape.channels, 3, padding="same", **start)
        else:
            x = _modulated(x, style)
            output = layers.Conv2D(profile.shape.channels, 1, use_bias=False, kernel_initializer=_normal(0.2, filters))
        x = blocks.leaky(x)
        image = output(x) if image is None else _add_enlarged(output(x), image)
    return blocks.tanh(image)


def critic(recipe: Recipe, profile: DataProfile, x: Symbolic, label: Symbolic) -> Symbolic:
    """Scores [N, P] for overlapping patches of the pixels."""
    # Convolutions on three channels use a processor poorly, so blocks of 2x2 pixels become twelve channels first.
    if any(side % 2 for side in x.shape[1:3]):
        x = layers.ZeroPadding2D([(0, side % 2) for side in x.shape[1:3]])(x)
    x = layers.Lambda(lambda pixels: tf.nn.space_to_depth(pixels, 2))(x)
    x = blocks.leaky(layers.Conv2D(max(4, 3 * recipe.width // 4), 2, padding="same")(x))
    while max(x.shape[1:3]) > MOST_PATCHES_A_SIDE:
        x = blocks.leaky(layers.Conv2D(min(4 * recipe.width, 2 * x.shape[3]), 4, 2, "same")(x))
    return _patch_scores(x, label, profile)


def feature_critic(recipe: Recipe, profile: DataProfile, features: Symbolic, label: Symbolic) -> Symbolic:
    """Scores [N, P] for overlapping patches of one backbone stage's output."""
    x = features
    while max(x.shape[1:3]) > MOST_PATCHES_A_SIDE:
        x = blocks.leaky(layers.Conv2D(4 * recipe.width, 4, 2, "same")(x))
    x = blocks.leaky(layers.Conv2D(4 * recipe.width, 3 if x is features else 1, padding="same")(x))
    return _patch_scores(x, label, profile)


def _patch_scores(x: Symbolic, label: Symbolic, profile: DataProfile) -> Symbolic:
    """With classes, each patch's score also has features . embedding(class), as in Miyato and Koyama 2018."""
    scores = layers.Flatten(dtype="float32")(layers.Conv2D(1, 3, padding="same", dtype="float32")(x))
    if not profile.classes:
        return scores
    start = _normal(1, x.shape[3])
    table = layers.Dense(x.shape[3], use_bias=False, name=blocks.CLASS_LAYER, kernel_initializer=start, dtype="float32")
    projection = layers.Dot(axes=(2, 1), dtype="float32")([layers.Reshape([-1, x.shape[3]])(x), table(label)])
    return layers.Add(dtype="float32")([scores, projection])


class _UpConv(layers.Layer):
    """Doubles the size by repeating pixels, then convolves 3x3. Every output pixel has the same gain, so no grid forms.

    Both are one transposed 4x4 convolution, at 4/9 of the cost, whose kernel is a sum of shifted copies of the 3x3 one.
    """

    def __init__(self, filters: int) -> None:
        super().__init__()
        self.filters = filters

    def build(self, shape: tf.TensorShape) -> None:
        self.kernel = self.add_weight("kernel", [9, self.filters * shape[3]], initializer=_normal(0.6, 9 * shape[3]))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        shifts = np.eye(4, 3) + np.eye(4, 3, -1)
        kernel = tf.reshape(tf.constant(np.kron(shifts, shifts), x.dtype) @ self.kernel, [4, 4, self.filters, -1])
        size = [2 * x.shape[1], 2 * x.shape[2], self.filters]
        return tf.ensure_shape(tf.nn.conv2d_transpose(x, kernel, [tf.shape(x)[0], *size], 2), [None, *size])


def _dense(x: Symbolic, shape: list[int]) -> Symbolic:
    x = layers.Dense(math.prod(shape), use_bias=False, kernel_initializer=_normal(0.6, x.shape[1]))(x)
    return layers.Reshape(shape)(blocks.leaky(layers.BatchNormalization()(layers.Reshape([1, 1, -1])(x))))


def _modulated(x: Symbolic, style: Symbolic) -> Symbolic:
    """x * (1 + scale(style)) + shift(style), for each channel."""
    scale, shift = (
        layers.Dense(x.shape[3], use_bias=False, kernel_initializer=_normal(0.1, style.shape[1]))(style)[:, None, None]
        for _ in range(2)
    )
    return x * (1 + scale) + shift


def _add_enlarged(image: Symbolic, smaller: Symbolic) -> Symbolic:
    enlarged = layers.UpSampling2D(interpolation="bilinear", dtype="float32")(smaller)
    return layers.Add(dtype="float32")([image, blocks.crop(enlarged, image.shape[1:3])])


def _normal(gain: float, fan_in: int) -> initializers.Initializer:
    return initializers.RandomNormal(stddev=gain / math.sqrt(fan_in))

"""The networks of the recipe `photo`: a generator that paints in layers, and critics that score patches."""

import math

import numpy as np
import tensorflow as tf
from tf_keras import initializers, layers

from wgan.schemas.records.job import DataProfile
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer.networks import blocks
from wgan.trainer.networks.blocks import Symbolic

MAX_PATCHES_A_SIDE = 6
COLOUR_LAYERS = 4
LEVELS_AT_64_PIXELS = 5


def generator(recipe: Recipe, profile: DataProfile, latent: Symbolic, label: Symbolic) -> Symbolic:
    """Draws a few layers of smooth colour, at a quarter of the size, and full-size masks that choose among them.

    An edge is then one step in a mask, with no halo beside it. The latent also scales and shifts each level's channels,
    and every level adds to the output, as in StyleGAN2.
    """
    sizes, style = blocks.pyramid(profile.shape), blocks.with_class(latent, label, profile)
    channels = [max(8, 8 * recipe.width >> min(depth, 5)) for depth in range(len(sizes))]
    levels = [blocks.dense(blocks.dense(style, [8 * recipe.width]), [*sizes[-1], channels[0]])]
    for size, filters in zip(reversed(sizes[:-1]), channels[1:], strict=True):
        x = layers.BatchNormalization()(blocks.crop(blocks.UpConv(filters)(levels[-1]), size))
        levels.append(blocks.leaky(x if size == sizes[0] else blocks.modulated(x, style)))
    coarse = levels[1:-2] or levels[:1]
    mean_colour = np.repeat(blocks.mean_before_tanh(profile), COLOUR_LAYERS)
    colours = blocks.tanh(_summed_outputs(coarse, 0.2, mean_colour))
    masks = layers.Softmax(dtype="float32")(_summed_outputs(levels[1:], 0.5, np.zeros(COLOUR_LAYERS)))
    return layers.Lambda(_blend, dtype="float32")([_enlarged(colours, sizes[0]), masks])


def critic(recipe: Recipe, profile: DataProfile, x: Symbolic, label: Symbolic) -> Symbolic:
    """Scores [N, P] for overlapping patches of the pixels."""
    # Convolutions on three channels use a processor poorly, so blocks of 2x2 pixels become twelve channels first.
    if any(side % 2 for side in x.shape[1:3]):
        x = layers.ZeroPadding2D([(0, side % 2) for side in x.shape[1:3]])(x)
    x = layers.Lambda(lambda pixels: tf.nn.space_to_depth(pixels, 2))(x)
    x = blocks.leaky(layers.Conv2D(max(4, 3 * recipe.width // 4), 2, padding="same")(x))
    while max(x.shape[1:3]) > MAX_PATCHES_A_SIDE:
        x = blocks.leaky(layers.Conv2D(min(4 * recipe.width, 2 * x.shape[3]), 4, 2, "same")(x))
    return _patch_scores(x, label, profile)


def feature_critic(recipe: Recipe, profile: DataProfile, features: Symbolic, label: Symbolic) -> Symbolic:
    """Scores [N, P] for overlapping patches of one backbone stage's output."""
    x, filters = features, min(4 * recipe.width, features.shape[3])
    for _ in blocks.pyramid(profile.shape)[LEVELS_AT_64_PIXELS:]:  # A patch covers the same share of a larger image.
        x = blocks.leaky(layers.Conv2D(filters, 4, 2, "same")(x))
    for kernel in (3, 1):
        x = blocks.leaky(layers.Conv2D(filters, kernel, padding="same")(x))
    return _patch_scores(x, label, profile)


def token_critic(recipe: Recipe, profile: DataProfile, tokens: Symbolic, label: Symbolic) -> Symbolic:
    """Scores [N, P] for each token of a transformer. A token has seen the whole image, so it needs no neighbours."""
    x = tokens
    for _ in range(2):
        x = blocks.leaky(layers.Conv2D(min(4 * recipe.width, tokens.shape[3]), 1)(x))
    return _patch_scores(x, label, profile, kernel=1)


def _patch_scores(x: Symbolic, label: Symbolic, profile: DataProfile, kernel: int = 3) -> Symbolic:
    """With classes, each patch's score also has features . embedding(class), as in Miyato and Koyama 2018."""
    scores = layers.Flatten(dtype="float32")(layers.Conv2D(1, kernel, padding="same", dtype="float32")(x))
    if not profile.classes:
        return scores
    start = blocks.normal(1, x.shape[3])
    table = layers.Dense(x.shape[3], use_bias=False, name=blocks.CLASS_LAYER, kernel_initializer=start, dtype="float32")
    projection = layers.Dot(axes=(2, 1), dtype="float32")([layers.Reshape([-1, x.shape[3]])(x), table(label)])
    return layers.Add(dtype="float32")([scores, projection])


def _summed_outputs(levels: list[Symbolic], gain: float, start: np.ndarray) -> Symbolic:
    """The sum of a 1x1 convolution of each level, at the last one's size. Its channels begin near `start`."""
    total = None
    for x in levels:
        bias = {"bias_initializer": initializers.Constant(start)} if total is None else {"use_bias": False}
        output = layers.Conv2D(len(start), 1, kernel_initializer=blocks.normal(gain, x.shape[3]), **bias)(x)
        total = output if total is None else layers.Add(dtype="float32")([output, _enlarged(total, x.shape[1:3])])
    return total


def _enlarged(x: Symbolic, size: blocks.Size) -> Symbolic:
    factor = 2 ** math.ceil(math.log2(max(size) / max(x.shape[1:3])))
    return blocks.crop(layers.UpSampling2D(factor, interpolation="bilinear", dtype="float32")(x), size)


def _blend(inputs: list[tf.Tensor]) -> tf.Tensor:
    """For each channel, the sum over layers of colour * mask. A convolution sums faster than a fifth axis would."""
    colours, masks = inputs
    channels = colours.shape[3] // COLOUR_LAYERS
    adder = np.repeat(np.eye(channels, dtype=np.float32), COLOUR_LAYERS, axis=0)
    return tf.nn.conv2d(colours * tf.concat([masks] * channels, axis=3), adder[None, None], 1, "VALID")

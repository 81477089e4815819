"""The generators and critics. The built-in ones take any image size.

A generator maps [latent [N, Z], one-hot class [N, K]] to float32 images [N, H, W, C] in [-1, 1]. A critic maps
[images, one-hot class] to float32 scores [N, 1]. An unconditional network has K = 1 and ignores that input.
Critics have no normalisation, so no image's score depends on another image, which the penalty requires.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras
from tf_keras import layers

from wgan.schemas.records.job import DataProfile, Shape
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer.networks import custom

# The kernel of the layer with this name has a row per class, which a warm start matches by name.
CLASS_LAYER = "class_table"
SLOPE = 0.2

Size = tuple[int, int]
Symbolic = Any  # A tensor of Keras's functional interface.


def build_generator(recipe: Recipe, profile: DataProfile) -> tf_keras.Model:
    latent, label = layers.Input([recipe.latent_size]), _label_input(profile)
    if recipe.generator in recipe.own_networks:
        model = tf_keras.Model([latent, label], custom.generator(recipe, profile, latent, label))
        return _synchronised(model)
    x = latent
    if profile.classes:
        table = layers.Dense(recipe.latent_size, use_bias=False, name=CLASS_LAYER, kernel_initializer=_faint())
        x = layers.Concatenate()([x, table(label)])
    x = _GENERATORS[recipe.generator](x, recipe.width, profile)
    return _synchronised(tf_keras.Model([latent, label], layers.Activation("tanh", dtype="float32")(x)))


def build_critic(recipe: Recipe, profile: DataProfile) -> tf_keras.Model:
    images, label = layers.Input(profile.shape.dims), _label_input(profile)
    if recipe.critic in recipe.own_networks:
        return _synchronised(tf_keras.Model([images, label], custom.critic(recipe, profile, images, label)))
    features = _CRITICS[recipe.critic](images, recipe.width, pyramid(profile.shape))
    score = layers.Dense(1, dtype="float32")(features)
    if profile.classes:
        # The projection critic of Miyato and Koyama 2018.
        table = layers.Dense(features.shape[-1], use_bias=False, name=CLASS_LAYER, dtype="float32")
        projection = layers.Dot(axes=1, dtype="float32")([features, table(label)])
        score = layers.Add(dtype="float32")([score, projection])
    return tf_keras.Model([images, label], score, name="critic")


def pyramid(shape: Shape) -> list[Size]:
    """The image's size, then its halves rounded up, until the longer side is under 8."""
    sizes = [(shape.height, shape.width)]
    while max(sizes[-1]) >= 8:
        sizes.append((math.ceil(sizes[-1][0] / 2), math.ceil(sizes[-1][1] / 2)))
    return sizes


def _filters(width: int, level: int) -> int:
    """Channels at a level of the pyramid: `width` at level 1, doubling up to 8 times that."""
    return width * min(2 ** max(level - 1, 0), 8)


def _conv_generator(x: Symbolic, width: int, profile: DataProfile) -> Symbolic:
    sizes = pyramid(profile.shape)
    x = _dense_normalised(x, [8 * width])
    x = _dense_normalised(x, _first_map(width, sizes))
    for level in reversed(range(1, len(sizes) - 1)):
        filters = _filters(width, level)
        start = _Bilinear(stddev=math.sqrt(2 / 16 / (filters + x.shape[-1])))
        x = layers.Conv2DTranspose(filters, 4, 2, "same", use_bias=False, kernel_initializer=start)(x)
        x = _normalised(_crop(x, sizes[level]))
    x = layers.Conv2DTranspose(profile.shape.channels, 4, 2, "same", **_starting_output(profile, 4 * width, _Bilinear))(
        x
    )
    return _crop(x, sizes[0])


class _Bilinear(tf_keras.initializers.RandomNormal):
    """A 4x4 kernel that mixes channels at random and enlarges smoothly, so that images start with no checkerboard."""

    def __call__(self, shape: tuple[int, ...], dtype: Any = None, **_: Any) -> tf.Tensor:
        tent = np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 5  # Its mean square is 1.
        return super().__call__([1, 1, *shape[2:]], dtype) * tent[:, :, None, None]


def _conv_critic(x: Symbolic, width: int, sizes: list[Size]) -> Symbolic:
    for level in range(1, len(sizes)):
        x = _leaky(layers.Conv2D(_filters(width, level), 4, 2, "same")(x))
    return _leaky(layers.Dense(8 * width)(layers.Flatten()(x)))


def _resnet_generator(x: Symbolic, width: int, profile: DataProfile) -> Symbolic:
    sizes = pyramid(profile.shape)
    shape = _first_map(width, sizes)
    x = layers.Reshape(shape)(layers.Dense(math.prod(shape))(x))
    for level in reversed(range(len(sizes) - 1)):
        filters = _filters(width, level)
        y = layers.Conv2D(filters, 3, padding="same", use_bias=False)(_crop(_double(_normalised(x)), sizes[level]))
        y = layers.Conv2D(filters, 3, padding="same", use_bias=False)(_normalised(y))
        shortcut = _crop(_double(layers.Conv2D(filters, 1, use_bias=False)(x)), sizes[level])
        x = layers.Add()([shortcut, y])
    output = layers.Conv2D(profile.shape.channels, 3, padding="same", **_starting_output(profile, 9 * width))
    return output(_normalised(x))


def _resnet_critic(x: Symbolic, width: int, sizes: list[Size]) -> Symbolic:
    for level in range(1, len(sizes)):
        filters = _filters(width, level)
        y = layers.Conv2D(filters, 3, padding="same")(x if level == 1 else _leaky(x))
        y = _halve(layers.Conv2D(filters, 3, padding="same")(_leaky(y)))
        x = layers.Add()([layers.Conv2D(filters, 1, use_bias=False)(_halve(x)), y])
    return _leaky(layers.Dense(8 * width)(layers.Flatten()(_leaky(x))))


def _first_map(width: int, sizes: list[Size]) -> tuple[int, int, int]:
    return (*sizes[-1], _filters(width, len(sizes) - 1))


def _starting_output(
    profile: DataProfile, fan_in: int, kernel: type = tf_keras.initializers.RandomNormal
) -> dict[str, Any]:
    """Initializers that start the output at the data's mean colour, with a spread that follows the data's."""
    spread = 0.3 * max(float(np.mean(profile.deviation)), 0.05)
    return {
        "bias_initializer": tf_keras.initializers.Constant(np.arctanh(np.clip(profile.mean, -0.9, 0.9))),
        "kernel_initializer": kernel(stddev=spread / math.sqrt(fan_in)),
    }


def _label_input(profile: DataProfile) -> Symbolic:
    return layers.Input([max(1, len(profile.classes))])


def _faint() -> tf_keras.initializers.Initializer:
    """A class that starts as loud as the latent drowns it, and gets one image."""
    return tf_keras.initializers.RandomNormal(stddev=0.2)


def _dense_normalised(x: Symbolic, shape: Sequence[int]) -> Symbolic:
    """Each position gets its own offset and scale. Only four axes take batch norm's fused kernel."""
    x = layers.Reshape([1, 1, -1])(layers.Dense(math.prod(shape), use_bias=False)(x))
    return layers.Reshape(shape)(_normalised(x))


def _normalised(x: Symbolic) -> Symbolic:
    return layers.ReLU()(layers.BatchNormalization()(x))


def _synchronised(model: tf_keras.Model) -> tf_keras.Model:
    """With batch norm over the global batch. A lone replica keeps the faster fused kernel."""
    if tf.distribute.get_strategy().num_replicas_in_sync > 1:
        for part in model.submodules:
            if isinstance(part, layers.BatchNormalization):
                part.synchronized, part.fused = True, False
    return model


def _leaky(x: Symbolic) -> Symbolic:
    return layers.Activation(_leaky_relu)(x)


@tf.custom_gradient
def _leaky_relu(x: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """TensorFlow's own sends its second derivative, all zeros, through the critic: a third of the penalty's work."""
    y = tf.nn.leaky_relu(x, SLOPE)
    return y, lambda upstream: tf.raw_ops.LeakyReluGrad(gradients=upstream, features=tf.stop_gradient(y), alpha=SLOPE)


def _crop(x: Symbolic, size: Size) -> Symbolic:
    extra = [(0, have - want) for have, want in zip(x.shape[1:3], size, strict=True)]
    return x if extra == [(0, 0), (0, 0)] else layers.Cropping2D(extra)(x)


def _double(x: Symbolic) -> Symbolic:
    # UpSampling2D has no second derivative.
    return layers.Lambda(lambda t: tf.repeat(tf.repeat(t, 2, axis=1), 2, axis=2))(x)


def _halve(x: Symbolic) -> Symbolic:
    return layers.AveragePooling2D(2, padding="same")(x)


_GENERATORS: dict[str, Callable[[Symbolic, int, DataProfile], Symbolic]] = {
    "conv": _conv_generator,
    "resnet": _resnet_generator,
}
_CRITICS: dict[str, Callable[[Symbolic, int, list[Size]], Symbolic]] = {
    "conv": _conv_critic,
    "resnet": _resnet_critic,
}

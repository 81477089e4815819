"""timm's ViT-Tiny (Steiner et al. 2021), whose tokens the photo recipe's critics see.

It was trained to classify ImageNet, and shares neither weights nor training with DINOv2, which judges the images.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wgan.trainer.backbones.state_dict import StateDict

PATCH, CHANNELS, HEADS = 16, 192, 3
BLOCKS_PER_STAGE = 2
HAS_POSITIONS = True
_GELU_GAIN = 1.702  # GELU(x) is nearly x * sigmoid(1.702 x) (Hendrycks and Gimpel 2016).

Gradient = Callable[[tf.Tensor], tf.Tensor]


class _Dense(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        kernel, bias = (tf.constant(each.astype(x.dtype.as_numpy_dtype)) for each in self)
        return tf.nn.bias_add(x @ kernel, bias)


def for_critics(weights: StateDict, images: tf.Tensor, size: tuple[int, int], dtype: str) -> Iterator[tf.Tensor]:
    """Yields the patches' normalised tokens [N, rows, columns, 192] after every second block.

    `images` are float32 RGB in [-1, 1], and are seen as if enlarged to `size`. The matrix products run in `dtype`.
    """
    rows, columns = (max(1, round(side / PATCH)) for side in size)
    count = 1 + rows * columns
    x = tf.reshape(_tokens(weights, images, rows, columns, dtype), [-1, CHANNELS])
    for number in range(sum(name.endswith(".norm1.weight") for name in weights)):
        block = f"blocks.{number}"
        x += tf.cast(_attention(weights, block, tf.cast(_normalised(x), dtype), count), tf.float32)
        x += tf.cast(_perceptron(weights, block, tf.cast(_normalised(x), dtype)), tf.float32)
        if (number + 1) % BLOCKS_PER_STAGE == 0:
            tokens = tf.reshape(_normalised(x), [-1, count, CHANNELS])
            yield tf.reshape(tokens[:, 1:], [-1, rows, columns, CHANNELS])


def _tokens(weights: StateDict, images: tf.Tensor, rows: int, columns: int, dtype: str) -> tf.Tensor:
    """The class token and the patches, each with its position added: float32 [N, 1 + rows * columns, 192].

    Enlarging a patch and embedding it are both linear, so one matrix does both, on the patch at its own size.
    """
    patch = min(PATCH, math.ceil(max(images.shape[1] / rows, images.shape[2] / columns)))
    if images.shape[1:3] != [rows * patch, columns * patch]:
        images = tf.image.resize(images, [rows * patch, columns * patch])
    enlarge, table = _bicubic(patch, PATCH), weights["pos_embed"][0]
    kernel = np.einsum("ocab,ai,bj->ijco", weights["patch_embed.proj.weight"], enlarge, enlarge, optimize=True)
    embed = _Dense(kernel.reshape(-1, CHANNELS), weights["patch_embed.proj.bias"])
    images = tf.cast(images, dtype)
    patches = tf.reshape(tf.nn.space_to_depth(images, patch) if patch > 1 else images, [-1, 3 * patch**2])
    tokens = tf.reshape(tf.cast(embed(patches), tf.float32), [-1, rows * columns, CHANNELS])
    stored = math.isqrt(len(table) - 1)
    positions = np.kron(_bicubic(stored, rows), _bicubic(stored, columns)) @ table[1:]
    return tf.pad(tokens, [(0, 0), (1, 0), (0, 0)]) + np.concatenate([weights["cls_token"][0] + table[:1], positions])


def _attention(weights: StateDict, block: str, x: tf.Tensor, count: int) -> tf.Tensor:
    """No gradient passes through the attention's weights (Wei et al. 2022).

    That part of the gradient is specific to this network, and teaches the generator to paint blotches that fool it.
    """

    def by_head(rows: tf.Tensor) -> tf.Tensor:
        return tf.transpose(tf.reshape(rows, [-1, count, HEADS, CHANNELS // HEADS]), [0, 2, 1, 3])

    kernels, biases = (np.split(each, 3, axis=-1) for each in _after_norm(weights, block, "norm1", "attn.qkv"))
    scale, fixed = (CHANNELS // HEADS) ** -0.5, tf.stop_gradient(x)
    query = by_head(_Dense(kernels[0] * scale, biases[0] * scale)(fixed))
    key = by_head(_Dense(kernels[1], biases[1])(fixed))
    value = by_head(_Dense(kernels[2], biases[2])(x))
    mixed = tf.stop_gradient(tf.nn.softmax(tf.matmul(query, key, transpose_b=True))) @ value
    project = _Dense(weights[f"{block}.attn.proj.weight"].T, weights[f"{block}.attn.proj.bias"])
    return project(tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, CHANNELS]))


def _perceptron(weights: StateDict, block: str, x: tf.Tensor) -> tf.Tensor:
    kernel, bias = _after_norm(weights, block, "norm2", "mlp.fc1")
    hidden = _swish(tf.cast(_Dense(kernel * _GELU_GAIN, bias * _GELU_GAIN)(x), tf.float32))
    second = _Dense(weights[f"{block}.mlp.fc2.weight"].T / _GELU_GAIN, weights[f"{block}.mlp.fc2.bias"])
    return second(tf.cast(hidden, x.dtype))


def _after_norm(weights: StateDict, block: str, norm: str, layer: str) -> _Dense:
    """Folds a layer norm's scale and shift into the layer that follows it."""
    kernel, bias = weights[f"{block}.{layer}.weight"], weights[f"{block}.{layer}.bias"]
    return _Dense((kernel * weights[f"{block}.{norm}.weight"]).T, bias + kernel @ weights[f"{block}.{norm}.bias"])


# These two gradients are written out, because TensorFlow's own make several more passes over the tokens.
@tf.custom_gradient
def _normalised(x: tf.Tensor) -> tuple[tf.Tensor, Gradient]:
    def mean(values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(values, axis=1, keepdims=True)

    centred = x - mean(x)
    scale = tf.math.rsqrt(mean(centred * centred) + 1e-6)
    y = centred * scale
    return y, lambda upstream: scale * (upstream - mean(upstream) - y * mean(upstream * y))


@tf.custom_gradient
def _swish(x: tf.Tensor) -> tuple[tf.Tensor, Gradient]:
    gate = tf.sigmoid(x)
    y = x * gate
    return y, lambda upstream: upstream * (gate + y - y * gate)


def _bicubic(size: int, target: int) -> np.ndarray:
    """The matrix [target, size] of antialiased bicubic resizing."""
    with tf.init_scope():
        return tf.image.resize(tf.eye(size)[..., None], [target, size], "bicubic", antialias=True).numpy()[..., 0]

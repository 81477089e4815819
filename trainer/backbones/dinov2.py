"""DINOv2-small (Oquab et al. 2023): the 384 features of its class token, after the last layer norm.

It was trained without labels, and its distances follow people's judgement better than Inception's (Stein et al. 2023).
Published FD-DINOv2 figures use the large model at 224 pixels, and cannot be compared with these.
"""

import numpy as np
import tensorflow as tf

from wgan.trainer.backbones.resnet18 import standardised
from wgan.trainer.backbones.state_dict import StateDict

PATCH = 14
CHANNELS, HEADS, BLOCKS = 384, 6, 12
_STORED_GRID = 37  # The position table is for this many patches a side.


def features(weights: StateDict, pixels: tf.Tensor) -> tf.Tensor:
    """Float32 RGB [N, H, W, 3] in 0..255 to [N, 384]. Images are resized to 112x112, or to 224x224 if over 128."""

    def dense(x: tf.Tensor, name: str) -> tf.Tensor:
        with tf.init_scope():  # As a constant in the graph, a kernel would be copied by every pass of the optimizer.
            kernel = tf.constant(weights[f"{name}.weight"].T)
        return tf.nn.bias_add(tf.matmul(x, kernel), weights[f"{name}.bias"])

    def norm(x: tf.Tensor, name: str) -> tf.Tensor:
        mean, variance = tf.nn.moments(x, [1], keepdims=True)
        return (x - mean) * tf.math.rsqrt(variance + 1e-6) * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def attention(x: tf.Tensor, name: str) -> tf.Tensor:
        query, key, value = (
            tf.transpose(tf.reshape(dense(x, f"{name}.{part}"), [count, -1, HEADS, CHANNELS // HEADS]), [0, 2, 1, 3])
            for part in ("query", "key", "value")
        )
        mixed = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) * (CHANNELS // HEADS) ** -0.5) @ value
        return tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, CHANNELS])

    count, is_small = tf.shape(pixels)[0], tf.reduce_max(tf.shape(pixels)[1:3]) <= 128
    tokens = tf.cond(is_small, lambda: _tokens(weights, pixels, 8), lambda: _tokens(weights, pixels, 16))
    x = tf.reshape(tokens, [-1, CHANNELS])  # One row for each token of each image.
    for block in (f"encoder.layer.{number}" for number in range(BLOCKS)):
        attended = attention(norm(x, f"{block}.norm1"), f"{block}.attention.attention")
        x += weights[f"{block}.layer_scale1.lambda1"] * dense(attended, f"{block}.attention.output.dense")
        hidden = tf.nn.gelu(dense(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1"))
        x += weights[f"{block}.layer_scale2.lambda1"] * dense(hidden, f"{block}.mlp.fc2")
    return norm(tf.reshape(x, [count, -1, CHANNELS])[:, 0], "layernorm")


def _tokens(weights: StateDict, pixels: tf.Tensor, grid: int) -> tf.Tensor:
    """The class token and grid x grid patches, each with its position added: [N, 1 + grid^2, 384]."""
    resized = tf.image.resize(pixels / 255, [grid * PATCH] * 2, "bicubic", antialias=True)
    kernel = weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
    patches = tf.nn.conv2d(standardised(tf.clip_by_value(resized, 0, 1)), kernel, PATCH, "VALID")
    table, shrink = weights["embeddings.position_embeddings"][0], _bicubic(_STORED_GRID, grid)
    positions = np.kron(shrink, shrink) @ table[1:] + weights["embeddings.patch_embeddings.projection.bias"]
    first = tf.tile(weights["embeddings.cls_token"] + table[0], [tf.shape(pixels)[0], 1, 1])
    return tf.concat([first, tf.reshape(patches, [-1, grid**2, CHANNELS]) + positions], axis=1)


def _bicubic(size: int, target: int) -> np.ndarray:
    """The matrix [target, size] of PyTorch's bicubic shrinking: Keys's kernel with a = -0.75, and no antialiasing."""
    distance = np.abs(((np.arange(target) + 0.5) * size / target - 0.5)[:, None] - np.arange(-2, size + 2))
    near, far = (1.25 * distance - 2.25) * distance**2 + 1, -0.75 * (distance - 1) * (distance - 2) ** 2
    kernel = np.where(distance <= 1, near, np.where(distance < 2, far, 0))
    return (kernel @ np.eye(size)[np.arange(-2, size + 2).clip(0, size - 1)]).astype(np.float32)  # Edges repeat.

"""The 512 pooled features of timm's ResNet-18 at 64x64: a quick stand-in for Inception."""

import numpy as np
import tensorflow as tf

from wgan.trainer.backbones.folding import StateDict, fold

SIZE = 64
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def features(weights: StateDict, pixels: tf.Tensor) -> tf.Tensor:
    """Float32 RGB [N, H, W, 3] in 0..255 to [N, 512]."""

    def conv(x: tf.Tensor, convolution: str, norm: str, stride: int = 1) -> tf.Tensor:
        kernel, bias = fold(weights, convolution, norm, 1e-5)
        # PyTorch pads both sides alike; "SAME" would not at stride 2.
        padding = "SAME" if stride == 1 else _margins(len(kernel) // 2)
        return tf.nn.bias_add(tf.nn.conv2d(x, kernel, stride, padding), bias)

    x = (tf.image.resize(pixels, (SIZE, SIZE), antialias=True) / 255 - _MEAN) / _DEVIATION
    x = tf.nn.relu(conv(x, "conv1", "bn1", 2))
    x = tf.nn.max_pool2d(tf.pad(x, _margins(1)), 3, 2, "VALID")
    for block in (f"layer{stage}.{number}" for stage in (1, 2, 3, 4) for number in (0, 1)):
        shrinks = f"{block}.downsample.0.weight" in weights
        inner = tf.nn.relu(conv(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1))
        shortcut = conv(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x
        x = tf.nn.relu(conv(inner, f"{block}.conv2", f"{block}.bn2") + shortcut)
    return tf.reduce_mean(x, axis=(1, 2))


def _margins(size: int) -> list[list[int]]:
    return [[0, 0], [size, size], [size, size], [0, 0]]

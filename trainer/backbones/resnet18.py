"""timm's ResNet-18 (He et al. 2016): a quick stand-in for Inception, and a backbone for the critics."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from wgan.trainer.backbones.state_dict import StateDict, fold

SIZE = 64
HAS_POSITIONS = False
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def features(weights: StateDict, pixels: tf.Tensor) -> tf.Tensor:
    """Float32 RGB [N, H, W, 3] in 0..255 to the pooled features [N, 512] at 64x64."""
    *_, last = stages(weights, standardised(tf.image.resize(pixels, (SIZE, SIZE), antialias=True) / 255))
    return tf.reduce_mean(last, axis=(1, 2))


def for_critics(weights: StateDict, images: tf.Tensor, size: tuple[int, int], dtype: str) -> Iterator[tf.Tensor]:
    """Yields the stages' outputs for float32 RGB in [-1, 1], which is enlarged to `size` first."""
    if images.shape[1:3] != size:
        images = tf.image.resize(images, size)
    images = tf.pad(images, [(0, 0), *((0, side % 2) for side in size), (0, 0)])
    return stages(weights, tf.cast(standardised((images + 1) / 2), dtype))


def standardised(images: tf.Tensor) -> tf.Tensor:
    """Standardises RGB in 0..1: (images - ImageNet's mean) / ImageNet's standard deviation."""
    return (images - _MEAN) / _DEVIATION


def stages(weights: StateDict, x: tf.Tensor) -> Iterator[tf.Tensor]:
    """Yields the outputs of the four stages, at strides 4 to 32, for standardised images with even sides."""

    def conv(x: tf.Tensor, kernel: np.ndarray, bias: np.ndarray, stride: int, padding: object) -> tf.Tensor:
        return tf.nn.bias_add(tf.nn.conv2d(x, tf.cast(kernel, x.dtype), stride, padding), tf.cast(bias, x.dtype))

    def layer(x: tf.Tensor, convolution: str, norm: str, stride: int = 1) -> tf.Tensor:
        kernel, bias = fold(weights, convolution, norm, 1e-5)
        # PyTorch pads both sides alike; "SAME" would not at stride 2.
        return conv(x, kernel, bias, stride, "SAME" if stride == 1 else _margins(len(kernel) // 2, len(kernel) // 2))

    # The first layer, 7x7 at stride 2, equals a 4x4 one on blocks of 2x2 pixels, whose gradient is six times quicker.
    kernel, bias = fold(weights, "conv1", "bn1", 1e-5)
    kernel = np.pad(kernel, [(1, 0), (1, 0), (0, 0), (0, 0)]).reshape(4, 2, 4, 2, 3, -1).swapaxes(1, 2)
    x = tf.nn.relu(conv(tf.nn.space_to_depth(x, 2), kernel.reshape(4, 4, 12, -1), bias, 1, _margins(2, 1)))
    x = tf.nn.max_pool2d(tf.pad(x, _margins(1, 1)), 3, 2, "VALID")
    for stage in (1, 2, 3, 4):
        for block in (f"layer{stage}.0", f"layer{stage}.1"):
            shrinks = f"{block}.downsample.0.weight" in weights
            inner = tf.nn.relu(layer(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1))
            shortcut = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x
            x = tf.nn.relu(layer(inner, f"{block}.conv2", f"{block}.bn2") + shortcut)
        yield x


def _margins(before: int, after: int) -> list[list[int]]:
    return [[0, 0], [before, after], [before, after], [0, 0]]

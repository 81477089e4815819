"""Convolutions and resizing as matrix products, which give the same values and need no tuning on a GPU.

A training step holds about 300 convolutions, counting their gradients. XLA takes many minutes to choose a cuDNN kernel
for each, and the kernel that it takes without choosing needs seconds for a step. A resize that is lowered here has a
slow scatter as its gradient, although TensorFlow has its own kernels for it on a GPU and on a TPU.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf

_resize = tf.image.resize


@contextlib.contextmanager
def as_products() -> Iterator[None]:
    """Whatever is traced in this context uses the functions below."""
    with contextlib.ExitStack() as stack:
        for module in (tf, tf.compat.v2):  # Keras imports the second, which has its own copies of the names.
            stack.enter_context(mock.patch.object(module.image, "resize", resize))
            stack.enter_context(mock.patch.multiple(module.nn, conv2d=convolution, conv2d_transpose=doubling))
        stack.enter_context(mock.patch("tf_keras.layers.Conv2D.convolution_op", _convolution_of_layer))
        yield


def convolution(x: tf.Tensor, kernel: tf.Tensor, stride: int, padding: str) -> tf.Tensor:
    """tf.nn.conv2d, as one product of the kernel with shifted copies of the input."""
    window, channels = kernel.shape[:2], kernel.shape[3]
    if padding == "SAME":
        extra = [max(0, size - 1 - (side - 1) % stride) for side, size in zip(x.shape[1:3], window, strict=True)]
        x = tf.pad(x, [(0, 0), *((each // 2, each - each // 2) for each in extra), (0, 0)])
    height, width = (side - size + 1 for side, size in zip(x.shape[1:3], window, strict=True))
    offsets = itertools.product(*map(range, window))
    copies = tf.concat([x[:, i : i + height : stride, j : j + width : stride] for i, j in offsets], axis=3)
    rows = tf.reshape(copies, [-1, copies.shape[3]]) @ tf.reshape(kernel, [-1, channels])
    return tf.reshape(rows, [-1, math.ceil(height / stride), math.ceil(width / stride), channels])


def doubling(x: tf.Tensor, kernel: tf.Tensor, shape: Any, stride: int) -> tf.Tensor:
    """tf.nn.conv2d_transpose with a 4x4 kernel and a stride of 2. Each pixel gives four blocks of 2x2."""
    if (*kernel.shape[:2], stride) != (4, 4, 2):
        raise ValueError("The benchmark can only lower a transposed convolution of 4x4 with a stride of 2.")
    (height, width, inputs), channels, total = x.shape[1:], kernel.shape[2], 0
    for i, j in itertools.product(range(2), repeat=2):
        part = tf.reshape(kernel[2 * i : 2 * i + 2, 2 * j : 2 * j + 2], [-1, inputs])
        blocks = tf.reshape(
            tf.matmul(tf.reshape(x, [-1, inputs]), part, transpose_b=True), [-1, height, width, 4 * channels]
        )
        total += tf.pad(blocks, [(0, 0), (i, 1 - i), (j, 1 - j), (0, 0)])
    return tf.nn.depth_to_space(total, 2)[:, 1:-1, 1:-1]


def resize(images: tf.Tensor, size: Any, method: str = "bilinear", **options: Any) -> tf.Tensor:
    """tf.image.resize, as one product for each axis."""
    if tf.executing_eagerly():  # The result is a constant of the program.
        return _resize(images, size, method, **options)
    height, width = _static(size)
    with tf.init_scope():
        rows, columns = (
            _resize(np.eye(old, dtype=np.float32)[..., None], [new, old], method, **options).numpy()[..., 0]
            for old, new in ((images.shape[1], height), (images.shape[2], width))
        )
    return tf.einsum("jw,niwc->nijc", columns, tf.einsum("ih,nhwc->niwc", rows, tf.cast(images, tf.float32)))


def _static(size: Any) -> np.ndarray:
    """Keras gives the new size as a product of two constants."""
    size = tf.convert_to_tensor(size)
    if size.op.type == "Mul":
        return math.prod(map(tf.get_static_value, size.op.inputs))
    return tf.get_static_value(size)


def _convolution_of_layer(layer: Any, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    [stride] = set(layer.strides)
    if set(layer.dilation_rate) != {1}:
        raise ValueError("The benchmark cannot lower a dilated convolution.")
    return convolution(x, kernel, stride, layer.padding.upper())

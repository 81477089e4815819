"""Differentiable augmentation (Zhao et al. 2020) and mirroring, as pure functions of uniform numbers.

Images are float32 [N, H, W, C] in [-1, 1]. Only arithmetic and matrix products are used, which have
derivatives of every order and run on a TPU.
"""

import tensorflow as tf

NUMBERS_PER_IMAGE = 7


def mirror(images: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
    """Flip left to right the images whose number [N] is below a half."""
    return tf.where(numbers[:, None, None, None] < 0.5, tf.reverse(images, [2]), images)


def augment(images: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
    """Change colour, shift, and cut out a patch. `numbers` is uniform [N, NUMBERS_PER_IMAGE]."""
    brightness, saturation, contrast, down, right, patch_row, patch_column = tf.unstack(numbers, axis=1)
    images = _recolour(images, brightness, saturation, contrast)
    _, height, width, _ = images.shape
    images = tf.einsum("nij,njwc->niwc", _shift(height, down), images)
    images = tf.einsum("nij,nhjc->nhic", _shift(width, right), images)
    patch = _band(height, patch_row)[:, :, None] * _band(width, patch_column)[:, None, :]
    return images * (1 - patch[..., None])


def _recolour(images: tf.Tensor, *numbers: tf.Tensor) -> tf.Tensor:
    brightness, saturation, contrast = (number[:, None, None, None] for number in numbers)
    images += brightness - 0.5
    grey = tf.reduce_mean(images, axis=3, keepdims=True)
    images = grey + (images - grey) * (2 * saturation)
    level = tf.reduce_mean(images, axis=[1, 2, 3], keepdims=True)
    return level + (images - level) * (contrast + 0.5)


def _shift(size: int, numbers: tf.Tensor) -> tf.Tensor:
    """Matrices [N, size, size] that move an axis by up to an eighth of its length, filling with 0."""
    reach = max(1, round(size / 8))
    offset = tf.cast(numbers * (2 * reach + 1), tf.int32) - reach
    return tf.one_hot(tf.range(size) + offset[:, None], size)


def _band(size: int, numbers: tf.Tensor) -> tf.Tensor:
    """Masks [N, size] that are 1 on half of an axis, less what hangs over its end."""
    distance = tf.abs(tf.range(size, dtype=tf.float32) + 0.5 - numbers[:, None] * size)
    return tf.cast(distance < size / 4, tf.float32)

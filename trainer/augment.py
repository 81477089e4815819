"""Differentiable augmentation (Zhao et al. 2020) and mirroring, as pure functions of uniform numbers.

Images are float32 [N, H, W, C]. Shifts are matrix products, which have derivatives of every order and run on a TPU.
Recolouring and cutouts are left out, since they score worse than shifts alone.
"""

import tensorflow as tf

REACH = 1 / 16


def mirror(images: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
    """Flip left to right the images whose number [N] is below a half."""
    return tf.where(numbers[:, None, None, None] < 0.5, tf.reverse(images, [2]), images)


def shift(images: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
    """Move each image by up to REACH of each side, as its numbers [N, 2] say. Edge pixels fill the gap."""
    _, height, width, _ = images.shape
    images = tf.einsum("nij,njwc->niwc", _movers(height, numbers[:, 0]), images)
    return tf.einsum("nij,nhjc->nhic", _movers(width, numbers[:, 1]), images)


def reach(size: int) -> int:
    """The largest shift along a side of this size, in pixels."""
    return max(1, round(size * REACH))


def _movers(size: int, numbers: tf.Tensor) -> tf.Tensor:
    """Matrices [N, size, size] that move one axis."""
    offset = tf.cast(numbers * (2 * reach(size) + 1), tf.int32) - reach(size)
    return tf.one_hot(tf.clip_by_value(tf.range(size) + offset[:, None], 0, size - 1), size)

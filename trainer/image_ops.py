"""What the training graph does to images: mirroring, differentiable augmentation (Zhao et al. 2020) and transparency.

Images are float32 [N, H, W, C] in [-1, 1], and alpha is clear at -1. Augmentation is a pure function of uniform
numbers. Its shifts are matrix products, which have derivatives of every order and run on a TPU. Recolouring and cutouts
are left out, since they score worse than shifts alone.
"""

import numpy as np
import tensorflow as tf

REACH = 1 / 16
BOARD_CONTRAST = 0.25
SOFT_GAIN = 1.2  # tanh never reaches -1 or 1, so alpha is stretched until its outer sixth is fully clear or opaque.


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


def snapped(images: tf.Tensor, hard: bool) -> tf.Tensor:
    """Makes nearly clear pixels clear and nearly opaque ones opaque. With `hard`, every pixel is one or the other.

    The gradient passes straight through (Bengio et al. 2013), so the critics judge the very edges that are served.
    """
    alpha = images[..., 3:]
    exact = 2 * tf.cast(alpha > 0, alpha.dtype) - 1 if hard else tf.clip_by_value(SOFT_GAIN * alpha, -1, 1)
    return tf.concat([images[..., :3], alpha + tf.stop_gradient(exact - alpha)], axis=3)


def on_chessboard(images: tf.Tensor) -> tf.Tensor:
    """Lays the colours on a fine grey chessboard, and keeps alpha, so that no critic sees a hidden colour.

    On a plain background, a generator paints opaque patches of that colour, which the backbone cannot tell from clear.
    """
    if not _has_alpha(images):
        return images
    board = BOARD_CONTRAST * (2 * (np.indices(images.shape[1:3]).sum(axis=0)[..., None] % 2) - 1).astype(np.float32)
    alpha = images[..., 3:]
    return tf.concat([board + (images[..., :3] - board) * (alpha + 1) / 2, alpha], axis=3)


def quantised(images: tf.Tensor) -> tf.Tensor:
    """Float images to uint8 pixels. Those that round to clear get the colour that the training images have there."""
    if _has_alpha(images):
        images = tf.where(images[..., 3:] < 1 / 255 - 1, -tf.ones_like(images), images)
    return tf.cast(tf.minimum(tf.maximum(tf.round((images + 1) * 127.5), 0), 255), tf.uint8)  # TFLite has no clipping.


def _has_alpha(images: tf.Tensor) -> bool:
    """Whether these are RGBA images. Other images, and the points of a toy problem, pass through unchanged."""
    return tuple(images.shape[3:]) == (4,)

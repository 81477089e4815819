"""Transparency in the training graph, on float32 images [N, H, W, 4] in [-1, 1]. Alpha is clear at -1."""

import numpy as np
import tensorflow as tf

BOARD_CONTRAST = 0.25
SOFT_GAIN = 1.2  # tanh never reaches -1 or 1, so alpha is stretched until its outer sixth is fully clear or opaque.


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


def cleared(images: tf.Tensor) -> tf.Tensor:
    """Gives the pixels that round to clear the colour that the training images have there."""
    if not _has_alpha(images):
        return images
    return tf.where(images[..., 3:] < 1 / 255 - 1, -tf.ones_like(images), images)


def _has_alpha(images: tf.Tensor) -> bool:
    """Whether these are RGBA images. Other images, and the points of a toy problem, pass through unchanged."""
    return tuple(images.shape[3:]) == (4,)

"""Images as uint8 arrays: their transparency, contact sheets and PNG files.

A fourth channel is straight alpha, as in a PNG, and a clear pixel is (0, 0, 0, 0).
"""

import io
import math

import numpy as np
from PIL import Image

MID_GREY = 127.5


def on_grey(images: np.ndarray) -> np.ndarray:
    """Lays uint8 RGBA [..., 4] on mid grey, where both dark and light shapes show. Opaque images are returned as is."""
    if images.shape[-1] != 4:
        return images
    alpha = images[..., 3:] / np.float32(255)
    return np.rint(images[..., :3] * alpha + MID_GREY * (1 - alpha)).astype(np.uint8)


def have_hard_edges(images: np.ndarray) -> bool:
    """Whether in most of uint8 images [N, H, W, C] that have transparency, each pixel is either clear or opaque."""
    if images.shape[3] != 4:
        return False
    alpha = images[..., 3].reshape(len(images), -1)
    is_transparent, is_soft = (alpha < 255).any(axis=1), ((alpha > 0) & (alpha < 255)).any(axis=1)
    return bool(2 * is_soft.sum() < is_transparent.sum())


def levels_apart(a: np.ndarray, b: np.ndarray) -> int:
    """The largest difference between two drawings of the same uint8 images [..., H, W, C].

    Rounding may flip an edge pixel between clear and visible, so one such pixel in each image is ignored.
    """
    difference = np.abs(a.astype(int) - b).max(axis=-1)
    if a.shape[-1] == 4:
        tipped = (a[..., 3] == 0) != (b[..., 3] == 0)
        difference[tipped & (tipped.sum(axis=(-2, -1), keepdims=True) == 1)] = 0
    return int(difference.max())


def sheet(images: np.ndarray, columns: int | None = None) -> np.ndarray:
    """Lays uint8 images [N, H, W, C] out in one sheet, row by row. It is square unless `columns` is given."""
    count, height, width, channels = images.shape
    columns = columns or max(1, math.ceil(math.sqrt(count)))
    rows = max(1, math.ceil(count / columns))
    cells = np.zeros((rows * columns, height, width, channels), np.uint8)
    cells[:count] = images
    return cells.reshape(rows, columns, height, width, channels).swapaxes(1, 2).reshape(-1, columns * width, channels)


def png(image: np.ndarray, strategy: int = -1) -> bytes:
    """A uint8 image [H, W, 1, 3 or 4] as a PNG file. `strategy` is zlib's, and -1 lets Pillow choose."""
    buffer = io.BytesIO()
    Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image).save(buffer, "PNG", compress_type=strategy)
    return buffer.getvalue()

"""Contact sheets."""

import io
import math

import numpy as np
from PIL import Image


def sheet(images: np.ndarray, columns: int | None = None) -> np.ndarray:
    """Lays uint8 images [N, H, W, C] out in one sheet, row by row. It is square unless `columns` is given."""
    count, height, width, channels = images.shape
    columns = columns or max(1, math.ceil(math.sqrt(count)))
    rows = max(1, math.ceil(count / columns))
    cells = np.zeros((rows * columns, height, width, channels), np.uint8)
    cells[:count] = images
    return cells.reshape(rows, columns, height, width, channels).swapaxes(1, 2).reshape(-1, columns * width, channels)


def png(image: np.ndarray) -> bytes:
    """A uint8 image [H, W, 1, 3 or 4] as a PNG file."""
    buffer = io.BytesIO()
    Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image).save(buffer, "PNG")
    return buffer.getvalue()

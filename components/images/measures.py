"""A few numbers for each image, which are stored with its example, and which the guard compares between runs."""

import numpy as np

from wgan.trainer import transparency

NAMES = ("brightness", "contrast", "detail", "saturation", "colour balance")
BLANK_CONTRAST = 4.0  # In grey levels; a dark sensor's noise stays below it.
BLOCK_PIXELS = 1 << 18  # Small enough for the processor's cache.


def of(images: np.ndarray) -> dict[str, np.ndarray]:
    """For uint8 [N, H, W, C], returns NAMES in grey levels, and `blank` as 0 or 1, each [N].

    Grey images have no saturation or colour balance.
    """
    size = max(1, BLOCK_PIXELS // (images.shape[1] * images.shape[2]))
    blocks = [_of_block(images[start : start + size]) for start in range(0, max(1, len(images)), size)]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def _of_block(images: np.ndarray) -> dict[str, np.ndarray]:
    bands = np.moveaxis(transparency.on_grey(images), 3, 0).astype(np.float32, order="C")
    grey = bands.mean(axis=0)
    found = {
        "brightness": grey.mean(axis=(1, 2)),
        "contrast": grey.std(axis=(1, 2)),
        "detail": sum(np.abs(np.diff(grey, axis=axis)).mean(axis=(1, 2)) for axis in (1, 2)) / 2,
    }
    if len(bands) == 3:
        found["saturation"] = np.ptp(bands, axis=0).mean(axis=(1, 2))
        found["colour balance"] = (bands[0] - bands[2]).mean(axis=(1, 2))
    return found | {"blank": (found["contrast"] < BLANK_CONTRAST).astype(np.float32)}

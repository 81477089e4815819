"""Hashes that recognise an image after it has been saved again, but do not reveal what it shows.

This is locality-sensitive hashing (Datar et al. 2004). A thumbnail is projected on 64 fixed directions, and each
projection is rounded down to a cell of a coarse grid. Only a cryptographic hash of the 64 cells is kept. Compression
seldom moves a projection into another cell, so of 16 such hashes a copy almost always shares one.
"""

import functools
import hashlib
import math

import numpy as np

TABLES, DIRECTIONS = 16, 64
_SIDE = 8  # The thumbnails are halved first, which averages out much of the noise of compression.
_BLOCK = 4096


def scale_for(levels: float) -> int:
    """Returns the grid's scale for near-duplicates that may be `levels` apart. A cell is 2^scale grey levels wide."""
    return round(math.log2(16 * max(levels, 1 / 16)))


def of(thumbnails: np.ndarray, scale: int) -> np.ndarray:
    """For uint8 [N, 256], returns uint64 [N, TABLES]. All sums are exact, so every machine gets the same hashes."""
    directions, offsets = _grid()
    hashes = bytearray()
    for start in range(0, len(thumbnails), _BLOCK):
        block = thumbnails[start : start + _BLOCK].reshape(-1, _SIDE, 2, _SIDE, 2)
        sums = block.sum(axis=(2, 4), dtype=np.float64).reshape(len(block), -1)
        # Each sum is of 4 pixels, and each direction has the length 8.
        cells = np.floor(sums @ directions / (32 * 2**scale) + offsets).astype("<i2").reshape(-1, DIRECTIONS)
        for place, row in enumerate(cells):
            hashes += hashlib.blake2b(row.tobytes(), digest_size=8, salt=bytes([scale, place % TABLES])).digest()
    return np.frombuffer(hashes, "<u8").reshape(-1, TABLES)


@functools.cache
def _grid() -> tuple[np.ndarray, np.ndarray]:
    """Returns directions of +1 and -1, and each one's offset in cells. They are part of the stored format."""
    count = TABLES * DIRECTIONS
    noise = np.frombuffer(hashlib.shake_256(b"wgan near hashes").digest(count * (_SIDE**2 + 1)), np.uint8)
    noise = noise.reshape(-1, count)
    return np.where(noise[1:] < 128, -1.0, 1.0), noise[0] / 256

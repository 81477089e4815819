"""Recognises pixel art, which resizing would blur, and finds the size that holds it."""

import contextlib
import itertools
import math
from collections.abc import Iterator

import numpy as np

from wgan.components.images import decoding
from wgan.components.images.content import UnreadableError
from wgan.components.images.sampling import ImageSample
from wgan.schemas.shape import Shape

MAX_COLOURS = 64  # Smoothed edges alone make more.
MIN_SIDE, MAX_SIDE = 8, 128
MAX_SAVED_SIDE = 1024  # Pixel art is often saved enlarged, with a square block for each pixel.
HELD_SHARE = 0.95  # The few images that are larger than the rest are shrunk.
EXAMINED = 100


def size(sample: ImageSample, sizes: list[tuple[int, int]]) -> tuple[int, int] | None:
    """Returns the height and width for pixel art, or None for other images. `sizes` are those of the sample."""
    held = np.quantile(sizes, HELD_SHARE, axis=0, method="higher")
    if held.max() > MAX_SAVED_SIDE:
        return None
    drawn, others = [], 0
    for image in itertools.islice(_at_own_size(sample), EXAMINED):
        if len(np.unique(np.ascontiguousarray(image).view(np.uint32))) <= MAX_COLOURS:
            drawn.append(image)
        elif (others := others + 1) > EXAMINED // 2:
            break
    if len(drawn) <= others:
        return None
    block = math.gcd(*map(_block_side, drawn))
    height, width = (math.ceil(side / block) for side in held.tolist())
    return (height, width) if MIN_SIDE <= min(height, width) <= max(height, width) <= MAX_SIDE else None


def _at_own_size(sample: ImageSample) -> Iterator[np.ndarray]:
    options = decoding.Options.of(sample.settings)
    for content, _ in sample.contents():
        with contextlib.suppress(UnreadableError):
            if not isinstance(content, UnreadableError):
                seen = decoding.decode(content, Shape(height=MIN_SIDE, width=MIN_SIDE, channels=3), options)
                if max(seen.source_height, seen.source_width) <= MAX_SAVED_SIDE:
                    shape = Shape(height=seen.source_height, width=seen.source_width, channels=4)
                    yield decoding.decode(content, shape, options).pixels


def _block_side(image: np.ndarray) -> int:
    """The side of the largest square blocks of one colour that tile the image."""
    rows = np.flatnonzero((image[1:] != image[:-1]).any(axis=(1, 2))) + 1
    columns = np.flatnonzero((image[:, 1:] != image[:, :-1]).any(axis=(0, 2))) + 1
    return math.gcd(*image.shape[:2], *rows.tolist(), *columns.tolist())

"""Compares the amount of fine detail in two sets of images.

A feature network can prefer a blurred generator, since blur also hides its artefacts. So this measures the pixels.
"""

import numpy as np
from scipy import stats

from wgan.schemas.records.verdict import DetailGaps

KERNEL_POWER = 36  # The sum of the squares of [1, -2, 1] x [1, -2, 1].
ROUNDING_POWER = 1 / 12  # Of the noise that rounding to whole levels adds. It keeps a flat image's value finite.


def detail(images: np.ndarray) -> np.ndarray:
    """For uint8 [N, H, W, C], the power [N] of the second difference along both axes, in decibels of squared levels."""
    finest = np.diff(np.diff(images.astype(np.float32), 2, axis=1), 2, axis=2)
    return 10 * np.log10(np.square(finest).mean(axis=(1, 2, 3)) / KERNEL_POWER + ROUNDING_POWER)


def gap(real: np.ndarray, generated: np.ndarray) -> float:
    """The Wasserstein distance between two sets' values of `detail`. Blur and noise both widen it."""
    return float(stats.wasserstein_distance(real, generated))


def gaps(real: np.ndarray, candidate: np.ndarray, champion: np.ndarray) -> DetailGaps:
    return DetailGaps(candidate=gap(real, candidate), champion=gap(real, champion))

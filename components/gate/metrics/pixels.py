"""Measures of the pixels themselves, and the trivial generator. Images are uint8 [N, H, W, C].

A feature network can prefer a blurred generator, since blur also hides its artefacts, or one with less variety.
"""

import numpy as np

from wgan.schemas.records.verdict import DetailGaps, Spreads

MAX_IMAGES = 2000  # For the spreads and the fresh critic.
KERNEL_POWER = 36  # The sum of the squares of [1, -2, 1] x [1, -2, 1].
ROUNDING_POWER = 1 / 12  # Of the noise that rounding to whole levels adds. It keeps a flat image's value finite.
TRIVIAL_COMPONENTS = 8
TRIVIAL_FITTED_ON = 1000


def scaled(images: np.ndarray) -> np.ndarray:
    """To float32 in [-1, 1], as the networks have them."""
    return images.astype(np.float32) / 127.5 - 1


def flat(images: np.ndarray) -> np.ndarray:
    """Each image as one scaled row."""
    return scaled(images).reshape(len(images), -1)


def detail(images: np.ndarray) -> np.ndarray:
    """The power [N] of the second difference along both axes, in decibels of squared levels."""
    finest = np.diff(np.diff(images.astype(np.float32), 2, axis=1), 2, axis=2)
    return 10 * np.log10(np.square(finest).mean(axis=(1, 2, 3)) / KERNEL_POWER + ROUNDING_POWER)


def detail_gaps(real: np.ndarray, candidate: np.ndarray, champion: np.ndarray) -> DetailGaps:
    """The Wasserstein distance from the real values of `detail` to each model's. Blur and noise both widen it."""
    from scipy.stats import wasserstein_distance  # It is slow to import, and only a comparison needs it.

    return DetailGaps(candidate=wasserstein_distance(real, candidate), champion=wasserstein_distance(real, champion))


def spreads(real: np.ndarray, candidate: np.ndarray, champion: np.ndarray) -> Spreads:
    """Returns for each set of images the variance of a pixel between images, as a mean over the pixels."""
    ours, theirs, of_real = (flat(each[:MAX_IMAGES]).var(axis=0, ddof=1).mean() for each in (candidate, champion, real))
    return Spreads(real=of_real, candidate=ours, champion=theirs)


def unlikeness(images: np.ndarray) -> float:
    """One minus the mean correlation between two different images. Brightness and contrast do not change it."""
    rows = flat(images).astype(np.float64)
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return float(rows.var(axis=0, ddof=1).sum())


def trivial_images(training: np.ndarray, count: int) -> np.ndarray:
    """What a first model must beat: the mean training image plus Gaussian amounts of a few principal components."""
    fitted = training[:TRIVIAL_FITTED_ON]
    rows = fitted.reshape(len(fitted), -1).astype(np.float32)
    mean = rows.mean(axis=0)
    _, strengths, directions = np.linalg.svd(rows - mean, full_matrices=False)
    basis = (strengths[:, None] * directions)[:TRIVIAL_COMPONENTS] / np.sqrt(len(rows))
    drawn = mean + np.random.default_rng(0).standard_normal((count, len(basis))) @ basis
    return np.rint(drawn).clip(0, 255).astype(np.uint8).reshape(count, *training.shape[1:])

"""Compares two generators in pixel space, with a new critic for each. A model's own critic has a scale of its own.

The critic needs no training. It is f(x) = E|x - g| - E|x - r|, over generated images g and real ones r, as in the
Cramer GAN (Bellemare et al. 2017). Its estimate, mean f(real) - mean f(generated), is the energy distance.
"""

from typing import NamedTuple

import numpy as np

from wgan.components.gate.metrics.distances import Statistic, kid_from_means, squared_distances
from wgan.components.images.packs import scaled
from wgan.schemas.records.verdict import Estimate, Spreads

MAX_IMAGES = 2000
_BLOCK_ROWS = 512


class MeanDistances(NamedTuple):
    generated: np.ndarray  # From each generated image to the others.
    generated_to_real: np.ndarray
    real_to_generated: np.ndarray


def gain(real: np.ndarray, candidate: np.ndarray, champion: np.ndarray) -> Estimate:
    """Returns the champion's estimate less the candidate's, for uint8 images from the same seeds."""
    return gain_from_means(*(_mean_distances(_rows(real), _rows(images)) for images in (candidate, champion)))


def gain_from_means(candidate: MeanDistances, champion: MeanDistances) -> Estimate:
    """The unit is the mean distance from a real image to one of the champion's."""
    unit = max(float(champion.real_to_generated.mean()), 1e-6)

    def energy(means: MeanDistances) -> Statistic:
        """It is KID with the negated distance as its kernel. The real images' own term cancels in a gain."""
        generated, generated_to_real, real_to_generated = (-each / unit for each in means)
        return kid_from_means(np.zeros_like(real_to_generated), generated, real_to_generated, generated_to_real)

    return (energy(champion) - energy(candidate)).estimate


def spreads(real: np.ndarray, candidate: np.ndarray, champion: np.ndarray) -> Spreads:
    """Returns for each set of uint8 images the variance of a pixel between images, as a mean over the pixels."""
    ours, theirs, of_real = (_rows(images).var(axis=0, ddof=1).mean() for images in (candidate, champion, real))
    return Spreads(real=of_real, candidate=ours, champion=theirs)


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.sqrt(np.concatenate([block for _, block in squared_distances(a, b, _BLOCK_ROWS)]), dtype=np.float64)


def _rows(images: np.ndarray) -> np.ndarray:
    return scaled(images[:MAX_IMAGES].reshape(min(len(images), MAX_IMAGES), -1))


def _mean_distances(real: np.ndarray, generated: np.ndarray) -> MeanDistances:
    within, across = distances(generated, generated), distances(generated, real)
    np.fill_diagonal(within, 0)
    return MeanDistances(within.sum(axis=1) / (len(generated) - 1), across.mean(axis=1), across.mean(axis=0))

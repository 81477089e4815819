"""The fresh critic, which compares two models.

A model's own critic has a scale of its own, so it cannot rank models. The fresh critic needs no training. It is
f(x) = E|x - g| - E|x - r|, over the pixels of generated images g and real ones r, as in the Cramer GAN (Bellemare et
al. 2017). Its estimate, mean f(real) - mean f(generated), is the energy distance.
"""

from typing import NamedTuple

import numpy as np

from wgan.components.gate.metrics import pixels
from wgan.components.gate.metrics.distances import Statistic, kid_from_means, squared_distances
from wgan.schemas.records.verdict import Estimate

_BLOCK_ROWS = 512


class MeanDistances(NamedTuple):
    generated: np.ndarray  # From each generated image to the others.
    generated_to_real: np.ndarray
    real_to_generated: np.ndarray


def gain(real: np.ndarray, candidate: np.ndarray, champion: np.ndarray) -> Estimate:
    """Returns the fresh critic's estimate for the champion less that for the candidate, from the same seeds."""
    real, candidate, champion = (pixels.flat(images[: pixels.MAX_IMAGES]) for images in (real, candidate, champion))
    return gain_from_means(_mean_distances(real, candidate), _mean_distances(real, champion))


def gain_from_means(candidate: MeanDistances, champion: MeanDistances) -> Estimate:
    """The unit is the mean distance from a real image to one of the champion's."""
    unit = max(float(champion.real_to_generated.mean()), 1e-6)

    def energy(means: MeanDistances) -> Statistic:
        """It is KID with the negated distance as its kernel. The real images' own term cancels in a gain."""
        generated, generated_to_real, real_to_generated = (-each / unit for each in means)
        return kid_from_means(np.zeros_like(real_to_generated), generated, real_to_generated, generated_to_real)

    return (energy(champion) - energy(candidate)).estimate


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.sqrt(np.concatenate([block for _, block in squared_distances(a, b, _BLOCK_ROWS)]), dtype=np.float64)


def _mean_distances(real: np.ndarray, generated: np.ndarray) -> MeanDistances:
    within, across = distances(generated, generated), distances(generated, real)
    np.fill_diagonal(within, 0)
    return MeanDistances(within.sum(axis=1) / (len(generated) - 1), across.mean(axis=1), across.mean(axis=0))

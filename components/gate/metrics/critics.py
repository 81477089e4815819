"""Estimates by critics: the one that a model was trained with, and a fresh one that compares two models.

A model's own critic has a scale of its own, so it cannot rank models. The fresh critic needs no training. It is
f(x) = E|x - g| - E|x - r|, over the pixels of generated images g and real ones r, as in the Cramer GAN (Bellemare et
al. 2017). Its estimate, mean f(real) - mean f(generated), is the energy distance.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wgan.components.gate.metrics import pixels
from wgan.components.gate.metrics.distances import Statistic, kid_from_means, squared_distances
from wgan.schemas.records.verdict import CriticScores, Estimate
from wgan.trainer.exported import ExportedModel

OWN_CRITIC_IMAGES = 2000
_BLOCK_ROWS = 512

Batches = Iterable[tuple[np.ndarray, np.ndarray]]  # uint8 images [N, H, W, C], and their labels [N].


def read_own(model: ExportedModel, held_out: Batches, train: Batches) -> CriticScores:
    """W = mean(f(real) - f(generated)) / mean |grad f|, the critic's Wasserstein estimate (Arjovsky et al. 2017)."""
    differences, norms = _probe(model, held_out)
    on_train, _ = _probe(model, train)
    norm = float(norms.mean())
    scale = 1 / norm if norm else 0.0  # The gate reports a dead critic.
    estimate = float(differences.mean())
    error = float(differences.std()) / math.sqrt(max(1, len(differences) - 1))
    return CriticScores(
        raw_estimate=estimate,
        gradient_norm=norm,
        wasserstein=Estimate(value=estimate * scale, error=error * scale),
        gap=(float(on_train.mean()) - estimate) * scale,
    )


def _probe(model: ExportedModel, batches: Batches) -> tuple[np.ndarray, np.ndarray]:
    """Per real image: its score less a generated one's, and the gradient norm at a point between the two."""
    random, differences, norms, done = np.random.default_rng(0), [], [], 0
    for images, label_array in batches:
        labels = label_array.tolist()
        generated = model.images(np.arange(done, done + len(labels)), labels)
        real, fake = pixels.scaled(images), pixels.scaled(generated)
        share = random.random((len(labels), 1, 1, 1), np.float32)
        differences.append(model.criticise(real, labels)[0] - model.criticise(fake, labels)[0])
        norms.append(model.criticise(fake + share * (real - fake), labels)[1])
        done += len(labels)
    return np.concatenate(differences, dtype=np.float64), np.concatenate(norms, dtype=np.float64)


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

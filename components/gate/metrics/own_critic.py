"""Reads the critic that a model was trained with."""

import math
from collections.abc import Iterable

import numpy as np

from wgan.components.images.packs import scaled
from wgan.schemas.records.verdict import CriticScores, Estimate
from wgan.trainer.exported import ExportedModel

IMAGES = 2000

Batches = Iterable[tuple[np.ndarray, np.ndarray]]  # uint8 images [N, H, W, C], and their labels [N].


def read(model: ExportedModel, held_out: Batches, train: Batches) -> CriticScores:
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
    for pixels, label_array in batches:
        labels = label_array.tolist()
        fake_pixels = model.images(np.arange(done, done + len(labels)), labels)
        real, fake = scaled(pixels), scaled(fake_pixels)
        share = random.random((len(labels), 1, 1, 1), np.float32)
        differences.append(model.criticise(real, labels)[0] - model.criticise(fake, labels)[0])
        norms.append(model.criticise(fake + share * (real - fake), labels)[1])
        done += len(labels)
    return np.concatenate(differences, dtype=np.float64), np.concatenate(norms, dtype=np.float64)

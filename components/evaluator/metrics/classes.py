"""Per-class scores for conditional models. Features are [N, D], labels [N]."""

import itertools
import math

import numpy as np

from wgan.components.evaluator.metrics.distances import FeatureComparison, FeatureSet
from wgan.schemas.records.verdict import Estimate, LabelScores, Pair

LEAST_PER_CLASS = 10
DISTINCT = 20  # The squared distance between two classes' means, over what sampling alone would give.
MOST_SWAP_CLASSES = 200  # The largest ones: pairs grow with the square.


def gains(
    real: np.ndarray, real_labels: np.ndarray, candidate: np.ndarray, champion: np.ndarray, labels: np.ndarray
) -> dict[str, Estimate]:
    """The paired gain in KID for each class that has enough images."""
    result = {}
    for label in _scorable(real_labels, labels):
        reference, rows = FeatureSet(real[real_labels == label]), labels == label
        old, new = (FeatureComparison(reference, FeatureSet(model[rows])).kid for model in (champion, candidate))
        result[label] = (old - new).estimate
    return result


def label_scores(
    real: np.ndarray, real_labels: np.ndarray, generated: np.ndarray, labels: np.ndarray
) -> LabelScores | None:
    """For two classes, the line between their generated means should point the way of that between the real ones.

    What all generated images share, such as blur, drops out of that line.
    """
    sides = {
        label: (real[real_labels == label].astype(np.float64), generated[labels == label].astype(np.float64))
        for label in _scorable(real_labels, labels)[:MOST_SWAP_CLASSES]
    }
    means = {label: [side.mean(axis=0) for side in both] for label, both in sides.items()}
    noise = {label: own.var(axis=0, ddof=1).sum() / len(own) for label, (own, _) in sides.items()}
    pairs, distinct = [], []
    for a, b in itertools.combinations(sides, 2):
        real_line, generated_line = means[a][0] - means[b][0], means[a][1] - means[b][1]
        spreads = [(sides[label][0] @ generated_line, sides[label][1] @ real_line) for label in (a, b)]
        error = math.sqrt(sum(values.var(ddof=1) / len(values) for both in spreads for values in both))
        scale = max(float(real_line @ real_line), 1e-12)
        pairs.append(
            Pair(labels=(a, b), agreement=Estimate(value=real_line @ generated_line / scale, error=error / scale))
        )
        if scale > DISTINCT * (noise[a] + noise[b]):
            distinct.append(pairs[-1])

    def certainty(pair: Pair) -> float:
        return pair.agreement.value / max(pair.agreement.error, 1e-12)

    return (
        LabelScores(worst=min(pairs, key=certainty), best=max(distinct, key=certainty, default=None)) if pairs else None
    )


def _scorable(real_labels: np.ndarray, labels: np.ndarray) -> list[str]:
    """Largest first."""
    counts = {str(label): min((real_labels == label).sum(), (labels == label).sum()) for label in np.unique(labels)}
    return sorted((label for label in counts if counts[label] >= LEAST_PER_CLASS), key=lambda label: -counts[label])

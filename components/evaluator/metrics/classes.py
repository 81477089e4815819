"""Per-class scores for conditional models. Features are [N, D], labels [N]."""

import itertools
import math

import numpy as np

from wgan.components.evaluator.metrics.distances import FeatureComparison, FeatureSet
from wgan.schemas.records.verdict import ClassPair, Estimate, LabelScores

LEAST_PER_CLASS = 10
DISTINCT = 20  # The squared distance between two classes' means, over what sampling alone would give.
MOST_SWAP_CLASSES = 200  # The largest ones: pairs grow with the square.


def gains(
    real: np.ndarray, real_labels: np.ndarray, candidate: np.ndarray, champion: np.ndarray, labels: np.ndarray
) -> dict[str, Estimate]:
    """Returns the paired gain in KID for each class that has enough images."""
    result = {}
    for label in _scorable(real_labels, labels):
        reference, rows = FeatureSet(real[real_labels == label]), labels == label
        old, new = (FeatureComparison(reference, FeatureSet(model[rows])).kid for model in (champion, candidate))
        result[label] = (old - new).estimate
    return result


def label_scores(
    real: np.ndarray, real_labels: np.ndarray, generated: np.ndarray, labels: np.ndarray
) -> LabelScores | None:
    """Returns the pairs of classes with the lowest and the highest agreement, or None if no pair can be scored.

    agreement(a, b) = (r_a - r_b) . (g_a - g_b) / |r_a - r_b|^2, for the classes' mean real features r and generated
    features g. It is this project's own measure: the least-squares slope of the generated difference on the real one.
    What all generated images share, such as blur, cancels in the difference.
    """
    sides = {
        label: (real[real_labels == label].astype(np.float64), generated[labels == label].astype(np.float64))
        for label in _scorable(real_labels, labels)[:MOST_SWAP_CLASSES]
    }
    means = {label: [side.mean(axis=0) for side in both] for label, both in sides.items()}
    noise = {label: own.var(axis=0, ddof=1).sum() / len(own) for label, (own, _) in sides.items()}
    pairs, distinct = [], []
    for a, b in itertools.combinations(sides, 2):
        real_gap, generated_gap = means[a][0] - means[b][0], means[a][1] - means[b][1]
        spreads = [(sides[label][0] @ generated_gap, sides[label][1] @ real_gap) for label in (a, b)]
        error = math.sqrt(sum(values.var(ddof=1) / len(values) for both in spreads for values in both))
        scale = max(float(real_gap @ real_gap), 1e-12)
        agreement = Estimate(value=real_gap @ generated_gap / scale, error=error / scale)
        pairs.append(ClassPair(labels=(a, b), agreement=agreement))
        if scale > DISTINCT * (noise[a] + noise[b]):
            distinct.append(pairs[-1])

    def z_score(pair: ClassPair) -> float:
        return pair.agreement.value / max(pair.agreement.error, 1e-12)

    return LabelScores(worst=min(pairs, key=z_score), best=max(distinct, key=z_score, default=None)) if pairs else None


def _scorable(real_labels: np.ndarray, labels: np.ndarray) -> list[str]:
    """Returns the classes with enough real and generated images, largest first."""
    counts = {str(label): min((real_labels == label).sum(), (labels == label).sum()) for label in np.unique(labels)}
    return sorted((label for label in counts if counts[label] >= LEAST_PER_CLASS), key=lambda label: -counts[label])

"""Per-class scores for conditional models. Features are [N, D], labels [N]."""

import numpy as np

from wgan.components.gate.metrics.distances import FeatureComparison, FeatureSet, Statistic

MIN_PER_CLASS = 10


def kids(
    real: np.ndarray, real_labels: np.ndarray, candidate: np.ndarray, champion: np.ndarray, labels: np.ndarray
) -> dict[str, tuple[Statistic, Statistic]]:
    """Returns the candidate's KID and the champion's, for each class that has enough images."""
    result = {}
    for label in _scorable(real_labels, labels):
        reference, rows = FeatureSet(real[real_labels == label]), labels == label
        new, old = (FeatureComparison(reference, FeatureSet(model[rows])).kid for model in (candidate, champion))
        result[label] = new, old
    return result


def _scorable(real_labels: np.ndarray, labels: np.ndarray) -> list[str]:
    """Returns the classes with enough real and generated images, largest first."""
    counts = {str(label): min((real_labels == label).sum(), (labels == label).sum()) for label in np.unique(labels)}
    return sorted((label for label in counts if counts[label] >= MIN_PER_CLASS), key=lambda label: -counts[label])

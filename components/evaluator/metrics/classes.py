"""Per-class scores for conditional models. Features are [N, D], labels [N]."""

import itertools
import math

import numpy as np

from wgan.components.evaluator.metrics.distances import FeatureComparison, FeatureSet
from wgan.schemas.records.verdict import ClassPair, Estimate, LabelScores, PooledLabelScores

LEAST_PER_CLASS = 10
DISTINCT = 8.0  # In standard errors: twice what the gate asks of a model on the same pair of classes.
CHANCE_DEVIATION = 1 / math.sqrt(3)  # Of a match that is uniform from -1 to 1.
LEARNT = 4.0  # In standard errors above chance.
MOST_SWAP_CLASSES = 200  # The largest ones: pairs grow with the square.
_BLOCK_ROWS = 1024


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
        error = _error_of_sum([values for both in spreads for values in both])
        scale = max(float(real_gap @ real_gap), 1e-12)
        agreement = Estimate(value=real_gap @ generated_gap / scale, error=error / scale)
        pairs.append(ClassPair(labels=(a, b), agreement=agreement))
        # Sampling lengthens the real gap in every dimension, but only the spread along the gap can hide a difference.
        real_error = _error_of_sum([sides[label][0] @ real_gap for label in (a, b)])
        if scale - noise[a] - noise[b] > DISTINCT * max(real_error, 1e-12):
            distinct.append(pairs[-1])

    def z_score(pair: ClassPair) -> float:
        return pair.agreement.value / max(pair.agreement.error, 1e-12)

    return LabelScores(worst=min(pairs, key=z_score), best=max(distinct, key=z_score, default=None)) if pairs else None


def pooled_scores(
    real: np.ndarray, real_labels: np.ndarray, generated: np.ndarray, labels: np.ndarray
) -> PooledLabelScores | None:
    """Pools all classes, however few images each has. Returns None with fewer than two classes."""
    if (count := len(np.unique(real_labels))) < 2:
        return None
    return PooledLabelScores(
        classes=count,
        large_classes=len(_scorable(real_labels, labels)),
        real=_mean_over_classes(_matches(real, real_labels, real, real_labels), real_labels),
        generated=_mean_over_classes(_matches(real, real_labels, generated, labels), labels),
    )


def learnt(real: np.ndarray, real_labels: np.ndarray, generated: np.ndarray, labels: np.ndarray) -> set[str]:
    """Returns the classes that have enough images, and whose generated ones match the real ones better than chance."""
    if len(np.unique(real_labels)) < 2:
        return set()
    matches = _matches(real, real_labels, generated, labels)
    own = {label: matches[labels == label] for label in _scorable(real_labels, labels)}
    return {
        label
        for label, each in own.items()
        if each.mean() > LEARNT * max(each.std(), CHANCE_DEVIATION) / len(each) ** 0.5
    }


def _matches(real: np.ndarray, real_labels: np.ndarray, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each image, the share of other classes that it resembles less than its own, less the share it resembles more.

    Resemblance is the cosine between the image's features and a class's mean real features, each side centred on its
    own mean. If `features` is `real`, each image is left out of its own class's mean.
    """
    names, real_classes = np.unique(real_labels, return_inverse=True)
    sums = np.zeros((len(names), real.shape[1]))
    np.add.at(sums, real_classes, real - real.mean(axis=0))
    directions, centre = _unit(sums), features.mean(axis=0)
    matches = []
    for start in range(0, len(features), _BLOCK_ROWS):
        block = features[start : start + _BLOCK_ROWS] - centre
        own = np.searchsorted(names, labels[start : start + _BLOCK_ROWS])
        to_own = (block * _unit(sums[own] - block if features is real else sums[own])).sum(axis=1)
        ahead = np.sign(to_own[:, None] - block @ directions.T)
        ahead[np.arange(len(block)), own] = 0
        matches.append(ahead.sum(axis=1) / (len(names) - 1))
    return np.concatenate(matches)


def _mean_over_classes(matches: np.ndarray, labels: np.ndarray) -> Estimate:
    """A class's images succeed or fail together, so the error is at least that between the classes' means."""
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    means = np.bincount(classes, matches) / counts
    between = means.std() / math.sqrt(max(1, len(means) - 1))
    within = matches.std() * math.sqrt((1 / counts).sum()) / len(means)
    return Estimate(value=means.mean(), error=max(between, within))


def _error_of_sum(samples: list[np.ndarray]) -> float:
    """The standard error of a sum or a difference of independent samples' means."""
    return math.sqrt(sum(values.var(ddof=1) / len(values) for values in samples))


def _unit(rows: np.ndarray) -> np.ndarray:
    """Rows that are zero but for rounding stay so."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-3)


def _scorable(real_labels: np.ndarray, labels: np.ndarray) -> list[str]:
    """Returns the classes with enough real and generated images, largest first."""
    counts = {str(label): min((real_labels == label).sum(), (labels == label).sum()) for label in np.unique(labels)}
    return sorted((label for label in counts if counts[label] >= LEAST_PER_CLASS), key=lambda label: -counts[label])

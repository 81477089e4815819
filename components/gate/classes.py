"""Gives every class a sample of its own, however rare it is, and scores each on its variety and its copying."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from wgan.components.gate.image_streams import PixelBatch
from wgan.components.gate.metrics import copying, pixels
from wgan.components.gate.metrics.classifiers import Labelled
from wgan.components.gate.metrics.distances import PAIRWISE_LIMIT, FeatureComparison, FeatureSet
from wgan.schemas.records.verdict import ClassScores

LEAST_DRAWN, MOST_DRAWN = 10, 50
LEAST_REAL = 3  # A class with fewer training images is not scored.


class Sample(NamedTuple):
    """Images of each class, a row for each."""

    labels: np.ndarray
    features: np.ndarray
    small: np.ndarray
    near: copying.Neighbours

    def of(self, label: str) -> "Sample":
        rows = self.labels == label
        return Sample(self.labels[rows], self.features[rows], self.small[rows], self.near.part(rows))


def wanted(classes: tuple[str, ...], samples: int) -> dict[str, int]:
    """Returns how many images each class gets. Classes beyond the first thousand get none."""
    count = min(MOST_DRAWN, max(LEAST_DRAWN, min(samples, PAIRWISE_LIMIT) // max(1, len(classes))))
    return dict.fromkeys(classes[: PAIRWISE_LIMIT // count], count)


def first_images(batches: Iterable[PixelBatch], counts: dict[str, int]) -> Iterator[PixelBatch]:
    """Yields the first images of each class, and reads no further than that takes."""
    missing = Counter(counts)
    for images, labels in batches if counts else ():
        if (rows := _take(labels, missing)).any():
            yield images[rows], labels[rows]
        if not missing.total():
            return


def seeds(drawn_labels: np.ndarray, counts: dict[str, int]) -> tuple[np.ndarray, np.ndarray]:
    """Returns seeds and their labels. They are among those drawn already, and follow them for a class with too few."""
    missing = Counter(counts)
    reused = np.flatnonzero(_take(drawn_labels, missing))
    labels = np.array([*drawn_labels[reused], *missing.elements()], str)
    return np.concatenate([reused, len(drawn_labels) + np.arange(missing.total())]), labels


def topped_up(first: Labelled, of_each_class: Sample) -> Labelled:
    """Returns the first images of a stream, with the later ones that its rare classes were given."""
    later = ~_take(of_each_class.labels, Counter(first.labels))
    return first.joined(Labelled(of_each_class.features, of_each_class.labels).part(later))


def scores(real: Sample, generated: Sample, limit: copying.Limit) -> dict[str, ClassScores]:
    """Leaves out a class whose real images are too few, or all alike."""
    found = {}
    for label in map(str, np.unique(generated.labels)):
        theirs, ours = real.of(label), generated.of(label)
        if len(theirs.labels) < LEAST_REAL or not (real_unlikeness := pixels.unlikeness(theirs.small)):
            continue
        diversity = FeatureComparison(FeatureSet(theirs.features), FeatureSet(ours.features)).diversity
        if math.isfinite(diversity):
            found[label] = ClassScores(
                count=len(theirs.labels),
                diversity=diversity,
                unlikeness=pixels.unlikeness(ours.small) / real_unlikeness,
                copying=limit.for_class(theirs.near).excess(ours.near),
                pictures=limit.pictures(theirs.small, theirs.near),
            )
    return found


def _take(labels: np.ndarray, missing: Counter[str]) -> np.ndarray:
    """Marks the first images of each class that are `missing`, and counts them off."""
    taken = np.zeros(len(labels), bool)
    for row, label in enumerate(labels):
        if missing[label]:
            missing[label] -= 1
            taken[row] = True
    return taken

"""Whether generated images help a classifier, judged by its balanced accuracy on real images that nothing trained on.

Three classifiers are fitted. The first has the real training images as they are. For the other two, every class is
filled up to one size: by repeating its real images, or by adding generated ones. Repeating costs nothing, so generated
images help only if they beat that too.
"""

import math

import numpy as np

from wgan.components.gate.metrics import classifiers
from wgan.components.gate.metrics.classifiers import Hits, Labelled
from wgan.runtime.values import Frozen
from wgan.schemas.records.verdict import Estimate

STANDARD_ERRORS = 2  # A smaller difference is taken for noise.


class ClassUsefulness(Frozen):
    """The share of one class's held-out images that each classifier gets right."""

    tested_count: int
    real: float
    repeated: float
    generated: float
    generated_minus_repeated: Estimate


class Usefulness(Frozen):
    """The accuracies are balanced: every class weighs the same. The differences are paired, image by image."""

    real: Estimate
    repeated: Estimate
    generated: Estimate
    repeated_minus_real: Estimate
    generated_minus_real: Estimate
    generated_minus_repeated: Estimate
    by_class: dict[str, ClassUsefulness]  # The class that gains least comes first.
    conclusion: str
    real_count: int
    generated_count: int
    tested_count: int


def class_size(real_labels: np.ndarray) -> int:
    """The size that every class is filled up to: the largest class's, but enough to double the images in all."""
    counts = np.unique(real_labels, return_counts=True)[1]
    return max(int(counts.max()), math.ceil(2 * counts.mean()))


def measure(train: Labelled, held_out: Labelled, generated: Labelled) -> Usefulness:
    """A class's generated images together weigh as much as the real ones that it lacks, however many they are."""
    size, counts = class_size(train.labels), dict(zip(*np.unique(train.labels, return_counts=True), strict=True))
    made = dict(zip(*np.unique(generated.labels, return_counts=True), strict=True))
    added = np.array([(size - counts[label]) / made[label] for label in generated.labels])

    def hits(fitted: Labelled, weights: np.ndarray) -> Hits:
        # With the same weight in all, the three fits are regularised alike.
        classify = classifiers.fit(fitted, weights * len(train.labels) / weights.sum())
        return Hits(classify(held_out.features) == held_out.labels, held_out.labels)

    real = hits(train, np.ones(len(train.labels)))
    repeated = hits(train, np.array([size / counts[label] for label in train.labels]))
    helped = hits(train.joined(generated), np.concatenate([np.ones(len(train.labels)), added]))
    gains = {"the real images alone": difference(helped, real), "repeating real images": difference(helped, repeated)}
    by_class = [(str(label), _of_class(label, real, repeated, helped)) for label in np.unique(held_out.labels)]
    return Usefulness(
        by_class=dict(sorted(by_class, key=lambda pair: pair[1].generated_minus_repeated.value)),
        real=classifiers.balanced_accuracy(real),
        repeated=classifiers.balanced_accuracy(repeated),
        generated=classifiers.balanced_accuracy(helped),
        repeated_minus_real=difference(repeated, real),
        generated_minus_real=difference(helped, real),
        generated_minus_repeated=difference(helped, repeated),
        conclusion=_conclusion(gains),
        real_count=len(train.labels),
        generated_count=len(generated.labels),
        tested_count=len(held_out.labels),
    )


def difference(a: Hits, b: Hits) -> Estimate:
    """The balanced accuracy of a less that of b, on the same images.

    For a class of n images, of which only a gets u right and only b gets v, the variance is
    ((u + v + 1) / m - ((u - v) / m)^2) / m with m = n + 2 (Agresti and Min 2005). It is not 0 when the two agree.
    """
    classes, total, variance = np.unique(a.labels), 0.0, 0.0
    for label in classes:
        changes = a.of(label).astype(int) - b.of(label)
        m = len(changes) + 2
        total += changes.mean()
        variance += ((np.abs(changes).sum() + 1) / m - (changes.sum() / m) ** 2) / m
    return Estimate(value=total / len(classes), error=math.sqrt(variance) / len(classes))


def points(gain: Estimate) -> str:
    return f"{100 * gain.value:+.1f} \u00b1 {100 * gain.error:.1f} points"


def _of_class(label: str, *of_classifiers: Hits) -> ClassUsefulness:
    real, repeated, helped = (Hits(each.of(label), each.labels[each.labels == label]) for each in of_classifiers)
    return ClassUsefulness(
        tested_count=len(real.right),
        real=real.right.mean(),
        repeated=repeated.right.mean(),
        generated=helped.right.mean(),
        generated_minus_repeated=difference(helped, repeated),
    )


def _conclusion(gains: dict[str, Estimate]) -> str:
    """Judges the generated images against the better of the two classifiers that do without them."""
    rival = min(gains, key=lambda name: gains[name].value)
    if all(gain.value > STANDARD_ERRORS * gain.error for gain in gains.values()):
        finding = "help this classifier"
    elif gains[rival].value < -STANDARD_ERRORS * gains[rival].error:
        finding = "make this classifier worse"
    else:
        finding = "do not measurably help this classifier"
    return f"Generated images {finding}: {points(gains[rival])} against {rival}."

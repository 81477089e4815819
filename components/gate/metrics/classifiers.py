"""What a conditional model's images are worth to a classifier: GAN-test and GAN-train (Shmelkov et al. 2018).

The classifiers are ridge regressions from standardised features to one-hot labels. Every class weighs the same, in the
fit and in the overall accuracy. So with K classes, a model that ignores its labels scores 1 / K whatever it draws.

For k hits among n images, the standard error is sqrt(p (1 - p) / (n + 2)) with p = (k + 1) / (n + 2), which is not 0
when none or all are hits.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wgan.schemas.records.verdict import Accuracies, ClassifierScores, Estimate

ENOUGH_HELD_OUT = 50  # Of a class. With fewer, its training images are tested too, by cross-validation.
FOLDS = 5

Classifier = Callable[[np.ndarray], np.ndarray]  # From features [N, D] to labels [N].


class Labelled(NamedTuple):
    features: np.ndarray  # [N, D]
    labels: np.ndarray  # [N]

    def part(self, rows: np.ndarray) -> "Labelled":
        return Labelled(self.features[rows], self.labels[rows])

    def joined(self, other: "Labelled") -> "Labelled":
        return Labelled(np.concatenate([self.features, other.features]), np.concatenate([self.labels, other.labels]))


class Hits(NamedTuple):
    """For each image, whether a classifier gave it its own label."""

    right: np.ndarray  # bool [N]
    labels: np.ndarray  # [N]

    def of(self, label: str) -> np.ndarray:
        return self.right[self.labels == label]


def scores(train: Labelled, held_out: Labelled, generated: Labelled) -> ClassifierScores | None:
    """Scores the classes that have both training and generated images. Returns None with fewer than two of them."""
    classes = np.intersect1d(train.labels, generated.labels)
    if len(classes) < 2:
        return None
    train, held_out, generated = (each.part(np.isin(each.labels, classes)) for each in (train, held_out, generated))
    agreed, by_real = hits(train, generated, held_out)
    [by_generated], [by_both] = hits(generated, held_out), hits(train.joined(generated), held_out)
    any_small = any(len(by_real.of(label)) < ENOUGH_HELD_OUT for label in classes)
    crossed = cross_validated(train) if any_small else Hits(np.empty(0, bool), train.labels[:0])
    return from_hits(agreed, by_real, crossed, by_generated, by_both, len(train.labels))


def from_hits(
    agreed: Hits, by_real: Hits, crossed: Hits, by_generated: Hits, by_both: Hits, real_count: int
) -> ClassifierScores:
    """`agreed` is on generated images, and `crossed` on training images. The others are on held-out ones."""

    def accuracies(label: str) -> Accuracies:
        own, unseen = agreed.of(label), by_real.of(label)
        real = unseen if len(unseen) >= ENOUGH_HELD_OUT else np.concatenate([unseen, crossed.of(label)])
        return Accuracies(
            agreement=_share(own),
            real=_share(real),
            noise=math.sqrt(1 / len(own) + 1 / len(real)) / 2,
            generated=_share(by_generated.of(label)) if len(unseen) else None,
            both=_share(by_both.of(label)) if len(unseen) else None,
        )

    by_class = {str(label): accuracies(label) for label in np.unique(agreed.labels)}
    return ClassifierScores(real_count=real_count, overall=_overall([*by_class.values()]), by_class=by_class)


def fit(fitted: Labelled, weights: np.ndarray | None = None) -> Classifier:
    """Fits a classifier. Without `weights` for the images, every class weighs the same."""
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import StandardScaler

    names, classes, counts = np.unique(fitted.labels, return_inverse=True, return_counts=True)
    features = np.nan_to_num(fitted.features)
    scaler, weights = StandardScaler().fit(features), counts.mean() / counts[classes] if weights is None else weights
    # A penalty of D weighs about as much as one more image for each feature.
    model = Ridge(alpha=features.shape[1])
    model.fit(scaler.transform(features), np.eye(len(names), dtype=np.float32)[classes], sample_weight=weights)

    def classify(rows: np.ndarray) -> np.ndarray:
        return names[model.predict(scaler.transform(np.nan_to_num(rows))).reshape(len(rows), -1).argmax(axis=1)]

    return classify


def hits(fitted: Labelled, *tested: Labelled) -> list[Hits]:
    """Fits a classifier, and tries it on each set of tested images."""
    classify = fit(fitted)
    return [Hits(classify(rows) == labels if len(labels) else np.empty(0, bool), labels) for rows, labels in tested]


def balanced_accuracy(found: Hits) -> Estimate:
    return _mean([_share(found.of(label)) for label in np.unique(found.labels)])


def cross_validated(train: Labelled) -> Hits:
    """Tries each image on a classifier that was fitted without it."""
    right, order = np.empty(len(train.labels), bool), np.argsort(train.labels, kind="stable")
    for rows in (order[fold::FOLDS] for fold in range(FOLDS)):
        right[rows] = hits(train.part(np.setdiff1d(order, rows)), train.part(rows))[0].right
    return Hits(right, train.labels)


def _share(right: np.ndarray) -> Estimate:
    smoothed = (right.sum() + 1) / (len(right) + 2)
    return Estimate(value=right.mean(), error=math.sqrt(smoothed * (1 - smoothed) / (len(right) + 2)))


def _mean(shares: Sequence[Estimate]) -> Estimate:
    error = math.hypot(*(share.error for share in shares))
    return Estimate(value=sum(share.value for share in shares) / len(shares), error=error / len(shares))


def _overall(classes: Sequence[Accuracies]) -> Accuracies:
    generated = [each.generated for each in classes if each.generated]
    both = [each.both for each in classes if each.both]
    return Accuracies(
        agreement=_mean([each.agreement for each in classes]),
        real=_mean([each.real for each in classes]),
        noise=math.hypot(*(each.noise for each in classes)) / len(classes),
        generated=_mean(generated) if generated else None,
        both=_mean(both) if both else None,
    )

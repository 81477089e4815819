"""What a conditional model's images are worth to a classifier: GAN-test and GAN-train (Shmelkov et al. 2018).

The classifiers are ridge regressions from standardised features to one-hot labels. For k hits among n images, the
standard error is sqrt(p (1 - p) / (n + 2)) with p = (k + 1) / (n + 2), which is not 0 when none or all are hits.
"""

import math
from typing import NamedTuple

import numpy as np

from wgan.schemas.records.verdict import Accuracies, ClassifierScores, Estimate


class Labelled(NamedTuple):
    features: np.ndarray  # [N, D]
    labels: np.ndarray  # [N]


def scores(train: Labelled, held_out: Labelled, generated: Labelled) -> ClassifierScores | None:
    """Returns None unless both the training and the generated images have two classes."""
    if min(len(np.unique(each.labels)) for each in (train, generated)) < 2:
        return None
    both = Labelled(*map(np.concatenate, zip(train, generated, strict=True)))
    agreed, by_real = _hits(train, generated, held_out)
    [by_generated], [by_both] = _hits(generated, held_out), _hits(both, held_out)

    def accuracies(of_generated: np.ndarray | slice, of_held_out: np.ndarray | slice) -> Accuracies:
        return Accuracies(
            agreement=_share(agreed[of_generated]),
            real=_share(by_real[of_held_out]),
            generated=_share(by_generated[of_held_out]),
            both=_share(by_both[of_held_out]),
        )

    classes = map(str, np.intersect1d(held_out.labels, generated.labels))
    return ClassifierScores(
        real_count=len(train.labels),
        overall=accuracies(slice(None), slice(None)),
        by_class={label: accuracies(generated.labels == label, held_out.labels == label) for label in classes},
    )


def _hits(fitted: Labelled, *tested: Labelled) -> list[np.ndarray]:
    """Fits a classifier, and returns for each tested image whether it is given its own label."""
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    names, classes = np.unique(fitted.labels, return_inverse=True)
    # A penalty of D weighs about as much as one more image for each feature.
    model = make_pipeline(StandardScaler(), Ridge(alpha=fitted.features.shape[1]))
    model.fit(np.nan_to_num(fitted.features), np.eye(len(names), dtype=np.float32)[classes])
    return [names[model.predict(np.nan_to_num(each.features)).argmax(axis=1)] == each.labels for each in tested]


def _share(hits: np.ndarray) -> Estimate:
    smoothed = (hits.sum() + 1) / (len(hits) + 2)
    return Estimate(value=hits.mean(), error=math.sqrt(smoothed * (1 - smoothed) / (len(hits) + 2)))

from statistics import NormalDist

import numpy as np
import pytest

from wgan.components.gate.metrics import classifiers
from wgan.components.gate.metrics.classifiers import Labelled


def drawn(seed, count, centres, shown_as=None):
    """Unit Gaussians around the centres. `shown_as` gives the label of each centre's points."""
    classes = np.arange(count) % len(centres)
    features = centres[classes] + np.random.default_rng(seed).standard_normal((count, centres.shape[1]))
    labels = classes if shown_as is None else np.asarray(shown_as)[classes]
    return Labelled(features.astype(np.float32), labels.astype(str))


def test_two_gaussians_are_told_apart_as_well_as_they_can_be():
    centres = np.array([[-1.0, 0, 0], [1.0, 0, 0]])
    found = classifiers.scores(*(drawn(seed, 4000, centres) for seed in range(3))).overall
    best = NormalDist().cdf(1)
    assert found.noise == pytest.approx((0.25 / 4000 + 0.25 / 4000) ** 0.5)
    for share in (found.agreement, found.real, found.generated, found.both):
        assert abs(share.value - best) < 3 * share.error
        assert share.error == pytest.approx((best * (1 - best) / 4000) ** 0.5, rel=0.1)


def test_exchanged_classes_show_in_their_own_rows():
    centres = 6 * np.eye(3)
    found = classifiers.scores(drawn(0, 300, centres), drawn(1, 300, centres), drawn(2, 300, centres, [1, 0, 2]))
    for key, expected in (("agreement", [0, 0, 1]), ("generated", [0, 0, 1]), ("real", [1, 1, 1])):
        assert [getattr(found.by_class[label], key).value for label in "012"] == pytest.approx(expected, abs=0.02)
    assert found.overall.agreement.value == pytest.approx(1 / 3, abs=0.02)


def test_a_thousand_classes_with_few_images_each_are_all_scored():
    centres = 2 * np.random.default_rng(9).standard_normal((1000, 64))
    found = classifiers.scores(drawn(0, 5000, centres), drawn(1, 2000, centres), drawn(2, 2000, centres))
    assert len(found.by_class) == 1000
    assert found.overall.agreement.value > 0.9


def test_a_small_class_weighs_as_much_as_a_large_one():
    centres = np.array([[-1.0, 0, 0]] * 19 + [[1.0, 0, 0]])
    found = classifiers.scores(*(drawn(seed, 20_000, centres, [0] * 19 + [1]) for seed in range(3)))
    assert [found.by_class[label].real.value for label in "01"] == pytest.approx([NormalDist().cdf(1)] * 2, abs=0.04)


def test_training_images_stand_in_for_held_out_ones_without_being_recognised():
    """With more features than images, a classifier fits any labels."""
    alike = np.zeros((2, 500))
    found = classifiers.scores(drawn(0, 200, alike), drawn(1, 0, alike), drawn(2, 200, alike)).overall
    assert (found.real.value, found.generated) == (pytest.approx(0.5, abs=0.1), None)


def test_one_class_gives_no_scores():
    assert classifiers.scores(*[drawn(0, 50, np.zeros((1, 3)))] * 3) is None

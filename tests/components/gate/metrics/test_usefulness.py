import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from wgan.components.gate.metrics import classifiers, usefulness
from wgan.components.gate.metrics.classifiers import Hits, Labelled

NAMES = np.array(["a", "b", "c"])


def gaussians(counts, seed, centres=(0, 1, 2)):
    classes = np.repeat(range(3), counts)
    features = np.random.default_rng(seed).standard_normal((len(classes), 60))
    features[np.arange(len(classes)), np.array(centres)[classes]] += 3
    return Labelled(features, NAMES[classes])


TRAIN, HELD_OUT = gaussians([200, 200, 6], 0), gaussians([300, 150, 200], 1)


@pytest.mark.parametrize(
    ("generated", "finding"),
    [
        (gaussians([70, 70, 260], 2), "images help"),
        (gaussians([70, 70, 260], 2, centres=(1, 2, 0)), "worse"),
        (TRAIN, "do not measurably help"),
    ],
)
def test_true_images_help_and_wrong_ones_harm_and_copies_do_nothing(generated, finding):
    assert finding in usefulness.measure(TRAIN, HELD_OUT, generated).conclusion


def test_repeating_equals_a_fit_on_images_that_are_really_repeated():
    train = gaussians([120, 40, 20], 3)
    rows = np.concatenate([np.resize(np.flatnonzero(train.labels == name), 120) for name in NAMES])
    predicted = classifiers.fit(train.part(rows), np.full(360, 0.5))(HELD_OUT.features)
    found = usefulness.measure(train, HELD_OUT, train)
    assert found.repeated.value == pytest.approx(balanced_accuracy_score(HELD_OUT.labels, predicted), abs=0.02)
    assert found.repeated_minus_real.value == pytest.approx(found.repeated.value - found.real.value)


def test_the_error_of_a_difference_is_its_spread_over_test_sets():
    random, labels = np.random.default_rng(0), np.repeat(NAMES, [200, 60, 30])

    def difference():
        a = random.random(len(labels)) < 0.7
        b = np.where(random.random(len(labels)) < 0.4, random.random(len(labels)) < 0.6, a)
        return usefulness.difference(Hits(a, labels), Hits(b, labels))

    found = [difference() for _ in range(1000)]
    assert np.mean([each.value for each in found]) == pytest.approx(0.4 * 0.1, abs=0.004)
    assert np.mean([each.error for each in found]) == pytest.approx(np.std([each.value for each in found]), rel=0.1)

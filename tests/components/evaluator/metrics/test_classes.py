"""Label scores, on Gaussian features whose classes are known."""

import blobs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wgan.components.evaluator import gate
from wgan.components.evaluator.metrics import classes
from wgan.schemas.settings.sections import EvaluateSettings


def features(count, each, samples, model, contrast=1.0, seed=0):
    """Real features and labels, then generated ones. `model` maps the labels asked for to those drawn."""
    random = np.random.default_rng(seed)
    centres = contrast * random.standard_normal((count, 32))
    real = random.permutation(np.arange(count * each) % count)
    asked = np.resize(real, samples)
    drawn = {"right": asked, "swaps": (asked + 1) % count, "ignores": random.integers(count, size=samples)}[model]
    real_features, generated = (centres[side] + random.standard_normal((len(side), 32)) for side in (real, drawn))
    return real_features, real.astype(str), generated + 3, asked.astype(str)


@pytest.fixture(scope="module")
def decide():
    scores = blobs.evaluate(blobs.Generator()).verdict.scores

    def decide(labelled):
        changes = {"labels": classes.label_scores(*labelled), "pooled_labels": classes.pooled_scores(*labelled)}
        return gate.decide(scores.model_copy(update=changes), EvaluateSettings(features="random"))

    return decide


@pytest.mark.parametrize(("count", "each", "samples"), [(100, 20, 300), (1000, 3, 5000), (1000, 50, 5000)])
@pytest.mark.parametrize("model", ["right", "swaps", "ignores"])
def test_wrong_labels_are_refused_however_small_the_classes(decide, count, each, samples, model):
    verdict = decide(features(count, each, samples, model))
    assert {check.name: check.passed for check in verdict.checks}["labels_pooled"] == (model == "right")
    assert verdict.blessed == (model == "right")
    assert f"of {count:,} classes have too few" in verdict.not_checked[0]


@pytest.mark.parametrize("model", ["right", "ignores"])
def test_ignored_labels_are_refused_when_most_features_say_nothing_about_the_class(decide, model):
    """As with DINOv2 on photos, where images of one class differ far more than the classes' means do."""
    real, real_labels, generated, labels = features(10, 30, 2000, model)
    random = np.random.default_rng(1)
    real, generated = (np.hstack([side, random.standard_normal((len(side), 352))]) for side in (real, generated))
    verdict = decide((real, real_labels, generated, labels))
    assert {check.name: check.passed for check in verdict.checks}["labels_used"] == (model == "right")


@given(st.integers(0, 1000), st.integers(2, 20), st.integers(10, 60))
def test_classes_from_one_distribution_never_count_as_clearly_different(seed, count, each):
    assert classes.label_scores(*features(count, each, 20 * count, "ignores", contrast=0, seed=seed)).best is None


def test_classes_that_look_alike_are_said_to_be_unchecked(decide):
    verdict = decide(features(100, 5, 300, "ignores", contrast=0))
    assert verdict.blessed
    assert verdict.not_checked[-1].startswith("Whether it uses its labels")


@given(st.integers(0, 1000), st.integers(2, 30))
def test_exactly_the_classes_that_are_drawn_rightly_count_as_learnt(seed, count):
    assert len(classes.learnt(*features(count, 20, 20 * count, "right", seed=seed))) == count
    assert classes.learnt(*features(count, 20, 20 * count, "ignores", seed=seed)) == set()
    assert classes.learnt(*features(count, 9, 20 * count, "right", seed=seed)) == set()

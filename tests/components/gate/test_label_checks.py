"""The checks of label agreement, on Gaussian features whose classes are known."""

import blobs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wgan.components.gate import checks, rules
from wgan.components.gate.metrics import classifiers
from wgan.components.gate.metrics.classifiers import Labelled
from wgan.schemas.settings.sections import EvaluateSettings

MODELS = {
    "right": lambda asked: asked,
    "swaps": lambda asked: (asked + 1) % (asked.max() + 1),
    "ignores": lambda asked: np.random.default_rng(0).permutation(asked),
}


def scored(train, held_out, generated, model=MODELS["right"], contrast=1.0, seed=0, unrelated=0):
    """The first three are each class's counts. `model` maps the classes that are asked for to those that are drawn."""
    random = np.random.default_rng(seed)
    centres = np.pad(contrast * random.standard_normal((len(train), 32)), [(0, 0), (0, unrelated)])

    def images(counts, draws=MODELS["right"]):
        asked = np.repeat(np.arange(len(counts)), counts)
        return Labelled(centres[draws(asked)] + random.standard_normal((len(asked), 32 + unrelated)), asked.astype(str))

    return classifiers.scores(images(train), images(held_out), images(generated, model))


@pytest.fixture(scope="module")
def decide():
    scores = blobs.evaluate(blobs.Generator()).verdict.scores

    def decide(found, more_classes=()):
        changes = {"classifiers": found, "classes": (*found.by_class, *more_classes)}
        return checks.decide(scores.model_copy(update=changes), EvaluateSettings(features="random"))

    return decide


def outcomes(verdict):
    return {check.name: check.passed for check in verdict.checks if check.name.startswith("labels")}


@pytest.mark.parametrize(("count", "held_out", "generated"), [(100, 20, 3), (1000, 3, 5), (200, 0, 5)])
@pytest.mark.parametrize("model", MODELS)
def test_wrong_labels_are_refused_however_small_the_classes(decide, count, held_out, generated, model):
    verdict = decide(scored([5] * count, [held_out] * count, [generated] * count, MODELS[model]))
    assert outcomes(verdict) == {"labels": model == "right"}
    assert verdict.blessed == (model == "right")
    assert verdict.not_checked[0].startswith(f"The labels of {count:,} of {count:,} classes")


@pytest.mark.parametrize("model", ["right", "ignores"])
def test_ignored_labels_are_refused_when_most_features_say_nothing_about_the_class(decide, model):
    """As with DINOv2 on photos, where images of one class differ far more than the classes' means do."""
    verdict = decide(scored([100] * 10, [30] * 10, [200] * 10, MODELS[model], unrelated=352))
    assert outcomes(verdict) == {"labels": model == "right"}


def test_small_classes_that_are_drawn_as_the_large_one_fail_by_name(decide):
    def mostly_the_large_class(asked):
        return np.where((asked == 2) & (np.arange(len(asked)) % 9 == 0), 2, 0)

    counts = [850, 76, 74], [335, 30, 29], [1700, 152, 148]
    verdict = decide(scored(*counts, mostly_the_large_class))
    [check] = [check for check in verdict.checks if check.name == "labels"]
    assert (verdict.blessed, check.passed) == (False, False)
    assert " 1 (0% agreement" in check.sentence and "2 (11% agreement" in check.sentence
    assert decide(scored(*counts)).blessed


def test_one_wrong_class_among_many_right_ones_fails_with_few_held_out(decide):
    verdict = decide(scored([32] * 10, [2] * 10, [200] * 10, lambda asked: np.where(asked == 7, 0, asked)))
    assert outcomes(verdict) == {"labels": False}
    assert "chance in: 7 (" in verdict.reason


def test_a_class_that_is_too_small_to_judge_is_listed_and_does_not_fail(decide):
    found = scored([200, 200, 4], [60, 60, 1], [500, 500, 9], lambda asked: asked % 2)
    verdict = decide(found, more_classes=["never asked for"])
    assert verdict.blessed
    sentence = verdict.not_checked[0]
    assert "2 of 4 classes" in sentence and ": 2, never asked for." in sentence


def test_classes_that_look_alike_are_said_to_be_unchecked(decide):
    verdict = decide(scored([10] * 100, [5] * 100, [3] * 100, MODELS["ignores"], contrast=0))
    assert (verdict.blessed, outcomes(verdict)) == (True, {})
    assert verdict.not_checked[-1].startswith("Whether it uses its labels")


@settings(max_examples=100)
@given(
    counts=st.lists(st.tuples(st.integers(1, 100), st.integers(0, 60), st.integers(1, 200)), min_size=2, max_size=20),
    contrast=st.sampled_from([0, 0.1, 0.2, 0.4, 1]),
    seed=st.integers(0, 1000),
)
def test_a_perfect_generator_passes_whatever_the_classes_sizes_and_likeness(decide, counts, contrast, seed):
    assert decide(scored(*zip(*counts, strict=True), contrast=contrast, seed=seed)).blessed


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(2, 30))
def test_exactly_the_classes_that_are_drawn_rightly_count_as_learnt(seed, count):
    def learnt(real, model):
        return rules.learnt_classes(scored([real] * count, [real // 3] * count, [60] * count, MODELS[model], seed=seed))

    assert len(learnt(40, "right")) == count
    assert learnt(40, "ignores") == learnt(3, "right") == set()

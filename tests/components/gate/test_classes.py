"""A class that is too rare to move the pooled scores is tested all the same."""

from collections import Counter

import blobs
import numpy as np
import pytest
from blobs import CLASSES, Generator
from hypothesis import given
from hypothesis import strategies as st

from wgan.components.gate import classes, summary
from wgan.components.gate.image_streams import RealImages
from wgan.components.gate.metrics import pixels

RARE = "se"
LABELS = st.lists(st.sampled_from("abc"), max_size=40)


@pytest.fixture
def evaluated(monkeypatch):
    """Evaluates a model that draws the rare class as told. It comes last in training, and none is held out."""

    def stream(seed, labels, scenes=None):
        seeds = np.arange(len(labels))
        if scenes:
            seeds[labels == RARE] %= scenes
        return lambda: iter([(blobs.draw(seed, seeds, labels), labels)])

    def evaluate(draw_rare=None, count=20, scenes=None):
        train = np.concatenate([blobs.random_labels(0, CLASSES[:3])[: 1200 - count], [RARE] * count])
        data = RealImages(
            blobs.SHAPE, stream(0, train, scenes), stream(1, blobs.random_labels(1, CLASSES[:3])[:300]), 300, 1200
        )
        monkeypatch.setattr(blobs, "data", lambda _: data)
        model, honest = Generator(classes=CLASSES), Generator(classes=CLASSES)

        def images(seeds, labels):
            made, rare = honest.images(seeds, labels), np.array(labels) == RARE
            if draw_rare and rare.any():
                made[rare] = draw_rare(seeds[rare])
            return made

        model.images = images
        return blobs.evaluate(model)

    return evaluate


def test_an_honest_rare_class_is_judged_and_passes(evaluated):
    verdict = evaluated().verdict
    assert (verdict.blessed, verdict.not_checked) == (True, ())
    assert verdict.scores.by_class[RARE].variety == pytest.approx(1, abs=0.25)
    assert verdict.scores.classifiers.by_class[RARE].agreement.value > 0.8
    assert "different pictures" not in " ".join(summary.assessment(verdict.scores))


def test_a_class_that_repeats_a_few_scenes_is_named_with_their_number(evaluated):
    assert "training images: se 4 in 20." in " ".join(summary.assessment(evaluated(scenes=4).verdict.scores))


def test_a_rare_class_of_copies_is_refused_by_name_and_shown_first(evaluated):
    verdict, shown = evaluated(lambda seeds: blobs.pool(RARE, 0)[1180 + seeds % 20])
    assert verdict.failed_checks == ("no_copying",)
    assert "100% of its images of se" in verdict.reason
    assert sorted(pair.label for pair in shown.closest) == sorted(CLASSES) and shown.closest[0].label == RARE
    np.testing.assert_array_equal(shown.closest[0].generated, shown.closest[0].nearest)
    assert len(shown.by_class[RARE]) == 0


def test_a_rare_class_that_has_collapsed_is_refused_by_name(evaluated):
    verdict = evaluated(lambda seeds: blobs.pool(RARE, 5)[seeds % 2]).verdict
    assert verdict.failed_checks[0] == "class_variety"
    assert "se (0%)" in verdict.reason


def test_a_rare_class_that_is_drawn_as_another_is_refused(evaluated):
    verdict = evaluated(lambda seeds: blobs.pool("nw", 5)[seeds], count=40).verdict
    assert "labels" in verdict.failed_checks


def test_one_shape_under_changing_noise_is_named_as_lacking_variety(evaluated):
    shape = blobs.pool(RARE, 5).mean(axis=0)
    scores = evaluated(lambda seeds: blobs.noisy(12)(shape, seeds).clip(0, 255)).verdict.scores
    [sentence] = [sentence for sentence in summary.assessment(scores) if "lack variety" in sentence]
    assert ": se " in sentence and "nw" not in sentence


def test_a_class_of_two_images_is_named_as_not_checked(evaluated):
    verdict = evaluated(count=2).verdict
    assert "The variety and the copying of these classes, which have too few images: se." in verdict.not_checked


@given(LABELS, st.integers(1, 9), st.integers(1, 12))
def test_each_class_gets_its_first_images_in_any_batches(labels, size, count):
    labels, numbers = np.array(labels), np.arange(len(labels))
    batches = ((numbers[at : at + size], labels[at : at + size]) for at in range(0, len(labels), size))
    found = [number for part, _ in classes.first_images(batches, {"a": count, "b": count}) for number in part]
    assert found == sorted(number for label in "ab" for number in numbers[[each == label for each in labels]][:count])


@given(LABELS, st.integers(1, 12))
def test_each_class_gets_as_many_seeds_and_a_seed_that_was_drawn_keeps_its_label(drawn, count):
    seeds, labels = classes.seeds(np.array(drawn, str), dict.fromkeys("abcd", count))
    assert Counter(labels) == dict.fromkeys("abcd", count) and len(set(seeds)) == len(seeds)
    assert all(drawn[seed] == label for seed, label in zip(seeds, labels, strict=True) if seed < len(drawn))


@given(st.integers(0, 1000), st.integers(2, 9))
def test_unlikeness_is_one_minus_the_mean_correlation(seed, count):
    images = np.random.default_rng(seed).integers(256, size=(count, 4, 5, 3), dtype=np.uint8)
    correlations = np.corrcoef(images.reshape(count, -1))[np.triu_indices(count, 1)]
    assert pixels.unlikeness(images) == pytest.approx(1 - correlations.mean(), abs=1e-5)

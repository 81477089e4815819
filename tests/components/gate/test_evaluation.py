"""The whole evaluation, on generators whose quality is known."""

import blobs
import numpy as np
import pytest
from blobs import CLASSES, Generator, noisy
from scipy.spatial.distance import cdist, pdist

from wgan.components.gate import evaluation
from wgan.components.gate.evaluation import Champion
from wgan.components.gate.metrics import critics
from wgan.runtime.errors import WganError
from wgan.schemas.settings.sections import EvaluateSettings


def failed(*models, **options):
    verdict = blobs.evaluate(*models, **options).verdict
    names = {check.name for check in verdict.checks if not check.passed}
    assert verdict.blessed == (not names)
    return names


def copier(share):
    def change(images, seeds):
        return np.where((seeds % 100 < 100 * share)[:, None, None, None], blobs.training_images()[seeds], images)

    return Generator(change=change)


def test_a_good_first_model_and_a_clear_gain_are_blessed():
    assert failed(Generator()) == set()
    assert failed(Generator(), Generator(3, noisy(20))) == set()


@pytest.mark.parametrize("held_out", [500, 2000])
def test_the_same_generator_is_not_better_with_more_held_out(held_out):
    model = Generator(change=noisy(10))
    verdict = blobs.evaluate(model, model, held_out).verdict
    assert verdict.failed_checks == ("kid_gain",)
    assert verdict.scores.comparison.kid_gain.value == 0
    assert verdict.scores.candidate.real_count == min(held_out, 1000)  # No more are scored than are generated.


@pytest.mark.parametrize("champion", [None, Generator()])
def test_noise_with_a_dead_critic_is_refused(champion):
    noise = Generator(change=noisy(100), critic=blobs.CRITIC.model_copy(update={"gradient_norm": 0}))
    assert {"critic_slope", "kid_gain" if champion else "beats_trivial"} <= failed(noise, champion, max_wasserstein=1)


def test_a_noisy_model_fails_the_sharpness_check():
    assert "sharpness" in failed(Generator(3, noisy(20)), Generator())


def test_one_image_is_a_collapse():
    assert "no_collapse" in failed(Generator(change=lambda images, _: 0 * images + blobs.pool("nw", 5)[0]))


@pytest.mark.parametrize(
    ("candidate", "held_out", "checks"),
    [
        (Generator(3, draws=CLASSES[:2]), 500, {"coverage", "fresh_critic", "kid_gain"}),
        (Generator(3, spread=0.93), 300, {"kid_gain"}),
        (Generator(3, blobs.blurred), 500, {"kid_gain"}),
    ],
    ids=["half-the-classes", "truncated", "blurred"],
)
def test_a_narrower_model_is_not_better(candidate, held_out, checks):
    names = failed(candidate, Generator(), held_out)
    assert checks <= names
    assert "no_copying" not in names


@pytest.mark.parametrize("share", [1.0, 0.2, 0.08])
def test_copies_of_training_images_are_refused_and_shown(share):
    result = blobs.evaluate(copier(share), Generator(3, noisy(20)), 300)
    assert [check.name for check in result.verdict.checks if not check.passed] == ["no_copying"]
    assert result.verdict.scores.candidate.copying == pytest.approx(share, abs=0.04)
    assert len(result.images.closest) == 12
    for pair in result.images.closest:
        np.testing.assert_array_equal(pair.generated, pair.nearest)
        assert pair.ratio <= result.images.copy_limit


@pytest.mark.parametrize("held_out", [25, 300])
def test_a_copier_is_refused_although_mirror_images_of_training_images_are_held_out(monkeypatch, held_out):
    data, twins = blobs.data(held_out), (blobs.training_images()[:15, :, ::-1], blobs.random_labels(0)[:15])
    leaking = data._replace(held_out=lambda: iter([twins, *data.held_out()]))
    monkeypatch.setattr(blobs, "data", lambda _: leaking)
    near_copier = copier(0.08)
    copies, near_copier.change = near_copier.change, lambda images, seeds: noisy(1)(copies(images, seeds), seeds)
    assert (failed(Generator()), failed(near_copier)) == (set(), {"no_copying"})


def test_swapped_labels_are_refused_even_in_a_first_model():
    swapped = Generator(classes=CLASSES, renamed={"nw": "se", "se": "nw"})
    assert failed(swapped) == failed(swapped, None, 25) == {"labels"}
    assert {"labels", "classes"} <= failed(swapped, Generator(3, noisy(20), classes=CLASSES))


def test_a_model_whose_labels_were_put_right_is_blessed_although_its_images_are_no_better():
    swapped = Generator(3, classes=CLASSES, renamed={"nw": "se", "se": "nw"})
    verdict = blobs.evaluate(Generator(classes=CLASSES), swapped).verdict
    assert verdict.blessed
    assert verdict.reason.startswith("It clearly beats version 7 on se, nw")
    assert "kid_gain" in failed(Generator(classes=CLASSES), Generator(3, classes=CLASSES))


def test_a_conditional_model_that_ignores_its_labels_or_drops_classes_is_refused():
    deaf = Generator()
    deaf.images, deaf.classes = Generator().images, CLASSES
    assert failed(deaf) == {"labels"}
    assert failed(Generator(classes=CLASSES[:2]), Generator(3, noisy(20), classes=CLASSES)) == {"classes_kept"}


def test_adding_a_class_needs_only_no_loss_on_the_others():
    champion = Generator(3, classes=CLASSES[:3])
    verdict = blobs.evaluate(Generator(classes=CLASSES), champion).verdict
    assert verdict.blessed
    assert "It adds se" in verdict.reason
    assert "no_loss" in failed(Generator(change=noisy(20), classes=CLASSES), champion)


def test_a_class_that_was_not_learnt_does_not_waive_the_gain():
    unlearnt = Generator(3, classes=CLASSES, renamed={"se": "nw"})
    verdict = blobs.evaluate(unlearnt, Generator(3, classes=CLASSES[:3])).verdict
    assert (verdict.scores.comparison.added_classes, verdict.scores.comparison.learnt_classes) == (("se",), ())
    assert "kid_gain" in {check.name for check in verdict.checks if not check.passed}


def test_after_every_class_is_renamed_a_model_as_good_is_blessed_once_that_is_accepted():
    champion = Generator(3)
    champion.images, champion.classes = Generator(3).images, ("a", "b", "c", "d")
    assert failed(Generator(classes=CLASSES), champion) == {"classes_kept"}
    verdict = blobs.evaluate(Generator(classes=CLASSES), champion, accepted=True).verdict
    assert verdict.blessed and "without their labels" in verdict.reason
    assert verdict.not_checked == ("Each class against version 7: too few classes are left in common.",)
    assert "no_loss" in failed(Generator(change=noisy(20), classes=CLASSES), champion, accepted=True)


def test_with_25_held_out_a_model_is_scored_on_those_and_can_be_replaced():
    assert blobs.evaluate(Generator(), None, 25).verdict.scores.candidate.real_count == 25
    assert failed(Generator(), None, 25) == failed(Generator(), Generator(3, noisy(40)), 25) == set()
    assert "kid_gain" in failed(Generator(), Generator(3), 25)
    assert failed(copier(1.0), None, 25) == {"no_copying"}


@pytest.mark.parametrize("held_out", [0, 9])
def test_too_few_held_out_are_refused_and_no_model_is_scored_on_its_training_images(held_out):
    with pytest.raises(WganError, match=f"Only {held_out} held-out images.*needs 10"):
        blobs.evaluate(Generator(), None, held_out)


def test_the_fresh_critics_gain_is_that_in_the_energy_distance():
    real, same = blobs.pool("nw", 0)[:200], blobs.pool("nw", 1)[:300]
    shifted = (same.astype(int) + 25).clip(0, 255).astype(np.uint8)
    r, a, b = (images.reshape(len(images), -1).astype(float) for images in (real, same, shifted))
    ours, theirs = (2 * cdist(r, g).mean() - pdist(g).mean() - pdist(r).mean() for g in (a, b))
    gain = critics.gain(real, same, shifted)
    assert gain.value == pytest.approx((theirs - ours) / cdist(r, b).mean(), rel=1e-4)
    assert 0 < gain.error < gain.value / 10


@pytest.mark.parametrize("held_out", [25, 500])
def test_a_colour_cast_and_a_narrowed_model_are_seen_in_the_pixels(held_out):
    assert "fresh_critic" in failed(Generator(3, lambda images, _: images + 15.0), Generator(), held_out)
    assert "spread" in failed(Generator(3, lambda images, _: 0.8 * images + 12), Generator(), held_out)


def test_a_few_held_out_images_with_little_spread_do_not_excuse_a_narrowed_model(monkeypatch):
    labels = blobs.random_labels(1)[:25]
    narrow = np.rint(0.8 * blobs.draw(1, range(25), labels) + 12).astype(np.uint8)
    data = blobs.data(25)._replace(held_out=lambda: iter([(narrow, labels)]))
    monkeypatch.setattr(blobs, "data", lambda _: data)
    spreads = blobs.evaluate(Generator(3), Generator()).verdict.scores.comparison.spreads
    assert spreads.real == pytest.approx(spreads.champion, rel=0.05)


def test_a_model_that_wins_by_the_deciding_features_is_refused_if_its_true_fid_is_worse():
    class CornerPixel:
        """Stands for Inception: it sees something that the deciding network hardly does."""

        name = "inception"

        def __call__(self, images):
            return images[:, 0, :1, 0] / 10

    def marked(images, _):
        return images + 30.0 * (np.indices(blobs.SHAPE.dims).sum(axis=0) == 0)

    candidate, champion = blobs.Generator(change=marked), Champion(blobs.Generator(3, blobs.noisy(10)), 7)
    arguments = candidate, champion, blobs.data(), EvaluateSettings(features="random", samples=1000), blobs.extractor()
    without, verdict = (evaluation.evaluate(*arguments, inception=each).verdict for each in (None, CornerPixel()))
    assert (without.blessed, without.scores.true_fid, verdict.failed_checks) == (True, None, ("no_loss",))
    assert verdict.scores.true_fid.fid == pytest.approx(3**2, rel=0.1)  # The squared difference of the means.
    assert ", FID " in verdict.reason


@pytest.mark.parametrize(
    ("settings", "affordable", "added"),
    [
        ({"features": "dinov2"}, True, True),
        ({"features": "dinov2"}, False, False),
        ({"features": "dinov2", "true_fid": True}, False, True),
        ({"features": "dinov2", "true_fid": False}, True, False),
        ({"features": "dinov2", "weights": "offline.safetensors"}, True, False),
        ({"features": "inception", "true_fid": True}, True, False),
    ],
)
def test_the_true_fid_is_added_where_it_is_affordable_or_asked_for(settings, affordable, added):
    assert EvaluateSettings(**settings).adds_true_fid(affordable) == added

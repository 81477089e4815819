import made
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from wgan.components.images import examples, guard
from wgan.schemas.records.ingest import DataStats
from wgan.schemas.settings.operation import GuardSettings

PHOTOS = (made.smooth_pictures(600) * np.array([1, 0.8, 0.6])).astype(np.uint8)


def of(images, classes=()):
    values = examples.measure(images)
    blank_share = float(values.pop("blank").mean())
    percentiles = {name: np.percentile(each, range(101)).tolist() for name, each in values.items()}
    count = len(images)
    return DataStats(count=count, sampled=count, classes=classes, blank_share=blank_share, percentiles=percentiles)


def changes(before, now, **limits):
    return guard.sentences(guard.compare(before, now, GuardSettings(**limits)))


@pytest.mark.slow
@given(st.integers(10, 300), st.integers(0, 100))
def test_other_images_of_the_same_kind_pass(count, seed):
    first, second = PHOTOS[np.random.default_rng(seed).permutation(600)[: 2 * count]].reshape(2, count, 48, 48, 3)
    assert changes(of(first), of(second)) == ""


@given(st.floats(0, 60), st.integers(0, 100))
def test_the_gap_is_the_kolmogorov_smirnov_statistic(shift, seed):
    first, second = np.random.default_rng(seed).normal([[100], [100 + shift]], 40, (2, 1000))
    gap = guard._gap(*(np.percentile(each, range(101)) for each in (first, second)))
    assert gap == pytest.approx(stats.ks_2samp(first, second).statistic, abs=0.03)


@pytest.mark.parametrize(
    ("now", "setting"),
    [
        (PHOTOS[:400], "max_shrink"),
        (np.concatenate([PHOTOS, made.pictures(60, 48, 3) // 64]), "max_blank"),
        (PHOTOS // 2, "max_drift"),
        (PHOTOS[..., ::-1], "max_drift"),
    ],
    ids=["unmounted", "black frames", "dark", "red and blue swapped"],
)
def test_accidents_are_named_with_the_setting_that_allows_them(now, setting):
    assert f"guard.{setting}" in changes(of(PHOTOS), of(now))
    assert changes(of(PHOTOS), of(now), **{setting: 1}) == ""


def test_a_lost_class_and_not_a_new_one():
    assert changes(of(PHOTOS, ("a", "b")), of(PHOTOS, ("a", "c"))) == "No training image is left of b."
    assert changes(of(PHOTOS, ("a",)), of(PHOTOS, ("a", "b"))) == ""

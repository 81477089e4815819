import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from wgan.components.gate.metrics import pixels


def noise(deviation, seed=0):
    return np.rint(np.random.default_rng(seed).normal(128, deviation, (50, 24, 32, 3))).astype(np.uint8)


@given(st.floats(3, 25))
def test_the_detail_of_white_noise_is_its_variance(deviation):
    assert pixels.detail(noise(deviation)).mean() == pytest.approx(20 * np.log10(deviation), abs=0.2)


def test_smooth_shading_has_no_more_detail_than_a_flat_image():
    ramp = np.add.outer(3 * np.arange(16), 5 * np.arange(16)).astype(np.uint8)[None, :, :, None]
    assert pixels.detail(ramp) == pixels.detail(0 * ramp) == pytest.approx(-10.79, abs=0.01)


def test_blur_and_noise_both_widen_the_gap():
    real = pixels.detail(noise(10))
    blurred = ndimage.gaussian_filter(noise(10, seed=1), (0, 0.6, 0.6, 0))
    same, noisier, smoother = map(pixels.detail, (noise(10, 1), noise(20, 1), blurred))
    gaps = pixels.detail_gaps(real, candidate=same, champion=noisier)
    assert gaps.candidate < 0.2
    assert gaps.champion == pytest.approx(6, abs=0.2)
    assert pixels.detail_gaps(real, smoother, same).candidate > 10

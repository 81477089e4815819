import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from wgan.components.gate.metrics import distances
from wgan.components.gate.metrics.distances import FeatureComparison, FeatureSet
from wgan.runtime.errors import WganError

SEEDS = st.integers(0, 10**6)


def compare(real, generated):
    return FeatureComparison(FeatureSet(real), FeatureSet(generated))


def two_sets(seed, counts=(40, 30), size=6):
    random = np.random.default_rng(seed)
    return [
        random.standard_normal((count, size)) @ random.standard_normal((size, size)) + random.random(size)
        for count in counts
    ]


def test_a_shift_of_few_wide_features():
    features = np.random.default_rng(0).random((50, 2048), np.float32)
    assert compare(features, features + 0.5).frechet == pytest.approx(512, abs=0.01)
    with pytest.raises(WganError, match="at least 2"):
        FeatureSet(features[:1])


@given(SEEDS, st.integers(2, 200), st.integers(1, 100))
def test_a_set_against_itself_scores_zero(seed, count, size):
    features = 30 * np.random.default_rng(seed).random((count, size), np.float32)
    assert 0 <= compare(features, features.copy()).frechet < 1e-3


@given(SEEDS)
def test_the_frechet_distance_is_that_of_scipys_matrix_root(seed):
    a, b = two_sets(seed)
    first, second = np.cov(a.T), np.cov(b.T)
    expected = np.square(a.mean(0) - b.mean(0)).sum() + np.trace(
        first + second - 2 * scipy.linalg.sqrtm(first @ second).real
    )
    assert compare(a, b).frechet == pytest.approx(expected, rel=1e-6)


@given(SEEDS)
def test_pairwise_metrics_are_their_definitions_whatever_the_block_size(seed):
    real, fake = two_sets(seed, (30, 30))

    def mean_kernel(a, b):
        return np.mean([(x @ y / 6 + 1) ** 3 for i, x in enumerate(a) for j, y in enumerate(b) if a is not b or i != j])

    across, real_radii, fake_radii = (
        cdist(fake, real),
        np.sort(cdist(real, real))[:, 5],
        np.sort(cdist(fake, fake))[:, 5],
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(distances, "_BLOCK_ROWS", 7)
        found = compare(real, fake).distances()
    assert found.kid.value == pytest.approx(
        mean_kernel(real, real) + mean_kernel(fake, fake) - 2 * mean_kernel(real, fake)
    )
    assert found.precision == (across < real_radii).any(axis=1).mean()
    assert found.recall == (fake_radii > across.T).any(axis=1).mean()
    assert found.coverage == (across.min(axis=0) < real_radii).mean()


def test_standard_errors_are_the_spread_over_fresh_draws():
    random, kids, gains = np.random.default_rng(0), [], []
    for _ in range(300):
        real, latent = random.standard_normal((200, 8)), random.standard_normal((300, 8))
        better, worse = compare(real, latent + 0.5).kid, compare(real, latent + 0.6).kid
        kids.append(better.estimate)
        gains.append((worse - better).estimate)
    for estimates in (kids, gains):
        assert np.mean([each.error for each in estimates]) == pytest.approx(
            np.std([each.value for each in estimates]), rel=0.15
        )


@pytest.mark.parametrize("counts", [(200, 200), (200, 3000), (3000, 3000)])
def test_the_distance_at_infinity_loses_most_of_the_bias_at_any_counts(counts):
    random = np.random.default_rng(0)
    pairs = [compare(random.normal(0, 1, (counts[0], 64)), random.normal(0.25, 1, (counts[1], 64))) for _ in range(10)]
    bias, left = np.mean([(pair.frechet, pair.frechet_at_infinity) for pair in pairs], axis=0) - 64 * 0.25**2
    assert abs(left) < bias / 5

"""Distances between two sets of feature vectors [N, D], in float64 and in blocks of bounded size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wgan.runtime.errors import WganError
from wgan.schemas.records.verdict import Distances, Estimate

PAIRWISE_LIMIT = 10_000
NEIGHBOURS = 5
MIN_PER_CLASS = 10
_BLOCK_ROWS = 256


class FeatureSet:
    """Features, and their cached statistics. Pairwise metrics use the first PAIRWISE_LIMIT."""

    def __init__(self, features: np.ndarray) -> None:
        if len(features) < 2:
            raise WganError(f"A score needs at least 2 images on each side, not {len(features)}.")
        self.features = features

    def __len__(self) -> int:
        return len(self.features)

    def first(self, count: int) -> "FeatureSet":
        return self if count >= len(self) else FeatureSet(self.features[:count])

    @cached_property
    def rows(self) -> np.ndarray:
        return self.features[:PAIRWISE_LIMIT].astype(np.float64)

    @cached_property
    def mean(self) -> np.ndarray:
        return self.features.mean(axis=0, dtype=np.float64)

    @cached_property
    def covariance_factor(self) -> np.ndarray:
        """R, with no more rows than needed, such that the covariance is R.T @ R."""
        count, size = self.features.shape
        if count <= size:
            return (self.features - self.mean) / math.sqrt(count - 1)
        covariance = np.zeros((size, size))
        for start in range(0, count, 4096):
            block = self.features[start : start + 4096] - self.mean
            covariance += block.T @ block
        values, vectors = np.linalg.eigh(covariance / (count - 1))
        return (vectors * np.sqrt(values.clip(0))).T

    @property
    def variance(self) -> float:
        """The trace of the covariance."""
        return float(np.square(self.covariance_factor).sum())

    @cached_property
    def kernel_means(self) -> np.ndarray:
        """Each row's mean kernel value with the other rows."""
        sums = np.concatenate([kernel(block, self.rows).sum(axis=1) for _, block in _blocks(self.rows, _BLOCK_ROWS)])
        own = (np.square(self.rows).mean(axis=1) + 1) ** 3
        return (sums - own) / (len(self.rows) - 1)

    @cached_property
    def neighbour_distances(self) -> np.ndarray:
        """[N, 2]: squared distances from each row to its nearest other row, and to its NEIGHBOURS-th nearest."""
        ranks = [1, min(NEIGHBOURS, len(self.rows) - 1)]  # Rank 0 is the row itself.
        blocks = (block for _, block in squared_distances(self.rows, self.rows, _BLOCK_ROWS))
        nearest = (np.partition(block, ranks[1], axis=1)[:, : ranks[1] + 1] for block in blocks)
        return np.concatenate([np.sort(block, axis=1)[:, ranks] for block in nearest])


@dataclass(frozen=True)
class Statistic:
    """A statistic with each image's influence on it, from which its standard error follows by the delta method.

    SE^2 = var(per_generated) / N_generated + var(per_real) / N_real. Subtracting two statistics that share their
    real images and seeds cancels the noise that they have in common.
    """

    value: float
    per_generated: np.ndarray
    per_real: np.ndarray

    def __sub__(self, other: "Statistic") -> "Statistic":
        per_generated = self.per_generated - other.per_generated
        return Statistic(self.value - other.value, per_generated, self.per_real - other.per_real)

    @property
    def estimate(self) -> Estimate:
        variance = sum(part.var(ddof=1) / len(part) for part in (self.per_generated, self.per_real) if len(part))
        return Estimate(value=self.value, error=math.sqrt(variance))


@dataclass(frozen=True, eq=False)
class FeatureComparison:
    """Generated features against real ones."""

    real: FeatureSet
    generated: FeatureSet

    @cached_property
    def frechet(self) -> float:
        """FID = |m_r - m_g|^2 + tr(C_r + C_g - 2 (C_r C_g)^(1/2)), for means m and covariances C (Heusel et al. 2017).

        With C = R.T @ R, the trace of the root is the sum of the singular values of R_r @ R_g.T, so it is always real.
        """
        a, b = self.real, self.generated
        if not (np.isfinite(a.mean).all() and np.isfinite(b.mean).all()):
            return math.nan
        cross = np.linalg.svd(a.covariance_factor @ b.covariance_factor.T, compute_uv=False).sum()
        return max(0.0, float(np.square(a.mean - b.mean).sum() + a.variance + b.variance - 2 * cross))

    @property
    def frechet_at_infinity(self) -> float:
        """The Frechet distance that endless images would give (Chong and Forsyth 2020), or NaN with under 4 a side.

        Its bias is about proportional to 1 / N, so halves of both sets have twice as much: FID_inf = 2 FID - FID_half.
        """
        if min(len(self.real), len(self.generated)) < 4:
            return math.nan
        random = np.random.default_rng(0)
        halves = (np.array_split(random.permutation(side.features), 2) for side in (self.real, self.generated))
        distances = [FeatureComparison(FeatureSet(a), FeatureSet(b)).frechet for a, b in zip(*halves, strict=True)]
        return max(0.0, 2 * self.frechet - sum(distances) / 2)

    @cached_property
    def kid(self) -> Statistic:
        """KID = mean k(r, r') + mean k(g, g') - 2 mean k(r, g), over all pairs (Binkowski et al. 2018).

        This is the unbiased squared MMD: no image is paired with itself.
        """
        per_generated, per_real = np.empty(len(self.generated.rows)), np.zeros(len(self.real.rows))
        for place, block in _blocks(self.generated.rows, _BLOCK_ROWS):
            values = kernel(block, self.real.rows)
            per_generated[place] = values.mean(axis=1)
            per_real += values.sum(axis=0) / len(per_generated)
        return kid_from_means(self.real.kernel_means, self.generated.kernel_means, per_real, per_generated)

    @cached_property
    def _equal_counts(self) -> tuple[FeatureSet, FeatureSet]:
        """Both sets, cut to one size: with more generated images than real ones, coverage would saturate at 1."""
        count = min(len(self.real.rows), len(self.generated.rows))
        return self.real.first(count), self.generated.first(count)

    @cached_property
    def _inside_real(self) -> tuple[np.ndarray, np.ndarray]:
        real, generated = self._equal_counts
        return _in_balls(real, generated.rows)

    @property
    def coverage(self) -> Statistic:
        """Coverage = the share of real images whose k-NN ball holds a generated one (Naeem et al. 2020)."""
        covered = self._inside_real[1].astype(np.float64)
        return Statistic(float(covered.mean()), np.empty(0), covered)

    def distances(self) -> Distances:
        """Returns all the metrics. An image's k-NN ball reaches to its NEIGHBOURS-th nearest in its own set.

        Precision = the share of generated images inside some real image's ball, and recall = the share of real images
        inside some generated image's ball (Kynkaanniemi et al. 2019).
        """
        real, generated = self._equal_counts
        return Distances(
            real_count=len(self.real),
            generated_count=len(self.generated),
            fid=self.frechet,
            kid=self.kid.estimate,
            precision=self._inside_real[0].mean(),
            recall=are_near(generated, real.rows).mean(),
            coverage=self.coverage.value,
        )

    @property
    def diversity(self) -> float:
        """The mean distance between neighbouring generated images, as a share of that between real ones."""
        real, generated = (np.sqrt(side.neighbour_distances[:, 0]).mean() for side in self._equal_counts)
        return float(generated / real) if real > 0 else math.nan


def class_kids(
    real: np.ndarray, real_labels: np.ndarray, candidate: np.ndarray, champion: np.ndarray, labels: np.ndarray
) -> dict[str, tuple[Statistic, Statistic]]:
    """Returns the candidate's KID and the champion's for each class that has enough images, the largest first."""
    counts = {str(label): min((real_labels == label).sum(), (labels == label).sum()) for label in np.unique(labels)}
    result = {}
    for label in sorted((label for label in counts if counts[label] >= MIN_PER_CLASS), key=lambda each: -counts[each]):
        reference, rows = FeatureSet(real[real_labels == label]), labels == label
        new, old = (FeatureComparison(reference, FeatureSet(model[rows])).kid for model in (candidate, champion))
        result[label] = new, old
    return result


def kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """KID's kernel k(x, y) = (x . y / D + 1)^3, for every pair of rows."""
    base = (a / a.shape[1]) @ b.T
    base += 1
    cubed = base * base
    cubed *= base
    return cubed


def kid_from_means(
    real: np.ndarray, generated: np.ndarray, real_across: np.ndarray, generated_across: np.ndarray
) -> Statistic:
    """Computes KID from each image's mean kernel value with the rest of its own set, and with the other set."""
    value = real.mean() + generated.mean() - 2 * real_across.mean()
    return Statistic(float(value), 2 * (generated - generated_across), 2 * (real - real_across))


def are_near(centres: FeatureSet, features: np.ndarray) -> np.ndarray:
    """Says which rows of `features` lie in the k-NN ball of one of the `centres`, as precision and recall count."""
    return _in_balls(centres, features.astype(np.float64))[0]


def _in_balls(centres: FeatureSet, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns which points lie in some centre's k-NN ball, and which balls hold some point."""
    inside, occupied = np.empty(len(points), bool), np.zeros(len(centres.rows), bool)
    radii = centres.neighbour_distances[:, 1].copy()
    for place, block in squared_distances(points, centres.rows, _BLOCK_ROWS):
        within = block < radii
        inside[place] = within.any(axis=1)
        occupied |= within.any(axis=0)
    return inside, occupied


def squared_distances(a: np.ndarray, b: np.ndarray, block_rows: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Yields the squared distances from blocks of a's rows to all of b's, each with its place in a."""
    lengths = np.square(b).sum(axis=1)
    for place, block in _blocks(a, block_rows):
        squared = (-2 * block) @ b.T
        squared += lengths
        squared += np.square(block).sum(axis=1, keepdims=True)
        yield place, np.maximum(squared, 0, out=squared)


def _blocks(rows: np.ndarray, size: int) -> Iterator[tuple[slice, np.ndarray]]:
    for start in range(0, len(rows), size):
        place = slice(start, start + size)
        yield place, rows[place]

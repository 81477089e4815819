"""How often the gate pushes each kind of candidate, for a conditional `photo` model, in 1,000 trials a row.

python benchmarks/gate.py PHOTOS.zip [KIND ...]

Each trial draws held-out and generated images from pools whose features are computed once. Its scores are found in
stages, the quick ones first, and it ends when the gate refuses it on those. A trial that is pushed has had them all.
Each row's first trial also goes through the product's whole evaluation, which must give the same scores.
"""

import dataclasses
import functools
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gate_pools import FEWEST_HELD_OUT, SETTINGS, Pool, Pools
from photo_set import Photos

from wgan.components.gate import checks, classes, evaluation
from wgan.components.gate.evaluation import Champion
from wgan.components.gate.image_streams import PixelBatch, RealImages
from wgan.components.gate.metrics import classifiers, copying, critics, distances, pixels
from wgan.components.gate.metrics.classifiers import Hits, Labelled
from wgan.components.gate.metrics.distances import FeatureComparison, FeatureSet, Statistic
from wgan.schemas.records.verdict import Scores, Spreads
from wgan.trainer.exported import ExportedModel

TRIALS, SAMPLES = 1000, SETTINGS.samples
HELD_OUT = (300, FEWEST_HELD_OUT)


class Row(NamedTuple):
    candidate: str
    champion: str
    twins: bool = False


# Those that copy or mislabel face the weaker champion, which they would otherwise beat.
ROWS = {
    "equal": Row("model", "model"),
    **{kind: Row(kind, "model") for kind in ("blurred", "noisy", "truncated", "half-collapsed")},
    **{kind: Row(kind, "third") for kind in ("copying", "mirror-copying", "labels-shuffled", "labels-exchanged")},
    **{kind: Row(kind, "third") for kind in ("one-class-copied", "one-class-collapsed")},
    "copying-with-twins": Row("copying", "third", twins=True),
    "over-its-third": Row("model", "third"),
    "over-its-tenth": Row("model", "tenth"),
}


class Draws(NamedTuple):
    """For each trial, rows of a pool of real images and of one of generated images."""

    real: np.ndarray
    generated: np.ndarray


@dataclasses.dataclass
class Replay:
    """A model whose seeds pick stored images."""

    stored: Photos
    model: ExportedModel

    def __getattr__(self, name: str) -> object:
        return getattr(self.model, name)

    def images(self, seeds: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        if np.array_equal(self.stored.labels[seeds], labels):
            return self.stored.images[seeds]
        return self.model.images(seeds, labels)  # For the report's rows of classes.


def drawn(pool_labels: np.ndarray, wanted: np.ndarray, seed: int) -> np.ndarray:
    """For each trial, distinct rows of the pool that have the `wanted` labels."""
    random, rows = np.random.default_rng(seed), np.empty((TRIALS, len(wanted)), int)
    for label, count in Counter(wanted).items():
        own = np.tile(np.flatnonzero(pool_labels == label), (TRIALS, 1))
        rows[:, wanted == label] = random.permuted(own, axis=1)[:, :count]
    return rows


def mean_kernels(kernel: np.ndarray, rows: np.ndarray, others: np.ndarray, same: bool = False) -> np.ndarray:
    """For all trials at once: the mean kernel value of each of `rows` with `others`, or with the rest of them."""
    picked = np.zeros((len(rows), kernel.shape[1]))
    np.put_along_axis(picked, others, 1 / (others.shape[1] - same), axis=1)
    means = picked @ kernel.T - same * np.resize(kernel.diagonal(), len(kernel)) / (others.shape[1] - same)
    return np.take_along_axis(means, rows, axis=1)


@dataclasses.dataclass(eq=False)
class Side:
    """One model's images in every trial of a row, against that trial's held-out images."""

    real: Pool
    pool: Pool
    draws: Draws

    def _means(self, kernel: Any, real: np.ndarray, made: np.ndarray) -> list[np.ndarray]:
        (real_rows, rows), across = self.draws, kernel(made, real)
        within = mean_kernels(kernel(made, made), rows, rows, same=True)
        return [within, mean_kernels(across, rows, real_rows), mean_kernels(across.T, real_rows, rows)]

    @functools.cached_property
    def kids(self) -> list[Statistic]:
        real, made = (each.features.astype(np.float64) for each in (self.real, self.pool))
        own = mean_kernels(distances.kernel(real, real), self.draws.real, self.draws.real, same=True)
        within, to_real, to_generated = self._means(distances.kernel, real, made)
        return list(map(distances.kid_from_means, own, within, to_generated, to_real))

    @functools.cached_property
    def pixel_distances(self) -> list[critics.MeanDistances]:
        real, made = pixels.flat(self.real.small), pixels.flat(self.pool.small)
        return list(map(critics.MeanDistances, *self._means(critics.distances, real, made)))

    @functools.cached_property
    def spreads(self) -> np.ndarray:
        return spreads(self.pool, self.draws.generated)

    def comparison(self, trial: int, real: FeatureSet) -> FeatureComparison:
        return FeatureComparison(real, FeatureSet(self.pool.features[self.draws.generated[trial]]))


def spreads(pool: Pool, rows: np.ndarray) -> np.ndarray:
    """For all trials at once. A variance is half the mean squared distance between two different images."""
    flat = pixels.flat(pool.small)
    squared = np.square(critics.distances(flat, flat)) / flat.shape[1]
    return mean_kernels(squared, rows, rows, same=True).mean(axis=1) / 2


class Trials:
    def __init__(self, pools: Pools, row: Row, held_out: int) -> None:
        self.pools, self.real = pools, pools.real_with_twins if row.twins else pools.real
        self.rows = drawn(self.real.labels, np.repeat(pools.shares, held_out // FEWEST_HELD_OUT), seed=0)
        ours, others = np.split(drawn(pools.labels, pools.labels, seed=1), 2, axis=1)
        self.by_seed = ours  # The last seeds are only for classes that have too few among the others.
        self.new = Side(self.real, pools.generated(row.candidate), Draws(self.rows, ours[:, :SAMPLES]))
        theirs = others if row.candidate == row.champion else ours  # Otherwise the two would be the very same images.
        self.old = Side(self.real, pools.generated(row.champion), Draws(self.rows, theirs[:, :SAMPLES]))
        self.old_by_seed = theirs
        trained_on = pools.small_train[: evaluation.BASELINE_IMAGES]
        self.real_spreads = [
            pixels.flat(np.concatenate([self.real.small[rows], trained_on])).var(axis=0, ddof=1).mean()
            for rows in self.rows
        ]
        train = pools.train.part(slice(evaluation.BASELINE_IMAGES))
        labelled = [
            classes.topped_up(
                Labelled(pools.extract.of_pool(train.images), train.labels), pools.train_of_each_class.sample()
            )
        ]
        labelled += [Labelled(pool.features, pool.labels) for pool in (self.new.pool, self.real)]
        (self.agreed, self.by_real), self.crossed = (
            classifiers.hits(*labelled),
            classifiers.cross_validated(labelled[0]),
        )
        count = copying.REFERENCES - held_out
        self.own = copying.neighbours(pools.small_train[:count], [pools.small_train], count)

    def report(self) -> str:
        whole = self._whole_evaluation()
        *_, (_, staged) = self._stages(0, whole)
        for ours, theirs in zip(*(checks.decide(each, SETTINGS).checks for each in (staged, whole)), strict=True):
            np.testing.assert_allclose(
                [*ours.numbers.values()], [*theirs.numbers.values()], 1e-2, 1e-5, err_msg=ours.name
            )
        outcomes = Counter(self._refusal(trial, whole) for trial in range(TRIALS))
        return (
            f"pushed in {outcomes.pop(None, 0)} of {TRIALS}. Refused by {dict(outcomes)}. In the first, FD "
            f"{whole.candidate.fid:.0f} against {whole.comparison.champion.fid:.0f}, a KID gain of "
            f"{whole.comparison.kid_gain} from {whole.comparison.champion.kid}, and it fails "
            f"{checks.decide(whole, SETTINGS).failed_checks}."
        )

    def _refusal(self, trial: int, others: Scores) -> str | None:
        """Returns the first check that refuses this trial."""
        for settled, scores in self._stages(trial, others):
            if failed := [
                name for name in checks.decide(scores, SETTINGS).failed_checks if settled is None or name in settled
            ]:
                return failed[0]
        return None

    def _stages(self, trial: int, scores: Scores) -> Iterator[tuple[set[str] | None, Scores]]:
        """Yields ever more of this trial's scores, with the checks that they settle. `scores` fills in the rest."""
        new, old, real_rows = self.new, self.old, self.rows[trial]
        rows, old_rows = new.draws.generated[trial], old.draws.generated[trial]
        limit = copying.Limit.of(self.real.near.part(real_rows), self.own)
        copied = limit.excess(new.pool.near.part(rows))
        sample = new.pool.sample(self.by_seed[trial, self.pools.class_seeds])
        scores = changed(
            scores,
            by_class=classes.scores(self.pools.train_of_each_class.sample(), sample, limit),
            candidate={"copying": copied.value, "copying_error": copied.error},
            comparison={
                "champion": {"kid": old.kids[trial].estimate},
                "kid_gain": (old.kids[trial] - new.kids[trial]).estimate,
                "fresh_critic_gain": critics.gain_from_means(new.pixel_distances[trial], old.pixel_distances[trial]),
                "spreads": Spreads(
                    real=self.real_spreads[trial], candidate=new.spreads[trial], champion=old.spreads[trial]
                ),
                "detail_gaps": pixels.detail_gaps(
                    self.real.detail[real_rows], new.pool.detail[rows], old.pool.detail[old_rows]
                ),
            },
        )
        yield {"no_copying", "class_variety", "fresh_critic", "spread", "sharpness"}, scores

        agreed, by_real = (
            Hits(*(part[at] for part in each))
            for each, at in ((self.agreed, self.by_seed[trial]), (self.by_real, real_rows))
        )
        # The classifiers that are fitted to generated images decide nothing.
        accuracies = classifiers.from_hits(agreed, by_real, self.crossed, by_real, by_real, evaluation.BASELINE_IMAGES)
        yield {"labels"}, (scores := changed(scores, classifiers=accuracies))

        real = FeatureSet(self.real.features[real_rows])
        ours, theirs = new.comparison(trial, real), old.comparison(trial, real)
        generated = ours.generated.features, theirs.generated.features
        kids = distances.class_kids(real.features, self.real.labels[real_rows], *generated, new.pool.labels[rows])
        comparison = {
            "champion": {"fid": theirs.frechet},
            "candidate_fid": ours.frechet,
            "real_variance": real.variance,
            "coverage_gain": (ours.coverage - theirs.coverage).estimate,
            "class_gains": {label: (before - after).estimate for label, (after, before) in kids.items()},
        }
        comparison["champion_class_kids"] = {label: before.value for label, (_, before) in kids.items()}
        yield None, changed(scores, candidate={"diversity": ours.diversity}, comparison=comparison)

    def _whole_evaluation(self) -> Scores:
        pools, model = self.pools, self.pools.model
        real = Photos(self.real.images, self.real.labels).part(self.rows[0])
        new, old = (
            Replay(Photos(side.pool.images, side.pool.labels).part(rows[0]), model)
            for side, rows in ((self.new, self.by_seed), (self.old, self.old_by_seed))
        )
        counts = len(real.images), len(pools.train.images)
        data = RealImages(model.shape, lambda: batches(pools.train), lambda: batches(real), *counts)
        return evaluation.evaluate(new, Champion(old, 1), data, SETTINGS, pools.extract).verdict.scores


def changed(record: Any, **changes: Any) -> Any:
    """A copy with new values, where a dictionary changes the fields of an inner record."""
    inner = {
        name: changed(getattr(record, name), **value)
        for name, value in changes.items()
        if _is_inner(record, name, value)
    }
    return record.model_copy(update=changes | inner)


def _is_inner(record: Any, name: str, value: Any) -> bool:
    return isinstance(value, dict) and not isinstance(getattr(record, name), dict)


def batches(photos: Photos) -> Iterator[PixelBatch]:
    return (photos.part(slice(start, start + 128)) for start in range(0, len(photos.images), 128))


def main(archive: Path, wanted: list[str]) -> None:
    pools = Pools(archive)
    for kind in wanted or ROWS:
        for held_out in HELD_OUT:
            print(f"{kind}, {held_out} held out: {Trials(pools, ROWS[kind], held_out).report()}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

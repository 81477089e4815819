"""How often the gate pushes each kind of candidate, on Fashion-MNIST with ResNet-18 features.

    python benchmarks/gate.py

Resampled trials draw held-out and generated images from pools whose features are computed once. They leave out the
fresh critic, which can only refuse. Full trials run the whole evaluation on such a draw.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import fashion
import numpy as np
from scipy import ndimage

from wgan.components.evaluator import evaluation, gate
from wgan.components.evaluator.image_streams import PixelBatch, RealImages
from wgan.components.evaluator.metrics import copying, distances
from wgan.components.evaluator.metrics.distances import FeatureComparison, FeatureSet, Statistic
from wgan.components.evaluator.models import Champion, ExportedModel
from wgan.schemas.records.verdict import Estimate, Scores

# isort: split
import tensorflow as tf

POOL = 10_000
SAMPLES = fashion.EVALUATE.samples
FULL_TRIALS = {300: 2, 5000: 1}  # By the number held out.


class Pool(NamedTuple):
    images: np.ndarray
    features: np.ndarray
    ratios: np.ndarray


class Draw(NamedTuple):
    real: np.ndarray
    candidate: np.ndarray
    champion: np.ndarray


@dataclasses.dataclass
class Replay:
    """A model whose seeds pick stored images."""

    stored: np.ndarray
    critic: ExportedModel
    classes: tuple[str, ...] = ()

    def images(self, seeds: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        return self.stored[seeds]

    def criticise(self, images: np.ndarray, labels: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        return self.critic.criticise(images, labels)


class Lookup:
    """An extractor that knows the pools' features."""

    name = "resnet18"

    def __init__(self, pools: Sequence[Pool]) -> None:
        self.known = {
            image.tobytes(): row for pool in pools for image, row in zip(pool.images, pool.features, strict=True)
        }

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return np.stack([self.known[image.tobytes()] for image in images])


def candidates(final: ExportedModel, train: np.ndarray) -> dict[str, np.ndarray]:
    random, good = np.random.default_rng(0), fashion.images(final, POOL)
    render = tf.saved_model.load(final.folder).signatures["pixels"]
    latents = 0.8 * random.standard_normal((20, POOL // 20, final.training.recipe.latent_size), np.float32)
    number = np.arange(POOL)[:, None, None, None]
    spoilt = {
        "blurred": ndimage.gaussian_filter(good.astype(float), (0, 0.6, 0.6, 0)),
        "noisy": good + 4 * random.standard_normal(good.shape),
        "truncated": np.concatenate([render(latent=tf.constant(latent))["images"] for latent in latents]),
        "half-collapsed": np.where(number % 2, good, good[np.arange(POOL) // 2 % 20]),
        "copying": np.where(number % 5, good, train[-POOL:]),
    }
    return {"equal": good} | {name: np.rint(images).clip(0, 255).astype(np.uint8) for name, images in spoilt.items()}


def draws(trials: int, held_out: int, available: int, same_seeds: bool) -> list[Draw]:
    random, result = np.random.default_rng(held_out), []
    for _ in range(trials):
        seeds = random.permutation(POOL)
        result.append(
            Draw(
                random.permutation(available)[:held_out],
                seeds[:SAMPLES],
                seeds[:SAMPLES] if same_seeds else seeds[-SAMPLES:],
            )
        )
    return result


def kids(real: Pool, model: Pool, rows: list[tuple[np.ndarray, np.ndarray]]) -> Iterator[Statistic]:
    """For all trials at once, from the pools' kernels. The real images' own term is left out: it cancels in a gain."""
    generated, reference = model.features.astype(np.float64), real.features.astype(np.float64)
    picked_real, picked = np.zeros((len(reference), len(rows))), np.zeros((len(generated), len(rows)))
    for trial, (real_rows, own_rows) in enumerate(rows):
        picked_real[real_rows, trial], picked[own_rows, trial] = 1 / len(real_rows), 1
    within, across = distances.kernel(generated, generated), distances.kernel(generated, reference)
    np.fill_diagonal(within, 0)
    own, to_real, to_generated = within @ picked / (SAMPLES - 1), across @ picked_real, across.T @ picked / SAMPLES
    for trial, (real_rows, own_rows) in enumerate(rows):
        yield distances.kid_from_means(
            np.zeros(len(real_rows)), own[own_rows, trial], to_generated[real_rows, trial], to_real[own_rows, trial]
        )


def resampled(
    real: Pool, candidate: Pool, champion: Pool, drawn: list[Draw], full: Scores
) -> tuple[int, list[Estimate]]:
    """The number of pushes, and each trial's gain in KID. `full` gives the numbers that are not resampled."""
    old = kids(real, champion, [(draw.real, draw.champion) for draw in drawn])
    new = kids(real, candidate, [(draw.real, draw.candidate) for draw in drawn])
    gains, pushes = [(before - after).estimate for before, after in zip(old, new, strict=True)], 0
    # The first draw is also a full trial, which checks this short cut.
    np.testing.assert_allclose(
        [*dict(gains[0]).values()], [*dict(full.comparison.kid_gain).values()], rtol=1e-4, atol=1e-9
    )
    for draw, gain in zip(drawn, gains, strict=True):
        queried = slice(evaluation.COPY_QUERIES)
        copied = copying.excess(candidate.ratios[draw.candidate[queried]], real.ratios[draw.real[queried]])
        if gain.value <= gate.SIGNIFICANT * gain.error or copied > gate.MOST_COPYING:
            continue  # Refused whatever the costly scores are.
        reference = FeatureSet(real.features[draw.real])
        ours = FeatureComparison(reference, FeatureSet(candidate.features[draw.candidate]))
        theirs = FeatureComparison(reference, FeatureSet(champion.features[draw.champion]))
        comparison = {
            "candidate_fid": ours.frechet,
            "champion": full.comparison.champion.model_copy(update={"fid": theirs.frechet}),
            "kid_gain": gain,
            "coverage_gain": (ours.coverage - theirs.coverage).estimate,
            "fresh_critic_gain": Estimate(value=0, error=1),
        }
        scores = full.model_copy(
            update={
                "comparison": full.comparison.model_copy(update=comparison),
                "candidate": full.candidate.model_copy(update={"copying": copied}),
            }
        )
        pushes += gate.decide(scores, fashion.EVALUATE).blessed
    return pushes, gains


def batches(images: np.ndarray) -> Iterator[PixelBatch]:
    return ((part, np.full(len(part), "")) for part in np.array_split(images, -(-len(images) // 2000)))


def main() -> None:
    data = fashion.Fashion()
    stages = data.stages(fashion.FIXED)
    third, final = stages[fashion.STAGES // 3 - 1][0], stages[-1][0]

    def pooled(images: np.ndarray) -> Pool:
        return Pool(
            images, data.extract(images), copying.neighbours(images, (part for part, _ in batches(data.train))).ratio
        )

    real, early = pooled(data.unseen), pooled(fashion.images(third, POOL))
    pools = {name: pooled(images) for name, images in candidates(final, data.train).items()}
    floor = data.train[:SAMPLES]
    lookup = Lookup([real, early, *pools.values(), Pool(floor, data.extract(floor), np.empty(0))])
    # The copier faces the weaker champion, which it would otherwise beat.
    pairs = {name: (pool, early if name == "copying" else pools["equal"]) for name, pool in pools.items()}
    pairs["final over a third"] = pools["equal"], early

    for held_out, full_trials in FULL_TRIALS.items():
        for name, (candidate, champion) in pairs.items():
            drawn = draws(1000 if name == "equal" else 200, held_out, len(real.images), same_seeds=name != "equal")
            verdicts = []
            for draw in drawn[:full_trials]:
                images = RealImages(
                    fashion.SHAPE,
                    lambda: batches(data.train),
                    lambda rows=draw.real: batches(real.images[rows]),
                    held_out,
                    len(data.train),
                )
                served = Champion(Replay(champion.images[draw.champion], final), 1)
                model = Replay(candidate.images[draw.candidate], final)
                settings = fashion.EVALUATE.model_copy(update={"samples": SAMPLES})
                verdicts.append(evaluation.evaluate(model, served, images, settings, lookup).verdict)
            scores = verdicts[0].scores
            pushes, gains = resampled(real, candidate, champion, drawn, scores)
            failed = sorted({check.name for verdict in verdicts for check in verdict.checks if not check.passed})
            print(
                f"{held_out} held out, {name}: pushed in {pushes} of {len(drawn)} resampled trials and "
                f"{sum(verdict.blessed for verdict in verdicts)} of {full_trials} full ones {failed}. "
                f"FD {scores.candidate.fid:.1f} against {scores.comparison.champion.fid:.1f}; "
                f"KID {scores.candidate.kid}, its gain's median error {np.median([gain.error for gain in gains]):.2g}",
                flush=True,
            )


if __name__ == "__main__":
    main()

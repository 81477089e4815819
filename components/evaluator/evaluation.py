"""Scores a candidate, and the champion beside it, on the same images and seeds."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from wgan.components.evaluator import gate, image_streams
from wgan.components.evaluator.feature_cache import FeatureCache
from wgan.components.evaluator.image_streams import PixelBatch, Sample, Stream
from wgan.components.evaluator.metrics import classes, copying, fresh_critic, own_critic, trivial
from wgan.components.evaluator.metrics.distances import FeatureComparison, FeatureSet
from wgan.components.evaluator.models import Model
from wgan.components.example_gen.collection import Collection
from wgan.schemas.records.job import Shape
from wgan.schemas.records.verdict import BaselineFid, Comparison, ModelScores, Scores, Verdict
from wgan.schemas.settings.sections import EvaluateSettings
from wgan.schemas.support import files
from wgan.schemas.support.errors import WganError
from wgan.trainer.backbones.extractor import Extractor

MOST_HELD_OUT = 50_000
COPY_QUERIES = 2000
MOST_COPY_TARGETS = 500_000
YARDSTICK_IMAGES = 1000  # Of the trivial generator, and of the training images whose score is the floor.
NEAREST_SHOWN = 12


@dataclass(frozen=True)
class Data:
    shape: Shape
    train: Stream
    held_out: Stream
    held_out_count: int

    @classmethod
    def of(cls, found: Collection, shape: Shape) -> "Data":
        train, held_out = (image_streams.packed(found.folder, part, shape) for part in (found.train, found.held_out))
        return cls(shape, train, held_out, len(found.held_out))


@dataclass(frozen=True)
class Champion:
    model: Model
    version: int
    may_lose_classes: bool = False


@dataclass(frozen=True)
class Gallery:
    """uint8 images for the report."""

    real: np.ndarray
    candidate: np.ndarray
    champion: np.ndarray | None
    closest: np.ndarray  # The candidate's images that are most like a training image,
    nearest: np.ndarray  # and those training images.


@dataclass(frozen=True)
class Evaluation:
    verdict: Verdict
    gallery: Gallery


def evaluate(
    candidate: Model,
    rival: Champion | None,
    data: Data,
    settings: EvaluateSettings,
    extractor: Extractor,
    cache_folder: str | None,
) -> Evaluation:
    cache = FeatureCache(extractor, files.join(cache_folder, extractor.name) if cache_folder else None)

    def real_images(stream: Stream, count: int) -> Iterable[PixelBatch]:
        return image_streams.limited(stream(), count, candidate.classes)

    expected = min(data.held_out_count, MOST_HELD_OUT)
    held_out = image_streams.collect("held-out", real_images(data.held_out, expected), expected, cache)
    enough = len(held_out) >= gate.LEAST_HELD_OUT
    expected = min(settings.samples, YARDSTICK_IMAGES) if enough else settings.samples
    train = image_streams.collect("train", real_images(data.train, expected), expected, cache)
    if len(train) < 2:
        raise WganError("The training images are not of the model's classes: check data.source.")
    # With too few held out, a first model is scored against its training images, and nothing is compared.
    real, real_stream = (held_out, data.held_out) if enough else (train, data.train)
    seeds, labels = np.arange(settings.samples), np.resize(real.labels, settings.samples)
    new = image_streams.collect(
        "candidate", image_streams.generated(candidate, seeds, labels, data.shape), len(seeds), cache
    )
    match = FeatureComparison(FeatureSet(real.features), FeatureSet(new.features))

    old = None
    shared = rival.model.classes if rival and candidate.classes else ()
    if rival and enough and min(len(real.of(shared)), len(new.of(shared))) >= gate.LEAST_HELD_OUT:
        rows = image_streams.among(labels, shared)
        # Against an unconditional candidate, a conditional champion draws its own classes.
        asked = labels[rows] if shared else np.full(len(labels), "")
        old = image_streams.collect(
            "champion", image_streams.generated(rival.model, seeds[rows], asked, data.shape), len(asked), cache
        )

    near_real, near_new, *near_old = _nearness(data, [real, new, old] if old else [real, new])
    baseline = near_real.ratio if enough else None
    comparison = None
    if old is not None:
        old_copied = copying.excess(near_old[0].ratio, baseline)
        comparison = _compare(match, real.of(shared), new.of(shared), old, old_copied, shared, candidate.classes)
    scores = Scores(
        features=extractor.name,
        held_out=len(held_out),
        candidate=model_scores(match, copying.excess(near_new.ratio, baseline)),
        critic=own_critic.read(
            candidate, real_images(real_stream, own_critic.IMAGES), real_images(data.train, own_critic.IMAGES)
        ),
        floor=_yardstick(match, train.features) if enough else None,
        labels=classes.label_scores(real.features, real.labels, new.features, labels) if candidate.classes else None,
        champion_version=rival.version if rival else None,
        trivial=None
        if rival
        else _yardstick(match, extractor(trivial.images(train.small, min(len(new), YARDSTICK_IMAGES)))),
        comparison=comparison,
    )
    closest = np.argsort(near_new.ratio)[:NEAREST_SHOWN]
    gallery = Gallery(real.shown, new.shown, old.shown if old else None, new.small[closest], near_new.nearest[closest])
    return Evaluation(gate.decide(scores, settings, bool(rival and rival.may_lose_classes)), gallery)


def model_scores(match: FeatureComparison, copied: float) -> ModelScores:
    return ModelScores(**dict(match.distances()), diversity=match.diversity, copying=copied)


def _compare(
    whole: FeatureComparison,
    real: Sample,
    new: Sample,
    old: Sample,
    old_copied: float,
    old_classes: tuple[str, ...],
    new_classes: tuple[str, ...],
) -> Comparison:
    """`whole` is the candidate on all its classes, and serves again if the champion has them too."""
    ours = (
        whole
        if len(real) == len(whole.real)
        else FeatureComparison(FeatureSet(real.features), FeatureSet(new.features))
    )
    theirs = FeatureComparison(ours.real, FeatureSet(old.features))
    return Comparison(
        candidate_fid=ours.frechet,
        champion=model_scores(theirs, old_copied),
        kid_gain=(theirs.kid - ours.kid).estimate,
        coverage_gain=(ours.coverage - theirs.coverage).estimate,
        fresh_critic_gain=fresh_critic.gain(real.small, new.small, old.small[: len(new.small)]),
        class_gains=classes.gains(real.features, real.labels, new.features, old.features, new.labels)
        if old_classes
        else {},
        added_classes=tuple(sorted(set(new_classes) - set(old_classes))) if old_classes else (),
        lost_classes=tuple(sorted(set(old_classes) - set(new_classes))),
    )


def _yardstick(match: FeatureComparison, features: np.ndarray) -> BaselineFid:
    ours = (
        match
        if len(features) == len(match.generated)
        else FeatureComparison(match.real, match.generated.first(len(features)))
    )
    return BaselineFid(
        count=len(features), candidate_fid=ours.frechet, fid=FeatureComparison(match.real, FeatureSet(features)).frechet
    )


def _nearness(data: Data, queried: list[Sample]) -> list[copying.Nearness]:
    """For several samples, in one pass over the training images."""
    queries = [sample.small[:COPY_QUERIES] for sample in queried]
    training = (image_streams.smaller(images) for images, _ in image_streams.limited(data.train(), MOST_COPY_TARGETS))
    found = copying.nearness(np.concatenate(queries), training)
    edges = np.cumsum([len(images) for images in queries])[:-1]
    return list(map(copying.Nearness, np.split(found.ratio, edges), np.split(found.nearest, edges)))

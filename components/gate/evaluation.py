"""Evaluates a model. The Evaluator and `wgan evaluate` both call `evaluate`."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wgan.components.gate import checks, classes, image_streams, rules, shown
from wgan.components.gate.image_streams import EmbeddedImages, FeatureCache, PixelBatch, RealImages, Stream
from wgan.components.gate.metrics import classifiers, copying, critics, pixels
from wgan.components.gate.metrics.classifiers import Labelled
from wgan.components.gate.metrics.distances import FeatureComparison, FeatureSet, class_kids
from wgan.components.gate.shown import ReportImages, Searched
from wgan.runtime import files
from wgan.runtime.errors import WganError
from wgan.schemas.records.verdict import (
    MIN_HELD_OUT,
    BaselineFid,
    Comparison,
    Estimate,
    ModelScores,
    Scores,
    TrueFid,
    Verdict,
)
from wgan.schemas.settings.sections import EvaluateSettings
from wgan.schemas.shape import Shape
from wgan.trainer.backbones import weights
from wgan.trainer.backbones.extractor import Extractor
from wgan.trainer.exported import ExportedModel

COPY_QUERIES = 2000
MAX_COPY_TARGETS = 500_000
# How many images give each baseline: the trivial generator's score and the training images' score.
BASELINE_IMAGES = 1000
TRAIN_PER_CLASS = 5  # The classifiers get at least this many training images per class, on average.


class Champion(NamedTuple):
    """The model that a candidate must beat."""

    model: ExportedModel
    version: int


class Evaluation(NamedTuple):
    verdict: Verdict
    images: ReportImages


class _Contest(NamedTuple):
    """The images on which the two models are compared: those of the classes that both have."""

    real: EmbeddedImages
    new: EmbeddedImages
    old: EmbeddedImages
    train: EmbeddedImages
    seeds: np.ndarray
    old_classes: tuple[str, ...]  # Empty unless both models have classes.
    without_labels: bool

    def candidate(self, on_all_classes: FeatureComparison) -> FeatureComparison:
        if len(self.real) == len(on_all_classes.real):
            return on_all_classes
        return FeatureComparison(FeatureSet(self.real.features), FeatureSet(self.new.features))


def load_extractor(settings: EvaluateSettings) -> Extractor:
    """Fetches the feature network. Call it before reading the images, so that missing weights are reported at once."""
    return Extractor(weights.fetch(settings))


def load_inception(settings: EvaluateSettings, on_vertex: bool) -> Extractor | None:
    """Returns the network of the true FID, if that is wanted beside the distance that decides."""
    found = weights.fetch_for_true_fid(settings, on_vertex or bool(tf.config.list_physical_devices("GPU")))
    return Extractor(found) if found else None


def evaluate(
    candidate: ExportedModel,
    champion: Champion | None,
    data: RealImages,
    settings: EvaluateSettings,
    extractor: Extractor,
    cache_folder: str | None = None,
    data_change_accepted: bool = False,
    inception: Extractor | None = None,
) -> Evaluation:
    """Scores the candidate (`new`) and the champion (`old`) on the same images and seeds, and applies the gate.

    A candidate that lacks one of the champion's classes is refused, unless the user has accepted that change in the
    data. Only a run can carry that acceptance, by --accept-data or --reset.
    """

    def cache_of(network: Extractor) -> FeatureCache:
        return FeatureCache(network, files.join(cache_folder, network.name) if cache_folder else None)

    cache = cache_of(extractor)

    def read(stream: Stream, count: int) -> Iterable[PixelBatch]:
        return image_streams.limited(stream(), count, candidate.classes)

    # Using more real images than generated ones would take much longer, and barely reduce the errors.
    count = min(data.held_out_count, max(settings.samples, BASELINE_IMAGES))
    real = image_streams.embed("held-out", read(data.held_out, count), count, cache)
    count = min(settings.samples, max(BASELINE_IMAGES, TRAIN_PER_CLASS * len(candidate.classes)))
    train = image_streams.embed("train", read(data.train, count), count, cache)
    if len(train) < 2:
        raise WganError("The training images are not of the model's classes: check data.source.")
    if len(real) < MIN_HELD_OUT:
        raise WganError(
            f"Only {len(real)} held-out images can be scored, and judging a model needs {MIN_HELD_OUT}: hold out more "
            "images that it was not trained on."
        )
    seeds, labels = np.arange(settings.samples), image_streams.labels_for_seeds(real.labels, settings.samples)
    drawn = image_streams.generated(candidate, seeds, labels, data.shape)
    new = image_streams.embed("candidate", drawn, len(seeds), cache)
    contest = _contest(candidate, champion.model, real, train, new, data.shape, cache) if champion else None

    counts = classes.wanted(candidate.classes, settings.samples)
    class_seeds, class_labels = classes.seeds(labels, counts)
    class_train = image_streams.embed("class", classes.first_images(data.train(), counts), len(class_seeds), cache)
    drawn = image_streams.generated(candidate, class_seeds, class_labels, data.shape)
    class_new = image_streams.embed("generated class", drawn, len(class_seeds), cache)

    own = [train.small[: max(0, copying.REFERENCES - len(real))], class_train.small]
    searched = [each.small[:COPY_QUERIES] for each in (real, new)] + [class_new.small]
    searched.append(contest.old.small[:COPY_QUERIES] if contest else real.small[:0])
    near_own, near_class_train, near_held_out, near_new, near_class_new, near_old = _search(data, own, searched)
    limit = copying.Limit.of(near_held_out, near_own)
    of_real = classes.Sample(class_train.labels, class_train.features, class_train.small, near_class_train)
    of_new = classes.Sample(class_new.labels, class_new.features, class_new.small, near_class_new)

    to_real = FeatureComparison(FeatureSet(real.features), FeatureSet(new.features))
    accuracies = comparison = trivial = None
    if candidate.classes:
        fitted, held_out, generated = (Labelled(each.features, each.labels) for each in (train, real, new))
        accuracies = classifiers.scores(
            classes.topped_up(fitted, of_real), held_out, classes.topped_up(generated, of_new)
        )
    if contest:
        learnt = rules.learnt_classes(accuracies) if accuracies else set()
        comparison = _compare(contest, to_real, limit.excess(near_old), candidate.classes, learnt)
    if champion is None:
        trivial = _baseline_fid(to_real, extractor(pixels.trivial_images(train.small, min(len(new), BASELINE_IMAGES))))
    true_fid = None
    if inception:
        cache = cache_of(inception)
        held = image_streams.embed("held-out", read(data.held_out, len(real)), len(real), cache)
        drawn = image_streams.generated(candidate, seeds, labels, data.shape)
        ours = image_streams.embed("candidate", drawn, len(seeds), cache)
        again = _contest(candidate, champion.model, held, train, ours, data.shape, cache) if champion else None
        true_fid = _true_fid(held, ours, again)
    scores = Scores(
        true_fid=true_fid,
        features=extractor.name,
        held_out=len(real),
        candidate=_model_scores(to_real, limit.excess(near_new)),
        critic=candidate.training.critic,
        floor=_baseline_fid(to_real, train.features),
        classes=candidate.classes,
        classifiers=accuracies,
        by_class=classes.scores(of_real, of_new, limit),
        champion_version=champion.version if champion else None,
        trivial=trivial,
        comparison=comparison,
    )

    searched_new, searched_classes = (
        Searched(seeds, labels, near_new),
        Searched(class_seeds, class_labels, near_class_new),
    )
    # The generated images of a report may be shared, so copies are left out of them, for both models alike.
    copies = np.union1d(searched_new.copies(limit), searched_classes.copies(limit))
    if contest:
        copies = np.union1d(copies, Searched(contest.seeds, contest.old.labels, near_old).copies(limit))
    images = ReportImages(
        real=real.shown[: image_streams.SHOWN],
        candidate=new.shown_without(np.isin(seeds, copies)),
        champion=contest.old.shown_without(np.isin(contest.seeds, copies)) if contest else None,
        closest=shown.closest_pairs(candidate, data, [searched_new, searched_classes], limit),
        copy_limit=limit.ratio,
        by_class=shown.class_rows(candidate, searched_classes, copies, data.shape),
        champion_by_class=shown.class_rows(champion.model, searched_classes, copies, data.shape) if champion else {},
    )
    return Evaluation(checks.decide(scores, settings, may_lose_classes=data_change_accepted), images)


def _model_scores(to_real: FeatureComparison, copied: Estimate) -> ModelScores:
    distances = dict(to_real.distances())
    return ModelScores(**distances, diversity=to_real.diversity, copying=copied.value, copying_error=copied.error)


def _contest(
    candidate: ExportedModel,
    champion: ExportedModel,
    real: EmbeddedImages,
    train: EmbeddedImages,
    new: EmbeddedImages,
    shape: Shape,
    cache: FeatureCache,
) -> _Contest | None:
    """Draws the champion's images from the candidate's seeds. Returns None if too few images are of shared classes."""
    old_classes = champion.classes if candidate.classes else ()
    loses_classes = not set(old_classes) <= set(candidate.classes)
    without_labels = loses_classes and len(real.of(old_classes)) < MIN_HELD_OUT  # As after renaming every class.
    shared = () if without_labels else old_classes
    seeds = np.flatnonzero(image_streams.among(new.labels, shared))
    real, new = real.of(shared), new.of(shared)
    if min(len(real), len(new)) < MIN_HELD_OUT:
        return None
    labels = new.labels if shared else np.full(len(seeds), "")  # Given no label, a champion draws its own classes.
    old = image_streams.embed("champion", image_streams.generated(champion, seeds, labels, shape), len(seeds), cache)
    return _Contest(real, new, old, train.of(shared), seeds, old_classes, without_labels)


def _compare(
    contest: _Contest, candidate: FeatureComparison, old_copying: Estimate, labels: tuple[str, ...], learnt: set[str]
) -> Comparison:
    """`candidate` covers all the candidate's `labels`, and is reused if the champion has them too."""
    real, new, old, train, _, old_classes, without_labels = contest
    candidate = contest.candidate(candidate)
    champion = FeatureComparison(candidate.real, FeatureSet(old.features))
    by_class = old_classes and not without_labels
    kids = class_kids(real.features, real.labels, new.features, old.features, new.labels) if by_class else {}
    small = real.small, new.small, old.small[: len(new.small)]
    added = set(labels) - set(old_classes) if old_classes else set()
    return Comparison(
        candidate_fid=candidate.frechet,
        champion=_model_scores(champion, old_copying),
        real_variance=candidate.real.variance,
        kid_gain=(champion.kid - candidate.kid).estimate,
        coverage_gain=(candidate.coverage - champion.coverage).estimate,
        fresh_critic_gain=critics.gain(*small),
        # A few held-out images can have so little spread by chance that it would excuse a narrowed model.
        spreads=pixels.spreads(np.concatenate([real.small, train.small]), *small[1:]),
        detail_gaps=pixels.detail_gaps(real.detail, new.detail, old.detail),
        class_gains={label: (theirs - ours).estimate for label, (ours, theirs) in kids.items()},
        champion_class_kids={label: theirs.value for label, (_, theirs) in kids.items()},
        added_classes=tuple(sorted(added)),
        lost_classes=tuple(sorted(set(old_classes) - set(labels))),
        learnt_classes=tuple(sorted(added & learnt)),
        without_labels=without_labels,
    )


def _true_fid(real: EmbeddedImages, new: EmbeddedImages, contest: _Contest | None) -> TrueFid:
    ours = FeatureComparison(FeatureSet(real.features), FeatureSet(new.features))
    if contest is None:
        return TrueFid(fid=ours.frechet)
    shared = contest.candidate(ours)
    theirs = FeatureComparison(shared.real, FeatureSet(contest.old.features))
    gain = (theirs.kid - shared.kid).estimate
    return TrueFid(fid=ours.frechet, candidate_fid=shared.frechet, champion_fid=theirs.frechet, kid_gain=gain)


def _baseline_fid(candidate: FeatureComparison, features: np.ndarray) -> BaselineFid:
    """Returns the Frechet distance of other images' `features`, and the candidate's on as many images."""
    if len(features) != len(candidate.generated):
        candidate = FeatureComparison(candidate.real, candidate.generated.first(len(features)))
    baseline = FeatureComparison(candidate.real, FeatureSet(features))
    return BaselineFid(count=len(features), candidate_fid=candidate.frechet, fid=baseline.frechet)


def _search(data: RealImages, own: list[np.ndarray], others: list[np.ndarray]) -> list[copying.Neighbours]:
    """Finds the nearest training images in one pass: for each set of `own` training images, and of other images."""
    images, own_count = np.concatenate([each for each in own + others if len(each)]), sum(map(len, own))
    total = min(data.train_count, MAX_COPY_TARGETS)
    found = copying.neighbours(
        images, image_streams.copy_targets(image_streams.limited(data.train(), total), total), own_count
    )
    edges = itertools.accumulate(map(len, own + others), initial=0)
    return [found.part(slice(start, end)) for start, end in itertools.pairwise(edges)]

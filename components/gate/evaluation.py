"""Evaluates a model. The Evaluator and `wgan evaluate` both call `evaluate`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from wgan.components.gate import gate, image_streams, label_agreement
from wgan.components.gate.feature_cache import FeatureCache
from wgan.components.gate.image_streams import EmbeddedImages, PixelBatch, RealImages, Stream
from wgan.components.gate.metrics import (
    classes,
    classifiers,
    copying,
    fresh_critic,
    own_critic,
    sharpness,
    trivial,
)
from wgan.components.gate.metrics.distances import FeatureComparison, FeatureSet
from wgan.runtime import events, files
from wgan.runtime.errors import WganError
from wgan.schemas.records.verdict import MIN_HELD_OUT, BaselineFid, Comparison, Estimate, ModelScores, Scores, Verdict
from wgan.schemas.settings.sections import EvaluateSettings
from wgan.schemas.shape import Shape
from wgan.trainer.backbones import weights
from wgan.trainer.backbones.extractor import Extractor
from wgan.trainer.exported import ExportedModel

COPY_QUERIES = 2000
COPY_REFERENCES = 1000  # If fewer images are held out, training images make up the number.
MAX_COPY_TARGETS = 500_000
# How many images give each baseline: the trivial generator's score and the training images' score.
BASELINE_IMAGES = 1000
NEAREST_SHOWN = 12
TRAIN_PER_CLASS = 5  # The classifiers get at least this many training images per class, on average.
CLASSES_SHOWN = 100
CLASS_ROW_PIXELS = 512


class Champion(NamedTuple):
    """The model that a candidate must beat."""

    model: ExportedModel
    version: int


class ReportImages(NamedTuple):
    """uint8 [N, H, W, C] each."""

    real: np.ndarray
    candidate: np.ndarray
    champion: np.ndarray | None
    closest: np.ndarray  # The candidate's images that are most like a training image,
    nearest: np.ndarray  # and those training images.
    by_class: dict[str, np.ndarray]  # A few of the candidate's images for each of its first classes.


class Evaluation(NamedTuple):
    verdict: Verdict
    images: ReportImages


def load_extractor(settings: EvaluateSettings) -> Extractor:
    """Fetches the feature network. Call it before reading the images, so that missing weights are reported at once."""
    return Extractor(weights.fetch(settings))


def evaluate(
    candidate: ExportedModel,
    champion: Champion | None,
    data: RealImages,
    settings: EvaluateSettings,
    extractor: Extractor,
    cache_folder: str | None = None,
    data_change_accepted: bool = False,
) -> Evaluation:
    """Scores the candidate (`new`) and the champion (`old`) on the same images and seeds, and applies the gate.

    A candidate that lacks one of the champion's classes is refused, unless the user has accepted that change in the
    data. Only a run can carry that acceptance, by --accept-data or --reset.
    """
    cache = FeatureCache(extractor, files.join(cache_folder, extractor.name) if cache_folder else None)

    def read(stream: Stream, count: int) -> Iterable[PixelBatch]:
        return image_streams.limited(stream(), count, candidate.classes)

    def generate(name: str, model: ExportedModel, seeds: np.ndarray, labels: np.ndarray) -> EmbeddedImages:
        return image_streams.embed(name, image_streams.generated(model, seeds, labels, data.shape), len(seeds), cache)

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
    new, old = generate("candidate", candidate, seeds, labels), None
    to_real = FeatureComparison(FeatureSet(real.features), FeatureSet(new.features))

    old_classes = champion.model.classes if champion and candidate.classes else ()
    lost = tuple(sorted(set(old_classes) - set(candidate.classes)))
    without_labels = bool(lost) and len(real.of(old_classes)) < MIN_HELD_OUT  # As after renaming every class.
    shared = () if without_labels else old_classes
    shared_real, shared_new, old_seeds = real.of(shared), new.of(shared), seeds[image_streams.among(labels, shared)]
    if champion and min(len(shared_real), len(shared_new)) >= MIN_HELD_OUT:
        # With no labels to share, a conditional champion draws its own classes.
        old_labels = shared_new.labels if shared else np.full(len(seeds), "")
        old = generate("champion", champion.model, old_seeds, old_labels)

    own = train.small[: max(0, COPY_REFERENCES - len(real))]
    by_class = _class_rows(candidate, data.shape)
    searched = [real.small, new.small, old.small if old else own[:0], *map(image_streams.smaller, by_class.values())]
    near_own, near_held_out, near_new, near_old, *near_by_class = _nearest_training_images(data, own, searched)
    real_ratios = near_held_out.ratio, near_own.ratio
    sets = [classifiers.Labelled(images.features, images.labels) for images in (train, real, new)]
    accuracies = classifiers.scores(*sets) if candidate.classes else None
    comparison = trivial_fid = None
    if old is not None:
        old_copying = copying.excess(near_old.ratio, *real_ratios)
        added = tuple(sorted(set(candidate.classes) - set(old_classes))) if old_classes else ()
        learnt = tuple(sorted(label_agreement.learnt_classes(accuracies).intersection(added)))
        changes = {"added_classes": added, "lost_classes": lost, "learnt_classes": learnt}
        comparison = _compare(to_real, shared_real, shared_new, old, old_copying, by_class=bool(shared))
        comparison = comparison.model_copy(update={**changes, "without_labels": without_labels})
    if champion is None:
        trivial_fid = _baseline_fid(to_real, extractor(trivial.images(train.small, min(len(new), BASELINE_IMAGES))))
    for_critic = read(data.held_out, own_critic.IMAGES), read(data.train, own_critic.IMAGES)
    scores = Scores(
        features=extractor.name,
        held_out=len(real),
        candidate=_model_scores(to_real, copying.excess(near_new.ratio, *real_ratios)),
        critic=own_critic.read(candidate, *for_critic) if candidate.has_critic else None,
        floor=_baseline_fid(to_real, train.features),
        classes=candidate.classes,
        classifiers=accuracies,
        champion_version=champion.version if champion else None,
        trivial=trivial_fid,
        comparison=comparison,
    )

    # The generated images of a report may be shared, so copies are left out of them, for both models alike.
    limit, closest = copying.threshold(*real_ratios), np.argsort(near_new.ratio)[:NEAREST_SHOWN]
    copies = np.union1d(
        seeds[np.flatnonzero(near_new.ratio <= limit)], old_seeds[np.flatnonzero(near_old.ratio <= limit)]
    )
    images = ReportImages(
        real=real.shown[: image_streams.SHOWN],
        candidate=new.shown_without(np.isin(seeds, copies)),
        champion=old.shown_without(np.isin(old_seeds, copies)) if old else None,
        closest=new.small[closest],
        nearest=near_new.nearest[closest],
        by_class={
            label: drawn[near.ratio > limit][: len(drawn) // 2]
            for (label, drawn), near in zip(by_class.items(), near_by_class, strict=True)
        },
    )
    return Evaluation(gate.decide(scores, settings, may_lose_classes=data_change_accepted), images)


def copy_targets(batches: Iterable[PixelBatch], total: int) -> Iterator[np.ndarray]:
    """Yields training images at the size at which copies are looked for, and shows the progress."""
    done = 0
    for images, _ in batches:
        yield image_streams.smaller(images)
        events.progress("Looking for copies of training images", done := done + len(images), total, 0)


def _class_rows(model: ExportedModel, shape: Shape) -> dict[str, np.ndarray]:
    """Draws twice the images that a row shows, so that some can be left out."""
    seeds = np.arange(2 * min(8, CLASS_ROW_PIXELS // max(shape.height, shape.width)))
    return {label: model.images(seeds, [label] * len(seeds)) for label in model.classes[:CLASSES_SHOWN]}


def _model_scores(to_real: FeatureComparison, copied: Estimate) -> ModelScores:
    distances = dict(to_real.distances())
    return ModelScores(**distances, diversity=to_real.diversity, copying=copied.value, copying_error=copied.error)


def _compare(
    candidate: FeatureComparison,
    real: EmbeddedImages,
    new: EmbeddedImages,
    old: EmbeddedImages,
    old_copying: Estimate,
    by_class: bool,
) -> Comparison:
    """Compares the models on their shared classes. `candidate` covers all its classes, and is reused if it can be."""
    if len(real) != len(candidate.real):
        candidate = FeatureComparison(FeatureSet(real.features), FeatureSet(new.features))
    champion = FeatureComparison(candidate.real, FeatureSet(old.features))
    kids = classes.kids(real.features, real.labels, new.features, old.features, new.labels) if by_class else {}
    small = real.small, new.small, old.small[: len(new.small)]
    return Comparison(
        candidate_fid=candidate.frechet,
        champion=_model_scores(champion, old_copying),
        real_variance=candidate.real.variance,
        kid_gain=(champion.kid - candidate.kid).estimate,
        coverage_gain=(candidate.coverage - champion.coverage).estimate,
        fresh_critic_gain=fresh_critic.gain(*small),
        spreads=fresh_critic.spreads(*small),
        detail_gaps=sharpness.gaps(real.detail, new.detail, old.detail),
        class_gains={label: (theirs - ours).estimate for label, (ours, theirs) in kids.items()},
        champion_class_kids={label: theirs.value for label, (_, theirs) in kids.items()},
    )


def _baseline_fid(candidate: FeatureComparison, features: np.ndarray) -> BaselineFid:
    """Returns the Frechet distance of other images' `features`, and the candidate's on as many images."""
    if len(features) != len(candidate.generated):
        candidate = FeatureComparison(candidate.real, candidate.generated.first(len(features)))
    baseline = FeatureComparison(candidate.real, FeatureSet(features))
    return BaselineFid(count=len(features), candidate_fid=candidate.frechet, fid=baseline.frechet)


def _nearest_training_images(
    data: RealImages, own: np.ndarray, image_sets: list[np.ndarray]
) -> list[copying.Neighbours]:
    """Finds the nearest training images in one pass: for `own`, which are training images, and then for each set."""
    queries = [own, *(images[:COPY_QUERIES] for images in image_sets)]
    total = min(data.train_count, MAX_COPY_TARGETS)
    targets = copy_targets(image_streams.limited(data.train(), total), total)
    found = copying.neighbours(np.concatenate(queries), targets, len(own))
    edges = np.cumsum([len(images) for images in queries])[:-1]
    return list(map(copying.Neighbours, np.split(found.ratio, edges), np.split(found.nearest, edges)))

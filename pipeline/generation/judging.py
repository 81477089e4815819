"""Compares generated images with the real ones, by the measures that the gate uses for the whole model."""

import math
from functools import cached_property

import numpy as np

from wgan.components.gate import image_streams
from wgan.components.gate.metrics import classifiers, distances
from wgan.pipeline.generation import screening
from wgan.pipeline.generation.generator import Generator
from wgan.pipeline.generation.real_images import NoRealImagesError, OtherRootError, RootImages
from wgan.pipeline.generation.screening import COPIES, FAR, MISLABELLED, Screened
from wgan.pipeline.generation.selection import Selection
from wgan.runtime import events
from wgan.runtime.errors import WganError
from wgan.runtime.text import excerpt
from wgan.schemas.settings.sections import Settings


class ImageJudge:
    """Always looks for copies. If `filtered`, it also does what precision and label agreement do."""

    def __init__(self, model: Generator, real: RootImages, truncation: float = 1, filtered: bool = False) -> None:
        self._model, self._real, self._truncation = model, real, truncation
        self.faults: tuple[str, ...] = (COPIES,)
        if filtered:
            self.faults += (FAR, MISLABELLED) if len(model.classes) > 1 else (FAR,)

    def __call__(self, seeds: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Returns each image's fault, or "" for none."""
        found: list[str] = []
        small = []
        for images, drawn in self._model.draw(seeds, labels.tolist(), self._truncation):
            small.append(image_streams.smaller(images))
            found.extend(self._filter(images, drawn))
            events.progress("Checking images", len(found), len(seeds), 0)
        faults = np.array(found, object)
        faults[self._real.are_copied(np.concatenate(small))] = COPIES
        return faults

    def _filter(self, images: np.ndarray, labels: list[str]) -> np.ndarray:
        faults = np.full(len(images), "", object)
        if FAR in self.faults:
            features = self._real.features(images)
            if MISLABELLED in self.faults:
                faults[self._classify(features) != labels] = MISLABELLED
            faults[~distances.are_near(self._real_features, features)] = FAR
        return faults

    @cached_property
    def _classify(self) -> classifiers.Classifier:
        return classifiers.fit(self._real.train)

    @cached_property
    def _real_features(self) -> distances.FeatureSet:
        return distances.FeatureSet(self._real.train.features)


def screened(settings: Settings | None, model: Generator, selection: Selection, by_folder: bool) -> Screened:
    """Returns the seeds whose images may be written. `by_folder` says that the user gave the model's folder."""
    groups, step = selection.groups(model.classes)
    selection.require_room(sum(map(len, groups.values())), model.shape)
    real = _training_images(settings, model, selection, by_folder)
    if real is None:
        return Screened(groups, {})
    if selection.is_named:
        [(label, seeds)] = groups.items()
        _warn_of_copies(model, real, label, seeds, selection.truncation)
        return Screened(groups, {COPIES: 0})
    judge = ImageJudge(model, real, selection.truncation, selection.filtered)
    result = screening.screen(groups, step, judge, judge.faults)._replace(not_compared=real.missing)
    events.note(result.sentence())
    return result


def _training_images(
    settings: Settings | None, model: Generator, selection: Selection, by_folder: bool
) -> RootImages | None:
    """Returns what to compare the images with. Raises if any of it is out of reach, unless the user allows that."""
    is_allowed = selection.allow_copies or selection.is_named
    way_out = "To write images that may be copies of them, pass --allow-copies."
    try:
        real = RootImages(settings, model)
    except NoRealImagesError as error:
        if selection.filtered:
            raise WganError(f"--filter compares the model's images with real ones. {error}") from error
        # Whoever was handed a model's folder has no training images to compare with, or to give away.
        if not (is_allowed or (by_folder and isinstance(error, OtherRootError))):
            raise WganError(f"The model's images cannot be tested for copies. {error} {way_out}") from error
        events.warn(f"The model's images are not tested for copies. {error}")
        return None
    if real.missing and not is_allowed:
        raise WganError(
            f"{real.missing:,} of the images that the model was trained on are no longer read from the source, so "
            f"copies of those would not be found. They were deleted or changed, data.exclude leaves them out, or "
            f"their disk is not mounted. {way_out}"
        )
    return real


def _warn_of_copies(model: Generator, real: RootImages, label: str, seeds: np.ndarray, truncation: float) -> None:
    """Tests the seeds that the user named, none of which may be left out."""
    if real.missing:
        events.warn(f"{real.missing:,} training images are gone from the source, so copies of those are not found.")
    judge, copies = ImageJudge(model, real, truncation), []
    for part in np.array_split(seeds, math.ceil(len(seeds) / screening.ROUND)):
        copies += part[judge(part, np.full(len(part), label)) == COPIES].tolist()
    if copies:
        listed = excerpt(", ".join(map(str, copies)), 200)
        events.warn(f"These seeds give near copies of training images, but are kept since you named them: {listed}.")

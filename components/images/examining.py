"""What a look at a collection tells, without decoding all of it: how to read it, and what its images are like."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from wgan.components.images import collection, sampling
from wgan.components.images.catalogue import path_of
from wgan.components.images.choosing import pixels, probing
from wgan.components.images.choosing.deciding import Earlier, Reading
from wgan.components.images.choosing.probing import Probe
from wgan.components.images.reading import fitting, labels
from wgan.components.images.reading.choices import Choices
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.settings.complete import CompleteData
from wgan.schemas.settings.sections import DataSettings

TRIED_IMAGES = 100


class Findings(NamedTuple):
    choices: Choices  # For the settings that say how the collection is read.
    probe: Probe
    classes: int
    reading_seconds: float  # An estimate of the time to list and decode the whole collection.
    labels_from: tuple[str, ...]
    unused_indexes: tuple[str, ...]


def examine(data: DataSettings, leave_out: Sequence[str] = (), *, for_init: bool = False) -> Findings:
    """Decides how a new collection is read. For `init`, it also chooses data.conditional, and warns of bad images."""
    began = time.monotonic()
    reading = Reading(data, leave_out)
    reading.decide(may_add_classes=for_init)
    listing_seconds = time.monotonic() - began
    sample, for_pixels = pixels.sample_and_choose(reading)
    probe = probing.probe(sample, checked=for_init)
    seconds, labelling = listing_seconds + probe.decoding_seconds, sample.labelling
    return Findings(
        reading.choices | for_pixels, probe, len(sample.labels), seconds, labelling.origins, labelling.unused
    )


def labels_are_decided(data: DataSettings) -> bool:
    return labels.are_decided(data)


def choose_labels(data: DataSettings, leave_out: Sequence[str], earlier: Earlier | None) -> Choices:
    """Decides the labels of a collection that has been read without any, preferring the classes of `earlier`."""
    reading = Reading(data, leave_out)
    reading.decide_labels(earlier)
    return reading.choices


def choose_for_upgrade(data: DataSettings, leave_out: Sequence[str]) -> Choices:
    """Decides what is safe to change for a collection that was trained on before its reading was recorded.

    The images keep their sides, so a test split that has been trained on is not held out now.
    """
    reading = Reading(data, leave_out)
    reading.leave_out_companions(only_certain=True)
    if data.holdout == 0:  # Then the model was scored on the collection's own test split, if on anything.
        reading.decide_test_split()
    return reading.choices


def try_some(data: CompleteData, leave_out: Sequence[str], known_classes: set[str] | None) -> str:
    """Lists every image but decodes only a few, and raises what a run would. `known_classes` must not have moved."""
    catalogue = sampling.survey(data, leave_out)
    items = catalogue.contents(data).items
    fitting.require_test_split(items, data)
    if known_classes is not None and data.conditional:
        fitting.require_labels(items, data, known_classes, False)
    sample = sampling.pick(catalogue, data, TRIED_IMAGES)
    read = len({path for _, path in sample.decoded(data.shape, most_pages=1)})
    if (bad := len(sample) - read) > max(1, data.max_bad_share * len(sample)):
        raise WganError(f"{bad} of the {len(sample)} images that were tried are unreadable. `wgan inspect` lists all.")
    unlabelled = [item for item, label in zip(sample.items, sample.labelling.labels, strict=True) if not label]
    if data.conditional and len(unlabelled) > data.max_bad_share * len(sample.items):
        raise SettingsError(
            f"{len(unlabelled):,} images do not fit, such as {path_of(unlabelled[0])}: {collection.NO_LABEL}."
        )
    return f"{read:,} of its {len(sample.items):,} images were read, as {data.shape}. `wgan inspect` reads them all."

"""What a look at a collection tells, without decoding all of it: how to read it, and what its images are like.

A run that has nothing to do imports this, so the readers and the decoders are imported only when they are used.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

from wgan.components.images.choices import Choices, Earlier, Probe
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
    offers: tuple[str, ...]


def examine(data: DataSettings, leave_out: Sequence[str] = (), *, for_init: bool = False) -> Findings:
    """Decides how a new collection is read. For `init`, it also chooses data.conditional, and warns of bad images."""
    from wgan.components.images.infer import deciding, pixels, probing

    began = time.monotonic()
    reading = deciding.Reading(data, leave_out)
    reading.decide(may_add_classes=for_init)
    listing_seconds = time.monotonic() - began
    sample, for_pixels = pixels.sample_and_choose(reading)
    probe, found = probing.probe(sample, checked=for_init), sample.manifest
    return Findings(
        choices=reading.choices | for_pixels,
        probe=probe,
        classes=len({row.label for row in found.rows}),
        reading_seconds=listing_seconds + probe.decoding_seconds,
        labels_from=found.labels_from,
        unused_indexes=found.unused_indexes,
        offers=tuple(reading.offers),
    )


def choose_labels(data: DataSettings, leave_out: Sequence[str], earlier: Earlier | None) -> Choices:
    """Decides the labels of a collection that has been read without any, preferring the classes of `earlier`."""
    from wgan.components.images.infer import deciding

    reading = deciding.Reading(data, leave_out)
    reading.decide_labels(earlier)
    return reading.choices


def choose_for_upgrade(data: DataSettings, leave_out: Sequence[str]) -> Choices:
    """Decides what is safe to change for a collection that was trained on before its reading was recorded.

    The images keep their sides, so a test split that has been trained on is not held out now.
    """
    from wgan.components.images.infer import deciding

    reading = deciding.Reading(data, leave_out)
    reading.leave_out_companions(only_certain_masks=True)
    if data.holdout == 0:  # Then the model was scored on the collection's own test split, if on anything.
        reading.decide_test_split()
    return reading.choices


def try_some(data: CompleteData, leave_out: Sequence[str], known_classes: Sequence[str] | None) -> str:
    """Lists every image but decodes only a few, and raises what a run would. `known_classes` must not have moved."""
    from wgan.components.images import sampling
    from wgan.components.images.select import fitting, selecting

    surveyed = sampling.list_rows(data, leave_out)
    images = selecting.selected(surveyed, data).images
    fitting.require(images, data, known_classes)
    sample = sampling.pick(surveyed, data, TRIED_IMAGES)
    read = sum(1 for _ in sample.decoded(data.shape, most_pages=1))
    if (bad := len(sample) - read) > max(1, data.max_bad_share * len(sample)):
        raise WganError(f"{bad} of the {len(sample)} images that were tried are unreadable. `wgan inspect` lists all.")
    unlabelled = [row for row in images if not row.label]
    if data.conditional and len(unlabelled) > data.max_bad_share * len(images):
        raise SettingsError(
            f"{len(unlabelled):,} images do not fit, such as {unlabelled[0].path}: {selecting.NO_LABEL}."
        )
    return f"{read:,} of its {len(images):,} images were read, as {data.shape}. `wgan inspect` reads them all."

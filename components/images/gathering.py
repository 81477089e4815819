"""From a listing to a manifest of distinct, split images, with every file accounted for."""

from collections.abc import Sequence
from dataclasses import replace

from wgan.components.images import split
from wgan.components.images.beam_workers import MakePipeline
from wgan.components.images.decode import pixel_cache, tasks
from wgan.components.images.listing import Entry
from wgan.components.images.manifest import Manifest
from wgan.components.images.select import masks, selecting
from wgan.components.images.split_history import SplitHistory
from wgan.runtime import events
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.settings.complete import CompleteData


def gather(
    entries: Sequence[Entry],
    data: CompleteData,
    cache: str,
    split_history: SplitHistory | None = None,
    make_pipeline: MakePipeline | None = None,
    keep_pixels: bool = True,
) -> Manifest:
    """Decodes the listed files, drops duplicates, and splits the rest into training and held-out images."""
    split_history = split_history or SplitHistory()
    found = pixel_cache.decoded(entries, data, pixel_cache.folder_for(cache, data), make_pipeline, keep_pixels)
    found = selecting.labelled(selecting.selected(found, data), data)
    readable = found.images
    if data.conditional:
        selecting.skip_unlabelled(readable)
    if data.regions != "objects":  # A new mask has no object marked in it.
        masks.skip_new(readable, data, split_history)
    if not (images := found.images):
        cause = f"No image can be used, such as {readable[-1].path}: {readable[-1].skipped}."
        raise SettingsError(" ".join([cause, *found.unused_indexes[:1]]))
    found = replace(found, remarks=tuple(tasks.check_for_lost_content(images, data)))
    return split.with_sides(found, data, split_history)


def report_and_check(found: Manifest, data: CompleteData) -> None:
    """Tells the user what was read, and raises if it cannot be trained on."""
    events.note(found.ingest_report.sentence())
    if found.labels_from:
        events.note(f"Labels come from {', '.join(found.labels_from)}.")
    require_trainable(found, data)
    for warning in found.ingest_report.warnings():
        events.warn(warning)


def require_trainable(found: Manifest, data: CompleteData) -> None:
    report = found.ingest_report
    bad = [each for each in report.skipped if each.bad]
    images = report.used + report.duplicates + len(bad)
    if len(bad) > data.max_bad_share * images:
        raise WganError(
            f"{len(bad):,} of {images:,} images are unreadable or do not fit, over data.max_bad_share "
            f"({data.max_bad_share:g}), such as {bad[0].path}: {bad[0].reason}. "
            "`wgan inspect` lists them: fix them, or raise the setting."
        )
    pictures = {(row.entry.path, row.name): row for row in found.rows if row.region or row.bad}
    broken = [row for row in pictures.values() if not row.region]
    if data.regions != "whole" and len(broken) > data.max_bad_share * len(pictures):  # Each hides many regions.
        raise WganError(
            f"{len(broken):,} of {len(pictures):,} pictures are unreadable, over data.max_bad_share "
            f"({data.max_bad_share:g}), such as {broken[0].path}: {broken[0].skipped}. Fix them, or raise the setting."
        )
    if report.train < 2:
        raise WganError(f"Too few images to train on ({report.sentence()}) Add images, or lower data.holdout.")
    # This happens only with examples from another pipeline.
    if data.conditional and (unlabelled := [row for row in found.used if not row.label]):
        raise SettingsError(f"{len(unlabelled):,} images have no label, such as {unlabelled[0].path}: give each one.")

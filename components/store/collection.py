"""A root's collection: its files, its cached pixels, and the sides that its images must keep.

A run that has nothing to do only lists the files, so what decodes and splits them is imported only when it is used.
"""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from typing import TYPE_CHECKING

from wgan.components.images import listing
from wgan.components.images.listing import Entry
from wgan.components.store import privacy, sweeping
from wgan.components.store.root import Root
from wgan.runtime import events, files
from wgan.runtime.access import Readers
from wgan.runtime.errors import WganError
from wgan.schemas.records.runs import Plan
from wgan.schemas.records.verdict import MIN_HELD_OUT
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.sections import Settings

if TYPE_CHECKING:
    from wgan.components.images.beam_workers import MakePipeline
    from wgan.components.images.manifest import Manifest
    from wgan.components.images.split_history import SplitHistory, SplitImages


def list_files(settings: CompleteSettings) -> list[Entry]:
    """Lists the source, and makes the root as private as the source before any image is read into it."""
    root = Root(settings.root)
    entries = listing.list_collection(settings.data, root.hashes, root.own_folders(settings.destination))
    privacy.protect(root, Readers.of(entry.path for entry in entries))
    return entries


def binding_splits(settings: Settings, has_model: bool) -> SplitHistory:
    """Returns the split that a run must keep. It is empty until the root has a model, so data.holdout can change."""
    from wgan.components.images.split_history import SplitHistory

    return SplitHistory.read(Root(settings.root).split_history) if has_model else SplitHistory()


def of_root(settings: CompleteSettings, trained: Sequence[SplitImages] = ()) -> Manifest:
    """Returns the current images on their recorded sides, with none of `trained` held out. It records nothing."""
    from wgan.components.images import gathering

    entries = list_files(settings)
    split_history = binding_splits(settings, has_model=True).trained_on(trained)
    found = gathering.gather(entries, settings.data, Root(settings.root).cache, split_history)
    gathering.require_trainable(found, settings.data)
    return found


def of_run(
    entries: Sequence[Entry],
    settings: CompleteSettings,
    plan: Plan,
    make_pipeline: MakePipeline | None,
    trained: Sequence[SplitImages] = (),
) -> Manifest:
    """Gathers the files that Survey listed, with none of `trained` held out. Raises if they cannot be trained on."""
    from wgan.components.images import gathering, split
    from wgan.components.images.select import fitting

    root, data = Root(settings.root), settings.data
    if plan.champion and not files.exists(root.split_history):
        events.warn(f"{root.split_history} is missing, so the split is made by hash alone.")
    split_history = binding_splits(settings, plan.keeps_split).trained_on(trained)
    found = gathering.gather(entries, data, root.cache, split_history, make_pipeline)
    fitting.require(found.readable, data, plan.known_classes, plan.flags.accept_data)
    gathering.report_and_check(found, data)
    if len(found.held_out) < MIN_HELD_OUT:
        advice = "Add images, or raise data.holdout"
        if data.holdout_sources:
            advice = "Add images to the source in data.holdout"
        elif plan.keeps_split:  # The images so far keep their sides.
            advice = f"Add images, of which a share of {data.holdout} is held out (data.holdout)"
        raise WganError(
            f"Only {len(found.held_out)} images are held out, and judging a model needs {MIN_HELD_OUT}, so none is "
            f"trained. {advice}. Or name other images to hold out, with data.holdout: PATH."
        )
    split.keep_sides(found, data, split_history)
    return found


def prune(entries: Sequence[Entry], settings: CompleteSettings) -> None:
    """Removes the pixels of every file that is not among `entries`, and those decoded with other settings or code."""
    from wgan.components.images.decode import pixel_cache

    folder = pixel_cache.folder_for(Root(settings.root).cache, settings.data)
    pixel_cache.prune(folder, entries, settings.data.shape)
    for other in sweeping.pixel_folders(posixpath.dirname(folder)):
        if other != folder:
            sweeping.Sweeper().remove(other)

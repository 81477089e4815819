"""A root's collection: its files, its cached pixels, and the sides that its images must keep.

A run that has nothing to do only lists the files, so what decodes and splits them is imported only when it is used.
"""

from __future__ import annotations

import contextlib
import posixpath
from collections.abc import Sequence
from typing import TYPE_CHECKING

from wgan.components.images import listing
from wgan.components.images.listing import Entry
from wgan.components.store import planning, privacy, starting, sweeping
from wgan.components.store.root import Root
from wgan.components.store.state import RootState
from wgan.runtime import events, files
from wgan.runtime.access import Readers
from wgan.runtime.errors import WganError
from wgan.schemas.records.runs import ModelRef, Plan
from wgan.schemas.records.verdict import MIN_HELD_OUT
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.sections import Settings

if TYPE_CHECKING:
    from wgan.components.images.beam_workers import MakePipeline
    from wgan.components.images.manifest import Manifest
    from wgan.components.images.split_history import SplitHistory


def list_files(settings: CompleteSettings, *, read_only: bool = False) -> list[Entry]:
    """Lists the source. Unless `read_only`, it caches the hashes, and makes the root as private as the source."""
    root = Root(settings.root)
    own_folders = root.own_folders(settings.destination)
    entries = listing.list_collection(settings.data, root.hashes, own_folders, save=not read_only)
    if not read_only:
        privacy.protect(root, Readers.of(entry.path for entry in entries))
    return entries


def recorded_splits(settings: Settings) -> SplitHistory:
    from wgan.components.images.split_history import SplitHistory

    return SplitHistory.read(Root(settings.root).split_history)


def binding_splits(settings: Settings, keeps_split: bool, start: ModelRef | None, is_serving: bool) -> SplitHistory:
    """Returns the sides that a run must keep: the root's record, and its starting model's training images."""
    from wgan.components.images.split_history import SplitHistory, SplitImages
    from wgan.components.store import other_roots

    recorded = recorded_splits(settings) if keeps_split else SplitHistory()
    if start and start.transfer:
        return recorded.trained_on(other_roots.training_images(start.folder))
    if start and not is_serving:  # A run with --reset may have made a new split, and then not finished.
        trained = other_roots.training_images(start.folder)
        return recorded.trained_on([SplitImages(hashes=each.hashes) for each in trained])
    return recorded


def foreseen(
    state: RootState, settings: CompleteSettings, entries: Sequence[Entry] = ()
) -> tuple[SplitHistory, tuple[str, ...] | None]:
    """Returns the sides and the classes that the next run must keep, even if it would be refused for another reason."""
    models = starting.SavedModels.read(state, settings.train.start_from, entries)
    own = planning.take_up_line(state, settings, models)
    start, keeps_split = own.model, planning.keeps_split(state, own)
    with contextlib.suppress(WganError):
        start = start or starting.other_model(models.other, settings.train, settings.data.shape)
    splits = binding_splits(settings, keeps_split, start, state.champion is not None)
    return splits, state.known_classes if keeps_split else None


def of_root(settings: CompleteSettings, split_history: SplitHistory | None = None) -> Manifest:
    """Returns the current images on their sides, by default the recorded ones. It records nothing."""
    from wgan.components.images import gathering

    entries, split_history = list_files(settings), split_history or recorded_splits(settings)
    found = gathering.gather(entries, settings.data, Root(settings.root).cache, split_history)
    gathering.require_trainable(found, settings.data)
    return found


def of_run(
    entries: Sequence[Entry], settings: CompleteSettings, plan: Plan, make_pipeline: MakePipeline | None
) -> Manifest:
    """Gathers the files that Survey listed. Raises if they cannot be trained on."""
    from wgan.components.images import gathering, split
    from wgan.components.images.select import fitting

    root, data = Root(settings.root), settings.data
    if plan.champion and not files.exists(root.split_history):
        events.warn(f"{root.split_history} is missing, so the split is made by hash alone.")
    split_history = binding_splits(settings, plan.keeps_split, plan.start, plan.champion is not None)
    found = gathering.gather(entries, data, root.cache, split_history, make_pipeline)
    fitting.require(found.readable, data, plan.known_classes, plan.flags.accept_data)
    gathering.report_and_check(found, data)
    if len(found.held_out) < MIN_HELD_OUT:
        advice = "Add images, or raise data.holdout"
        if data.holdout_sources:
            advice = "Add images to the source in data.holdout"
        elif data.regions != "whole":
            advice = "All the regions of a picture stay on one side, so add pictures, or cut a large one into files"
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

"""Gathers what a plan is made from: the root's state, the complete settings and the source's files.

A local run asks before it starts TFX, so this imports no TFX or TensorFlow.
"""

from typing import NamedTuple

from wgan.components.images import listing
from wgan.components.images.listing import Entry
from wgan.components.store import choosing, collection, planning
from wgan.components.store.starting import SavedModels
from wgan.components.store.state import RootState
from wgan.runtime import code
from wgan.runtime.values import digest
from wgan.schemas.records.runs import Fingerprints, Layout, Plan, RunFlags, RunRecord
from wgan.schemas.settings.complete import OPERATIONAL, CompleteSettings
from wgan.schemas.settings.sections import Settings


class Surveyed(NamedTuple):
    decision: Plan | RunRecord  # The record is that of a run with nothing to do.
    settings: CompleteSettings
    layout: Layout
    entries: list[Entry]


def survey(state: RootState, written: Settings, run_id: str, flags: RunFlags, *, dry_run: bool = False) -> Surveyed:
    """Decides what a run does, and raises if it is refused. Unless `dry_run`, it caches the files' hashes."""
    state.served(may_be_gone=flags.reset)  # Before the source is read, which can take long.
    layout = choosing.for_next_run(state, written, afresh=flags.reset, timed=True)
    settings = choosing.apply(layout, written)
    entries = collection.list_files(settings, read_only=dry_run)
    now = fingerprints(settings, listing.fingerprint(entries, settings.data))
    request = planning.Request(run_id, settings, now, flags)
    decision = planning.decide(state, request, lambda: SavedModels.read(state, settings.train.start_from, entries))
    return Surveyed(decision, settings, layout, entries)


def unchanged(state: RootState, written: Settings, run_id: str, flags: RunFlags) -> RunRecord | None:
    """Returns the record of a run that has nothing to do. It lists the source only if nothing else has changed."""
    last = state.last_working_run
    if flags.force or flags.reset or not (last and last.has_model and last.fingerprints):
        return None
    state.served()
    settings = choosing.complete(written, state)
    if planning.reason_to_train(state, fingerprints(settings, last.fingerprints.data), flags):
        return None
    now = fingerprints(settings, listing.fingerprint(collection.list_files(settings), settings.data))
    if planning.reason_to_train(state, now, flags):
        return None
    decision = planning.decide(state, planning.Request(run_id, settings, now, flags), SavedModels)
    return decision if isinstance(decision, RunRecord) else None


def fingerprints(settings: CompleteSettings, data: str) -> Fingerprints:
    """Hashes the code's versions, and those settings that affect a model or its verdict. `data` is the files' hash."""
    chosen = settings.model_dump(
        include={"data", "train", "evaluate"},
        exclude={"data": {"source"}, "train": OPERATIONAL},
        exclude_defaults=True,
    )
    if settings.data.holdout_sources:
        chosen["data"]["holdout"] = "a source"
    own = settings.train.own_sources()
    return Fingerprints(data=data, settings=digest(chosen, settings.data.shape), code=code.fingerprint(own))

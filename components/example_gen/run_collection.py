"""Gathers the images of a run, and decides whether the run may go on with them."""

from collections.abc import Sequence

from wgan.components.evaluator.gate import LEAST_HELD_OUT
from wgan.components.example_gen import collection, guard
from wgan.components.example_gen.beam_workers import MakePipeline
from wgan.components.example_gen.sources.listing import Entry
from wgan.components.example_gen.split_history import SplitHistory
from wgan.components.store.root import Root
from wgan.schemas.records.ingest import DataStats
from wgan.schemas.records.runs import CARD_FILE, Card, Plan
from wgan.schemas.settings.sections import DataSettings, Settings
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import WganError


def gather(
    entries: Sequence[Entry], settings: Settings, plan: Plan, make_pipeline: MakePipeline | None
) -> collection.Collection:
    root = Root(settings.root)
    if plan.champion and not files.exists(root.split_history):
        events.warn(f"{root.split_history} is missing, so the served model's training images are told by hash alone.")
    # Until the first push, earlier splits are ignored, so a new data.holdout takes full effect.
    split_history = SplitHistory.read(root.split_history) if plan.champion or plan.highest_version else None
    found = collection.gather(entries, settings.data, root.cache, split_history, make_pipeline)
    report_and_check(found, settings.data)
    if (held_out := found.ingest_report.held_out) < LEAST_HELD_OUT:
        events.warn(
            f"Only {held_out} images are held out, and comparing two models needs {LEAST_HELD_OUT}: "
            "a first model can be pushed, but nothing can replace it. Add images, raise data.holdout before "
            "the first push, or give it a source of its own."
        )
    return found


def report_and_check(found: collection.Collection, data: DataSettings) -> None:
    """Tells the user what was read, and raises if it cannot be trained on."""
    events.note(found.ingest_report.sentence())
    collection.require_trainable(found, data)
    for warning in found.ingest_report.warnings():
        events.warn(warning)


def apply_guard(stats: DataStats, settings: Settings, plan: Plan) -> bool:
    """Raises if the images are unlike both the champion's and those last accepted or pushed.

    Returns whether the user has accepted a change from the champion's images, in this run or an earlier one.
    """
    flags, accepted_path = plan.request, Root(settings.root).accepted
    if plan.champion is None or flags.reset:
        return flags.reset
    before = Card.read(files.join(settings.destination, str(plan.champion.number), CARD_FILE)).outline
    changes = guard.alarming_changes(before, stats, settings.guard) if before else []
    if not changes:
        return flags.accept_data
    if flags.accept_data:
        events.note(f"Accepted: {' '.join(changes)}")
        stats.write(accepted_path)
    elif not (last := DataStats.read_if_valid(accepted_path)) or guard.alarming_changes(last, stats, settings.guard):
        raise WganError(
            f"The images are unlike those of the served model. {' '.join(changes)} Check that every disk is "
            "mounted, and look with `wgan inspect --out sheet.png`. If the change is meant, run once with "
            "--accept-data."
        )
    return True

"""Keeps a root and its destination from growing. Call it with the root's lock held."""

import os
import re

from wgan.components.store import attempts, history, lock, sweeping, versions
from wgan.components.store.root import Root
from wgan.components.store.state import RootState
from wgan.components.store.sweeping import Sweeper
from wgan.runtime import events, files
from wgan.runtime.errors import WganError, describe
from wgan.runtime.values import Frozen
from wgan.schemas.records.job import STATE_FILE
from wgan.schemas.records.runs import CARD_FILE, RunRecord
from wgan.schemas.settings.operation import KeepSettings
from wgan.schemas.settings.sections import Settings

# The files of a run's artifacts that hold real images: its examples, their thumbnails or those of train.start_from's
# images, and the Evaluator's own copies of the report. The copy in the root's reports loses deleted images instead.
_REAL_IMAGES = r".*/(Split-[^/]+/[^/]+\.gz|split_history\.npz|start_from/splits\.npz|report(\.html)?)"
_STATE = rf".*/{re.escape(STATE_FILE)}"


class CleanResult(Frozen):
    freed_bytes: int
    removed: tuple[str, ...]
    dry_run: bool


def after_run(settings: Settings) -> None:
    """Applies retention. A failure is only a warning, so that the run's outcome stands."""
    try:
        apply(settings)
    except (WganError, OSError) as error:
        events.warn(f"Old files were not removed: {describe(error)}")


def apply(settings: Settings, *, cache: bool = False, dry_run: bool = False) -> CleanResult:
    root, sweeper = Root(settings.root), Sweeper(dry_run)
    with lock.for_push(root):
        state = RootState.read(settings)
        try:
            state.served()
            served_runs = _remove_old_versions(state, settings.keep.versions, sweeper)
        except WganError as error:  # Any version or run may be needed to repair the champion.
            events.warn(f"Old versions and runs are all kept for now. {error}")
            served_runs = None
    if served_runs is not None:
        _remove_old_runs(state, settings.keep, served_runs, sweeper)
    for folder in attempts.newest_first(root)[settings.keep.runs :]:
        sweeper.remove(folder)
    if cache:
        for path in (root.hashes, root.features, *sweeping.pixel_folders(files.join(root.cache, "pixels"))):
            sweeper.remove(path)
    if not files.is_remote(root.path):
        _remove_leftovers(root, sweeper)
    removed = tuple(path for path, size in sweeper.freed.items() if size)
    return CleanResult(freed_bytes=sum(sweeper.freed.values()), removed=removed, dry_run=dry_run)


def _remove_old_versions(state: RootState, count: int, sweeper: Sweeper) -> set[str]:
    """Removes the versions before the newest few that a rollback could serve, and returns the runs of the rest."""
    destination, cards = state.destination, state.cards
    withdrawn = versions.withdrawn_numbers(destination, cards)
    # A model that a rollback has copied counts once, under its highest number.
    usable = {card.digest: number for number, card in sorted(cards.items()) if number not in withdrawn}
    oldest = sorted(usable.values())[-count] if len(usable) >= count else 0
    for number in versions.numbers(destination):
        folder = files.join(destination, str(number))
        if number < oldest and files.exists(files.join(folder, CARD_FILE)):
            sweeper.remove_version(folder)
    runs = {card.run_id for number, card in cards.items() if number >= oldest}
    expected = range(max(oldest, 1), max([state.highest_version, *cards]) + 1)
    if not all(number in cards for number in expected):  # That one may be a rollback's copy of any earlier version.
        runs |= {record.run_id for record in state.runs if record.outcome == "pushed" and record.artifacts}
    return runs


def _remove_old_runs(state: RootState, keep: KeepSettings, served_runs: set[str], sweeper: Sweeper) -> None:
    root, records, count = state.root, state.runs, keep.runs
    scored = [record for record in records if record.metrics]
    failed = [record for record in records if record.outcome == "failed"]
    # Training may continue from the line's head, or from any version that is served now or could be after a rollback.
    on_line = served_runs | {record.run_id for record, _ in state.line[:1]}
    kept = on_line | {record.run_id for record in (*records[:count], *scored[:count], *failed[:1])}
    latest = state.last_working_run
    for place, record in enumerate(records):
        folder = _artifacts(root, record)
        if record.run_id in kept:
            if folder and record is not latest:  # Their pixels are in the cache, which all runs share.
                sweeper.remove_matching(
                    folder, _REAL_IMAGES if record.run_id in on_line else f"{_REAL_IMAGES}|{_STATE}"
                )
            continue
        gone = dict.fromkeys(("artifacts", "model", "log", "report", "samples"))
        if any(getattr(record, name) for name in gone):
            pages = (root.log(record.run_id), root.report(record.run_id), root.samples(record.run_id))
            for path in filter(None, (folder, *pages)):
                sweeper.remove(path)
            if not sweeper.dry_run:
                history.write(root, record.model_copy(update=gone))
        if place >= keep.records and not sweeper.dry_run:
            files.remove(root.record(record.run_id))


def _artifacts(root: Root, record: RunRecord) -> str | None:
    """Returns a run's artifacts folder, if it is under this root: the record may have been copied or edited."""
    if record.artifacts is None:
        return None
    folder = record.artifacts if record.job else files.join(root.artifacts, record.run_id)
    return folder if re.fullmatch(rf"{re.escape(root.artifacts)}(/\w[\w.-]*)+/?", folder) else None


def _remove_leftovers(root: Root, sweeper: Sweeper) -> None:
    """Removes the partial files of killed runs."""
    with lock.for_push(root):
        rewritten = (root.split_history, root.layout, root.accepted, root.passed, root.hold)
        ours = tuple(f".{os.path.basename(path)}." for path in rewritten)
        for name in files.names(root.path):
            if name.startswith(ours) and name.endswith(".partial"):
                sweeper.remove(files.join(root.path, name))
    for folder in (root.history, root.cache, root.training, root.reports):
        sweeper.remove_matching(folder, sweeping.PARTIAL)

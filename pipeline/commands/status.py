"""A root's state and past, rollbacks, and cleaning. For runs on Vertex, pass `settings.on_vertex()`."""

import contextlib
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone

from wgan.components.store import history as records
from wgan.components.store import lock, retention, versions
from wgan.components.store import rollback as restoring
from wgan.components.store.retention import CleanResult
from wgan.components.store.root import Root
from wgan.pipeline.schedule.operations import Cron, scheduler
from wgan.schemas.base import Frozen
from wgan.schemas.records.runs import Card, RunRecord, start_time
from wgan.schemas.settings import cron
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import files
from wgan.schemas.support.errors import WganError

STUCK_AFTER = timedelta(days=1)  # How long a run may keep the next one waiting.


class Status(Frozen):
    ok: bool
    problems: tuple[str, ...]
    version: int | None
    running: bool
    held: bool
    overdue: bool
    runs_without_push: int
    next_time: str | None
    last: RunRecord | None  # The last run that has ended.


class History(Frozen):
    """Both are newest first."""

    runs: tuple[RunRecord, ...]
    versions: tuple[Card, ...]
    withdrawn: tuple[int, ...]
    running: str | None


def status(settings: Settings) -> Status:
    root, now, problems = Root(settings.root), datetime.now(timezone.utc), []
    runs = list(records.newest_first(root))
    running = _running(settings, runs)
    ended = [run for run in runs if run.run_id != running]
    if ended and ended[0].outcome == "failed":
        problems.append(f"The last run failed. {ended[0].reason}")
    champion = None
    try:
        champion = versions.champion(settings.destination)
        if ended and (last := ended[0].version) and last > (champion.version.number if champion else 0):
            problems.append(f"Version {last} is gone from {settings.destination}: restore it, or mount its disk.")
    except WganError as error:
        problems.append(str(error))
    if not files.is_remote(root.path) and (breakage := Cron(settings).breakage()):
        problems.append(breakage)
    due = _due(settings, runs)
    grace = timedelta(minutes=settings.schedule.grace_minutes) + (STUCK_AFTER if running else timedelta())
    overdue = due is not None and now > due + grace
    if overdue:
        advice = (
            f"run {running} is still going, and may be stuck"
            if running
            else "look at `wgan schedule show`, and its log"
        )
        problems.append(f"The run of {due:%Y-%m-%d %H:%M %Z} is overdue: {advice}.")
    pushing = champion.card.run_id if champion else None
    pushes = (place for place, run in enumerate(ended) if run.outcome == "pushed" or run.run_id == pushing)
    return Status(
        ok=not problems,
        problems=tuple(problems),
        version=champion.version.number if champion else None,
        running=running is not None,
        held=files.exists(root.hold),
        overdue=overdue,
        runs_without_push=next(pushes, len(ended)),
        next_time=due.isoformat() if due else None,
        last=ended[0] if ended else None,
    )


def history(settings: Settings) -> History:
    runs, cards = tuple(records.newest_first(Root(settings.root))), versions.cards(settings.destination)
    withdrawn = versions.withdrawn_numbers(settings.destination, cards)
    return History(runs=runs, versions=tuple(cards.values()), withdrawn=withdrawn, running=_running(settings, runs))


def rollback(settings: Settings, version: int | None = None, *, hold: bool = False, force: bool = False) -> Card:
    """Serve an earlier version again, by default the one before. Returns the card of the new version."""
    served = restoring.restore(Root(settings.root), settings.destination, version, hold=hold, force=force)
    if settings.is_on_vertex:
        from wgan.components.pusher import model_registry

        model_registry.synchronise(settings)
    return served.card


def release(settings: Settings) -> bool:
    """Allow pushes again. Returns whether they were on hold."""
    path = Root(settings.root).hold
    was_held = files.exists(path)
    files.remove(path)
    return was_held


def clean(settings: Settings, *, cache: bool = False, dry_run: bool = False) -> CleanResult:
    root = Root(settings.root)
    if not files.exists(root.path):
        return CleanResult(freed_bytes=0, removed=(), dry_run=dry_run)
    if settings.is_on_vertex:
        from wgan.components.vertex_api import pipeline_jobs

        pipeline_jobs.require_root_is_free(settings.vertex)
    with contextlib.nullcontext() if files.is_remote(root.path) else lock.held(root):
        return retention.apply(settings, cache=cache, dry_run=dry_run)


def _running(settings: Settings, runs: Sequence[RunRecord]) -> str | None:
    """The id of the run in progress. A record that is not finished may also be that of a killed run."""
    if not runs or runs[0].finished:
        return None
    if runs[0].job is None:
        return runs[0].run_id if lock.is_held(Root(settings.root)) else None
    from wgan.components.vertex_api import pipeline_jobs

    return None if pipeline_jobs.is_over(pipeline_jobs.get(settings.vertex, runs[0].job)) else runs[0].run_id


def _due(settings: Settings, runs: Sequence[RunRecord]) -> datetime | None:
    """The first time after the last run: of the applied schedule, or else of the settings' line."""
    is_local, wanted = not files.is_remote(settings.root), settings.schedule
    applied = scheduler(settings, is_local).applied() if is_local or settings.is_on_vertex else None
    # Vertex skips a time that comes during a run, where cron makes it up.
    starts = [start_time(run.run_id if is_local else run.ended or run.run_id) for run in runs[:1]]
    if applied:
        since = max([*starts, datetime.fromtimestamp(applied.since, timezone.utc)])
        return None if applied.paused else next(cron.times_after(applied.cron, applied.timezone, since))
    # With vertex.root set, the settings' line is not about the local root, unless its crontab entry has gone.
    applies = not is_local or settings.vertex.root is None or files.exists(Root(settings.root).schedule)
    return (
        next(cron.times_after(wanted.cron, wanted.timezone, starts[0])) if wanted.cron and starts and applies else None
    )

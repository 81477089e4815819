"""Applies, shows, pauses, resumes and deletes a root's schedule."""

import itertools
import os
from collections.abc import Iterable
from datetime import datetime, timezone
from typing import Literal

from wgan.components.store import history
from wgan.components.store.root import Root
from wgan.pipeline.schedule.schedulers import AppliedSchedule, CronScheduler, VertexScheduler
from wgan.schemas.base import Frozen
from wgan.schemas.records.runs import RunRecord
from wgan.schemas.settings import cron
from wgan.schemas.settings.loading import DEFAULT_FILE, absolute_overrides, load_settings
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events
from wgan.schemas.support.errors import SettingsError, WganError

Scheduler = CronScheduler | VertexScheduler


class Schedule(Frozen):
    state: Literal["active", "paused", "none"]
    action: str = ""  # What was done; in a dry run, what would be.
    dry_run: bool = False
    cron: str | None = None
    timezone: str | None = None
    entry: str | None = None
    next_times: tuple[str, ...] = ()
    last: RunRecord | None = None


def schedule_apply(
    path: str | os.PathLike[str] | None = None,
    overrides: Iterable[str] = (),
    *,
    local: bool = False,
    dry_run: bool = False,
) -> Schedule:
    """Creates or updates the schedule. A local one reads the settings file again for each run; Vertex keeps a copy."""
    overrides = list(overrides)
    settings = load_settings(path, overrides)
    if (line := settings.schedule.cron) is None:
        raise SettingsError('schedule.cron is not set: write when to retrain, such as "0 3 * * 1" for Mondays at 3:00.')
    if not local:
        vertex = VertexScheduler(settings)
        return _result(vertex, *vertex.apply(line, dry_run), dry_run)
    file = path or (DEFAULT_FILE if os.path.exists(DEFAULT_FILE) else None)
    arguments = ["--config", os.path.abspath(file)] if file else []
    # The root is fixed, so that the schedule and its runs stay together when the file changes.
    arguments += [f"--set={each}" for each in absolute_overrides([*overrides, f"root={settings.root}"])]
    here = CronScheduler(settings)
    return _result(here, *here.apply(line, arguments, dry_run), dry_run)


def schedule_show(settings: Settings, *, local: bool = False) -> Schedule:
    scheduler = _scheduler(settings, local)
    applied, wanted = scheduler.applied(), settings.schedule
    if applied and wanted.cron and (applied.cron, applied.timezone) != (wanted.cron, wanted.timezone):
        events.warn(f"The settings say {wanted.cron} in {wanted.timezone}: `wgan schedule apply` makes it so.")
    if problem := scheduler.problem():
        events.warn(problem)
    return _result(scheduler, "", applied, False)


def schedule_pause(settings: Settings, *, local: bool = False, dry_run: bool = False) -> Schedule:
    return _set_paused(_scheduler(settings, local), True, dry_run)


def schedule_resume(settings: Settings, *, local: bool = False, dry_run: bool = False) -> Schedule:
    """Resumes the schedule. Runs that fell due during the pause are skipped."""
    return _set_paused(_scheduler(settings, local), False, dry_run)


def schedule_delete(settings: Settings, *, local: bool = False, dry_run: bool = False) -> Schedule:
    scheduler = _scheduler(settings, local)
    action = "deleted" if scheduler.applied() or scheduler.problem() else "unchanged"
    if not dry_run:
        scheduler.delete()
    return _result(scheduler, action, None, dry_run)


def _scheduler(settings: Settings, local: bool) -> Scheduler:
    return CronScheduler(settings) if local else VertexScheduler(settings)


def _set_paused(scheduler: Scheduler, paused: bool, dry_run: bool) -> Schedule:
    if (applied := scheduler.applied()) is None:
        raise WganError(f"{scheduler.settings.root} has no schedule: make one with `wgan schedule apply`.")
    if applied.paused == paused:
        return _result(scheduler, "unchanged", applied, dry_run)
    if not dry_run:
        scheduler.set_paused(paused)
    return _result(scheduler, "paused" if paused else "resumed", applied.model_copy(update={"paused": paused}), dry_run)


def _result(scheduler: Scheduler, action: str, applied: AppliedSchedule | None, dry_run: bool) -> Schedule:
    last = None if action else next(history.newest_first(Root(scheduler.settings.root)), None)
    if applied is None:
        return Schedule(state="none", action=action, dry_run=dry_run, last=last)
    times = () if applied.paused else cron.times_after(applied.cron, applied.timezone, datetime.now(timezone.utc))
    return Schedule(
        state="paused" if applied.paused else "active",
        action=action,
        dry_run=dry_run,
        next_times=tuple(each.isoformat() for each in itertools.islice(times, 3)),
        last=last,
        **applied.model_dump(include={"cron", "timezone", "entry"}),
    )

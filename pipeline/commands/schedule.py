"""Applies, shows, pauses, resumes and deletes a root's schedule."""

import itertools
import os
from collections.abc import Iterable
from datetime import datetime, timezone
from typing import Any, Literal

from wgan.components.store import history
from wgan.components.store.root import Root
from wgan.pipeline.schedule import schedulers
from wgan.runtime import events
from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.values import Frozen
from wgan.schemas.records.runs import RunFlags, RunRecord
from wgan.schemas.records.schedule import AppliedSchedule
from wgan.schemas.settings import cron
from wgan.schemas.settings.loading import DEFAULT_FILE, absolute_overrides, load_settings
from wgan.schemas.settings.sections import Settings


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
    """Creates the schedule that schedule.cron describes, or updates it.

    A local schedule reads the settings file again for each run. Vertex keeps a copy of the settings, so apply the
    schedule again after changing them.

    Args:
        path: The settings file. By default, ./pipeline.yaml if there is one.
        overrides: Settings that override the file's in every scheduled run, such as ["train.steps=500"].
        local: Use this machine's cron instead of Vertex.
        dry_run: Only report what would be done.

    Returns:
        The schedule, with the `action` that was taken, its `state`, and its `next_times`.

    Raises:
        SettingsError: schedule.cron is not set, or the settings are wrong or do not suit Vertex.
        WganError: Cron or Vertex is not available, or refuses the schedule.

    Example:
        schedule = pipeline.schedule_apply("pipeline.yaml", ["schedule.cron=0 3 * * 1"], local=True)
        print(schedule.next_times)
    """
    overrides = list(overrides)
    settings = load_settings(path, overrides)
    if (line := settings.schedule.cron) is None:
        raise SettingsError('schedule.cron is not set: write when to retrain, such as "0 3 * * 1" for Mondays at 3:00.')
    scheduler = schedulers.of(settings, local)
    if isinstance(scheduler, schedulers.CronScheduler):
        file = path or (DEFAULT_FILE if os.path.exists(DEFAULT_FILE) else None)
        arguments = ["--config", os.path.abspath(file)] if file else []
        # The root is fixed, so that the schedule and its runs stay together when the file changes.
        arguments += [f"--set={each}" for each in absolute_overrides([*overrides, f"root={settings.root}"])]
        action, applied = scheduler.apply(line, arguments, dry_run)
    else:
        from wgan.pipeline.vertex import spec, validation

        action, applied = scheduler.apply(line, spec.job_request(validation.require(settings), RunFlags()), dry_run)
    return _result(applied, action=action, dry_run=dry_run)


def schedule_show(settings: Settings, *, local: bool = False) -> Schedule:
    """Returns the root's schedule as it is installed, which may differ from the settings.

    Args:
        settings: The settings, from `load_settings`.
        local: Look at this machine's cron instead of Vertex.

    Returns:
        The schedule, with its `state` ("active", "paused" or "none"), `cron`, `timezone`, `next_times`, and the record
        of the `last` run.

    Raises:
        SettingsError: `local` is false, and vertex.root, vertex.project or vertex.region is not set.
        WganError: The crontab cannot be read, or Vertex cannot be reached.

    Example:
        schedule = pipeline.schedule_show(pipeline.load_settings(), local=True)
        print(schedule.state, schedule.next_times)
    """
    scheduler = schedulers.of(settings, local)
    applied, wanted = scheduler.applied(), settings.schedule
    if applied and wanted.cron and (applied.cron, applied.timezone) != (wanted.cron, wanted.timezone):
        events.warn(f"The settings say {wanted.cron} in {wanted.timezone}: run `wgan schedule apply` to use that.")
    if problem := scheduler.problem():
        events.warn(problem)
    return _result(applied, last=next(history.newest_first(Root(scheduler.settings.root)), None))


def schedule_pause(settings: Settings, *, local: bool = False, dry_run: bool = False) -> Schedule:
    """Pauses the schedule, so that it starts no more runs. A run that is under way continues.

    Args:
        settings: The settings, from `load_settings`.
        local: Use this machine's cron instead of Vertex.
        dry_run: Only report what would be done.

    Returns:
        The schedule. Its `action` is "paused", or "unchanged" if it was already paused.

    Raises:
        SettingsError: `local` is false, and vertex.root, vertex.project or vertex.region is not set.
        WganError: There is no schedule, or cron or Vertex is not available.

    Example:
        pipeline.schedule_pause(pipeline.load_settings(), local=True)
    """
    return _set_paused(settings, local, True, dry_run)


def schedule_resume(settings: Settings, *, local: bool = False, dry_run: bool = False) -> Schedule:
    """Resumes a paused schedule. Runs that were due during the pause are skipped.

    Args:
        settings: The settings, from `load_settings`.
        local: Use this machine's cron instead of Vertex.
        dry_run: Only report what would be done.

    Returns:
        The schedule. Its `action` is "resumed", or "unchanged" if it was not paused.

    Raises:
        SettingsError: `local` is false, and vertex.root, vertex.project or vertex.region is not set.
        WganError: There is no schedule, or cron or Vertex is not available.

    Example:
        print(pipeline.schedule_resume(pipeline.load_settings(), local=True).next_times)
    """
    return _set_paused(settings, local, False, dry_run)


def schedule_delete(settings: Settings, *, local: bool = False, dry_run: bool = False) -> Schedule:
    """Removes the schedule. Its runs and models are kept.

    Args:
        settings: The settings, from `load_settings`.
        local: Use this machine's cron instead of Vertex.
        dry_run: Only report what would be done.

    Returns:
        A schedule whose `state` is "none". Its `action` is "deleted", or "unchanged" if there was no schedule.

    Raises:
        SettingsError: `local` is false, and vertex.root, vertex.project or vertex.region is not set.
        WganError: Cron or Vertex is not available.

    Example:
        pipeline.schedule_delete(pipeline.load_settings(), local=True)
    """
    scheduler = schedulers.of(settings, local)
    action = "deleted" if scheduler.applied() or scheduler.problem() else "unchanged"
    if not dry_run:
        scheduler.delete()
    return _result(None, action=action, dry_run=dry_run)


def _set_paused(settings: Settings, local: bool, paused: bool, dry_run: bool) -> Schedule:
    scheduler = schedulers.of(settings, local)
    if (applied := scheduler.applied()) is None:
        raise WganError(f"{scheduler.settings.root} has no schedule: make one with `wgan schedule apply`.")
    if applied.paused == paused:
        return _result(applied, action="unchanged", dry_run=dry_run)
    if not dry_run:
        scheduler.set_paused(paused)
    action = "paused" if paused else "resumed"
    return _result(applied.model_copy(update={"paused": paused}), action=action, dry_run=dry_run)


def _result(applied: AppliedSchedule | None, **fields: Any) -> Schedule:
    if applied is None:
        return Schedule(state="none", **fields)
    fields |= applied.model_dump(include={"cron", "timezone", "entry"})
    if applied.paused:
        return Schedule(state="paused", **fields)
    times = itertools.islice(cron.times_after(applied.cron, applied.timezone, datetime.now(timezone.utc)), 3)
    return Schedule(state="active", next_times=tuple(each.isoformat() for each in times), **fields)

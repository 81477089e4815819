"""Applies, shows, pauses, resumes and deletes a root's schedule."""

import contextlib
import itertools
import os
import sys
import time
from collections.abc import Iterable
from datetime import datetime, timezone
from typing import Literal, Protocol

from wgan.components.store import history
from wgan.components.store.root import Root
from wgan.pipeline.schedule import crontab, tick
from wgan.pipeline.schedule.tick import LocalSchedule
from wgan.schemas.base import Frozen
from wgan.schemas.records.runs import RunFlags, RunRecord
from wgan.schemas.settings import cron
from wgan.schemas.settings.loading import DEFAULT_FILE, absolute_overrides, load_settings
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import SettingsError, WganError

# What cron's bare environment lacks, and without which a run would lose its GPU, caches or credentials.
CARRIED = ["PATH", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES", "XDG_CACHE_HOME", "HF_HOME", "SSL_CERT_FILE"]
CARRIED += ["REQUESTS_CA_BUNDLE", "GOOGLE_APPLICATION_CREDENTIALS"]


class AppliedSchedule(Frozen):
    cron: str
    timezone: str
    paused: bool
    since: float
    entry: str  # The crontab's line, or the schedule's name on Vertex.


class Schedule(Frozen):
    state: Literal["active", "paused", "none"]
    action: str = ""  # What was done; in a dry run, what would be.
    dry_run: bool = False
    cron: str | None = None
    timezone: str | None = None
    entry: str | None = None
    next_times: tuple[str, ...] = ()
    last: RunRecord | None = None


class Scheduler(Protocol):
    settings: Settings

    def applied(self) -> AppliedSchedule | None: ...

    def breakage(self) -> str | None: ...

    def set_paused(self, paused: bool) -> None: ...

    def delete(self) -> None: ...


class Cron:
    def __init__(self, settings: Settings) -> None:
        self.settings, self._root = settings, Root(settings.root)

    def applied(self) -> AppliedSchedule | None:
        entry = crontab.find(self._root.path) if files.exists(self._root.schedule) else None
        if entry is None or (stored := LocalSchedule.read_if_valid(self._root.schedule)) is None:
            return None
        return AppliedSchedule(**stored.model_dump(include=set(AppliedSchedule.model_fields)), entry=entry)

    def breakage(self) -> str | None:
        """If cron still has the root's line, but nothing to run with it."""
        with contextlib.suppress(WganError):  # Who cannot use cron has no line there.
            if crontab.find(self._root.path) and LocalSchedule.read_if_valid(self._root.schedule) is None:
                return (
                    f"No scheduled run can start, because {self._root.schedule} is gone or damaged: check that its "
                    "disk is mounted, or run `wgan schedule apply --local` again."
                )
        return None

    def apply(self, line: str, arguments: list[str], dry_run: bool) -> tuple[str, AppliedSchedule]:
        root, zone, before = self._root, self.settings.schedule.timezone, self.applied()
        if files.is_remote(root.path):
            raise SettingsError(f"root is {root.path}, but --local needs a folder on this machine.")
        entry = crontab.entry(root.path, [sys.executable, "-m", tick.__name__, root.schedule], root.schedule_log)
        same_times = before is not None and (before.cron, before.timezone) == (line, zone)
        since, paused = before.since if before and same_times else time.time(), bool(before and before.paused)
        environment = {name: os.environ[name] for name in CARRIED if name in os.environ}
        stored = LocalSchedule(
            cron=line,
            timezone=zone,
            arguments=tuple(arguments),
            environment=environment,
            since=since,
            paused=paused,
            name=self.settings.name,
            notify=self.settings.notify,
        )
        same = before is not None and before.entry == entry and LocalSchedule.read(root.schedule) == stored
        if not dry_run:
            stored.write(root.schedule)
            crontab.replace(root.path, entry)
        action = "unchanged" if same else "replaced" if before else "created"
        return action, AppliedSchedule(cron=line, timezone=zone, paused=paused, since=since, entry=entry)

    def set_paused(self, paused: bool) -> None:
        tick.update(self._root.schedule, paused=paused, since=time.time())

    def delete(self) -> None:
        crontab.replace(self._root.path, None)
        files.remove(self._root.schedule)


class Vertex:
    def __init__(self, settings: Settings) -> None:
        from wgan.components.vertex_api import schedules

        if settings.vertex.root is None:
            raise SettingsError("vertex.root is not set: set up Vertex, or pass --local to use this machine's cron.")
        self.settings, self._vertex, self._api = settings.on_vertex(), settings.vertex, schedules

    def applied(self) -> AppliedSchedule | None:
        found = [each for each in self._api.of_root(self._vertex) if each.state.name != "COMPLETED"]
        if not found:
            return None
        schedule = found[0]
        zone, _, line = schedule.cron.partition(" ") if "=" in schedule.cron else ("UTC", "", schedule.cron)
        since = (schedule.last_resume_time or schedule.create_time).timestamp()
        paused = self._api.is_paused(schedule)
        return AppliedSchedule(
            cron=line, timezone=zone.rpartition("=")[2], paused=paused, since=since, entry=schedule.name
        )

    def breakage(self) -> None:
        """None, since a schedule on Vertex holds all that it needs."""

    def apply(self, line: str, dry_run: bool) -> tuple[str, AppliedSchedule | None]:
        from wgan.pipeline.vertex import spec, validation

        zone, job = self.settings.schedule.timezone, spec.pipeline_job(validation.require(self.settings), RunFlags())
        if dry_run:  # It asks Vertex nothing.
            entry = f"a schedule called {job.display_name} in {self._vertex.parent}"
            return "applied", AppliedSchedule(cron=line, timezone=zone, paused=False, since=time.time(), entry=entry)
        existing, timed = self._api.of_root(self._vertex, self.settings.name), f"TZ={zone} {line}"
        same = len(existing) == 1 and self._api.matching(existing, job, timed) is not None
        self._api.apply(self._vertex, existing, job, timed)
        return "unchanged" if same else "replaced" if existing else "created", self.applied()

    def set_paused(self, paused: bool) -> None:
        for schedule in self._api.of_root(self._vertex):
            self._api.set_paused(self._vertex, schedule, paused)

    def delete(self) -> None:
        for schedule in self._api.of_root(self._vertex):
            self._api.delete(self._vertex, schedule)


def scheduler(settings: Settings, local: bool) -> Scheduler:
    return Cron(settings) if local else Vertex(settings)


def schedule_apply(
    path: str | os.PathLike[str] | None = None,
    overrides: Iterable[str] = (),
    *,
    local: bool = False,
    dry_run: bool = False,
) -> Schedule:
    """Takes the settings' file, because a local schedule reads it again for each run. Vertex keeps a copy."""
    overrides = list(overrides)
    settings = load_settings(path, overrides)
    if (line := settings.schedule.cron) is None:
        raise SettingsError('schedule.cron is not set: write when to retrain, such as "0 3 * * 1" for Mondays at 3:00.')
    if not local:
        vertex = Vertex(settings)
        return _described(vertex, *vertex.apply(line, dry_run), dry_run)
    file = path or (DEFAULT_FILE if os.path.exists(DEFAULT_FILE) else None)
    arguments = ["--config", os.path.abspath(file)] if file else []
    # The root is fixed, so that the schedule and its runs stay together when the file changes.
    arguments += [f"--set={each}" for each in absolute_overrides([*overrides, f"root={settings.root}"])]
    here = Cron(settings)
    return _described(here, *here.apply(line, arguments, dry_run), dry_run)


def schedule_show(settings: Settings, *, local: bool = False) -> Schedule:
    where = scheduler(settings, local)
    applied, wanted = where.applied(), settings.schedule
    if applied and wanted.cron and (applied.cron, applied.timezone) != (wanted.cron, wanted.timezone):
        events.warn(f"The settings say {wanted.cron} in {wanted.timezone}: `wgan schedule apply` makes it so.")
    if breakage := where.breakage():
        events.warn(breakage)
    return _described(where, "", applied, False)


def schedule_pause(settings: Settings, *, local: bool = False, dry_run: bool = False) -> Schedule:
    return _set_paused(scheduler(settings, local), True, dry_run)


def schedule_resume(settings: Settings, *, local: bool = False, dry_run: bool = False) -> Schedule:
    """The times that passed during the pause are not made up."""
    return _set_paused(scheduler(settings, local), False, dry_run)


def schedule_delete(settings: Settings, *, local: bool = False, dry_run: bool = False) -> Schedule:
    where = scheduler(settings, local)
    action = "deleted" if where.applied() or where.breakage() else "unchanged"
    if not dry_run:
        where.delete()
    return _described(where, action, None, dry_run)


def _set_paused(where: Scheduler, paused: bool, dry_run: bool) -> Schedule:
    if (applied := where.applied()) is None:
        raise WganError(f"{where.settings.root} has no schedule: make one with `wgan schedule apply`.")
    if applied.paused == paused:
        return _described(where, "unchanged", applied, dry_run)
    if not dry_run:
        where.set_paused(paused)
    return _described(where, "paused" if paused else "resumed", applied.model_copy(update={"paused": paused}), dry_run)


def _described(where: Scheduler, action: str, applied: AppliedSchedule | None, dry_run: bool) -> Schedule:
    last = None if action else next(history.newest_first(Root(where.settings.root)), None)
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

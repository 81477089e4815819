"""The two places where a schedule can be installed: this machine's crontab, and Vertex Pipelines."""

import contextlib
import os
import sys
import time

from wgan.components.store.root import Root
from wgan.pipeline.schedule import crontab, tick
from wgan.pipeline.schedule.tick import LocalSchedule
from wgan.runtime import files
from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.values import Frozen
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import Settings

# Cron's environment lacks these variables, and without them a run would lose its GPU, caches or credentials.
KEPT_VARIABLES = ["PATH", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES", "XDG_CACHE_HOME", "HF_HOME", "SSL_CERT_FILE"]
KEPT_VARIABLES += ["REQUESTS_CA_BUNDLE", "GOOGLE_APPLICATION_CREDENTIALS"]


class AppliedSchedule(Frozen):
    """A schedule as it is installed, which may differ from what the settings now say."""

    cron: str
    timezone: str
    paused: bool
    since: float  # Scheduled times up to this one, in seconds since 1970, are no longer due.
    entry: str  # The crontab's line, or the schedule's name on Vertex.


class CronScheduler:
    """A crontab line starts `tick` every minute, which reads the root's schedule.json."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self._root = settings, Root(settings.root)

    def applied(self) -> AppliedSchedule | None:
        """Returns None unless the file and the crontab line both exist. Raises if a newer release wrote the file."""
        stored = LocalSchedule.read_if_valid(self._root.schedule)
        if stored is None or (entry := crontab.find(self._root.path)) is None:
            return None
        return AppliedSchedule(**stored.model_dump(include=set(AppliedSchedule.model_fields)), entry=entry)

    def problem(self) -> str | None:
        """Returns a message if the crontab still has the root's line, but its schedule.json is gone or damaged."""
        with contextlib.suppress(WganError):  # Cron is not installed or not allowed, or the file is a newer one.
            if crontab.find(self._root.path) and LocalSchedule.read_if_valid(self._root.schedule) is None:
                return (
                    f"No scheduled run can start, because {self._root.schedule} is gone or damaged: check that its "
                    "disk is mounted, or run `wgan schedule apply --local` again."
                )
        return None

    def apply(self, line: str, arguments: list[str], dry_run: bool) -> tuple[str, AppliedSchedule]:
        """Installs the schedule, with `arguments` for `wgan run`. Returns what was done, and the schedule."""
        root, zone, before = self._root, self.settings.schedule.timezone, self.applied()
        if files.is_remote(root.path):
            raise SettingsError(f"root is {root.path}, but --local needs a folder on this machine.")
        entry = crontab.entry(root.path, [sys.executable, "-m", tick.__name__, root.schedule], root.schedule_log)
        same_times = before is not None and (before.cron, before.timezone) == (line, zone)
        since, paused = before.since if before and same_times else time.time(), bool(before and before.paused)
        applied = AppliedSchedule(cron=line, timezone=zone, paused=paused, since=since, entry=entry)
        stored = LocalSchedule(
            **applied.model_dump(exclude={"entry"}),
            arguments=tuple(arguments),
            environment={name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ},
            name=self.settings.name,
            notify=self.settings.notify,
        )
        same = before is not None and before.entry == entry and LocalSchedule.read(root.schedule) == stored
        if not dry_run:
            stored.write(root.schedule)
            crontab.replace(root.path, entry)
        return "unchanged" if same else "replaced" if before else "created", applied

    def set_paused(self, paused: bool) -> None:
        tick.update(self._root.schedule, paused=paused, since=time.time())

    def delete(self) -> None:
        crontab.replace(self._root.path, None)
        files.remove(self._root.schedule)


class VertexScheduler:
    def __init__(self, settings: Settings) -> None:
        from wgan.components.cloud import schedules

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
        zone = zone.rpartition("=")[2]  # From TZ=ZONE or CRON_TZ=ZONE.
        return AppliedSchedule(cron=line, timezone=zone, paused=paused, since=since, entry=schedule.name)

    def problem(self) -> None:
        """Always None: a schedule on Vertex depends on no file that could be lost."""

    def apply(self, line: str, dry_run: bool) -> tuple[str, AppliedSchedule | None]:
        from wgan.pipeline.vertex import spec, validation

        zone, job = self.settings.schedule.timezone, spec.pipeline_job(validation.require(self.settings), RunFlags())
        if dry_run:  # A dry run makes no request to Vertex.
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

"""The two places where a schedule can be installed: this machine's crontab, and Vertex Pipelines."""

import contextlib
import os
import sys
import time
from typing import TYPE_CHECKING

from wgan.components.store.root import Root
from wgan.pipeline.schedule import crontab, tick
from wgan.runtime import files
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.records.schedule import AppliedSchedule, LocalSchedule
from wgan.schemas.settings.sections import Settings

if TYPE_CHECKING:
    from wgan.components.cloud.schedules import VertexScheduler

# Cron's environment lacks these variables, and without them a run would lose its accelerator, caches or credentials.
KEPT_VARIABLES = ["PATH", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES", "XDG_CACHE_HOME", "HF_HOME", "SSL_CERT_FILE"]
KEPT_VARIABLES += ["REQUESTS_CA_BUNDLE", "GOOGLE_APPLICATION_CREDENTIALS", "WGAN_TPU"]


def of(settings: Settings, local: bool) -> "CronScheduler | VertexScheduler":
    if local:
        return CronScheduler(settings)
    from wgan.components.cloud.schedules import VertexScheduler  # Google's libraries are slow to import.

    return VertexScheduler(settings)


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
        since = before.since if before and same_times else time.time()
        paused = before is not None and before.paused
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
        if before is None:
            return "created", applied
        return "unchanged" if same else "replaced", applied

    def set_paused(self, paused: bool) -> None:
        tick.update(self._root.schedule, paused=paused, since=time.time())

    def delete(self) -> None:
        crontab.replace(self._root.path, None)
        files.remove(self._root.schedule)

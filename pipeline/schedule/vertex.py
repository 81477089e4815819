"""A schedule on Vertex Pipelines."""

import time

from wgan.pipeline.schedule.applied import AppliedSchedule
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support.errors import SettingsError


class VertexScheduler:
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

"""The one Vertex schedule of a root."""

import contextlib
import time
from typing import Any

from google.api_core import exceptions

from wgan.components.cloud import api
from wgan.components.cloud.pipeline_jobs import SPEC_LABEL
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.schedule import AppliedSchedule
from wgan.schemas.settings.sections import Settings

DELETION_SECONDS = 300


class VertexScheduler:
    def __init__(self, settings: Settings) -> None:
        if settings.vertex.root is None:
            raise SettingsError("vertex.root is not set: set up Vertex, or pass --local to use this machine's cron.")
        self.settings, self._vertex = settings.on_vertex(), settings.vertex

    def applied(self) -> AppliedSchedule | None:
        return next((_read(schedule) for schedule in self._of_root() if schedule.state.name != "COMPLETED"), None)

    def problem(self) -> None:
        """Always None: a schedule on Vertex depends on no file that could be lost."""

    def apply(self, line: str, job: Any, dry_run: bool) -> tuple[str, AppliedSchedule]:
        """Installs the schedule, with a `pipeline_jobs.request`. Returns what was done, and the schedule.

        The new one is created before the old ones are deleted, so that no run is missed. A pause carries over.
        """
        zone = self.settings.schedule.timezone
        if dry_run:  # A dry run makes no request to Vertex.
            entry = f"a schedule called {job.display_name} in {self._vertex.parent}"
            return "applied", AppliedSchedule(cron=line, timezone=zone, paused=False, since=time.time(), entry=entry)
        existing, cron = self._of_root(claiming=job.display_name), f"TZ={zone} {line}"
        same = next((schedule for schedule in existing if _runs(schedule, job, cron)), None)
        kept = same or self._create(job, cron)
        if paused := any(map(_is_paused, existing)):
            self._set_paused(kept, True)
        replaced = [schedule for schedule in existing if schedule.name != kept.name]
        for schedule in replaced:
            self._delete(schedule)
        applied = _read(kept).model_copy(update={"paused": paused})
        if replaced:
            return "replaced", applied
        return "unchanged" if same else "created", applied

    def set_paused(self, paused: bool) -> None:
        for schedule in self._of_root():
            self._set_paused(schedule, paused)

    def delete(self) -> None:
        for schedule in self._of_root():
            self._delete(schedule)

    @property
    def _client(self) -> Any:
        return api.client(self._vertex, "Schedule")

    def _of_root(self, claiming: str | None = None) -> list[Any]:
        """Returns the root's schedules, newest first. Raises if another root's has the name that we are `claiming`."""
        with api.explaining_errors("list the schedules"):
            found = list(self._client.list_schedules(parent=self._vertex.parent, **api.retry_options()))
        ours = []
        for schedule in found:
            job = schedule.create_pipeline_job_request.pipeline_job
            if job.labels.get(api.ROOT_LABEL) == api.root_label(self._vertex):
                ours.append(schedule)
            elif api.ROOT_LABEL in job.labels and schedule.display_name == claiming:
                root = job.runtime_config.gcs_output_directory.rpartition("/")[0]
                raise SettingsError(
                    f"A schedule called {claiming} already runs on another root. Choose another name, or remove it "
                    f"with `wgan schedule delete --set vertex.root={root}`."
                )
        return sorted(ours, key=lambda schedule: schedule.create_time, reverse=True)

    def _create(self, job: Any, cron: str) -> Any:
        from google.cloud.aiplatform_v1 import Schedule

        parent = self._vertex.parent
        schedule = Schedule(
            display_name=job.display_name,
            cron=cron,
            create_pipeline_job_request={"parent": parent, "pipeline_job": job},
            max_concurrent_run_count=1,
            max_concurrent_active_run_count=1,
        )
        with api.explaining_errors("create the schedule"):
            return self._client.create_schedule(parent=parent, schedule=schedule, timeout=api.CALL_SECONDS)

    def _set_paused(self, schedule: Any, paused: bool) -> None:
        if _is_paused(schedule) != paused:
            change = self._client.pause_schedule if paused else self._client.resume_schedule
            with api.explaining_errors("change the schedule"):
                change(name=schedule.name, **api.retry_options())

    def _delete(self, schedule: Any) -> None:
        # It is not found if an earlier try deleted it, and the answer was lost.
        with api.explaining_errors("delete the schedule"), contextlib.suppress(exceptions.NotFound):
            self._client.delete_schedule(name=schedule.name, **api.retry_options()).result(timeout=DELETION_SECONDS)


def _is_paused(schedule: Any) -> bool:
    return bool(schedule.state.name == "PAUSED")


def _runs(schedule: Any, job: Any, cron: str) -> bool:
    """Whether the schedule already starts this job at these times."""
    spec = schedule.create_pipeline_job_request.pipeline_job.labels.get(SPEC_LABEL)
    return schedule.state.name != "COMPLETED" and (schedule.cron, spec) == (cron, job.labels[SPEC_LABEL])


def _read(schedule: Any) -> AppliedSchedule:
    zone, line = "UTC", schedule.cron
    if "=" in line:  # It starts with TZ=ZONE or CRON_TZ=ZONE.
        zone, _, line = line.partition("=")[2].partition(" ")
    since = (schedule.last_resume_time or schedule.create_time).timestamp()
    return AppliedSchedule(cron=line, timezone=zone, paused=_is_paused(schedule), since=since, entry=schedule.name)

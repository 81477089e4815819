"""The one Vertex schedule of a root."""

import contextlib
from typing import Any

from google.api_core import exceptions

from wgan.components.cloud import api
from wgan.runtime.errors import SettingsError
from wgan.schemas.settings.vertex import VertexSettings

SPEC_LABEL = "wgan-spec"


def of_root(vertex: VertexSettings, name: str | None = None) -> list[Any]:
    """Returns the root's schedules, newest first. Raises if a schedule on another root is called `name`."""
    with api.explaining_errors("list the schedules"):
        found = list(api.client(vertex, "Schedule").list_schedules(parent=vertex.parent, **api.retry_options()))
    for schedule in found:
        if schedule.display_name == name and _label(schedule, api.ROOT_LABEL) not in (None, api.root_label(vertex)):
            artifacts = schedule.create_pipeline_job_request.pipeline_job.runtime_config.gcs_output_directory
            raise SettingsError(
                f"A schedule called {name} already runs on another root. Choose another name, or remove it with "
                f"`wgan schedule delete --set vertex.root={artifacts.rpartition('/')[0]}`."
            )
    ours = (schedule for schedule in found if _label(schedule, api.ROOT_LABEL) == api.root_label(vertex))
    return sorted(ours, key=lambda schedule: schedule.create_time, reverse=True)


def is_paused(schedule: Any) -> bool:
    return bool(schedule.state.name == "PAUSED")


def matching(existing: list[Any], job: Any, cron: str) -> Any:
    wanted = (cron, job.labels[SPEC_LABEL])
    live = (schedule for schedule in existing if schedule.state.name != "COMPLETED")
    return next((schedule for schedule in live if (schedule.cron, _label(schedule, SPEC_LABEL)) == wanted), None)


def apply(vertex: VertexSettings, existing: list[Any], job: Any, cron: str) -> None:
    """Creates the schedule before deleting the old ones, so that no run is missed. A pause carries over."""
    from google.cloud.aiplatform_v1 import Schedule

    kept = matching(existing, job, cron)
    if kept is None:
        request = Schedule(
            display_name=job.display_name,
            cron=cron,
            create_pipeline_job_request={"parent": vertex.parent, "pipeline_job": job},
            max_concurrent_run_count=1,
            max_concurrent_active_run_count=1,
        )
        with api.explaining_errors("create the schedule"):
            client = api.client(vertex, "Schedule")
            kept = client.create_schedule(parent=vertex.parent, schedule=request, timeout=api.CALL_SECONDS)
    if any(map(is_paused, existing)):
        set_paused(vertex, kept, True)
    for schedule in existing:
        if schedule.name != kept.name:
            delete(vertex, schedule)


def set_paused(vertex: VertexSettings, schedule: Any, paused: bool) -> None:
    if is_paused(schedule) != paused:
        client = api.client(vertex, "Schedule")
        with api.explaining_errors("change the schedule"):
            (client.pause_schedule if paused else client.resume_schedule)(name=schedule.name, **api.retry_options())


def delete(vertex: VertexSettings, schedule: Any) -> None:
    # It is not found if an earlier try deleted it, and the answer was lost.
    with api.explaining_errors("delete the schedule"), contextlib.suppress(exceptions.NotFound):
        operation = api.client(vertex, "Schedule").delete_schedule(name=schedule.name, **api.retry_options())
        operation.result(timeout=300)


def _label(schedule: Any, name: str) -> str | None:
    return schedule.create_pipeline_job_request.pipeline_job.labels.get(name)

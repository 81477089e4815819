"""The pipeline jobs of one root."""

import contextlib
import itertools
import time
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from google.api_core import exceptions, retry

from wgan.components.cloud import api
from wgan.components.store.root import Root
from wgan.runtime import events
from wgan.runtime.errors import LockedError
from wgan.runtime.values import digest
from wgan.schemas.settings.sections import Settings
from wgan.schemas.settings.vertex import VertexSettings

SPEC_LABEL = "wgan-spec"
DATAFLOW_LABEL = "wgan-dataflow"  # On a job whose steps use Dataflow.
MAX_POLL_SECONDS = 30.0
_RECENT = 50


class PipelineJob(NamedTuple):
    id: str
    state: str  # Vertex's state, in lower case.
    created: datetime
    labels: Mapping[str, str]
    steps: dict[str, str]  # The state of each.
    error: str | None


def is_over(job: PipelineJob) -> bool:
    return job.state in ("succeeded", "failed", "cancelled")


def request(settings: Settings, spec: dict[str, Any], flags: Iterable[str]) -> Any:
    """Returns the API's message for a job, or for a schedule's jobs. `flags` names the parameters that are true."""
    from google.cloud import aiplatform_v1

    vertex = settings.vertex
    job = aiplatform_v1.PipelineJob(
        display_name=settings.name,
        runtime_config={"gcs_output_directory": Root(settings.root).artifacts},
        service_account=vertex.service_account,
        network=vertex.network,
        **api.common_fields(vertex),
    )
    job.labels[SPEC_LABEL] = digest(spec)
    if vertex.dataflow:
        job.labels[DATAFLOW_LABEL] = "yes"
    message = aiplatform_v1.PipelineJob.pb(job)
    message.pipeline_spec.update(spec)
    for name in flags:
        message.runtime_config.parameter_values[name].bool_value = True
    return job


def as_fields(message: Any) -> dict[str, Any]:
    """Returns a message of the API in its JSON form."""
    from google.protobuf import json_format

    return dict(json_format.MessageToDict(type(message).pb(message)))


def create(vertex: VertexSettings, job_request: Any, job_id: str) -> PipelineJob:
    """Submits a job. The fixed id makes the call safe to repeat."""
    with api.explaining_errors("submit the pipeline"), contextlib.suppress(exceptions.AlreadyExists):
        created = api.client(vertex, "Pipeline").create_pipeline_job(
            parent=vertex.parent,
            pipeline_job=job_request,
            pipeline_job_id=job_id,
            retry=retry.Retry(retry.if_exception_type(*api.TRANSIENT), initial=0.5, timeout=60),
            timeout=api.CALL_SECONDS,
        )
        return _read(created)
    return get(vertex, job_id)


def get(vertex: VertexSettings, job_id: str, retry_seconds: float = 60) -> PipelineJob:
    with api.explaining_errors(f"read the job {job_id}"):
        client = api.client(vertex, "Pipeline")
        return _read(client.get_pipeline_job(name=_name(vertex, job_id), **api.retry_options(retry_seconds)))


def follow(vertex: VertexSettings, job: PipelineJob) -> PipelineJob:
    """Waits until the job is over, and says when each step starts or fails."""
    began, shown = time.monotonic(), set[tuple[str, str]]()
    while not is_over(job):
        time.sleep(min(MAX_POLL_SECONDS, 0.5 + (time.monotonic() - began) / 100))
        job = get(vertex, job.id, retry_seconds=3600)
        for step, state in job.steps.items():
            if (step, state) not in shown and state in ("running", "failed"):
                shown.add((step, state))
                events.note(f"{step}: {state}.")
    return job


def cancel(vertex: VertexSettings, job_id: str) -> None:
    with api.explaining_errors("cancel the pipeline"), contextlib.suppress(exceptions.FailedPrecondition):
        api.client(vertex, "Pipeline").cancel_pipeline_job(name=_name(vertex, job_id), **api.retry_options())


def recent(vertex: VertexSettings) -> list[PipelineJob]:
    """Returns the root's latest jobs, newest first, with only their ids, states and times."""
    query = {"order_by": "create_time desc", "read_mask": {"paths": ["name", "state", "create_time"]}}
    with api.explaining_errors("list the pipeline's jobs"):
        jobs = api.client(vertex, "Pipeline").list_pipeline_jobs(api.of_root(vertex) | query, **api.retry_options())
        return [_read(job) for job in itertools.islice(jobs, _RECENT)]


def require_root_is_free(vertex: VertexSettings, job_id: str | None = None) -> None:
    """Raises if a job older than `job_id` is unfinished, or without `job_id`, if any is. A bucket has no locks."""
    jobs = recent(vertex)
    ids = [job.id for job in jobs]
    older = jobs[ids.index(job_id) + 1 :] if job_id in ids else jobs
    for job in older:
        if not is_over(job):
            advice = f"wait for it, or run `wgan vertex cancel {job.id}`"
            raise LockedError(f"The job {job.id} is using {vertex.root}: {advice}.")


def page(vertex: VertexSettings, job_id: str) -> str:
    """Returns the address of the job in Google Cloud's console."""
    place = f"vertex-ai/locations/{vertex.region}/pipelines/runs/{job_id}"
    return f"https://console.cloud.google.com/{place}?project={vertex.project}"


def _name(vertex: VertexSettings, job_id: str) -> str:
    return f"{vertex.parent}/pipelineJobs/{api.short_name(job_id)}"


def _read(message: Any) -> PipelineJob:
    # The other tasks are the sub-graphs that contain the steps.
    steps = (task for task in message.job_detail.task_details if task.task_name[:1].isupper())
    return PipelineJob(
        id=api.short_name(message.name),
        state=message.state.name.removeprefix("PIPELINE_STATE_").lower(),
        created=message.create_time,
        labels=dict(message.labels),
        steps={task.task_name: task.state.name.lower().replace("_", " ") for task in steps},
        error=f"{message.error.message} {api.for_new_project(message.error.message)}".strip() or None,
    )

"""The pipeline jobs of one root."""

import contextlib
import itertools
from typing import Any

from google.api_core import exceptions, retry

from wgan.components.cloud import api
from wgan.runtime.errors import LockedError
from wgan.schemas.settings.vertex import VertexSettings

_FINAL = {"succeeded", "failed", "cancelled"}
_RECENT = 50


def state(job: Any) -> str:
    return str(job.state.name).removeprefix("PIPELINE_STATE_").lower()


def is_over(job: Any) -> bool:
    return state(job) in _FINAL


def create(vertex: VertexSettings, job: Any, job_id: str) -> Any:
    """Submits a job and returns it. The fixed id makes the call safe to repeat."""
    with api.explaining_errors("submit the pipeline"), contextlib.suppress(exceptions.AlreadyExists):
        return api.client(vertex, "Pipeline").create_pipeline_job(
            parent=vertex.parent,
            pipeline_job=job,
            pipeline_job_id=job_id,
            retry=retry.Retry(retry.if_exception_type(*api.TRANSIENT), initial=0.5, timeout=60),
            timeout=api.CALL_SECONDS,
        )
    return get(vertex, job_id)


def get(vertex: VertexSettings, job_id: str, retry_seconds: float = 60) -> Any:
    name = f"{vertex.parent}/pipelineJobs/{api.short_name(job_id)}"
    with api.explaining_errors(f"read the job {job_id}"):
        return api.client(vertex, "Pipeline").get_pipeline_job(name=name, **api.retry_options(retry_seconds))


def cancel(vertex: VertexSettings, job: Any) -> None:
    with api.explaining_errors("cancel the pipeline"), contextlib.suppress(exceptions.FailedPrecondition):
        api.client(vertex, "Pipeline").cancel_pipeline_job(name=job.name, **api.retry_options())


def recent(vertex: VertexSettings) -> list[Any]:
    """Returns the root's latest jobs, newest first, with only their names and states."""
    request = {
        "parent": vertex.parent,
        "filter": f'labels.{api.ROOT_LABEL}="{api.root_label(vertex)}"',
        "order_by": "create_time desc",
        "read_mask": {"paths": ["name", "state", "create_time"]},
    }
    with api.explaining_errors("list the pipeline's jobs"):
        jobs = api.client(vertex, "Pipeline").list_pipeline_jobs(request, **api.retry_options())
        return list(itertools.islice(jobs, _RECENT))


def require_root_is_free(vertex: VertexSettings, job_id: str | None = None) -> None:
    """Raises if a job older than `job_id` is unfinished, or without `job_id`, if any is. A bucket has no locks."""
    jobs = recent(vertex)
    names = [api.short_name(job.name) for job in jobs]
    for job in jobs[names.index(job_id) + 1 if job_id in names else 0 :]:
        if not is_over(job):
            name = api.short_name(job.name)
            advice = f"wait for it, or run `wgan vertex cancel {name}`"
            raise LockedError(f"The job {name} is using {vertex.root}: {advice}.")

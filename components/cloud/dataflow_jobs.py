"""The Dataflow jobs of a pipeline job. They outlive the steps that start them, so cancelling finds them by name."""

from collections.abc import Iterator
from typing import Any

from google.api_core import exceptions

from wgan.components.cloud import api
from wgan.runtime.values import digest
from wgan.schemas.settings.vertex import VertexSettings

STEPS = ("ExampleGen", "StatisticsGen", "Transform")
LABEL = "wgan-dataflow"  # On a pipeline job whose steps use Dataflow.


def name(pipeline_job: str, step: str = "") -> str:
    return f"wgan-{digest(pipeline_job)[:16]}-{step.lower()}"


def cancel(vertex: VertexSettings, pipeline_job: str) -> list[str]:
    """Cancels a pipeline job's unfinished Dataflow jobs, and returns their names."""
    cancelled = []
    with api.explaining_errors("cancel the Dataflow jobs, which go on and are billed"):
        for job in list(_active(vertex)):
            if job["name"].startswith(name(pipeline_job)) and job.get("currentState") != "JOB_STATE_CANCELLING":
                try:
                    _call(vertex, "PUT", f"jobs/{job['id']}", json={"requestedState": "JOB_STATE_CANCELLED"})
                except exceptions.BadRequest:  # It has just ended.
                    continue
                cancelled.append(job["name"])
    return cancelled


def _active(vertex: VertexSettings) -> Iterator[dict[str, Any]]:
    query = {"filter": "ACTIVE"}
    while True:
        page = _call(vertex, "GET", "jobs", params=query)
        yield from page.get("jobs", [])
        if not page.get("nextPageToken"):
            return
        query["pageToken"] = page["nextPageToken"]


def _call(vertex: VertexSettings, method: str, path: str, **options: Any) -> dict[str, Any]:
    return api.rest(method, f"dataflow.googleapis.com/v1b3/{vertex.parent}/{path}", retry_seconds=20, **options)

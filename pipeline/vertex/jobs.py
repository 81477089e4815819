"""Submits the pipeline to Vertex, follows it, and cancels it."""

import time
from typing import Any

from wgan.components.cloud import api, dataflow_jobs, pipeline_jobs, vertex_job
from wgan.components.store import choosing, history
from wgan.components.store.root import Root
from wgan.components.store.run import Run
from wgan.pipeline.vertex import smoke_run, spec, validation
from wgan.runtime import events
from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.values import Frozen
from wgan.schemas.records.runs import RunFlags, RunRecord, new_run_id
from wgan.schemas.settings.sections import Settings

MAX_POLL_SECONDS = 30.0


class VertexJob(Frozen):
    job: str
    state: str  # Vertex's state in lower case, or "not sent" for a dry run.
    url: str
    steps: dict[str, str] = {}  # noqa: RUF012 - pydantic copies it.
    error: str | None = None
    run: RunRecord | None = None
    request: dict[str, Any] | None = None  # The request that a dry run would have sent.

    @property
    def failed(self) -> bool:
        recorded = self.run is not None and self.run.finished and self.run.outcome == "failed"
        return recorded or self.state in ("failed", "cancelled")


def vertex_submit(
    settings: Settings,
    *,
    wait: bool = False,
    dry_run: bool = False,
    smoke: bool = False,
    force: bool = False,
    reset: bool = False,
    accept_data: bool = False,
) -> VertexJob:
    """Starts a run on Vertex Pipelines.

    Args:
        settings: The settings, from `load_settings`, with their `vertex` section filled in.
        wait: Return only when the job has ended.
        dry_run: Build the request, but do not send it.
        smoke: Test the whole set-up with a short run on digits, in a separate root. It starts with the trainer's
            self-test.
        force: Train even if the images, the settings and the code have not changed.
        reset: Train from scratch. Earlier versions are kept.
        accept_data: Accept a change in the images that the guard would otherwise stop.

    Returns:
        The job, with its id in `job`, its `state` and its console `url`. Once it has ended, `run` has the run's record.
        After a dry run, `request` has what would have been sent. A job that fails sets `failed`, and does not raise.

    Raises:
        SettingsError: The settings do not suit Vertex.
        LockedError: Another job is using vertex.root.
        WganError: Vertex cannot be reached, or refuses the job.

    Example:
        job = pipeline.vertex_submit(pipeline.load_settings(), smoke=True, wait=True)
        print(job.state, job.url)
    """
    if smoke and not dry_run:  # Settings that are left out must be chosen for the user's images, not for the digits.
        settings = choosing.filled(validation.require(settings))
    remote = validation.require(smoke_run.settings_for(settings) if smoke else settings)
    flags = RunFlags(force=force or smoke, reset=reset or smoke, accept_data=accept_data, self_test=smoke)
    job_id = f"wgan-{remote.name[:60]}-{new_run_id()}"
    if not dry_run:
        pipeline_jobs.require_root_is_free(remote.vertex)
    job = spec.pipeline_job(remote, flags)
    if dry_run:
        return VertexJob(job=job_id, state="not sent", url=_url(remote, job_id), request=spec.as_fields(job))
    if smoke:
        smoke_run.upload_digits(remote)
    job = pipeline_jobs.create(remote.vertex, job, job_id)
    if wait:
        events.note(f"Following {_url(remote, job_id)}. Ctrl-C stops only the waiting.")
    return _describe(remote, _follow(remote, job) if wait else job)


def vertex_status(settings: Settings, job: str | None = None) -> VertexJob:
    """Returns the state of a job on Vertex.

    Args:
        settings: The settings, from `load_settings`.
        job: A pipeline job's id. By default, the root's latest job, which may be a smoke run.

    Returns:
        The job, with its `state`, the states of its `steps`, and any `error`. Once it has ended, `run` has the run's
        record.

    Raises:
        SettingsError: vertex.root, vertex.project or vertex.region is not set.
        WganError: There is no such job, or Vertex cannot be reached.

    Example:
        job = pipeline.vertex_status(pipeline.load_settings())
        print(job.state, job.steps)
    """
    return _describe(*_find_job(settings, job))


def vertex_cancel(settings: Settings, job: str | None = None) -> VertexJob:
    """Cancels a job on Vertex, and any training and Dataflow jobs that it started.

    Args:
        settings: The settings, from `load_settings`.
        job: A pipeline job's id. By default, the job that is running, or the latest if none is.

    Returns:
        The job, as `vertex_status` returns it. Its `state` may still be "cancelling".

    Raises:
        SettingsError: Several jobs are running and `job` is not given, or a required `vertex` setting is not set.
        WganError: There is no such job, or Vertex cannot be reached.

    Example:
        print(pipeline.vertex_cancel(pipeline.load_settings()).state)
    """
    remote, found = _find_job(settings, job, running=True)
    name, root = api.short_name(found.name), Root(remote.root)
    if not pipeline_jobs.is_over(found):
        pipeline_jobs.cancel(remote.vertex, found)
    record = next(history.newest_first(root), None)
    if record and record.job == name:  # Otherwise any training job belongs to a later run.
        for cancelled in vertex_job.cancel(remote.vertex):
            events.note(f"Cancelled the training job {cancelled}.")
        Run(root, remote.destination, record).fail("It was cancelled. The next run carries on.")
    if dataflow_jobs.LABEL in found.labels:
        for cancelled in dataflow_jobs.cancel(remote.vertex, name):
            events.note(f"Cancelled the Dataflow job {cancelled}.")
    return _describe(remote, pipeline_jobs.get(remote.vertex, name))


def _find_job(settings: Settings, job: str | None, running: bool = False) -> tuple[Settings, Any]:
    """Returns the settings of the job's root, which may be that of the smoke runs, and the job."""
    remote, smoke = settings.on_vertex(), smoke_run.settings_for(settings).on_vertex()
    if job is None:
        recent = [each for root in (remote, smoke) for each in pipeline_jobs.recent(root.vertex)]
        if not recent:
            raise WganError(f"No job has used {remote.root} yet: start one with `wgan vertex submit`.")
        active = [each for each in recent if running and not pipeline_jobs.is_over(each)]
        if len(active) > 1:
            names = " and ".join(api.short_name(each.name) for each in active)
            raise SettingsError(f"The jobs {names} are running: name the one to cancel.")
        job = max(active or recent, key=lambda each: each.create_time).name
    found = pipeline_jobs.get(remote.vertex, str(job))
    return (smoke if found.labels.get(api.ROOT_LABEL) == api.root_label(smoke.vertex) else remote), found


def _follow(settings: Settings, job: Any) -> Any:
    began, shown = time.monotonic(), set[tuple[str, str]]()
    while not pipeline_jobs.is_over(job):
        time.sleep(min(MAX_POLL_SECONDS, 0.5 + (time.monotonic() - began) / 100))
        job = pipeline_jobs.get(settings.vertex, job.name, retry_seconds=3600)
        for step, state in _steps(job).items():
            if (step, state) not in shown and state in ("running", "failed"):
                shown.add((step, state))
                events.note(f"{step}: {state}.")
    return job


def _steps(job: Any) -> dict[str, str]:
    # Skip the sub-graphs that contain the steps.
    tasks = (task for task in job.job_detail.task_details if task.task_name[:1].isupper())
    return {task.task_name: task.state.name.lower().replace("_", " ") for task in tasks}


def _describe(settings: Settings, job: Any) -> VertexJob:
    name, run = api.short_name(job.name), None
    if pipeline_jobs.is_over(job):
        try:
            found = Run.of_job(Root(settings.root), settings.destination, name)
            run = found.record if found else None
        except (OSError, WganError) as error:
            events.warn(f"The run's record cannot be read ({error}): check your access to {settings.root}.")
    state, error_text = pipeline_jobs.state(job), job.error.message or None
    return VertexJob(job=name, state=state, url=_url(settings, name), steps=_steps(job), error=error_text, run=run)


def _url(settings: Settings, job: str) -> str:
    place = f"vertex-ai/locations/{settings.vertex.region}/pipelines/runs/{job}"
    return f"https://console.cloud.google.com/{place}?project={settings.vertex.project}"

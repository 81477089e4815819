"""Trains in a Vertex custom job. All its state is in the API and the work folder, so a retried step can carry on."""

import contextlib
import json
import os
import time
from datetime import datetime, timedelta, timezone
from typing import Any

from google.api_core import exceptions, retry

from wgan.components.cloud import api
from wgan.runtime import code, custom_code, events, files
from wgan.runtime.errors import WganError
from wgan.runtime.values import digest
from wgan.schemas.records import lease
from wgan.schemas.records.job import CHECKPOINTS_FOLDER, FAILURE_FILE, JOB_FILE, TRAINING_FILE, Failure, Job
from wgan.schemas.records.runs import VertexJobContext
from wgan.schemas.settings import machines
from wgan.schemas.settings.vertex import MAX_TRAINING_HOURS, VertexSettings

LINK_VARIABLE = "WGAN_GCP_RESOURCES"  # The file of the step's output that links to its training job.
MAX_POLL_SECONDS = 30.0
OUTAGE_SECONDS = 3600.0
USUAL_QUEUE_SECONDS = 600.0
ERROR_CODE_SECONDS = 120.0  # Vertex sets a failed job's error code about a minute after the job has ended.
MAX_STALLED_JOBS = 3  # Jobs in a row that Vertex ended before they made a new checkpoint.
_FINAL = {"SUCCEEDED", "FAILED", "CANCELLED", "EXPIRED", "PARTIALLY_SUCCEEDED"}
_TRANSIENT_CODES = {10, 13, 14}  # ABORTED, INTERNAL and UNAVAILABLE: the machine's fault, not the job's.
_QUOTA_CODE = 8
_WORK_LABEL = "wgan-work"
_FAILED_BEFORE = "This same job has failed before, so it is not paid for again without --force."


def run(job: Job, context: VertexJobContext) -> None:
    vertex, build = context.vertex, code.build(custom_code.sources(job.recipe.own_networks))
    # The job exports into its work folder, because a retried step may be given another output folder.
    folders = {"model_folder": files.join(job.work_folder, "model"), "code_folder": None}
    devices = {"strategy": strategy(vertex), "replicas": None, "machine": digest(machine(vertex), vertex.job_image)}
    remote = job.model_copy(update={**folders, **devices, "build": build})
    _write_job(remote, context.flags.force)
    try:
        with lease.held(files.join(job.work_folder, lease.LEASE_FILE)), api.explaining_errors("train on Vertex"):
            _run_until_done(remote, context)
    # Includes SIGTERM. If the step is killed with no signal, the job stops when its lease lapses.
    except BaseException:
        with contextlib.suppress(WganError):
            cancel(vertex, None if context.owns_root else job.work_folder)
        raise
    files.copy_folder(remote.model_folder, job.model_folder)


def cancel(vertex: VertexSettings, work_folder: str | None = None) -> list[str]:
    """Cancels the unfinished jobs of the root, or of one work folder, and returns their names."""
    with api.explaining_errors("cancel the training job"):
        jobs = _in_work_folder(_jobs_of_root(vertex, 20), work_folder)
        names = [job.name for job in jobs if _state(job) not in _FINAL]
        for name in names:
            with contextlib.suppress(exceptions.FailedPrecondition):  # It has just ended.
                api.client(vertex, "Job").cancel_custom_job(name=name, **api.retry_options(20))
    return names


def strategy(vertex: VertexSettings) -> str:
    """Returns the job's tf.distribute strategy. It is never auto, which could take a CPU."""
    if vertex.tpu:
        return "tpu"
    return "mirrored" if vertex.gpu else "single"


def _write_job(job: Job, force: bool) -> None:
    """Writes the job file, unless the same job has already failed in a way that would repeat."""
    path, failure = files.join(job.work_folder, JOB_FILE), Failure.of(job.work_folder)
    same_machine = (earlier := Job.read_if_valid(path)) is not None and earlier.machine == job.machine
    if failure and failure.lasting and same_machine and not (force or failure.wrong_build):
        raise WganError(f"{_FAILED_BEFORE} {failure.reason}")
    files.remove(files.join(job.work_folder, FAILURE_FILE))
    job.write(path)


def _run_until_done(job: Job, context: VertexJobContext) -> None:
    vertex, stalled, deadline = context.vertex, 0, time.monotonic() + 3600 * MAX_TRAINING_HOURS
    while True:
        checkpoints = files.names(files.join(job.work_folder, CHECKPOINTS_FOLDER))
        current = _find_or_create(job, context)
        _link_from_step(current.name, vertex)
        ended = _wait(current, vertex, job.work_folder, deadline)
        if _has_exported(ended, job):
            return
        if (failure := Failure.of(job.work_folder)) and failure.lasting:
            raise WganError(failure.reason)
        if _state(current) == "CANCELLING":  # An earlier attempt of this step cancelled it.
            continue
        advanced = files.names(files.join(job.work_folder, CHECKPOINTS_FOLDER)) != checkpoints
        stalled = 0 if advanced else stalled + 1
        transient = ended.error.code in _TRANSIENT_CODES or _is_stockout(ended)
        can_retry = advanced or vertex.spot or failure is not None or transient
        abandoned = _state(ended) == "SUCCEEDED"  # It saw the lease lapse, just before a retried step renewed it.
        if not abandoned and (_state(ended) != "FAILED" or _lacks_quota(ended) or not can_retry):
            raise WganError(_why_it_ended(ended, vertex))
        if stalled >= MAX_STALLED_JOBS:
            raise WganError(f"{stalled} jobs in a row made no checkpoint. {_why_it_ended(ended, vertex)}")
        cause = "its lease lapsed" if abandoned else ended.error.message
        events.note(f"The training job was interrupted ({cause}); another continues it.")


def _has_exported(custom_job: Any, job: Job) -> bool:
    return _state(custom_job) == "SUCCEEDED" and files.exists(files.join(job.model_folder, TRAINING_FILE))


@retry.Retry(retry.if_exception_type(*api.TRANSIENT), initial=1, maximum=60, timeout=OUTAGE_SECONDS)
def _find_or_create(job: Job, context: VertexJobContext) -> Any:
    """Returns the job to wait for. Creating is not safe to repeat, so each try first looks for an existing job."""
    vertex = context.vertex
    of_root = _jobs_of_root(vertex, OUTAGE_SECONDS)
    earlier = _in_work_folder(of_root, job.work_folder)
    if earlier and (_state(earlier[-1]) not in _FINAL or _has_exported(earlier[-1], job)):
        events.note(f"Reattaching to the training job {earlier[-1].name}.")
        return earlier[-1]
    if context.owns_root and any(_state(each) not in _FINAL for each in of_root):
        cancel(vertex)  # An earlier run failed to cancel these.
    return _create(job, context, _time_left(earlier, vertex, context.run_id))


def _time_left(earlier: list[Any], vertex: VertexSettings, run_id: str) -> timedelta:
    now = datetime.now(timezone.utc)
    own = [job for job in earlier if job.labels.get("wgan-run") == run_id and job.start_time]
    left = timedelta(hours=vertex.hours) - sum(((job.end_time or now) - job.start_time for job in own), timedelta())
    if left < timedelta(seconds=1):
        raise WganError(f"Training has used up vertex.hours ({vertex.hours:g}). The next run continues it.")
    return timedelta(seconds=int(left.total_seconds()))


def _create(job: Job, context: VertexJobContext, limit: timedelta) -> Any:
    from google.cloud.aiplatform_v1 import CustomJob

    vertex = context.vertex
    arguments = [*(["--self-test"] if context.flags.self_test else []), files.join(job.work_folder, JOB_FILE)]
    variables = [{"name": "WGAN_TPU", "value": vertex.tpu}] if vertex.tpu else []
    command = ["python", "-m", "wgan.trainer"]
    container = {"image_uri": vertex.job_image, "command": command, "args": arguments, "env": variables}
    request = CustomJob(
        display_name=f"{context.name}-{context.run_id}",
        job_spec={
            "worker_pool_specs": [{"machine_spec": machine(vertex), "replica_count": 1, "container_spec": container}],
            "scheduling": {"timeout": limit, "strategy": "SPOT" if vertex.spot else "STANDARD"},
            "service_account": vertex.service_account,
            "network": vertex.network,
            **_tensorboard(vertex, job.work_folder),
        },
        **api.common_fields(vertex, work=api.short_name(job.work_folder), run=context.run_id),
    )
    client = api.client(vertex, "Job")
    created = client.create_custom_job(parent=vertex.parent, custom_job=request, timeout=api.CALL_SECONDS)
    events.note(f"Training in the job {created.name}.")
    return created


def _link_from_step(name: str, vertex: VertexSettings) -> None:
    """The console links a step to the jobs in its output `gcp_resources`, as Google's own components write it."""
    if path := os.environ.get(LINK_VARIABLE):
        address = f"https://{vertex.region}-aiplatform.googleapis.com/v1/{name}"
        files.write(path, json.dumps({"resources": [{"resourceType": "CustomJob", "resourceUri": address}]}).encode())


def _tensorboard(vertex: VertexSettings, work_folder: str) -> dict[str, Any]:
    """Vertex streams the events in the output folder's logs/, which it names in AIP_TENSORBOARD_LOG_DIR."""
    if not vertex.tensorboard:
        return {}
    name = f"{vertex.parent}/tensorboards/{vertex.tensorboard}" if vertex.tensorboard.isdigit() else vertex.tensorboard
    return {"tensorboard": name, "base_output_directory": {"output_uri_prefix": work_folder}}


def machine(vertex: VertexSettings) -> dict[str, str | int]:
    if vertex.tpu:
        return machines.TPUS[vertex.tpu].machine
    if vertex.gpu is None:
        return {"machine_type": vertex.machine or machines.CPU_MACHINE}
    gpu, count = machines.GPUS[vertex.gpu], vertex.gpu_count
    kind = vertex.machine or gpu.machines[count]
    return {"machine_type": kind, "accelerator_type": gpu.accelerator, "accelerator_count": count}


def _wait(job: Any, vertex: VertexSettings, work_folder: str, deadline: float) -> Any:
    """Waits until the job ends, or until its trainer fails for good: Vertex would only restart it."""
    began, warned = time.monotonic(), False
    while _state(job) not in _FINAL or _awaits_error_code(job, work_folder):
        if time.monotonic() > deadline:
            raise WganError(
                f"Training and waiting for machines have taken {MAX_TRAINING_HOURS} hours, and Vertex cancels a step "
                "after 7 days. The next run continues it."
            )
        if _state(job) in ("QUEUED", "PENDING") and not warned and time.monotonic() - began > USUAL_QUEUE_SECONDS:
            warned = True
            events.warn(
                f"The training job {job.name} is still queued. Vertex holds a job until there are quota and machines "
                "for it: see IAM & Admin > Quotas, or cancel the run and choose another machine or vertex.region."
            )
        time.sleep(min(MAX_POLL_SECONDS, 0.2 + (time.monotonic() - began) / 10))
        job = api.client(vertex, "Job").get_custom_job(name=job.name, **api.retry_options(OUTAGE_SECONDS))
        with contextlib.suppress(OSError):
            if _state(job) not in _FINAL and (failure := Failure.of(work_folder)) and failure.lasting:
                break
    return job


def _awaits_error_code(job: Any, work_folder: str) -> bool:
    """True for a job that has just failed, if neither Vertex nor the trainer has said why yet."""
    if _state(job) != "FAILED" or job.error.code or not job.end_time or Failure.of(work_folder):
        return False
    return bool(datetime.now(timezone.utc) - job.end_time < timedelta(seconds=ERROR_CODE_SECONDS))


def _is_stockout(job: Any) -> bool:
    """True if the region had no free machine, or a Spot machine was preempted. Vertex documents no code for either."""
    return any(words in job.error.message for words in ("Resources are insufficient in region", "STOCKOUT"))


def _lacks_quota(job: Any) -> bool:
    return job.error.code == _QUOTA_CODE and not _is_stockout(job)


def _why_it_ended(job: Any, vertex: VertexSettings) -> str:
    said = f": {job.error.message.strip().rstrip('.')}" if job.error.message else ""
    if _is_stockout(job):
        advice = "The region has no such machine free. Run again later, or choose another machine or vertex.region."
    elif _lacks_quota(job):
        advice = api.MORE_QUOTA
    elif _state(job) == "SUCCEEDED":
        advice = f"It left no model, because its {lease.LEASE_FILE} had lapsed: look for warnings in this step's log."
    elif _state(job) in ("CANCELLED", "EXPIRED"):
        advice = f"If it ran out of time, raise vertex.hours from {vertex.hours:g}. The next run continues it."
    else:
        advice = api.for_new_project(said) or "Its log is in Cloud Logging. If memory ran out, lower train.batch_size."
    return f"The training job {job.name} ended as {_state(job).lower().replace('_', ' ')}{said}. {advice}"


def _jobs_of_root(vertex: VertexSettings, retry_seconds: float) -> list[Any]:
    """Returns the root's training jobs, oldest first.

    Each step of a pipeline is a custom job too, with the run's labels. Only training jobs name a work folder.
    """
    jobs = api.client(vertex, "Job").list_custom_jobs(api.of_root(vertex), **api.retry_options(retry_seconds))
    return sorted((job for job in jobs if _WORK_LABEL in job.labels), key=lambda job: job.create_time)


def _in_work_folder(jobs: list[Any], work_folder: str | None) -> list[Any]:
    return [job for job in jobs if work_folder is None or job.labels[_WORK_LABEL] == api.short_name(work_folder)]


def _state(job: Any) -> str:
    return str(job.state.name).removeprefix("JOB_STATE_")

"""Starts a training job, in a child process or on Vertex, and waits for it."""

import os
import shlex
import subprocess
import sys
from typing import Any

from wgan.components.store import attempts
from wgan.schemas.base import digest
from wgan.schemas.records.job import FAILURE_FILE, JOB_FILE, Failure, Job
from wgan.schemas.records.runs import VertexJobContext, WarmStart
from wgan.schemas.settings.sections import TrainSettings
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import LESS_MEMORY, WganError, describe_exit, with_status


def job_for(chosen: TrainSettings, attempt: attempts.Attempt, start: WarmStart | None, **fields: Any) -> Job:
    """`fields` are the job's data and its model folder."""
    origin = start.digest if start else None
    is_first = attempt.number == 0 and start is None
    return Job(
        recipe=chosen.resolved,
        work_folder=attempt.folder,
        start_from=start.folder if start else None,
        seed=chosen.seed if is_first else int(digest(chosen.seed, attempt.number, origin), 16) % 2**31,
        **chosen.model_dump(include={"minutes", "checkpoint_minutes", "strategy", "replicas", "code_folder"}),
        **fields,
    )


def train(job: Job, order: VertexJobContext | None) -> None:
    """Here, unless there is an order for Vertex. A divergence closes the attempt, so the next has a new seed."""
    try:
        if order is None:
            _run_here(job)
        else:
            from wgan.components.trainer import vertex_job

            vertex_job.run(job, order)
    except WganError:
        failure = Failure.of(job.work_folder)
        if failure and failure.diverged:
            attempts.close(job.work_folder, keep_checkpoints=True)
        raise


def _run_here(job: Job) -> None:
    path = files.join(job.work_folder, JOB_FILE)
    job.write(path)
    files.remove(files.join(job.work_folder, FAILURE_FILE))
    if "TF_CONFIG" in os.environ:
        events.note(f"On every other worker, run: python -m wgan.trainer {shlex.quote(path)}")
    command = [sys.executable, "-m", "wgan.trainer", path]
    status = subprocess.run(command, stdin=subprocess.DEVNULL, pass_fds=events.inherited_pipe(), check=False).returncode
    if status == 0:
        return
    if (failure := Failure.of(job.work_folder)) is None:
        raise WganError(
            f"The training process {describe_exit(status)}: memory or disk space may have run out. {LESS_MEMORY} "
            "The same command continues from the last checkpoint."
        )
    raise with_status(failure.reason, status)

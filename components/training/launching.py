"""Builds a training job, runs it in a child process or on Vertex, and waits for it."""

import os
import shlex
from typing import NamedTuple

from wgan.components.store import attempts, origin, other_roots, starting
from wgan.components.store.root import Root
from wgan.runtime import code, events, files, processes
from wgan.runtime.errors import LESS_MEMORY, WganError, with_status
from wgan.runtime.values import digest
from wgan.schemas.records.job import (
    BACKBONE_FILE,
    FAILURE_FILE,
    JOB_FILE,
    START_FOLDER,
    STATE_FILE,
    TRAINING_FILE,
    WEIGHTS_FILE,
    DataProfile,
    Failure,
    Job,
    Split,
    TrainingSummary,
    Weights,
)
from wgan.schemas.records.runs import ModelRef, VertexJobContext
from wgan.schemas.settings.complete import CompleteTrain
from wgan.schemas.settings.recipes import uneven_batch
from wgan.schemas.settings.vertex import VertexSettings
from wgan.trainer import probe
from wgan.trainer.backbones import weights


class UnsoundError(WganError):
    """Training diverged or collapsed."""


class Work(NamedTuple):
    """What a training is given, besides its settings."""

    profile: DataProfile
    images: str  # A hash of the training images and their labels.
    start: ModelRef | None
    abandoned: str | None = None  # If the training line goes back, the last run whose training is given up.


def choose_start(baseline: ModelRef | None, train: CompleteTrain, profile: DataProfile) -> ModelRef | None:
    """Returns the baseline if it can be continued, and else the model of train.start_from, if there is one."""
    if baseline is not None:
        obstacle = starting.obstacle(starting.SavedModel.read(baseline), train, profile.shape, bool(profile.classes))
        if obstacle is None:
            events.note(f"Continuing from {baseline.name}.")
            return baseline
        events.note(starting.fresh_start(train, obstacle))
    if other := starting.other_model(starting.read_other(train.start_from), train, profile.shape):
        events.note(f"Starting from {other.name}.")
    return other


def attempt(root: str, settings: CompleteTrain, work: Work) -> attempts.Attempt:
    """Returns the work folder for this training. The devices are not in its key, so it can resume on other ones."""
    code_hash = code.fingerprint(settings.own_sources())
    start = work.start and work.start.digest
    key = digest(work.images, work.profile, settings.resolved, settings.seed, code_hash, start, work.abandoned)
    return attempts.current(Root(root), key[:16])


def launch(
    settings: CompleteTrain,
    attempt: attempts.Attempt,
    work: Work,
    on_vertex: VertexJobContext | None,
    *,
    train: Split,
    held_out: Split,
    model_folder: str,
) -> None:
    """Trains, exports to `model_folder`, and leaves the training state and the private files in the attempt's folder.

    A divergence or a collapse closes the attempt, and raises UnsoundError.
    """
    start, profile, branch = work.start, work.profile, _branch(work, attempt)
    alarms = other_roots.alarms(start.folder, held_out, profile.shape) if start and start.transfer else ()
    for alarm in alarms:
        events.warn(alarm)
    job = Job(
        recipe=settings.resolved,
        backbone=_backbone_in(attempt.folder, settings),
        profile=profile,
        train=train,
        held_out=held_out,
        work_folder=attempt.folder,
        model_folder=model_folder,
        start_from=_start_in(attempt, start) if start else None,
        transfer=bool(start and start.transfer),
        alarms=alarms,
        images=work.images,
        branch=branch,
        seed=int(digest(settings.seed, branch), 16) % 2**31 if branch else settings.seed,
        **settings.model_dump(include={"minutes", "checkpoint_minutes", "strategy", "replicas", "code_folder"}),
    )
    try:
        if on_vertex is None:
            _run_here(job, settings.python)
        else:
            from wgan.components.cloud import vertex_job

            vertex_job.run(job, on_vertex)
    except WganError as error:
        if (failure := Failure.of(job.work_folder)) and failure.diverged:
            attempts.close(job.work_folder, keep_checkpoints=True)
            raise UnsoundError(str(error)) from error
        raise


def vertex_problems(vertex: VertexSettings, batch_size: int | None, needs_image: bool = False) -> list[str]:
    """Returns what would stop a Vertex training job. With `needs_image`, vertex.image is required in any case."""
    images = {"image": needs_image or not (vertex.tpu or vertex.trainer_image), "trainer_image": vertex.tpu}
    needed = ["project", "region", "root", *(name for name, is_needed in images.items() if is_needed)]
    missing = [f"vertex.{name}" for name in needed if getattr(vertex, name) is None]
    found = [f"Vertex needs {', '.join(missing)}: docs/vertex.md shows how to get them."] if missing else []
    if batch_size and batch_size % vertex.replicas:
        found.append(f"{uneven_batch(batch_size, vertex.replicas)}.")
    return found


def _branch(work: Work, attempt: attempts.Attempt) -> str:
    """Returns the branch that the seed is derived from. It changes only when the line goes back or repeats work."""
    start = work.start
    earlier = (
        TrainingSummary.read(files.join(start.folder, TRAINING_FILE)).branch if start and not start.transfer else ""
    )
    return digest(earlier, work.abandoned, attempt.number)[:16] if work.abandoned or attempt.number else earlier


def _backbone_in(work_folder: str, settings: CompleteTrain) -> Weights | None:
    """Copies the backbone's weights to the work folder, where a remote job or another worker can read them."""
    if (found := weights.fetch_backbone(settings)) is None:
        return None
    files.copy(found.path, path := files.join(work_folder, BACKBONE_FILE))
    return found.model_copy(update={"path": path})


def _start_in(attempt: attempts.Attempt, start: ModelRef) -> str:
    """Copies the starting weights to the work folder, so that the job does not depend on another root or run."""
    from wgan.trainer import checkpoints
    from wgan.trainer.exported import ExportedModel
    from wgan.trainer.state import by_position

    folder = files.join(attempt.folder, START_FOLDER)
    files.copy(files.join(start.folder, TRAINING_FILE), files.join(folder, TRAINING_FILE))
    if start.state:
        files.copy(start.state, files.join(folder, STATE_FILE))
    elif private := origin.private_folder(start.folder, attempt.root.path):
        files.copy(files.join(private, WEIGHTS_FILE), files.join(folder, WEIGHTS_FILE))
    else:
        generator = by_position({"generator": ExportedModel(start.folder).weights()})
        checkpoints.write(files.join(folder, WEIGHTS_FILE), generator, checkpoints.Position())
    return folder


def _run_here(job: Job, python: str | None) -> None:
    probe.require_python(python)
    path = files.join(job.work_folder, JOB_FILE)
    job.write(path)
    files.remove(files.join(job.work_folder, FAILURE_FILE))
    if "TF_CONFIG" in os.environ:
        events.note(f"On every other worker, run: python -m wgan.trainer {shlex.quote(path)}")
    # It keeps our working folder, because a user's own pipeline may have a relative root.
    if (status := processes.run("wgan.trainer", path, python=python, cwd=None)) == 0:
        return
    if failure := Failure.of(job.work_folder):
        raise with_status(failure.reason, status)
    raise processes.crash_error("train", status, f"{LESS_MEMORY} The same command continues from the last checkpoint.")

"""Submits the pipeline to Vertex, as a full run or a smoke run, and shows or cancels its jobs."""

from typing import Any

from wgan.components.cloud import api, dataflow_jobs, pipeline_jobs, vertex_job
from wgan.components.cloud.pipeline_jobs import PipelineJob
from wgan.components.images import builtin_datasets
from wgan.components.store import choosing, history
from wgan.components.store.root import Root
from wgan.components.store.run import Run
from wgan.components.store.state import RootState
from wgan.pipeline.vertex import spec, validation
from wgan.runtime import events, files
from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.values import Frozen
from wgan.schemas.records.runs import RunFlags, RunRecord, new_run_id
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.sections import Settings

SMOKE_STEPS, SMOKE_SAMPLES, SMOKE_HOURS = 1000, 1000, 1  # The most that a smoke run may have.
SMOKE_TRAINING_SHARE = 1 / 6  # Of the job's time limit. On CPUs, a large recipe would not finish its steps within it.


class VertexJob(Frozen):
    job: str
    state: str  # Vertex's state in lower case, or "not sent" for a dry run.
    url: str
    steps: dict[str, str] = {}  # noqa: RUF012 - pydantic copies it.
    error: str | None = None
    run: RunRecord | None = None
    plan: dict[str, str] | None = None  # What a dry run would have rented, and for how long.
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
        After a dry run, `plan` has the machines, the steps and the most hours, and `request` what would have been sent.
        A job that fails sets `failed`, and does not raise.

    Raises:
        SettingsError: The settings do not suit Vertex.
        LockedError: Another job is using vertex.root.
        WganError: Vertex cannot be reached, or refuses the job.

    Example:
        job = pipeline.vertex_submit(pipeline.load_settings(), smoke=True, wait=True)
        print(job.state, job.url)
    """
    if smoke and not dry_run:
        settings = _with_real_networks(settings)
    remote = validation.require(_for_smoke_run(settings) if smoke else settings)
    flags = RunFlags(force=force or smoke, reset=reset or smoke, accept_data=accept_data, self_test=smoke)
    job_id = f"wgan-{remote.name[:60]}-{new_run_id()}"
    url = pipeline_jobs.page(remote.vertex, job_id)
    if dry_run:
        fields = pipeline_jobs.as_fields(spec.job_request(remote, flags))
        return VertexJob(job=job_id, state="not sent", url=url, plan=_plan(remote), request=fields)
    pipeline_jobs.require_root_is_free(remote.vertex)
    request = spec.job_request(remote, flags)
    if smoke:
        files.copy(builtin_datasets.locate("sample:digits"), remote.data.source[0])
    job = pipeline_jobs.create(remote.vertex, request, job_id)
    if wait:
        events.note(f"Following {url}. Ctrl-C stops only the waiting.")
        job = pipeline_jobs.follow(remote.vertex, job)
    return _describe(remote, job)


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
    if not pipeline_jobs.is_over(found):
        pipeline_jobs.cancel(remote.vertex, found.id)
    root = Root(remote.root)
    record = next(history.newest_first(root), None)
    if record and record.job == found.id:  # Otherwise any training job belongs to a later run.
        for cancelled in vertex_job.cancel(remote.vertex):
            events.note(f"Cancelled the training job {cancelled}.")
        Run(root, remote.destination, record).fail("It was cancelled. The next run carries on.")
    if pipeline_jobs.DATAFLOW_LABEL in found.labels:
        for cancelled in dataflow_jobs.cancel(remote.vertex, found.id):
            events.note(f"Cancelled the Dataflow job {cancelled}.")
    return _describe(remote, pipeline_jobs.get(remote.vertex, found.id))


def _plan(settings: Settings) -> dict[str, str]:
    vertex, train = settings.vertex, settings.train
    chips = vertex.tpu or (f"{vertex.gpu_count} x {vertex.gpu}" if vertex.gpu else "CPUs")
    steps = f"{train.written['steps']:,}" if "steps" in train.written else "those that the root keeps, or chooses"
    plan = {
        "Training on": f"{chips}, in {vertex_job.machine(vertex)['machine_type']}{', Spot' if vertex.spot else ''}",
        "Steps": f"{steps}, or what fits in {train.minutes:g} minutes" if train.minutes else steps,
        "Training is billed for": f"at most {vertex.hours:g} hours (vertex.hours)",
        "The other steps": f"{vertex.step_cpus} CPUs and {vertex.step_memory_gb} GB each, one of them during training",
    }
    if vertex.evaluator_gpu:
        plan["Scoring on"] = vertex.evaluator_gpu
    if vertex.dataflow:
        plan["Reading on"] = f"up to {vertex.dataflow_workers} x {vertex.dataflow_machine}"
    if vertex.deploy:
        plan["The endpoint"] = f"1 to {vertex.deploy_replicas} x {vertex.deploy_machine}, billed until it is undeployed"
    return plan


def _with_real_networks(settings: Settings) -> Settings:
    """Fills in what a full run would use, so that a smoke run does not choose it for the digits.

    The user's images are read only if they decide something, since a smoke run may come before they are in a bucket.
    """
    state = RootState.read(settings.on_vertex())
    if not (state.keeps_choices or any(map(settings.leaves_out, ("data.size", "data.channels", "train.recipe")))):
        return settings
    complete = choosing.complete(validation.require(settings), state)
    recipe = {name: getattr(complete.train.resolved, name.removeprefix("train.")) for name in choosing.TRAINING}
    return CompleteSettings.of(complete, recipe)


def _for_smoke_run(settings: Settings) -> Settings:
    """Returns the settings of a short run on digits, in a root of its own, with the user's recipe and machines.

    It compiles the same training step as a full run, and cannot touch the user's model.
    """
    root, hours = settings.vertex.root and f"{settings.vertex.root}/smoke", min(SMOKE_HOURS, settings.vertex.hours)
    data = settings.data.model_dump(include={"size", "channels", "conditional"})
    data |= {"source": f"{root or 'gs://unset'}/digits.npz", "holdout": 0.2}
    steps = min(SMOKE_STEPS, settings.train.written.get("steps", SMOKE_STEPS))
    samples = min(SMOKE_SAMPLES, settings.evaluate.samples)
    changes: dict[str, dict[str, Any]] = {
        "train": {"steps": steps, "minutes": 60 * hours * SMOKE_TRAINING_SHARE, "start_from": None},
        # The limits on the scores were chosen for the user's own images.
        "evaluate": {"samples": samples, "max_fid": None, "max_wasserstein": None},
        "vertex": {"root": root, "registry": False, "deploy": False, "hours": hours},
    }
    written = settings.model_dump(exclude_unset=True)
    sections = {name: written.get(name, {}) | changed for name, changed in changes.items()}
    return Settings.model_validate({"name": f"{settings.name[:57]}-smoke", "data": data, **sections})


def _find_job(settings: Settings, job_id: str | None, running: bool = False) -> tuple[Settings, PipelineJob]:
    """Returns the settings of the job's root, which may be that of the smoke runs, and the job."""
    remote, smoke = settings.on_vertex(), _for_smoke_run(settings).on_vertex()
    if job_id is None:
        recent = [each for root in (remote, smoke) for each in pipeline_jobs.recent(root.vertex)]
        if not recent:
            raise WganError(f"No job has used {remote.root} yet: start one with `wgan vertex submit`.")
        active = [each for each in recent if running and not pipeline_jobs.is_over(each)]
        if len(active) > 1:
            names = " and ".join(each.id for each in active)
            raise SettingsError(f"The jobs {names} are running: name the one to cancel.")
        job_id = max(active or recent, key=lambda each: each.created).id
    job = pipeline_jobs.get(remote.vertex, job_id)
    return (smoke if job.labels.get(api.ROOT_LABEL) == api.root_label(smoke.vertex) else remote), job


def _describe(settings: Settings, job: PipelineJob) -> VertexJob:
    record = None
    if pipeline_jobs.is_over(job):
        try:
            run = Run.of_job(Root(settings.root), settings.destination, job.id)
            record = run.record if run else None
        except (OSError, WganError) as error:
            events.warn(f"The run's record cannot be read ({error}): check your access to {settings.root}.")
    url = pipeline_jobs.page(settings.vertex, job.id)
    return VertexJob(job=job.id, state=job.state, url=url, steps=job.steps, error=job.error, run=record)

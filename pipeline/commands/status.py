"""Says what a root serves and whether its runs are healthy and on time, and lists its past runs and versions."""

import shutil
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, timezone

from wgan.components.gate import checks
from wgan.components.store import attempts, choosing, lock, planning, surveying, versions
from wgan.components.store.history import read_all
from wgan.components.store.root import Root
from wgan.components.store.state import RootState
from wgan.pipeline.schedule import schedulers
from wgan.runtime import files
from wgan.runtime.errors import WganError
from wgan.runtime.values import Frozen
from wgan.schemas.records.job import JOB_FILE, SAMPLES_FOLDER, Job, log_rows
from wgan.schemas.records.runs import Card, RunRecord, start_time
from wgan.schemas.settings import cron
from wgan.schemas.settings.sections import Settings

STUCK_AFTER = timedelta(days=1)  # How long a run may keep the next one waiting.
FULL_DISK_BYTES = 16 << 20
REFUSALS_TO_WARN = 3


class Progress(Frozen):
    step: int
    steps: int
    seconds_left: float | None  # Training time only. None until a row has been logged.
    samples: str | None  # The latest sheet.


class Status(Frozen):
    ok: bool
    problems: tuple[str, ...]
    version: int | None
    running: bool
    held: bool
    overdue: bool
    runs_without_push: int
    next_time: str | None
    last: RunRecord | None  # The last run that has ended.
    warnings: tuple[str, ...] = ()
    training: Progress | None = None  # The progress of the current run, once it has started training.


class History(Frozen):
    """`runs` and `versions` are newest first."""

    runs: tuple[RunRecord, ...]
    versions: tuple[Card, ...]
    withdrawn: tuple[int, ...]
    running: str | None


def status(settings: Settings) -> Status:
    """Reports which version is served, and whether the runs are healthy and on time.

    Args:
        settings: The settings, from `load_settings`. For the root on Vertex, pass `settings.on_vertex()`.

    Returns:
        The status, with `ok`, `problems`, the served `version`, and the record of the `last` run that ended. While a
        run trains, `training` has its step and the time left. A failed or overdue run is listed in `problems`, and does
        not raise.

    Raises:
        WganError: The root's records or schedule cannot be read, or Vertex cannot be reached.

    Example:
        status = pipeline.status(pipeline.load_settings())
        print(status.version if status.ok else status.problems)
    """
    state, now, problems = RootState.read(settings), datetime.now(timezone.utc), []
    root, runs, champion = state.root, state.runs, state.champion
    running = _running_id(settings, runs)
    ended = [run for run in runs if run.run_id != running]
    if ended and ended[0].outcome == "failed":
        problems.append(f"The last run failed. {ended[0].reason}")
    if not files.is_remote(root.path) and shutil.disk_usage(files.nearest_folder(root.path)).free < FULL_DISK_BYTES:
        problems.append(f"The disk of {root.path} is full, which stops runs: try `wgan clean --cache`.")
    try:
        if state.served() is None and (refused := next((run for run in ended if run.outcome == "kept"), None)):
            problems.append(f"Nothing is served, because the last model was not pushed. {refused.reason}")
        _require_ready(state, settings)
    except WganError as error:
        if str(error) not in "".join(problems):  # The last run may have failed for this reason.
            problems.append(str(error))
    if not files.is_remote(root.path) and (problem := schedulers.CronScheduler(settings).problem()):
        problems.append(problem)
    warnings = list(_lasting_refusals(ended))
    if settings.is_on_vertex and champion and not _job_is_running(settings, runs):
        from wgan.components.cloud import deployment

        if problem := deployment.problem(settings, champion.version.number):
            (warnings if settings.vertex.deploy is None else problems).append(problem)
        if settings.vertex.deploy is None and (problem := deployment.withdrawn_problem(settings)):
            problems.append(problem)
    due = _due(settings, runs)
    grace = timedelta(minutes=settings.schedule.grace_minutes) + (STUCK_AFTER if running else timedelta())
    overdue = due is not None and now > due + grace
    if overdue:
        stuck = f"run {running} is still going, and may be stuck"
        advice = stuck if running else "look at `wgan schedule show`, and its log"
        problems.append(f"The run of {due:%Y-%m-%d %H:%M %Z} is overdue: {advice}.")
    pushing = champion.card.run_id if champion else None
    pushes = (place for place, run in enumerate(ended) if run.outcome == "pushed" or run.run_id == pushing)
    return Status(
        ok=not problems,
        problems=tuple(problems),
        version=champion.version.number if champion else None,
        running=running is not None,
        held=state.on_hold,
        overdue=overdue,
        runs_without_push=next(pushes, len(ended)),
        next_time=due.isoformat() if due else None,
        last=ended[0] if ended else None,
        warnings=tuple(warnings),
        training=_progress(root, running) if running else None,
    )


def history(settings: Settings) -> History:
    """Lists the root's runs and the versions that are kept.

    Args:
        settings: The settings, from `load_settings`. For the root on Vertex, pass `settings.on_vertex()`.

    Returns:
        The history. `runs` has the runs' records and `versions` has the versions' cards, both newest first. `withdrawn`
        has the versions that rollbacks withdrew, and `running` is the id of the run under way, or None.

    Raises:
        WganError: A record cannot be read, a newer wgan-pipeline wrote the root, or Vertex cannot be reached.

    Example:
        for run in pipeline.history(pipeline.load_settings()).runs:
            print(run.run_id, run.outcome)
    """
    runs, cards = tuple(read_all(Root(settings.root))), versions.cards(settings.destination)
    withdrawn = versions.withdrawn_numbers(settings.destination, cards)
    return History(runs=runs, versions=tuple(cards.values()), withdrawn=withdrawn, running=_running_id(settings, runs))


def _require_ready(state: RootState, written: Settings) -> None:
    """Raises if the training line cannot go on, taking the images to be those of the last. It reads no image."""
    layout = choosing.kept(state, written) or state.layout
    if layout and state.head and (last := state.head[0].fingerprints):
        planning.require_sound_line(state, surveying.fingerprints(choosing.apply(layout, written), last.data))
    planning.require_model_to_continue(state, written.train.warm_start)


def _lasting_refusals(runs: Sequence[RunRecord]) -> Iterator[str]:
    verdicts = [run.failed_checks for run in runs if run.has_model]
    for check in verdicts[0] if verdicts else ():
        count = next((place for place, failed in enumerate(verdicts) if check not in failed), len(verdicts))
        if count >= REFUSALS_TO_WARN and (remedy := checks.lasting_remedy(check)):
            yield f"The last {count} models were refused by {check}, which more training cannot fix: {remedy}."


def _running_id(settings: Settings, runs: Sequence[RunRecord]) -> str | None:
    """Returns the id of the run in progress, if any. An unfinished record may also be that of a killed run."""
    if not runs or runs[0].finished:
        return None
    if runs[0].job is None:
        return runs[0].run_id if lock.is_held(Root(settings.root)) else None
    return runs[0].run_id if _job_is_running(settings, runs) else None


def _job_is_running(settings: Settings, runs: Sequence[RunRecord]) -> bool:
    """Whether the last run's Vertex job is still going. It may be deploying after its record is finished."""
    from wgan.components.cloud import pipeline_jobs

    job = runs[0].job if runs else None
    return job is not None and not pipeline_jobs.is_over(pipeline_jobs.get(settings.vertex, job))


def _due(settings: Settings, runs: Sequence[RunRecord]) -> datetime | None:
    """Returns when the next run is due: by the applied schedule if there is one, and else by schedule.cron."""
    is_local, wanted = not files.is_remote(settings.root), settings.schedule
    applied = schedulers.of(settings, is_local).applied() if is_local or settings.is_on_vertex else None
    # If a scheduled time falls during a run, Vertex skips it, while the local schedule runs it afterwards.
    starts = [start_time(run.run_id if is_local else run.ended or run.run_id) for run in runs[:1]]
    if applied:
        since = max([*starts, datetime.fromtimestamp(applied.since, timezone.utc)])
        return None if applied.paused else next(cron.times_after(applied.cron, applied.timezone, since))
    # With vertex.root set, schedule.cron is meant for Vertex, unless the local root has a schedule.json too.
    applies = not is_local or settings.vertex.root is None or files.exists(Root(settings.root).schedule)
    if not (wanted.cron and starts and applies):
        return None
    return next(cron.times_after(wanted.cron, wanted.timezone, starts[0]))


def _progress(root: Root, run_id: str) -> Progress | None:
    """Returns None before the run's training has begun, and for a user who may not read its folder."""
    try:
        folder = next((each for each in attempts.newest_first(root) if attempts.last_run(each) == run_id), None)
        if folder is None or (job := Job.read_if_valid(files.join(folder, JOB_FILE))) is None:
            return None
        rows, names = log_rows(folder), files.names(files.join(folder, SAMPLES_FOLDER))
    except PermissionError:
        return None
    sheets = [files.join(folder, SAMPLES_FOLDER, name) for name in sorted(names) if name.endswith(".png")]
    step, left = int(rows[-1]["step"]) if rows else 0, None
    if step:
        left = (job.recipe.steps - step) * rows[-1]["seconds"] / step
        left = min(left, max(0.0, 60 * job.minutes - rows[-1]["seconds"])) if job.minutes else left
    return Progress(step=step, steps=job.recipe.steps, seconds_left=left, samples=sheets[-1] if sheets else None)

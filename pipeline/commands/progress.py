"""How far the training of a run has come, from the files in its work folder."""

from wgan.components.store import attempts
from wgan.components.store.root import Root
from wgan.runtime import files
from wgan.runtime.values import Frozen
from wgan.schemas.records.job import JOB_FILE, SAMPLES_FOLDER, Job, log_rows


class Progress(Frozen):
    step: int
    steps: int
    seconds_left: float | None  # Training time only. None until a row has been logged.
    samples: str | None  # The latest sheet.


def of_run(root: Root, run_id: str) -> Progress | None:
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

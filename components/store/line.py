"""The state of the root's training line, read from the runs' records. Every run extends it, whatever the gate said."""

import itertools
from collections.abc import Collection, Iterator

from wgan.components.store import history, origin
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.runtime import files
from wgan.schemas.records.job import STATE_FILE, TRAINING_FILE, TrainingSummary
from wgan.schemas.records.runs import Condition, Fingerprints, LineEnd, RunRecord

MAX_UNSOUND_RUNS = 2
YOUNG_STEPS = 1000  # A line with fewer steps may lack variety only because it has barely trained.


def condition(failed_checks: Collection[str], total_steps: int) -> Condition:
    """Returns the line's condition after a candidate, given the gate's checks that it failed."""
    faults = {"finite", "critic_alive", "no_copying", *(["no_collapse"] if total_steps >= YOUNG_STEPS else [])}
    return "unsound" if faults.intersection(failed_checks) else "worse" if "no_loss" in failed_checks else "sound"


def ends(root: Root) -> Iterator[tuple[RunRecord, LineEnd]]:
    """Yields the runs that finished training, newest first, each with where it left the line."""
    return ((record, record.line) for record in history.newest_first(root) if record.line)


def left_serving(record: RunRecord, champion: ServedVersion | None) -> bool:
    """Whether `champion` is still the version that was served when the run ended. A rollback changes the number."""
    served = (champion.version.number, champion.version.digest) if champion else (None, None)
    return (record.version, record.served_digest) == served


def state_digest(model_folder: str) -> str:
    """Returns the hash of the training state that was saved with a model, or "" if none was saved."""
    return TrainingSummary.read(files.join(model_folder, TRAINING_FILE)).state_digest


def whole_state(root: Root, run_id: str, model_folder: str) -> str | None:
    """Returns the file of a model's training state, if the run that made the model still has it, undamaged."""
    return origin.run_file(root, run_id, STATE_FILE, state_digest(model_folder))


def obstacle(root: Root, champion: ServedVersion | None, now: Fingerprints) -> str | None:
    """Returns why no run should train: the last runs were unsound, and nothing has changed since.

    If `now.data` is empty, the images are taken to be the same.
    """

    def counts(record: RunRecord, end: LineEnd) -> bool:
        then = record.fingerprints
        same = then is not None and (then.settings, then.code) == (now.settings, now.code)
        return end.condition == "unsound" and same and left_serving(record, champion)

    last = list(itertools.islice(ends(root), MAX_UNSOUND_RUNS))
    if len(last) < MAX_UNSOUND_RUNS or not all(counts(*each) for each in last):
        return None
    latest, _ = last[0]
    if now.data and latest.fingerprints != now:
        return None
    return (
        f"The last {MAX_UNSOUND_RUNS} trainings went wrong, so no run trains until the images or a setting change. "
        f"The last one said: {latest.reason}"
    )

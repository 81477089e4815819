"""The state of the root's training line, read from the runs' records. Every run extends it, whatever the gate said."""

import itertools
import posixpath
from collections.abc import Collection, Iterator

from wgan.components.store import history
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.schemas.records.job import STATE_FILE, TRAINING_FILE, TrainingSummary
from wgan.schemas.records.runs import Condition, Fingerprints, LineEnd, RunRecord
from wgan.schemas.support import files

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


def place_now(root: Root, record: RunRecord, path: str) -> str:
    """Returns where a file of a run's artifacts is today. A local root may have been moved since the run."""
    if record.job is None and record.artifacts and path.startswith(record.artifacts):
        return files.join(root.artifacts, record.run_id) + path.removeprefix(record.artifacts)
    return path


def run_of(root: Root, served: ServedVersion) -> RunRecord | None:
    """Returns the record of the run that made a version, unless it is gone or damaged."""
    return RunRecord.read_if_valid(root.record(served.card.run_id))


def whole_state(root: Root, record: RunRecord | None, model_folder: str) -> str | None:
    """Returns the file of a model's training state, if the run that made the model still has it, undamaged.

    It is in that run's Model artifact, outside what is served.
    """
    if record and record.model:
        paths = [files.join(posixpath.dirname(place_now(root, record, record.model)), STATE_FILE)]
    elif record and record.artifacts and files.is_folder(folder := place_now(root, record, record.artifacts)):
        # The run was killed between its push and its record.
        paths = [files.join(folder, name) for name in files.walk(folder) if name.endswith(f"/{STATE_FILE}")]
    else:
        return None
    wanted = state_digest(model_folder)
    return next((path for path in paths if files.exists(path) and files.sha256(path) == wanted), None)


def obstacle(root: Root, champion: ServedVersion | None, now: Fingerprints) -> str | None:
    """Returns why no run should train, if the last runs were unsound with the same settings and code."""

    def counts(record: RunRecord, end: LineEnd) -> bool:
        then = record.fingerprints
        same = then is not None and (then.settings, then.code) == (now.settings, now.code)
        return end.condition == "unsound" and same and left_serving(record, champion)

    last = list(itertools.islice(ends(root), MAX_UNSOUND_RUNS))
    if len(last) < MAX_UNSOUND_RUNS or not all(counts(*each) for each in last):
        return None
    return (
        f"The last {MAX_UNSOUND_RUNS} trainings went wrong, so no run trains until a setting is changed. If you change "
        f"the images instead, run once with --force. The last one said: {last[0][0].reason}"
    )

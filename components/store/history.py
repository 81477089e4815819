"""The record of every run, one file each."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

from wgan.components.store import versions
from wgan.components.store.root import Root
from wgan.schemas.records.runs import RunRecord, new_run_id
from wgan.schemas.settings.operation import RunOutcome
from wgan.schemas.support import code, events, files
from wgan.schemas.support.errors import DamagedError, WganError


def write(root: Root, record: RunRecord) -> None:
    record.write(root.record(record.run_id))


def begin(root: Root, run_id: str, artifacts: str | None, log: str | None = None, job: str | None = None) -> RunRecord:
    record = RunRecord(
        run_id=run_id,
        outcome="failed",
        reason="The run was killed, or its machine stopped. The next run carries on.",
        finished=False,
        exit_status=1,
        code_version=code.version(),
        artifacts=artifacts,
        log=log,
        job=job,
    )
    write(root, record)
    return record


def finish(root: Root, run_id: str, outcome: RunOutcome, reason: str, **fields: Any) -> RunRecord:
    """Completes the record that the run began with."""
    begun = find(root, run_id)
    ending = {"run_id": run_id, "outcome": outcome, "reason": reason, "finished": True, "exit_status": 0}
    record = RunRecord(**{**dict(begun or {}), **ending, "ended": new_run_id(), **fields})
    write(root, record)
    return record


def fail(root: Root, run_id: str, destination: str, step: str, cause: str, exit_status: int = 1) -> RunRecord:
    served = None
    with contextlib.suppress(WganError, OSError):  # An unreadable champion may be the very cause.
        served = versions.champion(destination)
    reason = f"{step}: {cause}" if step else cause
    fields = versions.record_fields(served)
    return finish(root, run_id, "failed", reason, failed_step=step or None, exit_status=exit_status, **fields)


def of_job(root: Root, job: str) -> RunRecord | None:
    """Returns a Vertex job's record. It is among the last few, since runs do not overlap."""
    return next((record for record in itertools.islice(newest_first(root), 10) if record.job == job), None)


def highest_version(root: Root) -> int:
    return max((record.version or 0 for record in newest_first(root)), default=0)


def waiting_candidates(root: Root, champion: versions.ServedVersion) -> Iterator[RunRecord]:
    """Yields the runs, newest first, whose model was not pushed over this champion but is worth continuing."""
    for record in newest_first(root):
        if record.outcome == "pushed":
            return
        against = (record.version, record.served_digest) == (champion.version.number, champion.version.digest)
        if against and record.model and record.is_worth_continuing:
            yield record


def find(root: Root, run_id: str) -> RunRecord | None:
    path = root.record(run_id)
    return RunRecord.read(path) if files.exists(path) else None


def newest_first(root: Root) -> Iterator[RunRecord]:
    for name in reversed(files.names(root.history)):
        if re.fullmatch(r"[\d-]+\.json", name):
            try:
                yield RunRecord.read(path := files.join(root.history, name))
            except DamagedError:
                _warn_of_damage(path)


@functools.cache
def _warn_of_damage(path: str) -> None:
    events.warn(f"{path} is damaged, and its run is left out of the history: restore or remove it.")

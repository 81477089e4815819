"""A run's record on any runner: the run begins, and then finishes or fails. Steps never write the record themselves."""

import itertools
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from wgan.components.gate import summary
from wgan.components.store import attempts, history, versions
from wgan.components.store.root import Root
from wgan.runtime import code, events, files
from wgan.runtime.errors import WganError, describe
from wgan.schemas.records.runs import RunRecord, new_run_id

# A step ends the run by writing its record to this file, in one of its outputs. It does so also for a failure that it
# has more to say about than a message, because TFX deletes the outputs of a step that raises.
OUTCOME_FILE = "outcome.json"
KILLED = "The run was killed, or its machine stopped. The next run carries on."
_SINCE_THE_START = {"run_id", "code_version", "artifacts", "log", "job"}


def failure(reason: str, exit_status: int = 1, **fields: Any) -> RunRecord:
    """Returns the record of a run that has failed just now."""
    return RunRecord(run_id=new_run_id(), outcome="failed", reason=reason, exit_status=exit_status, **fields)


def raise_if_failed(outputs: Iterable[str]) -> None:
    """Each runner calls this with the folders of a step's output artifacts, so that no later step runs."""
    if (outcome := _outcome_in(outputs)) and outcome.outcome == "failed":
        raise WganError(outcome.reason)


def _outcome_in(folders: Iterable[str]) -> RunRecord | None:
    paths = filter(files.exists, (files.join(folder, OUTCOME_FILE) for folder in folders))
    return next(map(RunRecord.read, paths), None)


@dataclass
class Run:
    root: Root
    destination: str | None  # None if the settings cannot be read.
    record: RunRecord
    seconds: dict[str, float] = field(default_factory=dict)  # The time of each step that this process saw finish.

    @classmethod
    def begin(cls, root: Root, destination: str | None, job: str | None = None, artifacts: str | None = None) -> "Run":
        """Writes the record as failed, so that a run that is killed leaves one too.

        On Vertex, `job` is the pipeline job, and `artifacts` the folder that Vertex has given it.
        """
        record = failure(KILLED, finished=False, code_version=code.VERSION, job=job, artifacts=artifacts)
        history.write(root, record)
        return cls(root, destination, record)

    @classmethod
    def of_job(cls, root: Root, destination: str, job: str) -> "Run | None":
        """Returns a Vertex job's run. It is among the last few, since runs do not overlap."""
        recent = itertools.islice(history.newest_first(root), 10)
        return next((cls(root, destination, record) for record in recent if record.job == job), None)

    @property
    def id(self) -> str:
        return self.record.run_id

    def start_local_graph(self) -> None:
        """Records where the steps will write, so that retention finds those files however the run ends."""
        places = {"artifacts": files.join(self.root.artifacts, self.id), "log": self.root.log(self.id)}
        self._write(self.record.model_copy(update=places))

    def finish_step(self, outputs: Iterable[str]) -> None:
        """Finishes the run if one of these folders, which are a step's output artifacts, holds its outcome."""
        if outcome := _outcome_in(outputs):
            self.finish(outcome)

    def finish(self, result: RunRecord) -> None:
        """Completes the record. After a verdict, it also keeps the report, and ends the training attempt."""
        fields = {**self.record.model_dump(include=_SINCE_THE_START), "seconds": self.seconds, "ended": new_run_id()}
        if result.outcome == "failed":
            fields |= versions.record_fields(self._still_served())
        if result.failed_step:
            fields["reason"] = f"{result.failed_step}: {result.reason}"
        result = result.model_copy(update=fields)
        self._write(result.model_copy(update=self._keep_report(result) if result.has_model else {}))
        if result.has_model:
            for folder in attempts.newest_first(self.root):
                if attempts.last_run(folder) == self.id:
                    attempts.close(folder)

    def fail(self, cause: str, step: str = "", exit_status: int = 1) -> None:
        """Records a failure, unless the run has an outcome already.

        On Vertex, another step may have failed first. A step that is stopped just after a push has still pushed.
        """
        self.record = history.find(self.root, self.id) or self.record
        if not self.record.finished and (folder := self.record.artifacts) and files.is_folder(folder):
            found = (name for name in files.walk(folder) if name.endswith(f"/{OUTCOME_FILE}"))
            self.finish_step(files.join(folder, posixpath.dirname(name)) for name in found)
        if not self.record.finished:
            self.finish(failure(cause, exit_status, failed_step=step or None))

    def _still_served(self) -> versions.ServedVersion | None:
        try:
            return versions.champion(self.destination) if self.destination else None
        except (WganError, OSError):  # An unreadable champion may be why the run failed.
            return None

    def _keep_report(self, result: RunRecord) -> dict[str, str]:
        """Copies the report and the samples out of the artifacts, and returns the record's fields that name them."""
        try:
            files.copy(str(result.report), report := self.root.report(self.id))
            files.write(report, summary.leading(files.read(report), result))
            files.copy(str(result.samples), self.root.samples(self.id))
        except OSError as error:  # The verdict stands, and a push may have been made.
            events.warn(f"The report stays in {result.report}, until the next run that trains ({describe(error)}).")
            return {}
        return {"report": self.root.report(self.id), "samples": self.root.samples(self.id)}

    def _write(self, record: RunRecord) -> None:
        history.write(self.root, record)
        self.record = record

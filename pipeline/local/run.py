"""A local run. The graph runs in a child process, which keeps the libraries' noise and settings out of the caller's."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO

from wgan.components.finish import webhook
from wgan.components.store import history, lock, retention, versions
from wgan.components.store.root import Root
from wgan.components.survey import changes, planning
from wgan.pipeline.commands import check
from wgan.schemas.records.runs import RunFlags, RunRecord, new_run_id
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events, files, processes
from wgan.schemas.support.errors import SettingsError, WganError, exit_status, explain
from wgan.schemas.support.events import Event, Listener

INTERRUPTED = "It was interrupted. The same command continues from the last checkpoint."


@dataclass
class _Progress:
    """What the events of a run have said so far."""

    listener: Listener | None
    seconds: dict[str, float] = field(default_factory=dict)
    step: str = ""
    failure: Event | None = None

    def follow(self, lines: IO[bytes]) -> None:
        """Reads events, and passes them to the listener, until every process of the run has closed the pipe."""
        for line in lines:
            self.note(Event.model_validate_json(line))

    def note(self, event: Event) -> None:
        if event.kind == "failed":
            self.failure = self.failure or event
        elif event.kind == "started":
            self.step = event.step
        elif event.kind == "finished":
            self.seconds[event.step], self.step = round(event.seconds, 2), ""
        if self.listener:
            self.listener(event)

    def fail(self, text: str) -> Event:
        """Records a failure of the current step, unless there was an earlier one. Returns the first failure."""
        self.failure = self.failure or Event(kind="failed", step=self.step, text=text)
        return self.failure


def run(
    settings: Settings,
    *,
    force: bool = False,
    reset: bool = False,
    accept_data: bool = False,
    on_event: Listener | None = None,
) -> RunRecord:
    """Run the pipeline on BeamDagRunner. A run that fails returns its record; one that cannot start raises."""
    if not os.path.isabs(settings.root):
        raise SettingsError(
            f"root is {settings.root}, but a local run keeps an SQLite file there: use a local folder's absolute path."
        )
    root, flags = Root(settings.root), RunFlags(force=force, reset=reset, accept_data=accept_data)
    with webhook.reporting_errors(settings), lock.held(root):
        try:
            record = _run_and_record(settings, flags, _Progress(on_event))
        finally:
            with contextlib.suppress(KeyboardInterrupt):  # The run has its outcome, and the next one cleans up.
                retention.after_run(settings)
    webhook.send(settings, record)
    return record


def _run_and_record(settings: Settings, flags: RunFlags, progress: _Progress) -> RunRecord:
    root, run_id = Root(settings.root), new_run_id()
    begun = history.begin(root, run_id, files.join(root.artifacts, run_id), log=root.log(run_id))
    try:
        check.preflight(settings)
        began = time.monotonic()
        unchanged = not (flags.force or flags.reset) and _nothing_changed(settings, run_id)
    except (WganError, OSError, KeyboardInterrupt) as error:
        history.write(root, begun.model_copy(update={"log": None}))
        cause = INTERRUPTED if isinstance(error, KeyboardInterrupt) else explain(error)
        return history.fail(root, run_id, settings.destination, "Check", cause, exit_status(error))
    if unchanged:
        progress.note(Event(kind="started", step="Survey"))
        progress.note(Event(kind="finished", step="Survey", seconds=time.monotonic() - began))
        history.write(root, begun.model_copy(update={"log": None, "artifacts": None, "seconds": progress.seconds}))
        return changes.finish_unchanged(root, run_id, versions.champion(settings.destination))
    arguments = {"settings": settings.without_secrets().model_dump(), "run_id": run_id, "flags": flags.model_dump()}
    with _child(arguments, root.log(run_id)) as (child, lines):
        try:
            progress.follow(lines)
        except KeyboardInterrupt:
            progress.fail(INTERRUPTED)
            # On SIGTERM the trainer saves a checkpoint. A second interrupt stops waiting for that.
            with contextlib.suppress(KeyboardInterrupt, ProcessLookupError):
                os.killpg(child.pid, signal.SIGTERM)
                progress.listener = None  # The terminal may be gone.
                progress.follow(lines)
    record = history.find(root, run_id) or begun
    if not record.finished:
        failure = progress.fail(str(processes.crash_error("run the pipeline", child.returncode)))
        record = history.fail(root, run_id, settings.destination, failure.step, failure.text, failure.exit_status)
    record = record.model_copy(update={"seconds": progress.seconds})
    history.write(root, record)
    return record


def _nothing_changed(settings: Settings, run_id: str) -> bool:
    """Asks what Survey would, which saves starting TFX. Any problem is left for Survey to report."""
    try:
        champion = versions.champion(settings.destination)
        planning.require_served(Root(settings.root), champion, settings.destination)
        planning.champion_competes(champion, settings, reset=False)
        return changes.nothing_changed(settings, run_id, champion)
    except (WganError, OSError):
        return False


@contextlib.contextmanager
def _child(arguments: Mapping[str, object], log_path: str) -> Iterator[tuple[subprocess.Popen[bytes], IO[bytes]]]:
    """Yields the child and the pipe of its events. The child leads a process group, which is killed at the end."""
    files.make_folder(os.path.dirname(log_path))
    reading, writing = os.pipe()
    with open(log_path, "ab") as log, open(reading, "rb") as lines:
        with open(writing, "wb"):
            child = processes.start(
                "wgan.pipeline.local.child",
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env={**os.environ, events.PIPE_VARIABLE: str(writing)},
                pass_fds=[writing],
                start_new_session=True,
            )
        with child:
            try:
                assert child.stdin is not None
                child.stdin.write(json.dumps(arguments).encode() + b"\n")
                child.stdin.flush()
                yield child, lines
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)

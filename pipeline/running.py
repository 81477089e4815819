"""A local run. The graph runs in a child process, which keeps the libraries' noise and settings out of the caller's."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

from wgan.components.store import history, lock, versions
from wgan.components.store.root import Root
from wgan.schemas import events, files
from wgan.schemas.errors import SettingsError, WganError, ending
from wgan.schemas.events import Event, Listener
from wgan.schemas.runs import RunRecord, new_run_id
from wgan.schemas.settings import Settings

CHILD = [sys.executable, "-m", "wgan.pipeline.child"]


@dataclass
class _Progress:
    listener: Listener | None
    seconds: dict[str, float] = field(default_factory=dict)
    step: str = ""
    failure: Event | None = None

    def follow(self, lines: IO[bytes]) -> None:
        """Until every process of the run has closed the pipe."""
        for line in lines:
            event = Event.model_validate_json(line)
            if event.kind == "failed":
                self.failure = self.failure or event
            elif event.kind == "started":
                self.step = event.step
            elif event.kind == "finished":
                self.seconds[event.step], self.step = round(event.seconds, 2), ""
            if self.listener:
                self.listener(event)

    def fail(self, text: str) -> None:
        self.failure = self.failure or Event(kind="failed", step=self.step, text=text)


def run(settings: Settings, *, force: bool = False, reset: bool = False, on_event: Listener | None = None) -> RunRecord:
    """Run the pipeline on BeamDagRunner. A run that fails returns its record; one that cannot start raises."""
    if not os.path.isabs(settings.root):
        raise SettingsError(
            f"root is {settings.root}, but a local run keeps an SQLite file there: use a local folder's absolute path."
        )
    root, run_id, progress = Root(settings.root), new_run_id(), _Progress(on_event)
    request = {"settings": settings.model_dump(), "run_id": run_id, "force": force, "reset": reset}
    with lock.held(root):
        with _child(request, root.log(run_id)) as (child, lines):
            try:
                progress.follow(lines)
            except KeyboardInterrupt:
                progress.fail("It was interrupted. The same command continues from the last checkpoint.")
                # The trainer answers with a checkpoint. A second interrupt does not wait for it.
                with contextlib.suppress(KeyboardInterrupt, ProcessLookupError):
                    os.killpg(child.pid, signal.SIGTERM)
                    progress.listener = None  # The terminal may be gone.
                    progress.follow(lines)
        record = history.find(root, run_id)
        if record is None:
            progress.fail(f"The pipeline's process {ending(child.returncode)}. Check that memory did not run out.")
            record = _failed(run_id, progress.failure, settings)
        record = record.model_copy(update={"seconds": progress.seconds, "log": root.log(run_id)})
        history.write(root, record)
    return record


@contextlib.contextmanager
def _child(request: dict[str, object], log_path: str) -> Iterator[tuple[subprocess.Popen[bytes], IO[bytes]]]:
    """The child, which leads a process group of its own, and the pipe of that group's events."""
    files.make_folder(os.path.dirname(log_path))
    reading, writing = os.pipe()
    with open(log_path, "ab") as log, open(reading, "rb") as lines:
        with open(writing, "wb"):
            child = subprocess.Popen(
                CHILD,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                # `python -m` imports from the working folder, where the user's own files could shadow a library.
                cwd=os.path.dirname(log_path),
                env={**os.environ, events.PIPE_VARIABLE: str(writing)},
                pass_fds=[writing],
                start_new_session=True,
            )
        with child:
            try:
                assert child.stdin is not None
                child.stdin.write(json.dumps(request).encode() + b"\n")
                child.stdin.flush()
                yield child, lines
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)


def _failed(run_id: str, failure: Event | None, settings: Settings) -> RunRecord:
    assert failure is not None
    served = None
    with contextlib.suppress(WganError, OSError):  # An unreadable champion may be the very cause.
        served = versions.champion(settings.destination)
    return RunRecord(
        run_id=run_id,
        outcome="failed",
        reason=f"{failure.step}: {failure.text}" if failure.step else failure.text,
        failed_step=failure.step or None,
        exit_status=failure.exit_status,
        **versions.record_fields(served),
    )

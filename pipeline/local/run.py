"""A local run, and its dry run.

The graph runs in a child process, so that the libraries' output and settings stay out of the caller.
"""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any

from wgan.components.aftermath import ending, webhook
from wgan.components.store import choosing, lock, privacy, retention, surveying
from wgan.components.store.root import Root
from wgan.components.store.run import Run
from wgan.components.store.state import RootState
from wgan.pipeline.commands import check
from wgan.runtime import events, files, processes
from wgan.runtime.access import Readers
from wgan.runtime.errors import SettingsError, WganError, exit_status, explain
from wgan.runtime.events import Event, Listener
from wgan.runtime.values import Frozen
from wgan.schemas.records.runs import Plan, RunFlags, RunRecord, new_run_id
from wgan.schemas.settings.sections import Settings

INTERRUPTED = "It was interrupted. The same command continues from the last checkpoint."


@dataclass
class _Progress:
    """Passes the events of a run to its Run and to the caller's listener."""

    run: Run
    listener: Listener | None
    step: str = ""
    failure: Event | None = None
    warnings: set[str] = field(default_factory=set)

    def follow(self, lines: IO[bytes]) -> None:
        """Reads events, and passes them to the listener, until every process of the run has closed the pipe."""
        for line in lines:
            self.note(Event.model_validate_json(line))

    def note(self, event: Event) -> None:
        if event.kind == "warning":
            if event.text in self.warnings:  # Survey gives early what a later step gives again.
                return
            self.warnings.add(event.text)
        elif event.kind == "failed":
            self.failure = self.failure or event
        elif event.kind == "started":
            self.step = event.step
        elif event.kind == "finished":
            self.run.seconds[event.step], self.step = round(event.seconds, 2), ""
            self.run.finish_step(event.outputs)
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
    """Runs the pipeline on this machine: reads the images, trains, and pushes the model if it passes the gate.

    Args:
        settings: The settings, from `load_settings`.
        force: Train even if the images, the settings and the code have not changed.
        reset: Train from scratch. This is needed after a change of image size. Earlier versions are kept.
        accept_data: Accept a change in the images that the guard would otherwise stop.
        on_event: A function that is called with each progress event. An event has a `kind`, a `step` and a `text`.

    Returns:
        The run's record. Its `outcome` is "pushed", "kept" (the model was not pushed), "unchanged" or "failed", and its
        `reason` says why. A run that starts and then fails returns its record, and does not raise.

    Raises:
        SettingsError: The root is not the absolute path of a local folder.
        LockedError: Another run is using the root.
        WganError: The root cannot be written to.

    Example:
        settings = pipeline.load_settings("pipeline.yaml", ["train.steps=500"])
        record = pipeline.run(settings, on_event=lambda event: print(event.kind, event.step, event.text))
        print(record.outcome, record.reason)
    """
    if not os.path.isabs(settings.root):
        raise SettingsError(
            f"root is {settings.root}, but a local run keeps an SQLite file there: use a local folder's absolute path."
        )
    root, flags = Root(settings.root), RunFlags(force=force, reset=reset, accept_data=accept_data)
    with webhook.reporting_errors(settings), contextlib.ExitStack() as locked:
        locked.enter_context(lock.held(root))
        try:
            this_run = Run.begin(root, settings.destination)
            _carry_out(this_run, settings, flags, _Progress(this_run, on_event))
        except BaseException:
            # If the disk was too full for the record, this may make room for the next run.
            retention.after_run(settings)
            raise
        ending.after_run(settings, this_run.record, unlock=locked.close)
    return this_run.record


class PlanResult(Frozen):
    trains: bool
    reason: str
    start: str | None  # The model that training starts from. None if it starts from scratch, or does not train.
    baseline: int | None  # The version that the new model must beat.
    notes: tuple[str, ...]
    settings: dict[str, Any]


def plan(settings: Settings, *, force: bool = False, reset: bool = False) -> PlanResult:
    """Says what a run would do: why it trains, where training starts, and with which settings. The root is not changed.

    It does not decode the images, so it cannot tell whether the guard would stop the run.

    Args:
        settings: The settings, from `load_settings`. For the root on Vertex, pass `settings.on_vertex()`.
        force: As for `run`.
        reset: As for `run`.

    Returns:
        A result with `trains` and its `reason`, the model to `start` from, the `baseline` version to beat, and the
        complete `settings`, with the recipe's values and a choice for each setting that is left out.

    Raises:
        SettingsError: The source is missing or can be read in several ways, or the settings need `reset`.
        WganError: The run would be refused, as when a part of the root is missing.

    Example:
        planned = pipeline.plan(pipeline.load_settings())
        print(planned.reason, planned.settings["train"]["steps"])
    """
    state, flags = RootState.read(settings), RunFlags(force=force, reset=reset)
    decision, complete, layout, _ = surveying.survey(state, settings, new_run_id(), flags, dry_run=True)
    values = complete.model_dump(mode="json", exclude={"notify": {"webhook"}})
    values["train"] |= complete.train.resolved.model_dump()
    if not isinstance(decision, Plan):
        return PlanResult(trains=False, reason=decision.reason, start=None, baseline=None, notes=(), settings=values)
    return PlanResult(
        trains=True,
        reason=f"It would train, because {decision.reason}.",
        start=decision.start.name if decision.start else None,
        baseline=decision.champion.number if decision.champion and decision.champion_competes else None,
        notes=(*choosing.explained(layout, settings), *decision.notes, *decision.warnings, *complete.warnings()),
        settings=values,
    )


def _carry_out(run: Run, settings: Settings, flags: RunFlags, progress: _Progress) -> None:
    step = "Check"
    try:
        check.preflight(settings)
        # Survey's first question is asked here too, which saves starting TFX if there is nothing to do.
        step, began = "Survey", time.monotonic()
        unchanged = surveying.unchanged(RootState.read(settings, run.id), settings, run.id, flags)
    except (WganError, OSError, KeyboardInterrupt) as error:
        cause = INTERRUPTED if isinstance(error, KeyboardInterrupt) else explain(error)
        _fail(run, settings, Event(kind="failed", step=step, text=cause, exit_status=exit_status(error)))
        return
    if unchanged:
        progress.note(Event(kind="started", step="Survey"))
        progress.note(Event(kind="finished", step="Survey", seconds=time.monotonic() - began))
        run.finish(unchanged)
        return

    run.start_local_graph()
    given = settings.without_secrets().model_dump(exclude_unset=True)
    arguments = {"settings": given, "run_id": run.id, "flags": flags.model_dump()}
    with _child(arguments, str(run.record.log)) as (child, lines):
        try:
            progress.follow(lines)
        except KeyboardInterrupt:
            progress.fail(INTERRUPTED)
            # On SIGTERM the trainer saves a checkpoint. A second interrupt stops waiting for that.
            with contextlib.suppress(KeyboardInterrupt, ProcessLookupError):
                os.killpg(child.pid, signal.SIGTERM)
                progress.listener = None  # The terminal may be gone.
                progress.follow(lines)
    if not run.record.finished:
        _fail(run, settings, progress.fail(str(processes.crash_error("run the pipeline", child.returncode))))


def _fail(run: Run, settings: Settings, failure: Event) -> None:
    """A run may fail before it has listed the source and protected the root, for a reason that names source files."""
    if failure.step in ("Check", "Survey") and failure.text != INTERRUPTED:
        sources = settings.data.source + settings.data.holdout_sources
        with contextlib.suppress(WganError, OSError):  # That may be the very failure that is recorded.
            privacy.protect(run.root, Readers.below(sources, run.root.own_folders(settings.destination)))
    run.fail(failure.text, failure.step, failure.exit_status)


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

"""A command's output: the result on standard output, progress and errors on standard error, library noise in a log."""

import contextlib
import io
import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, TextIO

from pydantic import BaseModel

from wgan.runtime import events, files
from wgan.runtime.errors import describe, exit_status, foreseen
from wgan.runtime.events import Event

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress, TaskID

PLAIN_PROGRESS_SECONDS = 30


class Display:
    """Shows events as a line for each step and a progress bar. Without a terminal, it prints progress now and then.

    rich is imported at the first event, since the quickest commands have none.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._bar: Progress | None = None
        self._task: TaskID | None = None
        self._step = ""
        self._last_line = time.monotonic()

    def __call__(self, event: Event) -> None:
        if event.kind != "progress":
            self._last_line = time.monotonic()
        if event.kind == "started":
            self._step = event.step
            self._show(None, 0, "")
        elif event.kind == "progress":
            left = f", {timedelta(seconds=round(event.seconds))} left" if event.seconds else ""
            self._show(event.total, event.done, f"{event.done:,}/{event.total:,}{left}  {event.text}")
        elif event.kind == "finished":
            self._print((f"{event.step:<17}", "green"), f"{event.seconds:7.1f} s")
        elif event.kind == "note":
            self._print((f"  {event.text}", "dim"))
        elif event.kind == "warning":
            self._print((f"  Warning: {event.text}", "yellow"))

    def remove_bar(self) -> None:
        if self._bar is not None:
            self._bar.stop()

    @cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        return Console(file=self._stream, highlight=False, soft_wrap=True)

    def _print(self, *parts: str | tuple[str, str]) -> None:
        """Prints a line above the bar. A part is a text, or a text and its style."""
        from rich.text import Text

        self._console.print(Text.assemble(*parts))

    def _show(self, total: int | None, done: int, status: str) -> None:
        if not self._console.is_terminal:
            if status and time.monotonic() - self._last_line >= PLAIN_PROGRESS_SECONDS:
                self._print(f"  {status}")
                self._last_line = time.monotonic()
            return
        if self._bar is None:
            self._bar = _started_bar(self._console)
        if self._task is not None and total is None:  # A task cannot go back to having no total.
            self._bar.remove_task(self._task)
            self._task = None
        if self._task is None:
            self._task = self._bar.add_task(self._step, total=total, status=status)
        self._bar.update(self._task, total=total, completed=done, status=status)


def _started_bar(console: "Console") -> "Progress":
    from rich.progress import BarColumn, Progress, TextColumn

    step, status = TextColumn("{task.description}", markup=False), TextColumn("{task.fields[status]}", markup=False)
    bar = Progress(
        step, BarColumn(), status, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    bar.start()
    return bar


@dataclass(frozen=True)
class Terminal:
    display: Display
    output: TextIO
    errors: TextIO
    as_json: bool

    def result(self, result: BaseModel | dict[str, Any], lines: list[str]) -> None:
        """Prints `result` with --json, and otherwise `lines`."""
        self.display.remove_bar()
        fields = result.model_dump() if isinstance(result, BaseModel) else result
        print(json.dumps(fields, indent=2) if self.as_json else "\n".join(lines), file=self.output)

    def failure(self, result: BaseModel | dict[str, Any], lines: list[str]) -> None:
        """Prints `lines` on standard error and, with --json, `result` on standard output."""
        self.display.remove_bar()
        print("\n".join(lines), file=self.errors)
        if self.as_json:
            self.result(result, [])


@contextlib.contextmanager
def open_terminal(as_json: bool, verbose: bool) -> Iterator[Terminal]:
    """Yields the terminal for one command. If the command raises, prints one sentence and exits with its status."""
    with _diverted(None if verbose else files.cache_path("last-command.log")) as (output, errors):
        display = Display(errors)
        terminal = Terminal(display, output, errors, as_json)
        # SIGTERM and SIGHUP end a command as Ctrl-C does, unless something like nohup has turned them off.
        endings = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
        for number in endings:
            signal.signal(number, signal.default_int_handler)
        try:
            with events.printing(), events.listening(display):
                yield terminal
        except (Exception, KeyboardInterrupt) as error:
            traceback.print_exc()
            reason = _reason(error)
            terminal.failure({"outcome": "failed", "reason": reason}, [f"Error: {reason}"])
            raise SystemExit(exit_status(error)) from None
        finally:
            display.remove_bar()
            for number in endings:
                signal.signal(number, signal.SIG_DFL)


def _reason(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if (sentence := foreseen(error)) is not None:
        return sentence
    # The traceback gets its own file, because the next command overwrites last-command.log.
    with contextlib.suppress(OSError):
        path = files.cache_path("last-error.log")
        files.write(path, events.printable(traceback.format_exc()).encode(), 0o600)
        return f"{describe(error)} (the traceback is in {path})"
    return f"{describe(error)} (--verbose shows the traceback)"


class _Stream(io.FileIO):
    """A copy of a descriptor that ignores one kind of write error, so that a closed pipe does not end the command."""

    def __init__(self, descriptor: int, harmless: type[OSError]) -> None:
        super().__init__(os.dup(descriptor), "w")
        self._harmless = harmless

    def write(self, content: Any) -> int:
        with contextlib.suppress(self._harmless):
            return super().write(content)
        return len(content)


@contextlib.contextmanager
def _diverted(log: str | None) -> Iterator[tuple[TextIO, TextIO]]:
    """Points descriptors 1 and 2 at the log, since C libraries write there too, and yields the real streams."""
    with contextlib.ExitStack() as stack:
        output, errors = (
            stack.enter_context(io.TextIOWrapper(io.BufferedWriter(raw), None, "backslashreplace", line_buffering=True))
            for raw in (_Stream(1, BrokenPipeError), _Stream(2, OSError))
        )
        sink = errors.fileno()
        if log is not None:
            sink = stack.enter_context(open(os.devnull, "wb")).fileno()
            with contextlib.suppress(OSError):  # Without a home to write in there is no log, but there is --verbose.
                os.makedirs(os.path.dirname(log), exist_ok=True)
                sink = stack.enter_context(open(log, "wb")).fileno()
                os.fchmod(sink, 0o600)  # It names the user's files.
        _redirect(sink, sink)
        try:
            yield output, errors
        finally:
            _redirect(output.fileno(), errors.fileno())


def _redirect(output: int, errors: int) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os.dup2(output, 1)
    os.dup2(errors, 2)

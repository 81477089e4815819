"""A command's surroundings: library noise goes to a log, progress to standard error, errors to one sentence."""

import contextlib
import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.text import Text

from wgan.components.store import downloads
from wgan.schemas import events
from wgan.schemas.errors import WganError, describe
from wgan.schemas.events import Event

PLAIN_PROGRESS_SECONDS = 30


class Display:
    """A line per step and a bar with the time left. Without a terminal, the bar is a line now and then."""

    def __init__(self, console: Console) -> None:
        self._console = console
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[status]}", markup=False),
        )
        self.bar = Progress(
            *columns,
            console=console,
            transient=True,
            disable=not console.is_terminal,
            redirect_stdout=False,
            redirect_stderr=False,
        )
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
            self._console.print(Text.assemble((f"{event.step:<17}", "green"), f"{event.seconds:7.1f} s"))
        elif event.kind == "note":
            self._console.print(Text(f"  {event.text}", "dim"))
        elif event.kind == "warning":
            self._console.print(Text(f"  Warning: {event.text}", "yellow"))

    def _show(self, total: int | None, done: int, status: str) -> None:
        if self._task is not None and total is None:  # A task cannot go back to having no total.
            self.bar.remove_task(self._task)
            self._task = None
        if self._task is None:
            self._task = self.bar.add_task(self._step, total=total, status=status)
        self.bar.update(self._task, total=total, completed=done, status=status)
        if status and not self._console.is_terminal and time.monotonic() - self._last_line >= PLAIN_PROGRESS_SECONDS:
            self._console.print(Text(f"  {status}"))
            self._last_line = time.monotonic()


@dataclass(frozen=True)
class Terminal:
    display: Display
    output: TextIO
    errors: TextIO
    as_json: bool

    def result(self, fields: dict[str, Any], lines: list[str]) -> None:
        self.display.bar.stop()
        print(json.dumps(fields, indent=2) if self.as_json else "\n".join(lines), file=self.output)

    def failure(self, fields: dict[str, Any], lines: list[str]) -> None:
        self.display.bar.stop()
        print("\n".join(lines), file=self.errors)
        if self.as_json:
            self.result(fields, [])


@contextlib.contextmanager
def command(as_json: bool, verbose: bool) -> Iterator[Terminal]:
    """Exits with the error's status if the body raises."""
    log = None if verbose else downloads.cache_path("last-command.log")
    with _diverted(log) as (output, errors):
        display = Display(Console(file=errors, highlight=False, soft_wrap=True))
        terminal = Terminal(display, output, errors, as_json)
        # These end a command as Ctrl-C does, unless nohup or the like has turned them off.
        endings = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
        for number in endings:
            signal.signal(number, signal.default_int_handler)
        try:
            with display.bar, events.listening(display):
                yield terminal
        except (Exception, KeyboardInterrupt) as error:
            traceback.print_exc()
            reason = _reason(error, log)
            terminal.failure({"outcome": "failed", "reason": reason}, [f"Error: {reason}"])
            raise SystemExit(error.exit_status if isinstance(error, WganError) else 1) from None
        finally:
            for number in endings:
                signal.signal(number, signal.SIG_DFL)


def _reason(error: BaseException, log: str | None) -> str:
    if isinstance(error, WganError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, OSError) and error.strerror:
        where = f": {error.filename}" if error.filename else ""
        return f"{error.strerror}{where}. Check the path, its permissions and the disk's free space."
    return describe(error) + (f" (the traceback is in {log})" if log else "")


@contextlib.contextmanager
def _diverted(log: str | None) -> Iterator[tuple[TextIO, TextIO]]:
    """Points descriptors 1 and 2 at the log, since C libraries write there too, and yields the real streams."""
    with contextlib.ExitStack() as stack:
        output, errors = (
            stack.enter_context(open(os.dup(n), "w", buffering=1, errors="backslashreplace")) for n in (1, 2)
        )
        sink = errors.fileno()
        if log is not None:
            with contextlib.suppress(OSError):  # Noise is better than no result.
                os.makedirs(os.path.dirname(log), exist_ok=True)
                sink = stack.enter_context(open(log, "wb")).fileno()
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

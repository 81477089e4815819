"""Progress events, sent from any process of a run to the command that started it.

They go to a listener in this process, or as JSON lines to an inherited pipe. Our own programs also print them on
standard error, for the log. In a program that calls the Python API, they go to the logger "wgan" instead.
"""

import contextlib
import logging
import os
import sys
from collections.abc import Callable, Iterator
from typing import Literal

from wgan.runtime.errors import exit_status, explain
from wgan.runtime.values import Frozen

PIPE_VARIABLE = "WGAN_EVENTS_FD"


class Event(Frozen):
    kind: Literal["started", "finished", "failed", "progress", "note", "warning"]
    step: str = ""
    text: str = ""
    done: int = 0
    total: int = 0
    seconds: float = 0.0  # For "finished", the time taken. For "progress", the time left.
    exit_status: int = 1  # When failed.
    outputs: tuple[str, ...] = ()  # When finished: the folders of the step's output artifacts.


Listener = Callable[[Event], None]
_listeners: list[Listener] = []
_printing = False
_logger = logging.getLogger("wgan")
_logger.addHandler(logging.NullHandler())
_logger.setLevel(logging.INFO)
_logger.propagate = False  # Beam gives the root logger a handler, which would print these unasked.
_LEVELS = {"progress": logging.DEBUG, "warning": logging.WARNING, "failed": logging.ERROR}


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextlib.contextmanager
def printing() -> Iterator[None]:
    """Marks this process as a program of ours, whose standard error is a log."""
    global _printing
    before, _printing = _printing, True
    try:
        yield
    finally:
        _printing = before


def is_printing() -> bool:
    """Returns whether this process is a program of ours: one that says so, or `python -m wgan.MODULE`."""
    program = getattr(sys.modules["__main__"], "__spec__", None)
    return _printing or bool(program and program.name.startswith("wgan."))


def inherited_pipe() -> tuple[int, ...]:
    """Returns the descriptors that a child process needs in order to send events."""
    return (int(os.environ[PIPE_VARIABLE]),) if PIPE_VARIABLE in os.environ else ()


def emit(event: Event) -> None:
    for listener in _listeners:
        listener(event)
    for descriptor in inherited_pipe():
        os.write(descriptor, event.model_dump_json().encode() + b"\n")
    count = f"{event.done}/{event.total}" if event.total else ""
    line = " ".join(filter(None, [event.kind, event.step, count, event.text]))
    if not is_printing():
        _logger.log(
            _LEVELS.get(event.kind, logging.INFO), "%s", event.text if event.kind in ("note", "warning") else line
        )
    elif event.kind != "progress" or not (_listeners or inherited_pipe()):
        print("[wgan]", line, file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Returns `text` with the bytes of a file name that is not valid Unicode spelt out."""
    return text.encode(errors="backslashreplace").decode()


def note(text: str) -> None:
    emit(Event(kind="note", text=printable(text)))


def warn(text: str) -> None:
    emit(Event(kind="warning", text=printable(text)))


def fail(error: BaseException, step: str = "") -> None:
    emit(Event(kind="failed", step=step, text=printable(explain(error)), exit_status=exit_status(error)))


def progress(text: str, done: int, total: int, seconds_left: float) -> None:
    emit(Event(kind="progress", text=text, done=done, total=total, seconds=seconds_left))

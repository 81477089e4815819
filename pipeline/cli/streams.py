"""Keeps the libraries' noise off a command's standard output and standard error."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO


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
def diverted(log: str | None) -> Iterator[tuple[TextIO, TextIO]]:
    """Points descriptors 1 and 2 at the log, since C libraries write there too, and yields the real streams."""
    with contextlib.ExitStack() as stack:
        output, errors = (
            stack.enter_context(io.TextIOWrapper(io.BufferedWriter(raw), None, "backslashreplace", line_buffering=True))
            for raw in (_Stream(1, BrokenPipeError), _Stream(2, OSError))
        )
        sink = errors.fileno()
        if log is not None:
            with contextlib.suppress(OSError):  # If the log cannot be opened, the noise goes to standard error.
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

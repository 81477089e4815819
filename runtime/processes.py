"""Starts the product's own child processes, and says why one failed."""

import contextlib
import gc
import pickle
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from wgan.runtime import events
from wgan.runtime.errors import WganError, describe_exit, explain

T = TypeVar("T")


def start(module: str, *arguments: str, python: str | None = None, **options: Any) -> subprocess.Popen[bytes]:
    """Starts `python -m module`, which can send progress events. `options` go to Popen.

    The working folder is /, because `python -m` imports from it and a file of the user's could shadow a library.
    """
    defaults: dict[str, Any] = {"stdin": subprocess.DEVNULL, "cwd": "/", "pass_fds": events.inherited_pipe()}
    return subprocess.Popen([python or sys.executable, "-m", module, *arguments], **defaults | options)


def run(module: str, *arguments: str, **options: Any) -> int:
    """Like `start`, but waits and returns the exit status. An interrupt ends the child too."""
    with start(module, *arguments, **options) as child:
        try:
            return child.wait()
        finally:
            child.kill()


def call(purpose: str, function: Callable[..., T], *arguments: Any, advice: str = "", python: str | None = None) -> T:
    """Returns `function(*arguments)` from a new process, or raises its error. For a crash, see `crash_error`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "call").write_bytes(pickle.dumps((function, arguments)))
        noise = None if events.is_printing() else subprocess.DEVNULL
        status, answer = run(__name__, folder, python=python, stdout=noise, stderr=noise), Path(folder, "answer")
        if status or not answer.exists():
            raise crash_error(purpose, status, advice)
        result, error = pickle.loads(answer.read_bytes())
    if error:
        raise error
    return result


@contextlib.contextmanager
def large_imports() -> Iterator[None]:
    """Keeps the garbage collector away from what the block imports, for the life of the process.

    TensorFlow and TFX make a million objects that are never freed, and scanning them takes seconds, also at exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def crash_error(purpose: str, status: int, advice: str = "") -> WganError:
    """Returns the error for a child that ended without giving a reason. `purpose` is a phrase like "read images"."""
    cause = f"The process started to {purpose} {describe_exit(status)}: memory or disk space may have run out."
    return WganError(f"{cause} {advice}".strip())


def _answer_call(folder: Path) -> None:
    try:
        function, arguments = pickle.loads((folder / "call").read_bytes())
        answer = pickle.dumps((function(*arguments), None))
    except Exception as error:
        traceback.print_exc()
        answer = pickle.dumps((None, error if isinstance(error, WganError) else WganError(explain(error))))
    (folder / "answer").write_bytes(answer)


if __name__ == "__main__":
    _answer_call(Path(sys.argv[1]))

"""Errors whose message is meant for the user: it names the cause and the way out."""

import errno

LESS_MEMORY = "To use less memory, lower train.batch_size, train.width or data.size."


class WganError(Exception):
    """A failure that needs no traceback."""

    exit_status = 1


class SettingsError(WganError):
    """Wrong settings or usage."""

    exit_status = 2


class LockedError(WganError):
    """Another run holds the root's lock."""

    exit_status = 3


class DamagedError(WganError):
    """A stored file of ours cannot be understood."""


def describe(error: BaseException) -> str:
    """One line for any error, to be part of a sentence. Those that we did not foresee keep their type's name."""
    if isinstance(error, WganError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def foreseen(error: BaseException) -> str | None:
    """The cause and the way out, for our own errors and for those of the machine."""
    if isinstance(error, WganError):
        return str(error)
    if isinstance(error, OSError) and error.errno == errno.EIO:
        return f"{describe(error).rstrip('.')}. Check the path, and the disk or else the network and your credentials."
    if isinstance(error, OSError) and error.strerror:
        return f"{describe(error)}. Check the path, its permissions and the disk's free space."
    if isinstance(error, MemoryError) or type(error).__name__ == "ResourceExhaustedError":  # TensorFlow's.
        return f"Memory or disk space ran out ({describe(error):.200}). {LESS_MEMORY}"
    return None


def explain(error: BaseException) -> str:
    """Why a command or a step failed."""
    return foreseen(error) or describe(error)


def exit_status(error: BaseException) -> int:
    return error.exit_status if isinstance(error, WganError) else 1


def with_status(message: str, status: int) -> WganError:
    """An error that another process reported."""
    return SettingsError(message) if status == SettingsError.exit_status else WganError(message)


def describe_exit(return_code: int) -> str:
    """How a child process ended, to follow its name in a sentence."""
    return f"was killed by signal {-return_code}" if return_code < 0 else f"ended with status {return_code}"

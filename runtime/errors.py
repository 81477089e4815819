"""Errors whose message is meant for the user: it names the cause and the way out."""

import errno

LESS_MEMORY = "To use less memory, lower train.batch_size, train.width or data.size."


class WganError(Exception):
    """Any foreseen failure. Its message names the cause and what to do, so it needs no traceback.

    Example:
        try:
            pipeline.rollback(pipeline.load_settings())
        except pipeline.WganError as error:
            print(error)
    """

    exit_status = 1


class SettingsError(WganError):
    """A WganError for wrong settings or arguments. The command line exits with status 2."""

    exit_status = 2


class LockedError(WganError):
    """A WganError for a root that another run is using. The command line exits with status 3."""

    exit_status = 3


class DamagedError(WganError):
    """A stored file of ours cannot be understood."""


class NewerError(WganError):
    """A stored file comes from a later release. It must not be taken for a missing or damaged one, or rewritten."""

    @classmethod
    def of(cls, path: str) -> "NewerError":
        return cls(f"{path} was written by a newer wgan-pipeline: upgrade to read it.")


def describe(error: BaseException) -> str:
    """Returns one line about any error, to be part of a sentence. An unexpected error keeps its type's name."""
    if isinstance(error, WganError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def foreseen(error: BaseException) -> str | None:
    """Returns the cause and the remedy for our own errors and for disk, network and memory errors, or else None."""
    if isinstance(error, WganError):
        return str(error)
    if isinstance(error, OSError) and error.errno == errno.EIO:
        return f"{describe(error).rstrip('.')}. Check the path, and the disk or else the network and your credentials."
    if isinstance(error, OSError) and error.strerror:
        return f"{describe(error)}. Check the path, its permissions and the disk's free space."
    if isinstance(error, ModuleNotFoundError):
        needs = "its extra [buckets]" if str(error.name).startswith("google") else "the whole wgan-pipeline instead"
        return f"The package {error.name} is not installed. If you have wgan-pipeline-light, this needs {needs}."
    if isinstance(error, MemoryError) or type(error).__name__ == "ResourceExhaustedError":  # TensorFlow's.
        return f"Memory or disk space ran out ({describe(error):.200}). {LESS_MEMORY}"
    return None


def explain(error: BaseException) -> str:
    """Returns the message for a command or a step that failed with this error."""
    return foreseen(error) or describe(error)


def exit_status(error: BaseException) -> int:
    return error.exit_status if isinstance(error, WganError) else 1


def with_status(message: str, status: int) -> WganError:
    """Rebuilds an error that another process reported."""
    return SettingsError(message) if status == SettingsError.exit_status else WganError(message)


def describe_exit(return_code: int) -> str:
    """Says how a child process ended, to follow its name in a sentence."""
    return f"was killed by signal {-return_code}" if return_code < 0 else f"ended with status {return_code}"

"""Errors whose message is meant for the user: it names the cause and the way out."""


class WganError(Exception):
    """A failure that needs no traceback."""

    exit_status = 1


class SettingsError(WganError):
    """Wrong settings or usage."""

    exit_status = 2


class LockedError(WganError):
    """Another run holds the root's lock."""

    exit_status = 3


def describe(error: BaseException) -> str:
    """One line for any error; those that we did not foresee keep their type's name."""
    if isinstance(error, WganError):
        return str(error)
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def with_status(message: str, exit_status: int) -> WganError:
    """An error that another process reported."""
    return SettingsError(message) if exit_status == SettingsError.exit_status else WganError(message)


def ending(return_code: int) -> str:
    """How a child process ended, to follow its name in a sentence."""
    return f"was killed by signal {-return_code}" if return_code < 0 else f"ended with status {return_code}"

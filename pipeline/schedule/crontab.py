"""Finds and replaces a root's line in the user's crontab, and leaves every other line exactly as it is."""

import os
import shlex
import shutil
import subprocess

import filelock

from wgan.runtime import files
from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.values import digest

MAX_COMMAND_BYTES = 990  # The limit of Debian's cron.


def entry(root: str, command: list[str], log: str) -> str:
    """Returns a line that runs `command` every minute, from / so that no file of the user's can shadow a module."""
    text = f"cd / && {' '.join(map(quoted, command))} >>{quoted(log)} 2>&1 {_mark(root)}"
    if len(os.fsencode(text)) > MAX_COMMAND_BYTES:
        raise SettingsError(f"The paths are too long for cron's {MAX_COMMAND_BYTES} bytes: choose a shorter root.")
    return f"* * * * * {text}"


def quoted(word: str) -> str:
    """Quotes a word for cron and sh. Cron ends a command at a bare %, and its variants disagree about backslashes."""
    if "\n" in word or "\r" in word:
        raise SettingsError(f"{word!r} has a line break, which a crontab cannot hold: rename it.")
    parts = (shlex.quote(part) if part else "" for part in word.split("\\"))
    return "\"$(printf '\\134')\"".join(parts).replace("%", "\\%") or "''"


def find(root: str) -> str | None:
    return next((os.fsdecode(line).rstrip() for line in _lines() if _is_ours(line, root)), None)


def replace(root: str, line: str | None) -> None:
    """Sets the root's line, or removes it if `line` is None."""
    files.make_folder(files.cache_path())
    with filelock.FileLock(files.cache_path("crontab.lock")):
        before = _lines()
        after = [each for each in before if not _is_ours(each, root)] + ([os.fsencode(line)] if line else [])
        if sorted(after) != sorted(before):
            done = _crontab("-", b"".join(each + b"\n" for each in after))
            if done.returncode:
                raise WganError(f"crontab refused the entry: {done.stderr.decode(errors='replace').strip()}")


def _mark(root: str) -> str:
    return f"# wgan-pipeline {digest(root)[:16]}"


def _is_ours(line: bytes, root: str) -> bool:
    return line.rstrip().endswith(_mark(root).encode()) and not line.lstrip().startswith(b"#")


def _lines() -> list[bytes]:
    done = _crontab("-l")
    # If any other failure were treated as an empty crontab, the user's entries would be wiped.
    if done.returncode and b"no crontab" not in done.stderr:
        raise WganError(f"The crontab cannot be read: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.removesuffix(b"\n").split(b"\n") if done.stdout else []


def _crontab(argument: str, content: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    if shutil.which("crontab") is None:
        raise WganError("This machine has no crontab command: install cron, such as with `apt install cron`.")
    environment = os.environ | {"LC_ALL": "C"}
    return subprocess.run(["crontab", argument], input=content, capture_output=True, env=environment, check=False)

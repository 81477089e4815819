"""Which code is running: the version numbers that decide whether to retrain, and the build that an image must match."""

import functools
import importlib.util
from collections.abc import Iterable, Mapping
from pathlib import Path

from wgan.runtime import custom_code
from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.values import digest

VERSION = "0.3.0"
# Raise this when any file would be read into other pixels, labels or indexes, or a cached result changes its form.
# Every root then decodes its images again, and trains.
DECODING_VERSION = 3
# Raise this when the same images and settings would train a different model, as after a change to a recipe, a default
# or the split. Every root then trains again, and ignores the checkpoints of an interrupted run.
TRAINING_VERSION = 5

_PACKAGES = ("components", "pipeline", "runtime", "schemas", "trainer")
_SUFFIXES = (".py", ".pyi", ".html", ".json", ".pbtxt", ".txt")  # What a wheel holds.


class WrongBuildError(WganError):
    """An image holds other code than the machine that submitted the run."""


def fingerprint(own: Mapping[str, Path] | None = None) -> str:
    """Hashes the two version numbers, and the source files of the user's `own` networks."""
    return digest(DECODING_VERSION, TRAINING_VERSION, _contents(own))


def build(own: Mapping[str, Path] | None = None) -> str:
    """Returns the version and a hash of every source file, in a form that can be an image's tag."""
    return f"{VERSION}-{digest(_text_digest(), _contents(own))[:8]}"


def require(expected: str, own_networks: Iterable[str] = ()) -> None:
    """Raises WrongBuildError unless the installed code is the `expected` build."""
    try:
        found = build(custom_code.sources(own_networks))
    except SettingsError as error:
        raise WrongBuildError(str(error)) from error
    if found != expected:
        raise WrongBuildError(
            f"This image holds wgan-pipeline {found}, but the run was submitted by {expected}: build and push the "
            "images again with the commands of `wgan vertex images`."
        )


def sources() -> dict[str, Path]:
    """Returns the files of our packages, by names such as trainer/loop.py."""
    specs = (importlib.util.find_spec(f"wgan.{package}") for package in _PACKAGES)
    folders = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
    named = {path.relative_to(folder.parent).as_posix(): path for folder in folders for path in folder.rglob("*")}
    return {name: path for name, path in sorted(named.items()) if path.suffix in _SUFFIXES and "/." not in name}


@functools.cache
def _text_digest() -> str:
    return digest({name: path.read_text("utf-8") for name, path in sources().items()})


def _contents(own: Mapping[str, Path] | None) -> dict[str, str]:
    return {name: path.read_bytes().hex() for name, path in (own or {}).items()}

"""Which code this is."""

import functools
import importlib.metadata
import importlib.util
from collections.abc import Iterable, Mapping
from pathlib import Path

from wgan.schemas.base import digest
from wgan.schemas.support import custom_code
from wgan.schemas.support.errors import SettingsError, WganError


def version() -> str:
    return importlib.metadata.version("wgan-pipeline")


def fingerprint(own: Mapping[str, Path] | None = None) -> str:
    """Of the source that reads, trains and scores, with the user's `own` networks."""
    return digest(_ours(), {name: path.read_bytes().hex() for name, path in own.items()}) if own else _ours()


@functools.cache
def _ours() -> str:
    specs = (importlib.util.find_spec(f"wgan.{name}") for name in ("components", "schemas", "trainer"))
    folders = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
    paths = (path for folder in folders for path in sorted(folder.rglob("*")) if path.suffix in (".py", ".pbtxt"))
    return digest([path.read_text("utf-8") for path in paths], version())


def build(own: Mapping[str, Path] | None = None) -> str:
    """Tells two edits of one version apart, and may be an image's tag."""
    return f"{version()}-{fingerprint(own)[:8]}"


class WrongBuildError(WganError):
    """An image holds other code than the machine that submitted the run."""


def require(expected: str, own_networks: Iterable[str] = ()) -> None:
    try:
        found = build(custom_code.sources(own_networks))
    except SettingsError as error:
        raise WrongBuildError(str(error)) from error
    if found != expected:
        raise WrongBuildError(
            f"This image holds wgan-pipeline {found}, but the run was submitted by {expected}: build and push the "
            "images again with the commands of `wgan vertex images`."
        )

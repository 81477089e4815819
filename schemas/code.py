"""Which code this is."""

import functools
import importlib.metadata
import importlib.util
from pathlib import Path

from wgan.schemas.base import digest
from wgan.schemas.errors import WganError


def version() -> str:
    return importlib.metadata.version("wgan-pipeline")


@functools.cache
def fingerprint() -> str:
    """Of the source that reads, trains and scores."""
    specs = (importlib.util.find_spec(f"wgan.{name}") for name in ("components", "schemas", "trainer"))
    folders = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
    paths = (path for folder in folders for path in sorted(folder.rglob("*")) if path.suffix in (".py", ".pbtxt"))
    return digest([path.read_text("utf-8") for path in paths], version())


def build() -> str:
    """Tells two edits of one version apart, and may be an image's tag."""
    return f"{version()}-{fingerprint()[:8]}"


def require(expected: str) -> None:
    if build() != expected:
        raise WganError(
            f"This image holds wgan-pipeline {build()}, but the run was submitted by {expected}: build and push the "
            "images again with the commands of `wgan vertex images`."
        )

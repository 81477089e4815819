"""Hashes of the product's source: one that decides whether to retrain, and one that an image must match."""

import ast
import functools
import importlib.metadata
import importlib.util
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from wgan.schemas.base import digest
from wgan.schemas.support import custom_code
from wgan.schemas.support.errors import SettingsError, WganError

DECODING = ("components/example_gen/", "schemas/support/text.py")
# The code that decides weights and verdicts. The settings are here for their defaults.
DECIDING = (
    *DECODING,
    "components/transform/",
    "components/trainer/",
    "components/evaluator/",
    "trainer/",
    "schemas/examples.pbtxt",
    "schemas/records/job.py",
    "schemas/settings/recipes.py",
    "schemas/settings/registry.py",
    "schemas/settings/sections.py",
)
EXCEPTIONS = ("components/evaluator/report/", "components/trainer/vertex_job.py")
_PACKAGES = ("components", "pipeline", "schemas", "trainer")
_SUFFIXES = (".py", ".pyi", ".html", ".json", ".pbtxt", ".txt")  # What a wheel holds.


class WrongBuildError(WganError):
    """An image holds other code than the machine that submitted the run."""


def version() -> str:
    return importlib.metadata.version("wgan-pipeline")


def fingerprint(own: Mapping[str, Path] | None = None) -> str:
    """Hashes the code that decides weights and verdicts, with the user's `own` networks."""
    return digest(logic_digest(DECIDING), {name: _logic(path) for name, path in (own or {}).items()})


@functools.cache
def logic_digest(prefixes: tuple[str, ...]) -> str:
    """Hashes the source files whose paths start with one of `prefixes`. Comments and docstrings do not count."""
    chosen = [path for name, path in sources().items() if name.startswith(prefixes) and not name.startswith(EXCEPTIONS)]
    return digest([_logic(path) for path in chosen])


def build(own: Mapping[str, Path] | None = None) -> str:
    """Returns the version and a hash of every source file, in a form that can be an image's tag."""
    theirs = {name: path.read_bytes().hex() for name, path in (own or {}).items()}
    return f"{version()}-{digest(_text_digest(), theirs)[:8]}"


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
    """Returns the files of the four packages, by names such as trainer/loop.py."""
    specs = (importlib.util.find_spec(f"wgan.{package}") for package in _PACKAGES)
    folders = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
    named = {path.relative_to(folder.parent).as_posix(): path for folder in folders for path in folder.rglob("*")}
    return {name: path for name, path in sorted(named.items()) if path.suffix in _SUFFIXES and "/." not in name}


@functools.cache
def _text_digest() -> str:
    return digest({name: path.read_text("utf-8") for name, path in sources().items()})


def _logic(path: Path) -> Any:
    return _plain(ast.parse(path.read_bytes())) if path.suffix == ".py" else path.read_text("utf-8")


def _plain(node: Any) -> Any:
    """Turns a syntax tree into JSON values, without docstrings. Unlike ast.dump, it is the same on every Python."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):  # Some Pythons put empty strings between the parts of an f-string.
        return ["JoinedStr", *(part for part in _plain(node.values) if part != "''")]
    if isinstance(node, ast.AST):  # Newer Pythons have more fields, which are empty in code that older ones can run.
        return [type(node).__name__, {name: plain for name, value in ast.iter_fields(node) if (plain := _plain(value))}]
    if isinstance(node, list):
        return [_plain(item) for item in node if not _is_docstring(item)]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)

"""The user's own networks, named as module:function: where their source is, and how they are imported."""

import ast
import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from wgan.runtime.errors import SettingsError, describe

_INSTALLED = {"site-packages", "dist-packages"}
# Each module's source when it was imported. Python does not reload a file that changes.
_imported: dict[Path, bytes] = {}


def add_to_path(folder: str | None) -> None:
    """Lets this process import from a folder. It comes last, so that no file in it can shadow a library."""
    if folder and folder not in sys.path:
        sys.path.append(folder)


def sources(references: Iterable[str]) -> dict[str, Path]:
    """Returns the modules' files and the user's files that they import, by relative path, without running any."""
    found: dict[str, Path] = {}
    for reference in references:
        module = reference.partition(":")[0]
        folder, waiting, seen = root(module), [module], {module}
        for name in waiting:
            # The neighbours of an installed package are libraries, not the user's code.
            if is_installed(folder) and name.split(".")[0] != module.split(".")[0]:
                continue
            if (path := _file(folder, name)) is not None:
                _require_same(path, root(name) / path.relative_to(folder))
                found[path.relative_to(folder).as_posix()] = path
                package = name if path.stem == "__init__" else name.rpartition(".")[0]
                new = {*_imports(path, package), *_parents(name)} - seen
                waiting += sorted(new)
                seen |= new
    return dict(sorted(found.items()))


def is_installed(path: Path) -> bool:
    return not _INSTALLED.isdisjoint(path.parts)


def function(reference: str) -> Callable[..., Any]:
    module, _, name = reference.partition(":")
    contents = {path: path.read_bytes() for path in sources([reference]).values()}
    for path, content in contents.items():
        if _imported.get(path, content) != content:
            raise SettingsError(f"{path} has changed since this process imported it: start it again.")
    try:
        found = getattr(importlib.import_module(module), name, None)
    except Exception as error:
        raise SettingsError(
            f"{module} cannot be imported ({describe(error)}): fix it, or install what it needs."
        ) from error
    _imported.update(contents)
    if not callable(found):
        raise SettingsError(f"{module} has no function {name}: correct {reference}.")
    return found


def root(module: str) -> Path:
    """Returns the folder from which a module is imported."""
    top = module.split(".")[0]
    if top == "__main__":
        raise SettingsError("The training process cannot import __main__: move the networks to a module of their own.")
    importlib.invalidate_caches()
    if chosen := importlib.util.find_spec(top):
        last = PathFinder.find_spec(top, sys.path[-1:])
        if last and last.origin and chosen.origin:
            _require_same(Path(last.origin), Path(chosen.origin))
        for place in chosen.submodule_search_locations or [chosen.origin or ""]:
            if _file(Path(place).parent, module):
                return Path(place).parent.absolute()
    raise SettingsError(
        f"There is no module {module}: put it beside the settings file or in train.code_folder, or install its "
        "package. On Vertex it must be in the images, as `wgan vertex images` shows."
    )


def _require_same(meant: Path, imported: Path) -> None:
    if meant.resolve() != imported.resolve():
        raise SettingsError(f"{meant} has the name of another module, {imported}: rename it.")


def _file(folder: Path, module: str) -> Path | None:
    stem = folder.joinpath(*module.split("."))
    return next((path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()), None)


def _parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts))]


def _imports(path: Path, package: str) -> Iterator[str]:
    """Yields every name that the file may import as a module."""
    try:
        for node in ast.walk(ast.parse(path.read_bytes(), path.name)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
    except (SyntaxError, ValueError, ImportError) as error:
        raise SettingsError(f"{path} cannot be imported ({describe(error)}): fix it.") from error

"""Checks the paths that a command is about to write, before the command does its work.

A command may replace a file that the user named. Any other file stays as it is, unless the command can tell that
nothing would be lost. Nothing is written among the source's images, in a model, or over the root's own files.
"""

import os
import re
import stat
from pathlib import Path

from wgan.components.images import names
from wgan.components.store import versions
from wgan.components.store.root import Root
from wgan.runtime import files
from wgan.runtime.errors import SettingsError
from wgan.runtime.text import has_address
from wgan.schemas.records.runs import CARD_FILE
from wgan.schemas.settings.sections import Settings

_FILE_SUFFIX = re.compile(r"\.(?!v\d+$)([a-z][a-z0-9]*|7z)", re.IGNORECASE)  # But samples.v2 is a folder's name.


def file(out: str | os.PathLike[str], settings: Settings | None = None, option: str = "--out") -> str:
    """Returns the path of a file that the user named, and that may be written."""
    path = _allowed(out, settings, option)
    if os.path.isdir(path):
        raise SettingsError(f"{option} is {out}, which is a folder: name a file.")
    if os.path.exists(path) and not (os.path.isfile(path) and os.stat(path).st_mode & stat.S_IWUSR):
        raise SettingsError(f"{option} is {out}, which is read-only or is not a regular file: name another.")
    files.require_writable(os.path.dirname(path), option)
    return path


def folder(out: str | os.PathLike[str], settings: Settings | None = None, or_files: str = "") -> str:
    """Returns the path of a folder that the user named. `or_files` lists the kinds of file that would also do."""
    path = _allowed(out, settings, "--out")
    if os.path.isfile(path):
        raise SettingsError(f"--out is {out}, which is a file: name a folder.")
    if _FILE_SUFFIX.fullmatch(suffix := Path(path).suffix) and not (path.endswith("/") or files.is_folder(path)):
        raise SettingsError(
            f"--out cannot be a {suffix} file: name a folder{or_files}. For a folder called {out}, end it with /."
        )
    files.require_writable(path, "--out")
    return path


def subfolder(path: str, settings: Settings | None) -> None:
    """Checks a folder that the command chose, inside one that the user named."""
    if os.path.lexists(_allowed(path, settings, "A class's folder")) and not os.path.isdir(path):
        raise in_the_way(path)


def in_the_way(path: str) -> SettingsError:
    """Returns the error for a file that would be overwritten, although the user did not name it."""
    return SettingsError(f"{path} exists and would be replaced, so it is left alone: move it, or name another --out.")


def _allowed(out: str | os.PathLike[str], settings: Settings | None, option: str) -> str:
    if has_address(path := os.path.expanduser(out)):
        raise SettingsError(f"{option} is a web address: give a local path, or a plain gs://BUCKET/PATH.")
    place = _resolved(path)
    if model := None if files.is_remote(path) else _model_around(place):
        raise SettingsError(f"{option} is {out}, in {model}, where any other file would damage a model: name another.")
    if settings is None:
        return path
    owners = [settings, *([settings.on_vertex()] if settings.vertex.root else [])]
    for own in (own for each in owners for own in (each.destination, *Root(each.root).own_paths())):
        if place.is_relative_to(_resolved(own)):
            raise SettingsError(f"{option} is {out}, but {own} belongs to the pipeline: write it elsewhere.")
    if source := _source_around(place, settings):
        advice = f"write it elsewhere, such as in {settings.root}"
        raise SettingsError(f"{option} is {out}, among the images of {source}: {advice}.")
    return path


def _model_around(place: Path) -> Path | None:
    """Returns the model, or the folder of versions, that a path would become part of. It needs no settings."""
    for each in (place, *place.parents):
        if os.path.isfile(each / versions.MODEL_FILE):
            return each
        if each.name.isdecimal() and any(each.parent.glob(f"[0-9]*/{CARD_FILE}")):
            return each.parent
    return None


def _source_around(place: Path, settings: Settings) -> str | None:
    """Returns the source that contains `place`, if output there could replace the user's images or be trained on."""
    own = Root(settings.root).own_folders(settings.destination)
    for source in settings.data.source + settings.data.holdout_sources:
        if place.is_relative_to(top := _resolved(source)):
            unread = [each for each in map(_resolved, own) if each.is_relative_to(top)]
            if not (names.is_clutter(str(place.relative_to(top))) or any(map(place.is_relative_to, unread))):
                return source
    return None


def _resolved(path: str) -> Path:
    return Path(path if files.is_remote(path) else os.path.realpath(path))

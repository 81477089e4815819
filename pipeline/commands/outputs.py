"""Checks the path that a command is asked to write, before the command does its work."""

import os
from pathlib import Path

from wgan.components.example_gen.sources import names
from wgan.components.store.root import Root
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import files
from wgan.schemas.support.errors import SettingsError


def file(out: str | os.PathLike[str], settings: Settings | None = None, option: str = "--out") -> str:
    """Returns the path of a file that can be written and, given `settings`, is not inside one of their sources."""
    path = os.path.expanduser(out)
    if os.path.isdir(path):
        raise SettingsError(f"{option} is {out}, which is a folder: name a file.")
    _require_apart(path, settings)
    files.require_writable(os.path.dirname(path), option)
    return path


def folder(out: str | os.PathLike[str], settings: Settings | None = None) -> str:
    path = os.path.expanduser(out)
    if os.path.isfile(path):
        raise SettingsError(f"--out is {out}, which is a file: name a folder.")
    _require_apart(path, settings)
    files.require_writable(path, "--out")
    return path


def _require_apart(out: str, settings: Settings | None) -> None:
    """Refuses a path inside a source, where output could replace the user's images or be trained on."""
    if settings is None:
        return
    place, own = _resolved(out), Root(settings.root).own_folders(settings.destination)
    for source in settings.data.source + settings.data.holdout_sources:
        if not place.is_relative_to(top := _resolved(source)):
            continue
        unread = [each for each in map(_resolved, own) if each.is_relative_to(top)]
        if not (names.is_clutter(str(place.relative_to(top))) or any(map(place.is_relative_to, unread))):
            advice = f"write it elsewhere, such as in {settings.root}"
            raise SettingsError(f"--out is {out}, among the images of {source}: {advice}.")


def _resolved(path: str) -> Path:
    return Path(path if files.is_remote(path) else os.path.realpath(path))

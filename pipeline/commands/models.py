"""Finds the model that a command is asked to use."""

import contextlib
import os

from wgan.components.store import lock, versions
from wgan.components.store.root import Root
from wgan.components.store.state import RootState
from wgan.pipeline.generation.generator import Generator
from wgan.runtime import files
from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.text import has_address
from wgan.schemas.settings.sections import Settings

# A version's number, a model's folder, or None for the served one.
ModelArgument = str | os.PathLike[str] | int | None


def is_folder(model: ModelArgument) -> bool:
    """Whether a model is given by its folder, and not as a version of the destination."""
    return model is not None and not str(model).isdecimal()


def load(settings: Settings | None, model: ModelArgument, label: str | None = None) -> Generator:
    """Loads a model, which must have `label` if that is given."""
    generator = Generator(find(settings, model))
    if label is not None:
        generator.require_label(label)
    return generator


def find(settings: Settings | None, model: ModelArgument) -> str:
    """Returns the folder of a version given by number, of a model given by path, or else of the served one."""
    if has_address(str(model)):
        raise SettingsError("The model is given as a web address: download it, and give its folder.")
    if is_folder(model):
        return os.path.expanduser(model if isinstance(model, os.PathLike) else str(model))
    if settings is None:
        raise SettingsError("Finding a served version needs the settings: pass them, or give the model's folder.")
    if model is not None:
        if int(str(model)) not in (kept := versions.complete_numbers(settings.destination)):
            choices = f"choose from {', '.join(map(str, kept))}" if kept else "nothing is served there yet"
            raise SettingsError(f"There is no version {model} in {settings.destination}: {choices}.")
        return files.join(settings.destination, str(int(str(model))))
    champion = versions.champion(settings.destination)
    if champion is None:
        with contextlib.suppress(PermissionError):  # The root's records may be someone else's.
            RootState.read(settings).served()  # Raises if a model should be there.
        advice = lock.advice(
            Root(settings.root), "run `wgan run`, or if its model was refused, see why with `wgan report`"
        )
        raise WganError(f"No model is served in {settings.destination} yet: {advice}.")
    return champion.folder

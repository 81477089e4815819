"""A model in this process."""

import os

from wgan.pipeline.commands import models
from wgan.pipeline.generation.generator import Generator
from wgan.runtime.errors import SettingsError
from wgan.schemas.settings.loading import load_settings
from wgan.schemas.settings.sections import Settings


def load(source: Settings | str | os.PathLike[str] | int | None = None, *, model: int | None = None) -> Generator:
    """Loads a model, without TensorFlow if it has a quick form.

    Args:
        source: Settings, a version's number or a model's folder. By default, and for a number, the settings are those
            of ./pipeline.yaml.
        model: With settings, a version's number. By default, the served version.

    Returns:
        A generator with `labels`, `shape`, `version`, `sample(count, label=, seed=, truncation=)` and
        `interpolate(seed, to_seed, count)`. Both return uint8 arrays [N, H, W, C], which a notebook shows as a sheet.

    Raises:
        SettingsError: There is no such model.
        WganError: Nothing is served yet, or the model is damaged.

    Example:
        images = pipeline.load().sample(16, seed=7)
    """
    if source is None or isinstance(source, Settings):
        return models.load(source or load_settings(), model)
    if model is not None:
        raise SettingsError(f"{source} and model={model} both name a model: give one of them.")
    return models.load(None if models.is_folder(source) else load_settings(), source)

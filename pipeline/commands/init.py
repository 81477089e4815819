"""Looks at a source and at the machine, and writes a pipeline.yaml that suits them."""

import math
import os
import re
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from wgan.components.example_gen import sampling
from wgan.components.example_gen.sources.names import claims_picture, is_clutter
from wgan.pipeline.commands import init_defaults, outputs
from wgan.pipeline.commands.init_defaults import Choice, Choices
from wgan.schemas.base import Frozen
from wgan.schemas.records.job import DataProfile, Shape
from wgan.schemas.settings import machines
from wgan.schemas.settings.loading import DEFAULT_FILE, absolute_path, override_values, settings_from_values
from wgan.schemas.settings.sections import DataSettings, Settings
from wgan.schemas.support import custom_code, files
from wgan.schemas.support.errors import SettingsError

PROBED_IMAGES = 200
_PROBE_SHAPE = Shape(height=16, width=16, channels=3)
# The time of a run apart from training and decoding, measured on 2 cores: a fixed part, and a part for each image.
FIXED_SECONDS = 80
SECONDS_PER_IMAGE = 7e-4
PHOTO_SECONDS = 90  # More for the recipe `photo`, mostly to score by DINOv2.


class InitResult(Frozen):
    """What `init` wrote. `minutes` estimates a first run on this machine; there is no estimate for a TPU."""

    path: str
    images: int
    settings: dict[str, object]
    reasons: dict[str, str]
    minutes: int | None


class _Probe(NamedTuple):
    """What a sample of the images shows."""

    labels: Mapping[str, int]  # The number of images in each class, over the whole source.
    sizes: list[tuple[int, int]]  # Height and width.
    grey: bool
    reading_seconds: float  # An estimate for the whole source.


def init(
    source: str | os.PathLike[str],
    path: str | os.PathLike[str] = DEFAULT_FILE,
    *,
    tpu: str | None = None,
    overrides: Iterable[str] = (),
    overwrite: bool = False,
) -> InitResult:
    """Writes a settings file for `source` and this machine, or for `tpu`. Overrides take the place of its choices."""
    path = os.path.abspath(path)
    if os.path.exists(path) and not overwrite:
        raise SettingsError(f"{path} exists: pass --overwrite to replace it, or -c for another name.")
    outputs.file(path, option="-c")
    tpu_chips = machines.tpu(tpu).replicas if tpu is not None else 0
    given = {name: Choice(value) for name, value in override_values(overrides).items() if value is not None}
    source = absolute_path(os.fspath(source), os.getcwd(), "data.source")
    choices = {"name": Choice(_name(source)), **_sources(source)}

    # The settings are built twice: here to read the images, and below with the choices that the images decide.
    data = settings_from_values(_values(choices | given)).data
    probe, chips = _probe(data), tpu_chips or _gpus()
    choices["train.recipe"] = given.get("train.recipe") or init_defaults.recipe(probe.sizes)
    photo = str(choices["train.recipe"].value).strip().lower() == "photo"
    for name, choice in init_defaults.for_data(probe.sizes, probe.grey, probe.labels, chips > 0, photo).items():
        choices.setdefault(name, choice)
    if choices["data.conditional"].value and data.holdout_sources and not _held_out_has_classes(data, probe.labels):
        choices["data.holdout"] = Choice(0.1, "the collection's own test images lack its classes, and are not used")
    choices |= (init_defaults.for_photos(chips) if photo else init_defaults.for_machine(chips > 0, chips)) | given
    if tpu:
        choices |= {"train.strategy": Choice("tpu", "--tpu"), "vertex.tpu": Choice(tpu.lower())}

    settings, count = settings_from_values(_values(choices)), sum(probe.labels.values())
    step_seconds = None if tpu else _seconds_per_step(settings, len(probe.labels))
    choices.setdefault("train.steps", init_defaults.steps(count, step_seconds, chips > 0, photo))
    recipe = settings.train.resolved
    steps = recipe.steps if "train.steps" in given else choices["train.steps"].value
    choices.setdefault("train.augment", init_defaults.augment(count, steps * recipe.critic_steps * recipe.batch_size))

    files.write(path, _yaml(choices, os.path.dirname(path)).encode())
    overhead = FIXED_SECONDS + photo * PHOTO_SECONDS + probe.reading_seconds + SECONDS_PER_IMAGE * count
    return InitResult(
        path=path,
        images=count,
        settings=_values(choices),
        reasons={name: choice.reason for name, choice in choices.items() if choice.reason},
        minutes=None if step_seconds is None else math.ceil((overhead + step_seconds * steps) / 60),
    )


def _values(choices: Choices) -> dict[str, Any]:
    return {name: choice.value for name, choice in choices.items()}


def _probe(data: DataSettings) -> _Probe:
    began = time.monotonic()
    sample = sampling.sample_images(data.model_copy(update={"holdout": 0.1}), PROBED_IMAGES)
    listed = time.monotonic()
    images = [decoded for decoded, _ in sample.decoded(_PROBE_SHAPE)]
    decoding_seconds = (time.monotonic() - listed) / len(images) * sample.labels.total() / machines.cores()
    sizes = [(image.source_height, image.source_width) for image in images]
    grey = all(np.ptp(image.pixels, axis=2).max() <= 2 for image in images)
    return _Probe(sample.labels, sizes, grey, listed - began + decoding_seconds)


def _name(source: str) -> str:
    stem = source.removeprefix("sample:").rpartition("/")[2].split(".")[0]
    return re.sub(r"[^a-z0-9]+", "-", stem.lower()).strip("-")[:60] or "wgan"


def _sources(source: str) -> Choices:
    """Chooses data.source, and data.holdout if the folder has train/ and test/ and no images elsewhere."""
    inside = {name.lower(): files.join(source, name) for name in files.names(source)} if files.is_folder(source) else {}
    folders = {name: path for name, path in inside.items() if files.is_folder(path)}
    train = [path for name, path in folders.items() if name in init_defaults.TRAIN_NAMES]
    held_out = [path for name, path in folders.items() if name in init_defaults.HELD_OUT_NAMES]
    if len(train) == 1 and held_out:
        others = files.scan(source, is_clutter, train + held_out)
        if not any(claims_picture(file.path) for file in others):
            own_split = Choice(held_out if len(held_out) > 1 else held_out[0], "the collection's own split")
            return {"data.source": Choice(train[0]), "data.holdout": own_split}
    return {"data.source": Choice(source)}


def _held_out_has_classes(settings: DataSettings, classes: Iterable[str]) -> bool:
    held_out = settings.model_copy(update={"source": settings.holdout_sources, "holdout": 0.1})
    return set(sampling.sample_images(held_out, 1).labels) <= set(classes)


def _gpus() -> int:
    import tensorflow as tf

    return len(tf.config.list_physical_devices("GPU"))


def _seconds_per_step(settings: Settings, classes: int) -> float:
    from wgan.trainer import timing
    from wgan.trainer.backbones import weights

    custom_code.add_to_path(settings.train.code_folder)
    profile = DataProfile.assumed(settings.data.shape, settings.data.conditional, classes)
    return timing.seconds_per_step(settings.train.resolved, profile, weights.fetch_backbone(settings.train))


def _yaml(choices: Choices, folder: str) -> str:
    """Returns the text of the settings file, with each choice's reason as a comment."""
    sections: dict[str, list[str]] = {"": ["# Written by `wgan init`. Settings that are left out have their defaults."]}
    for name, choice in choices.items():
        section, _, key = name.rpartition(".")
        line = f"{'  ' if section else ''}{key}: {_yaml_value(choice.value, folder)}"
        sections.setdefault(section, [f"{section}:"]).append(
            f"{line:<24}  # {choice.reason}" if choice.reason else line
        )
    return "".join(f"{line}\n" for lines in sections.values() for line in lines)


def _yaml_value(value: object, folder: str) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_yaml_value(item, folder) for item in value)}]"
    if isinstance(value, str) and Path(value).is_relative_to(folder):
        value = os.path.relpath(value, folder)  # So that the folder can move as a whole.
        value = f"./{value}" if re.match(r"[\d~.]|sample:", value) else value  # Not a share, a home folder or a sample.
    if isinstance(value, str) and re.fullmatch(r"[\w./][\w./:+-]*\w", value) and value.lower() != "null":
        return value
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=math.inf).strip()[1:-1]

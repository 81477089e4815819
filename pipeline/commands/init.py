"""Looks at a source and at the machine, and writes a pipeline.yaml that suits them."""

import json
import math
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import yaml

from wgan.components.example_gen import sampling
from wgan.components.example_gen.sources import storage
from wgan.components.example_gen.sources.names import claims_picture
from wgan.pipeline.commands import init_defaults, outputs
from wgan.pipeline.commands.init_defaults import Choice, Choices
from wgan.schemas.base import Frozen
from wgan.schemas.records.job import DataProfile, Shape
from wgan.schemas.settings import machines
from wgan.schemas.settings.loading import DEFAULT_FILE, load_settings, override_values
from wgan.schemas.settings.sections import DataSettings, Settings
from wgan.schemas.support import custom_code, files
from wgan.schemas.support.errors import SettingsError

PROBED = 200
_PROBE_SHAPE = Shape(height=16, width=16, channels=3)
# Measured on 2 cores: the steps other than training, and those that grow with the number of images.
FIXED_SECONDS = 80
SECONDS_PER_IMAGE = 7e-4


class InitResult(Frozen):
    """What `init` wrote. `minutes` estimates a first run on this machine; there is no estimate for a TPU."""

    path: str
    images: int
    settings: dict[str, object]
    reasons: dict[str, str]
    minutes: int | None


def init(
    source: str | os.PathLike[str],
    path: str | os.PathLike[str] = DEFAULT_FILE,
    *,
    tpu: str | None = None,
    overrides: Iterable[str] = (),
    overwrite: bool = False,
) -> InitResult:
    path, source, overrides = os.path.abspath(path), os.fspath(source), list(overrides)
    if os.path.exists(path) and not overwrite:
        raise SettingsError(f"{path} exists: pass --overwrite to replace it, or -c for another name.")
    outputs.file(path, option="-c")
    tpu_chips = machines.tpu(tpu).replicas if tpu is not None else 0
    given = {name: Choice(value, "") for name, value in override_values(overrides).items() if value is not None}
    [source] = load_settings(None, [f"data.source={source}"], default_file=False).data.source
    choices = {"name": Choice(_name(source), ""), **_sources(source)}

    began = time.monotonic()
    picked = sampling.sample_images(_settings(choices | given).data.model_copy(update={"holdout": 0.1}), PROBED)
    listed = time.monotonic()
    probes = [decoded for decoded, _ in picked.decoded(_PROBE_SHAPE)]
    count = picked.labels.total()
    reading = listed - began + (time.monotonic() - listed) / len(probes) * count / machines.cores()
    grey = all(np.ptp(probe.pixels, axis=2).max() <= 2 for probe in probes)
    chips = tpu_chips or _gpus()
    fitted = init_defaults.for_data(
        [(probe.source_height, probe.source_width) for probe in probes], grey, picked.labels, chips > 0
    )
    own_split = _settings(choices | given).data
    if (
        fitted["data.conditional"].value
        and own_split.holdout_sources
        and not _held_out_has_classes(own_split, picked.labels)
    ):
        choices["data.holdout"] = Choice(0.1, "the collection's own test images lack its classes, and are not used")
    choices = {**choices, **fitted, **choices, **init_defaults.for_machine(chips > 0, chips), **given}

    pace = None if tpu else _seconds_per_step(_settings(choices), len(picked.labels))
    choices.setdefault("train.steps", init_defaults.steps(count, pace, chips > 0))
    if tpu:
        choices |= {"train.strategy": Choice("tpu", "--tpu"), "vertex.tpu": Choice(tpu.lower(), "")}
    recipe = _settings(choices).train.resolved
    choices.setdefault(
        "train.augment", init_defaults.augment(count, recipe.steps * recipe.critic_steps * recipe.batch_size)
    )
    files.write(path, _text(choices, os.path.dirname(path)).encode())
    return InitResult(
        path=path,
        images=count,
        settings={name: choice.value for name, choice in choices.items()},
        reasons={name: choice.reason for name, choice in choices.items() if choice.reason},
        minutes=None
        if pace is None
        else math.ceil((FIXED_SECONDS + reading + SECONDS_PER_IMAGE * count + pace * recipe.steps) / 60),
    )


def _name(source: str) -> str:
    stem = source.removeprefix("sample:").rpartition("/")[2].split(".")[0]
    return re.sub(r"[^a-z0-9]+", "-", stem.lower()).strip("-")[:60] or "wgan"


def _sources(source: str) -> Choices:
    """A folder of train/ and test/, with no pictures elsewhere, is a source and its own held-out images."""
    inside = {name.lower(): files.join(source, name) for name in files.names(source)} if files.is_folder(source) else {}
    folders = {name: path for name, path in inside.items() if files.is_folder(path)}
    train = [path for name, path in folders.items() if name in init_defaults.TRAIN_NAMES]
    held_out = [path for name, path in folders.items() if name in init_defaults.HELD_OUT_NAMES]
    if len(train) == 1 and held_out:
        others = storage.walk(source, frozenset(map(storage.real_path, train + held_out)))
        if not any(claims_picture(file.path) for file in others):
            own_split = Choice(held_out if len(held_out) > 1 else held_out[0], "the collection's own split")
            return {"data.source": Choice(train[0], ""), "data.holdout": own_split}
    return {"data.source": Choice(source, "")}


def _held_out_has_classes(settings: DataSettings, classes: Iterable[str]) -> bool:
    held_out = settings.model_copy(update={"source": settings.holdout_sources, "holdout": 0.1})
    return set(sampling.sample_images(held_out, 1).labels) <= set(classes)


def _settings(choices: Choices) -> Settings:
    def text(value: object) -> str:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else str(value)

    return load_settings(None, [f"{name}={text(choice.value)}" for name, choice in choices.items()], default_file=False)


def _gpus() -> int:
    import tensorflow as tf

    return len(tf.config.list_physical_devices("GPU"))


def _seconds_per_step(settings: Settings, classes: int) -> float:
    from wgan.trainer import timing

    custom_code.add_to_path(settings.train.code_folder)
    profile = DataProfile.assumed(settings.data.shape, settings.data.conditional, classes)
    return timing.seconds_per_step(settings.train.resolved, profile)


def _text(choices: Choices, folder: str) -> str:
    def written(value: object) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(written, value))}]"
        if isinstance(value, str) and Path(value).is_relative_to(folder):
            value = os.path.relpath(value, folder)  # So that the folder can move as a whole.
            value = f"./{value}" if re.match(r"[\d~.]|sample:", value) else value
        plain = isinstance(value, str) and re.fullmatch(r"[\w./][\w./:+-]*\w", value) and value.lower() != "null"
        return (
            str(value)
            if plain
            else yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=math.inf).strip()[1:-1]
        )

    lines = ["# Written by `wgan init`. Settings that are left out have their defaults."]
    for section in dict.fromkeys(name.rpartition(".")[0] for name in sorted(choices, key=lambda name: "." in name)):
        lines += [f"{section}:"] if section else []
        for name, choice in choices.items():
            if name.rpartition(".")[0] == section:
                line = f"{'  ' if section else ''}{name.rpartition('.')[2]}: {written(choice.value)}"
                lines.append(f"{line:<24}  # {choice.reason}" if choice.reason else line)
    return "\n".join(lines) + "\n"

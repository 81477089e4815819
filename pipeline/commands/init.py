"""Looks at a source and at the machine, and writes a pipeline.yaml that suits them."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import yaml

from wgan.components.images.choices import Choice, Choices, added_to, values_of
from wgan.components.store import choosing
from wgan.pipeline import outputs
from wgan.runtime import files
from wgan.runtime.errors import SettingsError
from wgan.runtime.events import printable
from wgan.runtime.text import hidden
from wgan.runtime.values import Frozen
from wgan.schemas.settings import machines
from wgan.schemas.settings.loading import DEFAULT_FILE, absolute_path, override_values, settings_from_values

# The time of a run apart from training and decoding, measured on 2 cores: a fixed part, and a part for each image.
FIXED_SECONDS = 80
SECONDS_PER_IMAGE = 7e-4
PHOTO_SECONDS = 170  # Extra time for the recipe `photo`, which probes through the backbone and scores with DINOv2.


class InitResult(Frozen):
    """What `init` wrote. `minutes` estimates a first run on this machine; there is no estimate for a TPU."""

    path: str
    images: int
    settings: dict[str, object]
    reasons: dict[str, str]
    minutes: int | None
    labels_from: tuple[str, ...] = ()
    unused_indexes: tuple[str, ...] = ()
    offers: tuple[str, ...] = ()


def init(
    source: str | os.PathLike[str],
    path: str | os.PathLike[str] = DEFAULT_FILE,
    *,
    tpu: str | None = None,
    overrides: Iterable[str] = (),
    overwrite: bool = False,
) -> InitResult:
    """Looks at the images and at this machine, and writes a settings file that suits them.

    Args:
        source: A folder, archive, array, table, gs:// prefix or sample:NAME.
        path: The settings file to write.
        tpu: The name of a TPU, such as "v5e-8", to choose the settings for that TPU instead of this machine.
        overrides: Settings to use instead of the chosen ones, such as ["data.size=64"].
        overwrite: Replace the file if it exists.

    Returns:
        A result with the file's `path`, the number of `images`, the chosen `settings` and their `reasons`, and
        `minutes`, the estimated time of a first run. With `tpu`, `minutes` is None. Its `offers` name other ways to
        read the images, such as crops around their objects.

    Raises:
        SettingsError: The file exists, the source is missing, an argument is wrong, or the images can be read in
            several ways. In the last case, the message lists the overrides that choose one.
        WganError: The source holds no image that can be read, or the recipe's weights cannot be downloaded.

    Example:
        result = pipeline.init("sample:digits", "pipeline.yaml", overrides=["train.steps=500"])
        settings = pipeline.load_settings(result.path)
    """
    path = os.path.abspath(path)
    if os.path.exists(path) and not overwrite:
        raise SettingsError(f"{path} exists: pass --overwrite to replace it, or -c for another name.")
    outputs.file(path, option="-c")
    given = {name: Choice(value) for name, value in override_values(overrides).items() if value is not None}
    if tpu is not None:
        machines.tpu(tpu)
        given |= {"train.strategy": Choice("tpu", "--tpu"), "vertex.tpu": Choice(tpu.lower())}
    source = absolute_path(os.fspath(source), os.getcwd(), "data.source")
    named = {"name": Choice(_name(source)), "data.source": Choice(source)}
    written = settings_from_values(values_of(named | given))
    chosen, layout, found, step_seconds = choosing.propose(written, for_init=True)
    # The patterns and renames that the user gave are added to the chosen ones.
    lists = {name: replace(chosen[name], value=value) for name, value in added_to(written.data, layout.values).items()}
    choices, settings = named | chosen | given | lists, choosing.apply(layout, written)

    has_secret = settings.notify.holds_address
    files.write(path, _yaml(choices, os.path.dirname(path)).encode(), 0o600 if has_secret else 0o666)
    overhead = FIXED_SECONDS + found.reading_seconds + SECONDS_PER_IMAGE * found.probe.images
    if settings.train.recipe == "photo":
        overhead += PHOTO_SECONDS
    steps = settings.train.resolved.steps
    return InitResult(
        path=path,
        images=found.probe.images,
        settings=values_of(choices) | ({"notify.webhook": hidden(str(settings.notify.webhook))} if has_secret else {}),
        reasons={name: choice.explained for name, choice in choices.items() if choice.reason},
        minutes=None if step_seconds is None else math.ceil((overhead + step_seconds * steps) / 60),
        labels_from=found.labels_from,
        unused_indexes=found.unused_indexes,
        offers=layout.offers,
    )


def _name(source: str) -> str:
    stem = source.removeprefix("sample:").rpartition("/")[2].split(".")[0]
    return re.sub(r"[^a-z0-9]+", "-", stem.lower()).strip("-")[:60] or "wgan"


def _yaml(choices: Choices, folder: str) -> str:
    """Returns the text of the settings file, with each choice's reason as a comment."""
    sections: dict[str, list[str]] = {"": ["# Written by `wgan init`. Settings that are left out have their defaults."]}
    for name, choice in choices.items():
        section, _, key = name.rpartition(".")
        line = (
            f"{'  ' if section else ''}{key}: {_yaml_value(choice.value, None if name in choosing.READING else folder)}"
        )
        sections.setdefault(section, [f"{section}:"]).append(
            f"{line:<24}  # {' '.join(printable(choice.reason).split())}" if choice.reason else line
        )
    return "".join(f"{line}\n" for lines in sections.values() for line in lines)


def _yaml_value(value: object, folder: str | None) -> str:
    """Formats a value as YAML. A path inside `folder` is written relative to it."""
    if isinstance(value, list):
        return f"[{', '.join(_yaml_value(item, folder) for item in value)}]"
    if folder and isinstance(value, str) and Path(value).is_relative_to(folder):
        value = os.path.relpath(value, folder)  # So that the folder can move as a whole.
        # The ./ keeps it from being read as a share, a home folder or a sample.
        value = f"./{value}" if re.match(r"[\d~.]|sample:", value) else value
    if isinstance(value, str) and re.fullmatch(r"[\w./][\w./:+-]*\w", value) and value.lower() != "null":
        return value
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=math.inf).strip()[1:-1]

"""Values that are chosen for settings, what they are chosen from, and the error that lets the user choose."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from wgan.runtime.errors import SettingsError
from wgan.runtime.events import printable
from wgan.schemas.settings.sections import DataSettings


@dataclass(frozen=True)
class Choice:
    value: Any
    reason: str = ""  # Written as a comment beside the setting.
    example: str = ""  # It names files of the source, so it is kept only where those names are safe.

    @property
    def explained(self) -> str:
        return f"{self.reason}: {self.example}" if self.example else self.reason


Choices = dict[str, Choice]  # By setting, such as "data.size".
Values = Mapping[str, Any]  # By setting too.


class Earlier(NamedTuple):
    """How a root's earlier models read the images, for a root whose kept choices do not record it."""

    classes: Mapping[str, int]  # With their numbers of images. Empty for a model without classes.
    reads_indexes: bool  # False for models from release 0.1.0.


class Probe(NamedTuple):
    """What a sample of the images showed."""

    images: int  # In the whole source.
    sizes: list[tuple[int, int]]  # Height and width.
    channels: int
    pixel_art: tuple[int, int] | None  # If the images are pixel art, the size that holds them.
    decoding_seconds: float  # An estimate for the whole source.
    mirror: Choice


class DoubtError(SettingsError):
    """The collection can be read in several ways."""

    @classmethod
    def of(cls, question: str, readings: Sequence[tuple[str, Values]]) -> "DoubtError":
        """Each reading is its description, and the settings that give it."""
        lines = [f"  {printable(description)}\n    {as_options(values)}" for description, values in readings]
        return cls("\n".join([f"{printable(question)} Choose a reading, here or in pipeline.yaml:", *lines]))


def as_options(values: Values) -> str:
    """Returns the settings as they would be typed in a shell."""
    texts = {
        name: each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for name, each in values.items()
    }
    return " ".join(f"--set {shlex.quote(f'{name}={text}')}" for name, text in texts.items())


def labels_are_decided(data: DataSettings) -> bool:
    return data.labels != "auto" or data.label_level is not None or data.label_pattern is not None


def values_of(choices: Choices) -> dict[str, Any]:
    return {name: choice.value for name, choice in choices.items()}


def added_to(data: DataSettings, chosen: Values) -> dict[str, list[str]]:
    """Returns the lists that hold both the chosen entries and the user's own, which would otherwise replace them.

    To take back a chosen pattern, the user names it in data.include. Of two renames of one label, the user's wins.
    """
    lists = {}
    if "data.exclude" in chosen:
        more = [pattern for pattern in chosen["data.exclude"] if pattern not in (data.include or ())]
        lists["data.exclude"] = list(dict.fromkeys([*(data.exclude or ()), *more]))
    if "data.rename_labels" in chosen:
        own = data.rename_labels or ()
        lists["data.rename_labels"] = [*(each for each in chosen["data.rename_labels"] if each not in own), *own]
    return lists


def applied(data: DataSettings, values: Values) -> DataSettings:
    changes = {name.removeprefix("data."): value for name, value in values.items()}
    return DataSettings.model_validate(data.model_dump(exclude_unset=True) | changes)

"""Values that are chosen for settings, and the error that lets the user choose where there is doubt."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wgan.schemas.settings.sections import DataSettings
from wgan.schemas.support.errors import SettingsError
from wgan.schemas.support.events import printable


@dataclass(frozen=True)
class Choice:
    value: Any
    reason: str = ""  # Written as a comment beside the setting.


Choices = dict[str, Choice]  # By setting, such as "data.size".
Values = Mapping[str, Any]  # By setting too.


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


def values_of(choices: Choices) -> dict[str, Any]:
    return {name: choice.value for name, choice in choices.items()}


def applied(data: DataSettings, values: Values) -> DataSettings:
    changes = {name.removeprefix("data."): value for name, value in values.items()}
    return DataSettings.model_validate(data.model_dump(exclude_unset=True) | changes)

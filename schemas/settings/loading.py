"""Reads pipeline.yaml and `--set` overrides into Settings, with errors that point at the line."""

import difflib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from wgan.runtime import events, files
from wgan.runtime.errors import SettingsError
from wgan.runtime.text import has_address, hidden
from wgan.schemas import migrations
from wgan.schemas.settings import yaml_document
from wgan.schemas.settings.base import as_share
from wgan.schemas.settings.sections import SAMPLES, Settings
from wgan.schemas.settings.yaml_document import Key

Chosen = dict[Key, tuple[Any, str]]  # Each setting's value and its origin, such as "pipeline.yaml line 3".
DEFAULT_FILE = "pipeline.yaml"
_OPTIONAL_PATHS = {
    "data.holdout",
    "evaluate.weights",
    "push.destination",
    "train.backbone_weights",
    "train.code_folder",
    "train.python",
    "train.start_from",
}
_PATHS = {"root", "data.source", *_OPTIONAL_PATHS}


def load_settings(
    path: str | os.PathLike[str] | None = None, overrides: Iterable[str] = (), *, default_file: bool = True
) -> Settings:
    """Reads a settings file, and applies overrides to it.

    Relative paths in the file start from the file's folder. In an override, they start from the working folder.

    Args:
        path: The settings file. By default, ./pipeline.yaml if there is one.
        overrides: Settings as `--set` takes them, such as ["train.steps=500"].
        default_file: If false and `path` is None, no file is read, and the overrides must give data.source.

    Returns:
        The validated settings, which cannot be changed.

    Raises:
        SettingsError: The file cannot be read, data.source is not set, or a setting is unknown or has a wrong value.

    Example:
        settings = pipeline.load_settings("pipeline.yaml", ["train.steps=500"])
        print(settings.root, settings.train.steps)
    """
    if path is None and default_file and os.path.exists(DEFAULT_FILE):
        path = DEFAULT_FILE
    return _validated(*_collect(path, overrides), path)


def settings_from_values(values: Mapping[str, Any]) -> Settings:
    """Builds Settings from values by name, such as {"train.steps": 500}. Paths must be absolute already."""
    return _validated(_as_overrides(values), os.getcwd(), None)


def load_on_same_data(path: str | None, overrides: Iterable[str], base: Settings) -> Settings:
    """Returns a file's settings, with the `data` of `base`. Any `data` settings in the file must agree with that."""
    chosen, folder = _collect(path, overrides)
    stated = [key[1] for key in chosen if key[0] == "data"]
    shared = {("data", name): (value, "") for name, value in base.data.model_dump(exclude_unset=True).items()}
    settings = _validated(shared | chosen, folder, path)
    for name in stated:
        if getattr(settings.data, name) not in (None, getattr(base.data, name)):
            raise SettingsError(
                f"{chosen['data', name][1]}: data.{name} differs from the settings in use, and both sides must "
                "train on the same images: remove it there, or name the file with the right data with -c."
            )
    return settings


def _collect(path: str | os.PathLike[str] | None, overrides: Iterable[str]) -> tuple[Chosen, str]:
    """Returns the file's values with the overrides applied, and the folder that relative paths start from."""
    chosen: Chosen = {}
    folder = os.getcwd()
    if path is not None:
        document, folder = _read(os.fspath(path)), os.path.dirname(os.path.abspath(path))
        for key, value in _flattened(document.values, (), document.name):
            origin = f"{document.name} line {document.lines[key]}"
            chosen[key] = _checked(key, value, folder, origin), origin
    return chosen | _as_overrides(override_values(overrides)), folder


def _as_overrides(values: Mapping[str, Any]) -> Chosen:
    return {tuple(name.split(".")): (value, "--set") for name, value in values.items()}


def _validated(chosen: Chosen, folder: str, path: str | os.PathLike[str] | None) -> Settings:
    if chosen.get(("data", "source"), (None,))[0] is None:
        way = "or pass --set data.source=FOLDER"
        if path:
            raise SettingsError(f"data.source is not set: add it to {path}, {way}.")
        raise SettingsError(f"There is no {DEFAULT_FILE} here: run `wgan init SOURCE`, or pass -c FILE, {way}.")

    tree: dict[str, Any] = {"root": os.path.join(folder, Settings.model_fields["root"].default)}
    for key, (value, origin) in chosen.items():
        if reason := migrations.RETIRED_SETTINGS.get(".".join(key)):
            events.warn(f"{origin}: {'.'.join(key)} has no effect, since {reason}: remove it.")
        elif value is not None:
            (tree.setdefault(key[0], {}) if len(key) > 1 else tree)[key[-1]] = value
    if any(":" in str(tree.get("train", {}).get(role)) for role in ("generator", "critic")):
        tree["train"].setdefault("code_folder", folder)
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        raise SettingsError(_explained(error, chosen)) from None  # Its causes may quote a secret.


def override_values(overrides: Iterable[str]) -> dict[str, Any]:
    """Parses overrides into values by name, with absolute paths. A value stays text unless it is null or a [list]."""
    values = {}
    for override in overrides:
        name, equals, text = (part.strip() for part in override.partition("="))
        # Messages show only the setting's name, because the value of a misspelt setting may be a secret.
        named = re.match(r"[\w.-]*", name)
        origin = f"--set {named[0] if named else ''}"
        if not equals or origin != f"--set {name}":
            raise SettingsError(f"{origin}: write it as section.key=value, such as train.steps=500.")
        value: Any = None if text in ("", "null") else text
        if text.startswith("[") and text.endswith("]") and not os.path.exists(text):
            value = yaml_document.parse(text.encode(errors="surrogateescape"), origin).values or []
        values[name] = _checked(tuple(name.split(".")), value, os.getcwd(), origin)
    return values


def absolute_overrides(overrides: Iterable[str]) -> list[str]:
    """Returns the overrides with absolute paths, so that they mean the same in any working folder."""

    def text(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return [f"{name}={text(value)}" for name, value in override_values(overrides).items()]


def comments(path: str | os.PathLike[str] | None) -> dict[str, str]:
    """Returns the comment at the end of each setting's line, by the setting's name."""
    file = os.path.expanduser(path or DEFAULT_FILE)
    return _read(file).comments() if os.path.isfile(file) else {}


def setting_names() -> list[str]:
    sections = {name: _section(name) for name in Settings.model_fields}
    nested = [f"{name}.{inner}" for name, section in sections.items() if section for inner in section.model_fields]
    return [name for name, section in sections.items() if not section] + nested


def _section(name: str) -> type[BaseModel] | None:
    kind = Settings.model_fields[name].annotation if name in Settings.model_fields else None
    return kind if isinstance(kind, type) and issubclass(kind, BaseModel) else None


def _read(path: str) -> yaml_document.Document:
    try:
        with open(path, "rb") as stream:
            return yaml_document.parse(stream.read(yaml_document.MAX_BYTES + 1), path)
    except OSError as error:
        raise SettingsError(f"Cannot read the settings file {path} ({error.strerror}): check -c.") from error


def _flattened(values: Any, key: Key, file_name: str) -> Iterator[tuple[Key, Any]]:
    if not isinstance(values, dict):
        section = ".".join(key) or "the file"
        raise SettingsError(f"{file_name}: {section} must hold `name: value` lines, with a space after each colon.")
    for name, value in values.items():
        if not key and _section(name):
            yield from _flattened(value or {}, (name,), file_name)
        else:
            yield (*key, name), value


def _checked(key: Key, value: Any, folder: str, origin: str) -> Any:
    """Refuses an unknown setting, and makes a path absolute."""
    name, known = ".".join(key), setting_names()
    if name not in (*known, *migrations.RETIRED_SETTINGS) or "." in key[-1]:
        raise SettingsError(f"{origin}: there is no setting {hidden(name)}. {_suggestion(key, known)}")
    if name not in _PATHS:
        return None if value == "~" else value
    if value == "~" and name in _OPTIONAL_PATHS:
        return None  # YAML's short form of null, where null is a usual value.
    if name == "data.holdout" and isinstance(as_share(value), float):
        return value
    if isinstance(value, list):
        return [absolute_path(item, folder, origin) for item in value]
    return absolute_path(value, folder, origin)


def _suggestion(key: Key, known: list[str]) -> str:
    name = ".".join(key).lower().replace("-", "_")
    if name in known and "." in key[-1]:
        return f"Write {name.split('.')[1]} indented under `{name.split('.')[0]}:`."
    elsewhere = [other for other in known if other.rpartition(".")[2] == name.rpartition(".")[2]]
    sections = [other for other in Settings.model_fields if len(key) == 1]
    nearest = elsewhere or difflib.get_close_matches(name, known + sections, n=1, cutoff=0)
    return f"The nearest is {nearest[0]}."


def absolute_path(path: Any, folder: str, origin: str) -> Any:
    """Resolves a local path against `folder`, and normalises a URL or a sample's name. Errors name `origin`."""
    if not isinstance(path, str) or not path or has_address(path):
        return path  # Validation says what is wrong with it.
    if path.lower().startswith("sample:"):
        if path.lower() not in SAMPLES:
            raise SettingsError(f"{origin}: there is no {path}. The samples are {', '.join(SAMPLES)}.")
        return path.lower()
    if files.is_remote(path):
        return path.rstrip("/")
    return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))


def _explained(error: ValidationError, chosen: Chosen) -> str:
    """Returns one line for each wrong setting. A value that may be a secret is not shown."""
    sentences: dict[Key, str] = {}
    for problem in error.errors():
        key = tuple(map(str, problem["loc"][:2]))
        message = problem["msg"].removeprefix("Value error, ")
        message = message[0].lower() + message[1:]
        if key == ("name",):
            message = "TFX and Vertex take at most 63 lower-case letters, digits and - in a name"
        if key in chosen:
            value, origin = chosen[key]
            shown = "that" if key == ("notify", "webhook") or has_address(str(value)) else f"{value!r:.80}"
            sentences.setdefault(key, f"{origin}: {'.'.join(key)} cannot be {shown}: {message}.")
        else:
            sentences.setdefault(key, f"{message}.")
    return "\n".join(sentences.values())

"""Adds settings to the `vertex` section of a settings file, and leaves the rest of its text as it is."""

import json
from pathlib import Path

import yaml

from wgan.runtime.errors import SettingsError
from wgan.schemas.settings import yaml_document
from wgan.schemas.settings.vertex import VertexSettings


def with_names(path: Path | None, vertex: VertexSettings, names: dict[str, str]) -> tuple[bytes, dict[str, str]]:
    """Returns the file's new content and what it adds: `names`, and the project and region that they come from."""
    if path is None:
        raise _by_hand("There is no settings file to add to", names)
    content = path.read_bytes()
    before = yaml_document.parse(content, str(path)).values
    section, added = before.get("vertex") or {}, {}
    for name in ("project", "region"):
        if name not in section:
            added[name] = getattr(vertex, name)
        elif section[name] != getattr(vertex, name):
            raise _by_hand(f"vertex.{name} in --set differs from {path}, so nothing is added to that file", names)
    added |= names
    try:
        content = _inserted(content.decode(), added).encode()
        is_sound = yaml_document.parse(content, str(path)).values == before | {"vertex": section | added}
    except (UnicodeError, yaml.YAMLError, SettingsError):
        is_sound = False
    if not is_sound:
        raise _by_hand(f"{path} is written in a way that cannot be added to safely", names)
    return content, added


def _inserted(text: str, values: dict[str, str]) -> str:
    end = "\r\n" if "\r\n" in text else "\n"

    def lines(indent: str) -> str:
        return "".join(f"{indent}{name}: {value}{end}" for name, value in values.items())

    text += "" if text.endswith("\n") else end
    top = yaml.compose(text, yaml.SafeLoader)
    entries = [(key, value) for key, value in (top.value if top else ()) if key.value == "vertex"]
    if not entries:
        return f"{text}vertex:{end}" + lines("  ")
    key, section = entries[0]
    is_mapping = isinstance(section, yaml.MappingNode)
    if is_mapping and section.flow_style:
        at = section.start_mark.index + 1
        return text[:at] + "".join(f"{name}: {json.dumps(value)}, " for name, value in values.items()) + text[at:]
    indent = " " * (section.start_mark.column if is_mapping else key.start_mark.column + 2)
    at = text.index("\n", key.end_mark.index) + 1
    return text[:at] + lines(indent) + text[at:]


def _by_hand(cause: str, names: dict[str, str]) -> SettingsError:
    lines = "".join(f"\n  vertex.{name}={value}" for name, value in names.items())
    return SettingsError(f"{cause}. Set these yourself, and run this again:{lines}")

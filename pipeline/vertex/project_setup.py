"""`wgan vertex setup`: sets up the Google Cloud project, and adds the names that it chose to the settings file."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

import yaml

from wgan.components.cloud import gcloud, needs
from wgan.pipeline import outputs
from wgan.runtime import files
from wgan.runtime.errors import SettingsError
from wgan.runtime.values import Frozen
from wgan.schemas.settings import yaml_document
from wgan.schemas.settings.loading import DEFAULT_FILE, load_settings
from wgan.schemas.settings.vertex import VertexSettings

_MEMBER = re.compile(r"(user|group|serviceAccount):[\w.+'-]+@[\w.-]+", re.ASCII)


class SetupResult(Frozen):
    dry_run: bool
    # The commands that changed something. A dry run lists all that an empty project would need.
    commands: tuple[str, ...]
    settings: dict[str, str]  # Added to the settings file.
    by_hand: tuple[str, ...]  # What is left to the user.


def vertex_setup(
    path: str | os.PathLike[str] | None = None,
    overrides: Iterable[str] = (),
    *,
    cloud_build: bool = False,
    member: str | None = None,
    dry_run: bool = False,
) -> SetupResult:
    """Creates the APIs, buckets, repository, accounts, secret and roles that the Google Cloud project lacks.

    It works through gcloud, and never removes anything. If the settings name no root, account or image for Vertex, it
    chooses names and adds them to the settings file.

    Args:
        path: The settings file. By default, ./pipeline.yaml.
        overrides: Settings that override the file's, such as ["vertex.project=my-project"].
        cloud_build: Also set up Cloud Build, for building the container images without Docker.
        member: A user, group or account that gets the roles for submitting runs, such as "user:ann@example.com".
        dry_run: Only list the commands that an empty project would need. Nothing is contacted or written.

    Returns:
        A result with the `commands` that changed something, the `settings` that were added to the file, and the steps
        in `by_hand` that are left for you.

    Raises:
        SettingsError: vertex.project or vertex.region is not set, `member` is malformed, or the settings file cannot be
            added to.
        WganError: gcloud is not installed, or one of its commands fails.

    Example:
        overrides = ["vertex.project=my-project", "vertex.region=us-central1"]
        for command in pipeline.vertex_setup("pipeline.yaml", overrides, dry_run=True).commands:
            print(command)
    """
    settings = load_settings(path, overrides)
    if not (settings.vertex.project and settings.vertex.region):
        raise SettingsError("Setup needs vertex.project and vertex.region: set both, in the file or with --set.")
    if member is not None and not _MEMBER.fullmatch(member):
        raise SettingsError("--member must be user:EMAIL, group:EMAIL or serviceAccount:EMAIL.")
    file, content, added = Path(path or DEFAULT_FILE), b"", dict[str, str]()
    if names := needs.usual_names(settings):
        content, added = _with_names(file, settings.vertex, names)
        settings = settings.model_copy(update={"vertex": settings.vertex.model_copy(update=names)})
        if not dry_run:
            outputs.file(file, option="-c")
    setup = gcloud.Setup(settings, dry_run)
    setup.make(cloud_build, member)
    if added and not dry_run:  # Written last, so that the file never names a bucket that belongs to someone else.
        files.write(str(file.absolute()), content)
    return SetupResult(
        dry_run=dry_run,
        commands=tuple(setup.commands),
        settings={f"vertex.{name}": value for name, value in added.items()},
        by_hand=tuple(setup.by_hand),
    )


def _with_names(path: Path, vertex: VertexSettings, names: dict[str, str]) -> tuple[bytes, dict[str, str]]:
    """Returns the file's new content and what it adds: `names`, and the project and region that they come from."""
    if not path.exists():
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
    """Adds to the `vertex` section, and keeps all other text. A YAML library would indent the user's lines anew."""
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

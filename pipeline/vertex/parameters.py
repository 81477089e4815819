"""The pipeline's run-time parameters: declared in the spec, and applied to Survey's settings when it starts.

TFX's RuntimeParameter can neither be a boolean nor have a default on Vertex, so they are added to the compiled spec.
"""

import json
from typing import Any

from pydantic import ValidationError

from wgan.pipeline.vertex import validation
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import Settings

FLAGS = {
    "force": "Train although nothing has changed.",
    "reset": "Train from scratch. The old versions are kept.",
    "accept_data": "Accept a large change in the images.",
}
NAMES = ("source", "steps", *FLAGS)


def declare(spec: dict[str, Any], settings: Settings) -> None:
    """Adds the parameters to the spec, with the settings as their defaults, and passes them to Survey."""
    sources = settings.data.source
    defined = {
        "source": ("STRING", sources[0] if len(sources) == 1 else json.dumps(sources), "A gs:// path, or a JSON list."),
        "steps": (
            "NUMBER_INTEGER",
            _default_steps(settings),
            "Generator updates in the run. With 0, the root's own choice holds.",
        ),
        **{name: ("BOOLEAN", False, description) for name, description in FLAGS.items()},
    }
    spec["root"].setdefault("inputDefinitions", {})["parameters"] = {
        name: {"parameterType": kind, "defaultValue": default, "isOptional": True, "description": description}
        for name, (kind, default, description) in defined.items()
    }
    steps = spec["components"]["tfx-dag"]["dag"]["tasks"]
    for step, task in {"tfx-dag": spec["root"]["dag"]["tasks"]["tfx-dag"], "Survey": steps["Survey"]}.items():
        for name, (kind, _, _) in defined.items():
            _add_input(spec["components"][step], task, name, kind, {"componentInputParameter": name})
    # Survey reads its settings from one line of JSON. This copy is for people.
    shown = settings.without_secrets().model_dump(exclude_unset=True, exclude_none=True)
    shown.get("train", {}).pop("code_folder", None)
    value = {"runtimeValue": {"constant": json.loads(json.dumps(shown))}}
    _add_input(spec["components"]["Survey"], steps["Survey"], "written_settings", "STRUCT", value)


def apply(values: dict[str, Any]) -> None:
    """Moves the parameters among a step's `values` into its settings and its flags. Raises on a wrong one."""
    values.pop("written_settings", None)
    if not (given := {name: values.pop(name) for name in NAMES if name in values}):
        return
    fields = json.loads(values["settings"])
    # Setting the default explicitly would count as a change of settings.
    if given["steps"] != _default_steps(Settings.model_validate(fields)):
        fields.setdefault("train", {})["steps"] = given["steps"]
    try:
        source = given["source"].strip()
        fields["data"]["source"] = json.loads(source) if source.startswith("[") else source
        settings = Settings.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise SettingsError(f"The run's parameter `{first['loc'][1]}` is wrong: {first['msg']}.") from error
    except ValueError as error:
        raise SettingsError(f"The run's parameter `source` is not a JSON list ({error}): quote each path.") from error
    if problems := validation.problems(settings):
        raise SettingsError(f"The run's parameters do not suit Vertex. {' '.join(problems)}")
    values["settings"] = json.dumps(settings.model_dump(exclude_unset=True))
    flags = RunFlags.model_validate_json(values["flags"])
    values["flags"] = flags.model_copy(update={name: given[name] for name in FLAGS}).model_dump_json()


def _default_steps(settings: Settings) -> int:
    return settings.train.written.get("steps", 0)


def _add_input(component: dict[str, Any], task: dict[str, Any], name: str, kind: str, value: dict[str, Any]) -> None:
    component.setdefault("inputDefinitions", {}).setdefault("parameters", {})[name] = {"parameterType": kind}
    task.setdefault("inputs", {}).setdefault("parameters", {})[name] = value

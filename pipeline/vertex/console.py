"""What Vertex's console offers: a run's parameters, the Evaluator's scores and report, and a link to the training job.

TFX's RuntimeParameter can neither be a boolean nor have a default on Vertex, and TFX knows none of Vertex's system.*
types. So all of these are added to the compiled spec, and each step hides them from TFX's entry point.
"""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from wgan.components.cloud import vertex_job
from wgan.pipeline.vertex import validation
from wgan.runtime import files
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.runs import Metrics, RunFlags
from wgan.schemas.records.verdict import REPORT_FILE
from wgan.schemas.settings.sections import Settings

FLAGS = {
    "force": "Train although nothing has changed.",
    "reset": "Train from scratch. The old versions are kept.",
    "accept_data": "Accept a large change in the images.",
}
SHOWN_SETTINGS = "written_settings"
ARTIFACTS = {"metrics": "system.Metrics", "report": "system.HTML"}
LINK = "gcp_resources"


def declare(spec: dict[str, Any], settings: Settings) -> None:
    """Adds the outputs to the spec, and the parameters, which have the settings as their defaults and go to Survey."""
    components = spec["components"]
    for name, title in ARTIFACTS.items():
        kind = {"schemaTitle": title, "schemaVersion": "0.0.1"}
        components["Evaluator"]["outputDefinitions"]["artifacts"][name] = {"artifactType": kind}
    components["Trainer"]["outputDefinitions"]["parameters"] = {LINK: {"parameterType": "STRING"}}

    sources, steps = settings.data.source, settings.train.written.get("steps", 0)
    defined = {
        "source": ("STRING", sources[0] if len(sources) == 1 else json.dumps(sources), "A gs:// path, or a JSON list."),
        "steps": ("NUMBER_INTEGER", steps, "Generator updates in the run. With 0, the root's own choice holds."),
        **{name: ("BOOLEAN", False, description) for name, description in FLAGS.items()},
    }
    spec["root"].setdefault("inputDefinitions", {})["parameters"] = {
        name: {"parameterType": kind, "defaultValue": default, "isOptional": True, "description": description}
        for name, (kind, default, description) in defined.items()
    }
    survey = components["tfx-dag"]["dag"]["tasks"]["Survey"]
    for step, task in {"tfx-dag": spec["root"]["dag"]["tasks"]["tfx-dag"], "Survey": survey}.items():
        for name, (parameter_type, _, _) in defined.items():
            _add_input(components[step], task, name, parameter_type, {"componentInputParameter": name})
    # Survey reads its settings from one line of JSON. This copy is for people.
    shown = settings.without_secrets().model_dump(exclude_unset=True, exclude_none=True)
    shown.get("train", {}).pop("code_folder", None)
    value = {"runtimeValue": {"constant": json.loads(json.dumps(shown))}}
    _add_input(components["Survey"], survey, SHOWN_SETTINGS, "STRUCT", value)


def _add_input(component: dict[str, Any], task: dict[str, Any], name: str, kind: str, value: dict[str, Any]) -> None:
    component.setdefault("inputDefinitions", {}).setdefault("parameters", {})[name] = {"parameterType": kind}
    task.setdefault("inputs", {}).setdefault("parameters", {})[name] = value


def apply_parameters(values: dict[str, Any]) -> None:
    """Moves the parameters among a step's `values` into its settings and its flags. Raises on a wrong one."""
    values.pop(SHOWN_SETTINGS, None)
    if not (given := {name: values.pop(name) for name in ("source", "steps", *FLAGS) if name in values}):
        return
    fields = json.loads(values["settings"])
    if given["steps"]:
        fields.setdefault("train", {})["steps"] = given["steps"]
    else:
        fields.get("train", {}).pop("steps", None)
    try:
        source = given["source"].strip()
        fields["data"]["source"] = json.loads(source) if source.startswith("[") else source
        settings = Settings.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        name = "steps" if "train" in first["loc"] else "source"
        raise SettingsError(f"The run's parameter `{name}` is wrong: {first['msg']}.") from error
    except ValueError as error:
        raise SettingsError(f"The run's parameter `source` is not a JSON list ({error}): quote each path.") from error
    if problems := validation.problems(settings):
        raise SettingsError(f"The run's parameters do not suit Vertex. {' '.join(problems)}")
    values["settings"] = json.dumps(settings.model_dump(exclude_unset=True))
    flags = RunFlags.model_validate_json(values["flags"])
    values["flags"] = flags.model_copy(update={name: given[name] for name in FLAGS}).model_dump_json()


@contextlib.contextmanager
def filled_in(outputs: dict[str, Any]) -> Iterator[None]:
    """Removes the console's outputs from a step's `outputs`, and writes them after the block has run the step."""
    own = {name: outputs["artifacts"].pop(name) for name in ARTIFACTS if name in outputs.get("artifacts", {})}
    link = outputs.get("parameters", {}).pop(LINK, {}).get("outputFile", "")
    if link:
        os.environ[vertex_job.LINK_VARIABLE] = link
    yield
    if not (own or link):
        return
    result = json.loads(files.read(outputs["outputFile"]))
    if link:
        result.setdefault("parameterValues", {})[LINK] = files.read(link).decode()
    if own:
        [blessing] = outputs["artifacts"]["blessing"]["artifacts"]
        [metrics], [page] = own["metrics"]["artifacts"], own["report"]["artifacts"]
        files.copy(files.join(blessing["uri"], REPORT_FILE), page["uri"])
        properties = result["artifacts"]["blessing"]["artifacts"][0]["metadata"]
        scores = {
            name: properties[name] for name in (*Metrics.model_fields, "blessed", "verdict") if name in properties
        }
        for name, artifact, metadata in (("metrics", metrics, scores), ("report", page, {})):
            described = {"name": artifact["name"], "uri": artifact["uri"], "metadata": metadata}
            result["artifacts"][name] = {"artifacts": [described]}
    files.write(outputs["outputFile"], json.dumps(result).encode())

"""How the steps pass settings and files to one another.

Only standard artifact types and plain properties are used, because nothing else survives Vertex.
"""

import json
from typing import Any

from tfx import types
from tfx.types import artifact_utils, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.utils import path_utils

from wgan.components.example_gen import examples
from wgan.schemas.records.ingest import IngestReport
from wgan.schemas.records.job import Split
from wgan.schemas.records.runs import Plan
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import files

Artifacts = dict[str, list[types.Artifact]]
Properties = dict[str, Any]

TRAIN, HELD_OUT = "train", "eval"
PLAN_FILE, LISTING_FILE, INGEST_REPORT_FILE = "plan.json", "listing.jsonl.gz", "account.json"
JOB_VARIABLE, RUN_ID_VARIABLE = "WGAN_JOB", "WGAN_RUN_ID"  # On Vertex, where a compiled spec cannot hold them.
DATA_STATS_FILE = "outline.json"
SETTINGS_PARAMETER = {"settings": ExecutionParameter(type=str)}
PLAN = ChannelParameter(type=standard_artifacts.HyperParameters)  # The nearest stable type that Vertex takes.
EXAMPLES = ChannelParameter(type=standard_artifacts.Examples)
MODEL = ChannelParameter(type=standard_artifacts.Model)
BLESSING = ChannelParameter(type=standard_artifacts.ModelBlessing)


def settings_of(properties: Properties) -> Settings:
    return Settings.model_validate(json.loads(properties["settings"]))


def one(artifacts: Artifacts, key: str) -> types.Artifact:
    return artifact_utils.get_single_instance(artifacts[key])


def plan_of(inputs: Artifacts) -> Plan:
    return Plan.read(files.join(one(inputs, "plan").uri, PLAN_FILE))


def ingest_report_of(inputs: Artifacts) -> IngestReport:
    return IngestReport.read(files.join(one(inputs, "examples").uri, INGEST_REPORT_FILE))


def splits_of(inputs: Artifacts, ingest_report: IngestReport) -> tuple[Split, Split]:
    """The training and the held-out examples."""
    train, held_out = (artifact_utils.get_split_uri(inputs["examples"], name) for name in (TRAIN, HELD_OUT))
    return examples.split(train, ingest_report.train), examples.split(held_out, ingest_report.held_out)


def model_folder(artifacts: Artifacts, key: str) -> str:
    return str(path_utils.serving_model_dir(one(artifacts, key).uri))


def spec(kind: type[types.ComponentSpec], settings: Settings, **arguments: Any) -> types.ComponentSpec:
    """A step's spec, with a new channel for each of its outputs."""
    outputs = {key: types.Channel(type=parameter.type) for key, parameter in kind.OUTPUTS.items()}
    return kind(settings=json.dumps(settings.without_secrets().model_dump()), **arguments, **outputs)

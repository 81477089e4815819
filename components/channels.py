"""The base classes of our components, and the channels through which they pass files to one another.

Only standard artifact types and plain properties are used, because Vertex supports nothing else.
"""

import inspect
import json
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from tfx import types
from tfx.dsl.components.base import base_beam_component, base_component, base_executor, executor_spec
from tfx.types import artifact_utils, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.utils import path_utils

from wgan.components.example_gen import examples
from wgan.schemas.records.ingest import IngestReport
from wgan.schemas.records.job import JOB_FILE, Job, Split
from wgan.schemas.records.runs import Plan
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events, files

Artifacts = dict[str, list[types.Artifact]]
ExecutorClass = TypeVar("ExecutorClass", bound=type)

TRAIN, HELD_OUT = "train", "eval"
JOB_VARIABLE, RUN_ID_VARIABLE = "WGAN_JOB", "WGAN_RUN_ID"  # On Vertex, where a compiled spec cannot hold them.
PLAN_FILE, LISTING_FILE = "plan.json", "listing.jsonl.gz"  # In a PLAN artifact.
INGEST_REPORT_FILE, DATA_STATS_FILE = "account.json", "data_stats.json"  # In an EXAMPLES artifact.

# A channel's name means the same type of artifact in every component.
ARTIFACT_TYPES = {
    "plan": standard_artifacts.HyperParameters,  # The nearest stable type that Vertex takes.
    "schema": standard_artifacts.Schema,
    "statistics_schema": standard_artifacts.Schema,
    "examples": standard_artifacts.Examples,
    "anomalies": standard_artifacts.ExampleAnomalies,
    "transform_graph": standard_artifacts.TransformGraph,
    "model": standard_artifacts.Model,
    "champion": standard_artifacts.Model,
    "baseline_model": standard_artifacts.Model,
    "model_run": standard_artifacts.ModelRun,
    "blessing": standard_artifacts.ModelBlessing,
    "pushed_model": standard_artifacts.PushedModel,
}


class Component(base_component.BaseComponent):
    """A TFX component whose ComponentSpec is derived from its class. Mark its executor with `@Component.executor`.

    Its inputs are the constructor's arguments that ARTIFACT_TYPES names. One that defaults to None is optional.
    """

    PARAMETERS: tuple[str, ...] = ("settings",)  # The strings that its executor is given.
    OUTPUTS: tuple[str, ...] = ()
    EXECUTOR_SPEC = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        arguments = inspect.signature(cls.__init__).parameters
        optional = {name: each.default is None for name, each in arguments.items() if name in ARTIFACT_TYPES}

        class Spec(types.ComponentSpec):
            PARAMETERS: ClassVar = {name: ExecutionParameter(str, optional=True) for name in cls.PARAMETERS}
            INPUTS: ClassVar = {name: ChannelParameter(ARTIFACT_TYPES[name], optional[name]) for name in optional}
            OUTPUTS: ClassVar = {name: ChannelParameter(ARTIFACT_TYPES[name]) for name in cls.OUTPUTS}

        cls.SPEC_CLASS = Spec

    def __init__(self, **arguments: Any) -> None:
        outputs = {name: types.Channel(type=ARTIFACT_TYPES[name]) for name in self.OUTPUTS}
        super().__init__(self.SPEC_CLASS(**arguments, **outputs))

    @classmethod
    def executor(cls, executor_class: ExecutorClass) -> ExecutorClass:
        uses_beam = issubclass(cls, base_beam_component.BaseBeamComponent)
        spec_class = executor_spec.BeamExecutorSpec if uses_beam else executor_spec.ExecutorClassSpec
        cls.EXECUTOR_SPEC = spec_class(executor_class)
        return executor_class


class Step(Component):
    """A step of our own pipeline. Its settings are stored in ML Metadata, so secrets are left out of them."""

    def __init__(self, settings: Settings, **arguments: Any) -> None:
        super().__init__(settings=json.dumps(settings.without_secrets().model_dump()), **arguments)


class Executor(base_executor.BaseExecutor):
    """Subclasses implement `run`, and find their input and output artifacts by the channel's name."""

    def Do(self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]) -> None:
        self.artifacts, self.parameters = {**input_dict, **output_dict}, exec_properties
        with events.printing():
            self.run()

    def run(self) -> None:
        raise NotImplementedError

    def artifact(self, channel: str) -> types.Artifact:
        return artifact_utils.get_single_instance(self.artifacts[channel])

    def path(self, channel: str, name: str) -> str:
        return files.join(self.artifact(channel).uri, name)

    def model_folder(self, channel: str) -> str:
        return str(path_utils.serving_model_dir(self.artifact(channel).uri))

    def split_folder(self, channel: str, split: str) -> str:
        return str(artifact_utils.get_split_uri(self.artifacts[channel], split))

    def splits(self) -> tuple[Split, Split]:
        """Returns the training and the held-out examples."""
        train, held_out = (self.split_folder("examples", split) for split in (TRAIN, HELD_OUT))
        return examples.split(train, self.ingest_report.train), examples.split(held_out, self.ingest_report.held_out)

    @cached_property
    def settings(self) -> Settings:
        return Settings.model_validate(json.loads(self.parameters["settings"]))

    @cached_property
    def plan(self) -> Plan:
        return Plan.read(self.path("plan", PLAN_FILE))

    @cached_property
    def ingest_report(self) -> IngestReport:
        return IngestReport.read(self.path("examples", INGEST_REPORT_FILE))

    @cached_property
    def training_job(self) -> Job:
        return Job.read(self.path("model_run", JOB_FILE))

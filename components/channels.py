"""The base classes of our components, and the channels through which they pass their results to one another.

Only TFX's own artifact types and plain properties are used, because Vertex supports nothing else.
"""

import inspect
from functools import cached_property
from typing import Any, ClassVar, TypeAlias, TypeVar

from tfx import v1 as tfx

from wgan.components import tfx_internals
from wgan.components.options import Options
from wgan.components.store import versions
from wgan.components.store.run import OUTCOME_FILE
from wgan.components.tfx_internals import ChannelParameter, ExecutionParameter
from wgan.runtime import events, files
from wgan.schemas.records.job import STATE_FILE
from wgan.schemas.records.runs import EMPTY, PLAN_FILE, ModelRef, Plan, RunRecord
from wgan.schemas.settings.complete import CompleteSettings

Channel: TypeAlias = tfx.types.BaseChannel
Artifacts = dict[str, list[tfx.dsl.Artifact]]
ExecutorClass = TypeVar("ExecutorClass", bound=type)

# Environment variables, because a spec compiled for Vertex cannot hold these values.
JOB_VARIABLE, RUN_ID_VARIABLE = "WGAN_JOB", "WGAN_RUN_ID"
LISTING_FILE = "listing.jsonl.gz"  # In a source.
DATA_STATS_FILE = "data_stats.json"  # Beside the anomalies.
MODEL_REF_FILE = "model.json"  # In a Model artifact that stands for a model which lies elsewhere.

_standard = tfx.types.standard_artifacts
# A channel's name means the same type of artifact in every component.
ARTIFACT_TYPES = {
    "plan": tfx_internals.File,
    "source": tfx_internals.Dataset,
    "hyperparameters": _standard.HyperParameters,
    "base_model": _standard.Model,
    "baseline_model": _standard.Model,
    "examples": _standard.Examples,
    "schema": _standard.Schema,
    "statistics": _standard.ExampleStatistics,
    "anomalies": _standard.ExampleAnomalies,
    "transform_graph": _standard.TransformGraph,
    "model": _standard.Model,
    "blessing": _standard.ModelBlessing,
    "pushed_model": _standard.PushedModel,
    "outcome": tfx_internals.File,
}


class Component(tfx.types.BaseComponent):
    """A TFX component whose ComponentSpec is derived from its class. Mark its executor with `@Component.executor`.

    Its inputs are the constructor's arguments that ARTIFACT_TYPES names. One that defaults to None is optional.
    """

    PARAMETERS: tuple[str, ...] = ()  # The strings that its executor is given.
    OUTPUTS: tuple[str, ...] = ()
    EXECUTOR_SPEC = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        arguments = inspect.signature(cls.__init__).parameters
        optional = {name: each.default is None for name, each in arguments.items() if name in ARTIFACT_TYPES}

        class Spec(tfx_internals.ComponentSpec):
            PARAMETERS: ClassVar = {name: ExecutionParameter(str, optional=True) for name in cls.PARAMETERS}
            INPUTS: ClassVar = {name: ChannelParameter(ARTIFACT_TYPES[name], optional[name]) for name in optional}
            OUTPUTS: ClassVar = {name: ChannelParameter(ARTIFACT_TYPES[name]) for name in cls.OUTPUTS}

        cls.SPEC_CLASS = Spec

    def __init__(self, **arguments: Any) -> None:
        outputs = {name: tfx.dsl.Channel(type=ARTIFACT_TYPES[name]) for name in self.OUTPUTS}
        super().__init__(self.SPEC_CLASS(**arguments, **outputs))

    @classmethod
    def executor(cls, executor_class: ExecutorClass) -> ExecutorClass:
        uses_beam = issubclass(cls, tfx.types.BaseBeamComponent)
        spec_class = tfx_internals.BeamExecutorSpec if uses_beam else tfx_internals.ExecutorClassSpec
        cls.EXECUTOR_SPEC = spec_class(executor_class)
        return executor_class


class Executor(tfx_internals.BaseExecutor):
    """Subclasses implement `run`, and find their input and output artifacts by the channel's name."""

    def Do(self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]) -> None:
        self.inputs, self.artifacts, self.parameters = input_dict, {**input_dict, **output_dict}, exec_properties
        with events.printing():
            self.run()

    def run(self) -> None:
        raise NotImplementedError

    def has(self, channel: str) -> bool:
        """Whether an optional input was given, and holds something."""
        return any(not artifact.has_custom_property(EMPTY) for artifact in self.artifacts.get(channel, ()))

    def artifact(self, channel: str) -> tfx.dsl.Artifact:
        [artifact] = self.artifacts[channel]
        return artifact

    def path(self, channel: str, name: str) -> str:
        return files.join(self.artifact(channel).uri, name)

    def model_folder(self, channel: str) -> str:
        return str(tfx_internals.serving_model_dir(self.artifact(channel).uri))

    def model(self, channel: str) -> ModelRef | None:
        """Returns the model that an optional input holds or points at."""
        if not self.has(channel):
            return None
        if files.exists(pointer := self.path(channel, MODEL_REF_FILE)):
            return ModelRef.read(pointer)
        folder, state = self.model_folder(channel), self.path(channel, STATE_FILE)
        return ModelRef(
            folder=folder,
            digest=versions.model_digest(folder),
            name="the baseline",
            state=state if files.exists(state) else None,
            version=self.artifact(channel).id,
        )

    def point_at(self, channel: str, model: ModelRef | None) -> None:
        if model is None:
            self.set_properties(channel, **{EMPTY: "yes"})
        else:
            model.write(self.path(channel, MODEL_REF_FILE))

    def end_run(self, channel: str, outcome: RunRecord) -> None:
        outcome.write(self.path(channel, OUTCOME_FILE))

    def set_properties(self, channel: str, **properties: str | int | float) -> None:
        """Vertex's entry point raises on a boolean, and on a number that is not finite."""
        artifact = self.artifact(channel)
        for name, value in properties.items():
            if isinstance(value, str):
                artifact.set_string_custom_property(name, value)
            elif isinstance(value, int):
                artifact.set_int_custom_property(name, int(value))
            else:
                artifact.set_float_custom_property(name, value)

    @cached_property
    def options(self) -> Options:
        """The request to the Trainer or the Evaluator."""
        return Options.parse(self.parameters["options"], self.plan if self.has("plan") else None)

    @cached_property
    def plan(self) -> Plan:
        return Plan.read(self.path("plan", PLAN_FILE))

    @cached_property
    def settings(self) -> CompleteSettings:
        return self.plan.complete_settings()

"""Trainer: writes a job file, and runs `python -m wgan.trainer` on it in a child process or on Vertex."""

from typing import ClassVar

from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx import types
from tfx.components.example_validator.executor import DEFAULT_FILE_NAME as ANOMALIES_FILE
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import artifact_utils, standard_artifacts
from tfx.types.component_spec import ChannelParameter

from wgan.components import channels
from wgan.components.store import attempts
from wgan.components.store.root import Root
from wgan.components.trainer import launching
from wgan.components.transform import preprocessing
from wgan.schemas.base import digest
from wgan.schemas.records.runs import VertexJobContext
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import files
from wgan.schemas.support.errors import WganError


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: channels.Artifacts, output_dict: channels.Artifacts, exec_properties: channels.Properties
    ) -> None:
        settings, plan = channels.settings_of(exec_properties), channels.plan_of(input_dict)
        train, held_out = channels.splits_of(input_dict, channels.ingest_report_of(input_dict))
        for split in (channels.TRAIN, channels.HELD_OUT) if held_out.count else (channels.TRAIN,):
            _refuse_anomalies(input_dict, split)

        chosen, start = settings.train, plan.start.digest if plan.start else None
        images = channels.one(input_dict, "examples").get_string_custom_property("train_digest")
        # The devices are left out, so that a run can resume on other ones.
        key = digest(images, settings.data.shape, chosen.resolved, chosen.seed, plan.fingerprints.code, start)[:16]
        attempt = attempts.current(Root(settings.root), key)
        attempts.claim(attempt.folder, plan.run_id)
        graph = channels.one(input_dict, "transform_graph").uri
        job = launching.job_for(
            chosen,
            attempt,
            plan.start,
            profile=preprocessing.read_profile(graph, settings.data.shape, settings.data.conditional),
            train=train,
            held_out=held_out,
            model_folder=channels.model_folder(output_dict, "model"),
        )
        order = VertexJobContext(vertex=settings.vertex, name=settings.name, run_id=plan.run_id, request=plan.request)
        launching.train(job, order if settings.is_on_vertex else None)
        channels.one(output_dict, "model").set_string_custom_property("work_folder", attempt.folder)


def _refuse_anomalies(inputs: channels.Artifacts, split: str) -> None:
    """ExampleValidator only reports them."""
    path = files.join(artifact_utils.get_split_uri(inputs["anomalies"], split), ANOMALIES_FILE)
    anomalies = anomalies_pb2.Anomalies.FromString(files.read(path))
    found = [f"{name}: {info.description}" for name, info in sorted(anomalies.anomaly_info.items())]
    found += [anomalies.dataset_anomaly_info.description] if anomalies.HasField("dataset_anomaly_info") else []
    if found:
        raise WganError(
            f"The {split} examples do not fit their schema. {' '.join(found)} Check them with `wgan inspect`."
        )


class Spec(types.ComponentSpec):
    PARAMETERS = channels.SETTINGS_PARAMETER
    INPUTS: ClassVar = {
        "plan": channels.PLAN,
        "examples": channels.EXAMPLES,
        "champion": channels.MODEL,
        "transform_graph": ChannelParameter(type=standard_artifacts.TransformGraph),
        "anomalies": ChannelParameter(type=standard_artifacts.ExampleAnomalies),
    }
    OUTPUTS: ClassVar = {"model": channels.MODEL}


class Trainer(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, settings: Settings, **inputs: types.BaseChannel) -> None:
        super().__init__(channels.spec(Spec, settings, **inputs))

"""Trainer: writes a job file, and runs `python -m wgan.trainer` on it in a child process or on Vertex."""

from typing import ClassVar

from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx import types
from tfx.components.example_validator.executor import DEFAULT_FILE_NAME as ANOMALIES_FILE
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import artifact_utils, standard_artifacts
from tfx.types.component_spec import ChannelParameter

from wgan.components import launching
from wgan.components.steps import common, preprocessing
from wgan.components.store import attempts
from wgan.components.store.root import Root
from wgan.schemas import files
from wgan.schemas.base import digest
from wgan.schemas.errors import WganError
from wgan.schemas.runs import Order
from wgan.schemas.settings import Settings


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: common.Artifacts, output_dict: common.Artifacts, exec_properties: common.Properties
    ) -> None:
        settings, plan = common.settings_of(exec_properties), common.plan_of(input_dict)
        train, held_out = common.splits_of(input_dict, common.account_of(input_dict))
        for split in (common.TRAIN, common.HELD_OUT) if held_out.count else (common.TRAIN,):
            _refuse_anomalies(input_dict, split)

        chosen, start = settings.train, plan.start.digest if plan.start else None
        images = common.one(input_dict, "examples").get_string_custom_property("train_digest")
        # The devices are left out, so that a run can resume on other ones.
        key = digest(images, settings.data.shape, chosen.resolved, chosen.seed, plan.fingerprints.code, start)[:16]
        attempt = attempts.current(Root(settings.root), key)
        attempts.claim(attempt.folder, plan.run_id)
        graph = common.one(input_dict, "transform_graph").uri
        job = launching.job_for(
            chosen,
            attempt,
            plan.start,
            profile=preprocessing.read_profile(graph, settings.data.shape, settings.data.conditional),
            train=train,
            held_out=held_out,
            model_folder=common.model_folder(output_dict, "model"),
        )
        order = Order(vertex=settings.vertex, name=settings.name, run_id=plan.run_id, request=plan.request)
        launching.train(job, order if settings.is_on_vertex else None)
        common.one(output_dict, "model").set_string_custom_property("work_folder", attempt.folder)


def _refuse_anomalies(inputs: common.Artifacts, split: str) -> None:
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
    PARAMETERS = common.SETTINGS_PARAMETER
    INPUTS: ClassVar = {
        "plan": common.PLAN,
        "examples": common.EXAMPLES,
        "champion": common.MODEL,
        "transform_graph": ChannelParameter(type=standard_artifacts.TransformGraph),
        "anomalies": ChannelParameter(type=standard_artifacts.ExampleAnomalies),
    }
    OUTPUTS: ClassVar = {"model": common.MODEL}


class Trainer(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, settings: Settings, **inputs: types.BaseChannel) -> None:
        super().__init__(common.spec(Spec, settings, **inputs))

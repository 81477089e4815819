"""Finish: Vertex's exit handler, which does what `wgan run` does after the graph, however the run ended."""

import json
import os
from typing import Any, ClassVar

from google.protobuf import json_format
from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.orchestration.kubeflow.decorators import FinalStatusStr
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from wgan.components import channels
from wgan.components.finish import webhook
from wgan.components.pusher import model_registry
from wgan.components.store import history, retention
from wgan.components.store.root import Root
from wgan.components.trainer import vertex_job
from wgan.components.vertex_api import pipeline_jobs
from wgan.schemas.records.runs import new_run_id
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support.errors import LockedError


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: channels.Artifacts, output_dict: channels.Artifacts, exec_properties: channels.Properties
    ) -> None:
        settings, job = channels.settings_of(exec_properties), os.environ[channels.JOB_VARIABLE]
        root = Root(settings.root)
        with webhook.reporting_errors(settings):
            record = history.of_job(root, job)
            if record is None:
                try:
                    pipeline_jobs.require_root_is_free(settings.vertex, job)
                except LockedError:
                    return  # The root is another job's.
                record = history.begin(root, new_run_id(), None, job=job)
            if not record.finished:
                cause = _cause(exec_properties["final_status"])
                record = history.fail(root, record.run_id, settings.destination, "", cause)
            webhook.send(settings, record)
            if record.outcome == "failed":
                vertex_job.cancel(settings.vertex)
            retention.after_run(settings)
            model_registry.synchronise(settings)


def _cause(status: Any) -> str:
    """From a PipelineTaskFinalStatus, as JSON or as a Struct."""
    fields = json.loads(status) if isinstance(status, str) else json_format.MessageToDict(status)
    said = fields.get("error", {}).get("message") or fields.get("state", "")
    return f"A step was stopped ({said}). If its memory ran out, raise vertex.step_memory_gb."


class Spec(types.ComponentSpec):
    PARAMETERS: ClassVar = {**channels.SETTINGS_PARAMETER, "final_status": ExecutionParameter(type=str)}
    INPUTS: ClassVar[dict[str, ChannelParameter]] = {}
    OUTPUTS: ClassVar[dict[str, ChannelParameter]] = {}


class Finish(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, settings: Settings) -> None:
        # The one step that is given the webhook's address.
        super().__init__(Spec(settings=json.dumps(settings.model_dump()), final_status=FinalStatusStr()))

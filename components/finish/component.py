"""The Finish component."""

import json
import os

from google.protobuf import json_format
from tfx.orchestration.kubeflow.decorators import FinalStatusStr

from wgan.components import channels
from wgan.components.finish import deployment, webhook
from wgan.components.store import history, retention
from wgan.components.store.root import Root
from wgan.components.trainer import vertex_job
from wgan.components.vertex_api import dataflow_jobs, pipeline_jobs
from wgan.schemas.records.runs import new_run_id
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support.errors import LockedError


class Finish(channels.Component):
    """Vertex's exit handler, which runs whether the other steps succeeded or failed. It has no channels."""

    PARAMETERS = ("settings", "final_status")

    def __init__(self, settings: Settings) -> None:
        # A spec can be read by everyone in the project, so it may name the webhook's secret, but not its address.
        assert settings.notify.webhook is None or settings.notify.secret_version, "Validation refuses an address."
        super().__init__(settings=json.dumps(settings.model_dump()), final_status=FinalStatusStr())


@Finish.executor
class Executor(channels.Executor):
    def run(self) -> None:
        status = self.parameters["final_status"]  # A PipelineTaskFinalStatus, as JSON or as a Struct.
        fields = json.loads(status) if isinstance(status, str) else json_format.MessageToDict(status)
        message = fields.get("error", {}).get("message") or fields.get("state", "")
        _finish_run(self.settings, os.environ[channels.JOB_VARIABLE], message)


def _finish_run(settings: Settings, job: str, status: str) -> None:
    """Does what `wgan run` does after the graph: completes the record, notifies, and cleans up.

    `status` is how Vertex says that the pipeline job ended, for when no step could record it.
    """
    root = Root(settings.root)
    with webhook.reporting_errors(settings):
        record = history.of_job(root, job)
        if record is None:
            try:
                pipeline_jobs.require_root_is_free(settings.vertex, job)
            except LockedError:
                return  # Another job is using the root, so this one never began a run.
            record = history.begin(root, new_run_id(), None, job=job)
        if not record.finished:
            cause = f"A step was stopped ({status}). If its memory ran out, raise vertex.step_memory_gb."
            record = history.fail(root, record.run_id, settings.destination, "", cause)
        webhook.send(settings, record)
        if record.outcome == "failed":
            vertex_job.cancel(settings.vertex)
            if settings.vertex.dataflow:
                dataflow_jobs.cancel(settings.vertex, job)
        retention.after_run(settings)
        deployment.synchronise(settings)

"""The Finish component."""

import json
import os

from google.protobuf import json_format
from tfx import v1 as tfx

from wgan.components import channels
from wgan.components.aftermath import ending, webhook
from wgan.components.cloud import pipeline_jobs
from wgan.components.store.root import Root
from wgan.components.store.run import Run
from wgan.runtime.errors import LockedError
from wgan.schemas.settings.sections import Settings


class Finish(channels.Component):
    """Vertex's exit handler, which runs whether the other steps succeeded or failed. It has no channels."""

    PARAMETERS = ("settings", "final_status")

    def __init__(self, settings: Settings) -> None:
        # A spec can be read by everyone in the project, so it may name the webhook's secret, but not its address.
        assert not settings.notify.holds_address, "Validation refuses an address."
        final_status = tfx.orchestration.experimental.FinalStatusStr()
        super().__init__(settings=json.dumps(settings.model_dump()), final_status=final_status)


@Finish.executor
class Executor(channels.Executor):
    def run(self) -> None:
        status = self.parameters["final_status"]  # A PipelineTaskFinalStatus, as JSON or as a Struct.
        fields = json.loads(status) if isinstance(status, str) else json_format.MessageToDict(status)
        message = fields.get("error", {}).get("message") or fields.get("state", "")
        settings = Settings.model_validate(json.loads(self.parameters["settings"]))
        _finish_run(settings, os.environ[channels.JOB_VARIABLE], message)


def _finish_run(settings: Settings, job: str, status: str) -> None:
    """Completes the job's run. `status` is Vertex's account of how the job ended, used if no step recorded one."""
    root = Root(settings.root)
    with webhook.reporting_errors(settings):
        run = Run.of_job(root, settings.destination, job)
        if run is None:
            try:
                pipeline_jobs.require_root_is_free(settings.vertex, job)
            except LockedError:
                return  # Another job is using the root, so this one never began a run.
            run = Run.begin(root, settings.destination, job)
        if not run.record.finished:
            run.fail(f"A step was stopped ({status}). If its memory ran out, raise vertex.step_memory_gb.")
        ending.after_run(settings, run.record)

"""The Finish component."""

import json
import os
from typing import ClassVar

from google.protobuf import json_format
from tfx.orchestration.kubeflow.decorators import FinalStatusStr

from wgan.components import channels
from wgan.components.finish import exit_handler
from wgan.schemas.settings.sections import Settings


class Spec(channels.Spec):
    PARAMETERS: ClassVar = {"settings": channels.TEXT, "final_status": channels.TEXT}


class Finish(channels.Component):
    """Vertex's exit handler, which runs however the other steps ended. It has no channels."""

    SPEC_CLASS = Spec

    def __init__(self, settings: Settings) -> None:
        # This is the only step that is given the webhook's address, which is a secret.
        super().__init__(settings=json.dumps(settings.model_dump()), final_status=FinalStatusStr())


@Finish.executor
class Executor(channels.Executor):
    def run(self) -> None:
        status = self.parameters["final_status"]  # A PipelineTaskFinalStatus, as JSON or as a Struct.
        fields = json.loads(status) if isinstance(status, str) else json_format.MessageToDict(status)
        message = fields.get("error", {}).get("message") or fields.get("state", "")
        exit_handler.finish_run(self.settings, os.environ[channels.JOB_VARIABLE], message)

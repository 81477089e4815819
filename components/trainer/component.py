"""The Trainer component."""

from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx.components.example_validator.executor import DEFAULT_FILE_NAME as ANOMALIES_FILE
from tfx.types import BaseChannel

from wgan.components import channels
from wgan.components.store import attempts
from wgan.components.trainer import launching
from wgan.components.transform import preprocessing
from wgan.schemas.records.job import JOB_FILE
from wgan.schemas.records.runs import VertexJobContext
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import files
from wgan.schemas.support.errors import WganError


class Trainer(channels.Step):
    """Trains a candidate by running `python -m wgan.trainer`, in a child process or a Vertex job.

    Inputs:
        plan: From Survey. It names the model to continue from, if any.
        examples: From ExampleGen.
        champion: Survey's copy of the served model, which the plan may name.
        transform_graph: From Transform: the classes and the pixels' moments.
        anomalies: From ExampleValidator. Any anomaly stops the run.
    Outputs:
        model: The exported candidate.
        model_run: The Job that was run. Its work folder, with the log and the checkpoints, lies outside the
            artifacts, so that a later run can resume from it.
    """

    OUTPUTS = ("model", "model_run")

    def __init__(
        self,
        settings: Settings,
        *,
        plan: BaseChannel,
        examples: BaseChannel,
        champion: BaseChannel,
        transform_graph: BaseChannel,
        anomalies: BaseChannel,
    ) -> None:
        super().__init__(
            settings,
            plan=plan,
            examples=examples,
            champion=champion,
            transform_graph=transform_graph,
            anomalies=anomalies,
        )


@Trainer.executor
class Executor(channels.Executor):
    def run(self) -> None:
        settings, data, plan = self.settings, self.settings.data, self.plan
        train, held_out = self.splits()
        for split in (channels.TRAIN, channels.HELD_OUT) if held_out.count else (channels.TRAIN,):
            self._refuse_anomalies(split)

        images = self.artifact("examples").get_string_custom_property("train_digest")
        attempt = launching.attempt(settings.root, settings.train, plan.start, images, data, plan.fingerprints.code)
        attempts.claim(attempt.folder, plan.run_id)
        context = VertexJobContext(vertex=settings.vertex, name=settings.name, run_id=plan.run_id, flags=plan.flags)
        job = launching.launch(
            settings.train,
            attempt,
            plan.start,
            context if settings.is_on_vertex else None,
            profile=preprocessing.read_profile(self.artifact("transform_graph").uri, data.shape, data.conditional),
            train=train,
            held_out=held_out,
            model_folder=self.model_folder("model"),
        )
        job.write(self.path("model_run", JOB_FILE))

    def _refuse_anomalies(self, split: str) -> None:
        """Raises if ExampleValidator found any. That step only reports them."""
        path = files.join(self.split_folder("anomalies", split), ANOMALIES_FILE)
        anomalies = anomalies_pb2.Anomalies.FromString(files.read(path))
        found = [f"{name}: {info.description}" for name, info in sorted(anomalies.anomaly_info.items())]
        found += [anomalies.dataset_anomaly_info.description] if anomalies.HasField("dataset_anomaly_info") else []
        if found:
            problems = " ".join(found)
            raise WganError(f"The {split} examples do not fit their schema. {problems} Check them with `wgan inspect`.")

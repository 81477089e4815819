"""The Pusher component."""

from tfx.types import BaseChannel

from wgan.components import channels
from wgan.components.pusher import pushing
from wgan.components.store import attempts
from wgan.schemas.records.ingest import DataStats
from wgan.schemas.records.verdict import VERDICT_FILE, Verdict
from wgan.schemas.settings.sections import Settings


class Pusher(channels.Step):
    """Publishes a blessed candidate as the next version, and completes the run's record.

    Inputs:
        plan: From Survey. Its champion must still be the served model.
        examples: From ExampleGen: the counts and statistics for the model's card, and the data's fingerprint.
        model: The Trainer's candidate.
        model_run: The Trainer's job, whose checkpoints are no longer needed afterwards.
        blessing: The Evaluator's verdict.
    Outputs:
        pushed_model: The stock Pusher's properties. Its folder stays empty, because clean-up would follow a URI
            that pointed at the served files.
    """

    OUTPUTS = ("pushed_model",)

    def __init__(
        self,
        settings: Settings,
        *,
        plan: BaseChannel,
        examples: BaseChannel,
        model: BaseChannel,
        model_run: BaseChannel,
        blessing: BaseChannel,
    ) -> None:
        super().__init__(settings, plan=plan, examples=examples, model=model, model_run=model_run, blessing=blessing)


@Pusher.executor
class Executor(channels.Executor):
    def run(self) -> None:
        candidate = pushing.Candidate(
            folder=self.model_folder("model"),
            scored_digest=self.artifact("blessing").get_string_custom_property("model_digest"),
            verdict=Verdict.read(self.path("blessing", VERDICT_FILE)),
            data=self.ingest_report.summary,
            data_stats=DataStats.read(self.path("examples", channels.DATA_STATS_FILE)),
        )
        read = self.artifact("examples").get_string_custom_property("data_fingerprint")
        plan = self.plan.model_copy(update={"fingerprints": self.plan.fingerprints.model_copy(update={"data": read})})
        record, pushed = pushing.push_or_keep(candidate, self.settings, plan), self.artifact("pushed_model")
        pushed.set_int_custom_property("pushed", int(record.outcome == "pushed"))
        if record.outcome == "pushed":
            pushed.set_string_custom_property("pushed_destination", record.served)
            pushed.set_string_custom_property("pushed_version", str(record.version))
        attempts.close(self.training_job.work_folder)

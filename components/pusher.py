"""The Pusher component."""

from wgan.components import channels
from wgan.components.channels import Channel
from wgan.components.images.examples import Examples
from wgan.components.store import privacy, pushing
from wgan.components.store.root import Root
from wgan.runtime import events, files
from wgan.runtime.errors import describe
from wgan.schemas.records.ingest import DataStats
from wgan.schemas.records.lineage import pushed_properties
from wgan.schemas.records.runs import LAYOUT_FILE
from wgan.schemas.records.verdict import REPORT_FILE, SAMPLES_FILE, VERDICT_FILE, Verdict


class Pusher(channels.Component):
    """Publishes a blessed candidate as the next version. Unlike the stock one, it knows of holds and rollbacks.

    Inputs:
        plan: From Survey. Its champion must still be the served model.
        examples: From ExampleGen: the counts for the model's card, and the data's fingerprint.
        anomalies: From ExampleValidator: the images' statistics, for the card.
        model: The Trainer's candidate.
        blessing: The Evaluator's verdict.
    Outputs:
        pushed_model: As the stock Pusher's: a copy of what was pushed, with the properties `pushed`,
            `pushed_destination` and `pushed_version`.
        outcome: The run's result, from which its record is completed.
    """

    OUTPUTS = ("pushed_model", "outcome")

    def __init__(
        self, *, plan: Channel, examples: Channel, anomalies: Channel, model: Channel, blessing: Channel
    ) -> None:
        super().__init__(plan=plan, examples=examples, anomalies=anomalies, model=model, blessing=blessing)


@Pusher.executor
class Executor(channels.Executor):
    def run(self) -> None:
        candidate = pushing.Candidate(
            folder=self.model_folder("model"),
            scored_digest=self.artifact("blessing").get_string_custom_property("model_digest"),
            verdict=Verdict.read(self.path("blessing", VERDICT_FILE)),
            data=Examples(self.artifact("examples").uri).ingest_report.summary,
            data_stats=DataStats.read(self.path("anomalies", channels.DATA_STATS_FILE)),
        )
        read = self.artifact("examples").get_string_custom_property("data_fingerprint")
        plan = self.plan.model_copy(update={"fingerprints": self.plan.fingerprints.model_copy(update={"data": read})})
        if plan.flags.reset:  # Only now is there a model that the new choices belong to.
            root = Root(self.settings.root)
            files.copy(self.path("plan", LAYOUT_FILE), root.layout, privacy.file_mode(root))
        result = pushing.push_or_keep(candidate, self.settings, plan)

        pages = {"report": self.path("blessing", REPORT_FILE), "samples": self.path("blessing", SAMPLES_FILE)}
        self.end_run("outcome", result.model_copy(update=pages))
        self.set_properties("outcome", outcome=result.outcome)
        if result.outcome != "pushed":
            self.set_properties("pushed_model", pushed=0)
            return
        assert result.served and result.version
        self.set_properties("pushed_model", **pushed_properties(result.served, result.version, candidate.scored_digest))
        try:
            files.copy_folder(result.served, self.artifact("pushed_model").uri)
        except OSError as error:  # TFX would delete the outcome of a step that raised, and the push stands.
            events.warn(f"The PushedModel artifact has no complete copy of the model ({describe(error)}).")

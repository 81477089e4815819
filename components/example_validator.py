"""The ExampleValidator component. The stock one sees only one run, and only reports what it finds."""

from wgan.components import channels, tfx_internals
from wgan.components.channels import Channel
from wgan.components.images import guard, statistics
from wgan.components.images.examples import HELD_OUT, TRAIN, Examples
from wgan.components.images.split_history import SplitHistory
from wgan.components.store import privacy
from wgan.components.store.root import Root
from wgan.components.store.run import failure
from wgan.runtime import events, files
from wgan.schemas.records.ingest import DataStats
from wgan.schemas.records.runs import CARD_FILE, LAYOUT_FILE, Card, Layout


class ExampleValidator(channels.Component):
    """Stops the run if the images are unlike those of earlier runs. Only those that pass are recorded in the root.

    Inputs:
        plan: From Survey: the `guard` settings, --accept-data and --reset.
        statistics: From StatisticsGen.
        examples: From ExampleGen.
        baseline_model: From Survey: the served model, whose card has the statistics of its images.
    Outputs:
        anomalies: Standard anomalies of the whole collection, under the split `train`, and the DataStats for the
            next card. The property `accepted` is 1 if the user has accepted a change, in this run or an earlier one.
    """

    OUTPUTS = ("anomalies",)

    def __init__(self, *, plan: Channel, statistics: Channel, examples: Channel, baseline_model: Channel) -> None:
        super().__init__(plan=plan, statistics=statistics, examples=examples, baseline_model=baseline_model)


@ExampleValidator.executor
class Executor(channels.Executor):
    def run(self) -> None:
        root, flags, examples = Root(self.settings.root), self.plan.flags, Examples(self.artifact("examples").uri)
        stats = self._summary(examples)
        stats.write(self.path("anomalies", channels.DATA_STATS_FILE))
        before = self._references(root) if self.plan.keeps_split and not flags.reset else guard.References()
        anomalies, passed, accepted = guard.judge(stats, before, self.settings.guard, flags.accept_data or flags.reset)

        self.artifact("anomalies").split_names = tfx_internals.encode_split_names([TRAIN])
        files.write(self._split_file("anomalies", TRAIN, tfx_internals.ANOMALIES_FILE), anomalies.SerializeToString())
        changes = guard.sentences(anomalies)
        if not passed:
            refusal = (
                f"The images are unlike those of the earlier runs. {changes} Check that every disk is mounted, and "
                "look with `wgan inspect --out sheet.png`. If the change is meant, run once with --accept-data."
            )
            self.end_run("anomalies", failure(refusal, failed_step="ExampleValidator"))
            return
        if changes:
            events.note(f"Accepted: {changes}")
        if changes or flags.reset:  # This also holds for the runs that follow.
            stats.write(root.accepted)
        self.set_properties("anomalies", accepted=accepted)
        self._keep(stats, examples.split_history, root)

    def _references(self, root: Root) -> guard.References:
        baseline = self.model("baseline_model")
        served = Card.read(files.join(baseline.folder, CARD_FILE)).data_stats if baseline else None
        return guard.References(served, DataStats.read_if_valid(root.accepted), DataStats.read_if_valid(root.passed))

    def _summary(self, examples: Examples) -> DataStats:
        paths = (self._split_file("statistics", split, tfx_internals.STATISTICS_FILE) for split in (TRAIN, HELD_OUT))
        train, held_out = (statistics.parse(files.read(path)) for path in paths)
        left_out = len(examples.ingest_report.near_duplicates)
        return statistics.summary(train, held_out, self.settings.data.conditional, left_out)

    def _split_file(self, channel: str, split: str, name: str) -> str:
        return files.join(tfx_internals.get_split_uri(self.artifacts[channel], split), name)

    def _keep(self, stats: DataStats, split_history: SplitHistory, root: Root) -> None:
        """Makes these images, as they were read and split, the root's own. Missing ones now count as deleted."""
        if split_history.has_lost_images_of(SplitHistory.read(root.split_history)):
            privacy.forget_earlier_images(root, self.settings.evaluate.features)
        mode = privacy.file_mode(root)
        split_history.write(root.split_history, mode)
        stats.write(root.passed)
        layout = Layout.read(self.path("plan", LAYOUT_FILE))
        if self.plan.flags.reset and (earlier := Layout.read_if_valid(root.layout)):
            # The new choices wait for the Pusher, so a reset that fails leaves those that suit the served model.
            layout = earlier.model_copy(update={"step_seconds": layout.step_seconds})
        files.write(root.layout, layout.encoded(), mode)

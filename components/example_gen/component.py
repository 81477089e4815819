"""The ExampleGen component."""

from tfx.components.util import examples_utils
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent
from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.proto import example_gen_pb2
from tfx.types import BaseChannel, artifact_utils

from wgan.components import channels
from wgan.components.example_gen import collection, examples, guard, ingest
from wgan.components.example_gen.sources import listing
from wgan.components.store.root import Root
from wgan.schemas.base import digest
from wgan.schemas.settings.sections import Settings


class ExampleGen(channels.Step, BaseBeamComponent):
    """Decodes and splits the images, and stops the run if they are unlike those of the served model.

    Inputs:
        plan: From Survey. Exactly the files that it lists are read.
    Outputs:
        examples: The splits `train` and `eval`, an IngestReport and DataStats. The property `train_digest` is a hash
            of the training images, and `change_accepted` says whether the user accepted a change in the data.
    """

    OUTPUTS = ("examples",)

    def __init__(self, settings: Settings, *, plan: BaseChannel) -> None:
        super().__init__(settings, plan=plan)


@ExampleGen.executor
class Executor(channels.Executor, BaseBeamExecutor):
    def run(self) -> None:
        data, artifact = self.settings.data, self.artifact("examples")
        make_pipeline = self._make_beam_pipeline if self._beam_pipeline_args else None
        entries = listing.read(self.path("plan", channels.LISTING_FILE))
        found = collection.of_run(entries, self.settings, self.plan, make_pipeline)
        stats = guard.of(found, data)
        accepted = guard.apply(stats, self.settings, self.plan)
        found.split_history.write(Root(self.settings.root).split_history)

        splits = {channels.TRAIN: found.train, channels.HELD_OUT: found.held_out}
        artifact.split_names = artifact_utils.encode_split_names(list(splits))
        examples_utils.set_payload_format(artifact, example_gen_pb2.FORMAT_TF_EXAMPLE)
        trained = [(image.key, image.label if data.conditional else "") for image in found.train]
        artifact.set_string_custom_property("train_digest", digest(trained))
        artifact.set_string_custom_property("change_accepted", "yes" if accepted else "no")
        folders = {self.split_folder("examples", name): images for name, images in splits.items()}
        examples.write(folders, found.folder, data.shape, make_pipeline)
        found.ingest_report.write(self.path("examples", channels.INGEST_REPORT_FILE))
        stats.write(self.path("examples", channels.DATA_STATS_FILE))
        ingest.prune(found.folder, entries)

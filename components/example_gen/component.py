"""The ExampleGen component."""

from collections.abc import Sequence

from tfx.components.util import examples_utils
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent
from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.proto import example_gen_pb2
from tfx.types import BaseChannel, artifact_utils

from wgan.components import channels
from wgan.components.example_gen import collection, examples, guard, ingest, other_roots
from wgan.components.example_gen.sources import listing
from wgan.components.example_gen.split_history import SplitHistory
from wgan.components.store import privacy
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
            `data_fingerprint` is the plan's, unless some listed files could not be read.
    """

    OUTPUTS = ("examples",)

    def __init__(self, settings: Settings, *, plan: BaseChannel) -> None:
        super().__init__(settings, plan=plan)


@ExampleGen.executor
class Executor(channels.Executor, BaseBeamExecutor):
    def run(self) -> None:
        entries = listing.read(self.path("plan", channels.LISTING_FILE))
        try:
            self._write_examples(entries)
        finally:  # Also after a refusal, or each refused collection would stay in the cache.
            data = self.settings.data
            ingest.prune(ingest.cache_folder(Root(self.settings.root).cache, data), entries, data.shape)

    def _write_examples(self, entries: Sequence[listing.Entry]) -> None:
        data, artifact = self.settings.data, self.artifact("examples")
        make_pipeline = self._make_beam_pipeline if self._beam_pipeline_args else None
        found = collection.of_run(entries, self.settings, self.plan, make_pipeline)
        split_history = other_roots.with_champions_images(found, self.settings, self.plan)
        stats = guard.of(found, data)
        accepted = guard.apply(stats, self.settings, self.plan)
        root = Root(self.settings.root)
        if split_history.has_lost_images_of(SplitHistory.read(root.split_history)):
            privacy.forget_earlier_images(root, self.settings.evaluate.features)
        split_history.write(root.split_history, privacy.file_mode(root))

        splits = {channels.TRAIN: found.train, channels.HELD_OUT: found.held_out}
        artifact.split_names = artifact_utils.encode_split_names(list(splits))
        examples_utils.set_payload_format(artifact, example_gen_pb2.FORMAT_TF_EXAMPLE)
        trained = [(image.key, image.label if data.conditional else "") for image in found.train]
        artifact.set_string_custom_property("train_digest", digest(trained))
        artifact.set_string_custom_property("change_accepted", "yes" if accepted else "no")
        artifact.set_string_custom_property("data_fingerprint", found.fingerprint(self.plan.fingerprints.data))
        folders = {self.split_folder("examples", name): images for name, images in splits.items()}
        examples.write(folders, found.folder, data.shape, make_pipeline)
        found.ingest_report.write(self.path("examples", channels.INGEST_REPORT_FILE))
        stats.write(self.path("examples", channels.DATA_STATS_FILE))

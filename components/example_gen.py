"""The ExampleGen component."""

from collections.abc import Sequence
from dataclasses import replace

from google.protobuf import text_format
from tfx import v1 as tfx

from wgan.components import channels, tfx_internals
from wgan.components.images import examples, listing
from wgan.components.images.examples import HELD_OUT, TRAIN, Examples
from wgan.components.store import collection, other_roots
from wgan.runtime import files


class ExampleGen(channels.Component, tfx.types.BaseBeamComponent):
    """Decodes the images, drops duplicates, and splits the rest.

    Inputs:
        plan: From Survey. Its settings say how the images are read, and at what shape.
        source: From Survey. Exactly the files that it lists are read.
    Outputs:
        examples: The splits `train` and `eval`, with their shape, the ingest report and the split's history. The
            property `data_fingerprint` is the source's, unless some listed files could not be read.
        schema: The examples' features.
    """

    OUTPUTS = ("examples", "schema")

    def __init__(self, *, plan: tfx.types.BaseChannel, source: tfx.types.BaseChannel) -> None:
        super().__init__(plan=plan, source=source)


@ExampleGen.executor
class Executor(channels.Executor, tfx_internals.BeamExecutor):
    def run(self) -> None:
        entries = listing.read(self.path("source", channels.LISTING_FILE))
        try:
            self._write_examples(entries)
        finally:  # Also after a refusal, or each refused collection would stay in the cache.
            collection.prune(entries, self.settings)
        files.write(self.path("schema", "schema.pbtxt"), text_format.MessageToString(examples.schema()).encode())

    def _write_examples(self, entries: Sequence[listing.Entry]) -> None:
        data, artifact = self.settings.data, self.artifact("examples")
        found = collection.of_run(entries, self.settings, self.plan, self.make_pipeline)
        found = replace(found, split_history=other_roots.with_champions_images(found, self.settings, self.plan))
        Examples.write(artifact.uri, found, data, self.make_pipeline)

        artifact.split_names = tfx_internals.encode_split_names([TRAIN, HELD_OUT])
        tfx_internals.set_payload_format(artifact, tfx.proto.PayloadFormat.FORMAT_TF_EXAMPLE)
        self.set_properties(
            "examples",
            shape=str(data.shape),
            train=len(found.train),
            held_out=len(found.held_out),
            data_fingerprint=found.fingerprint(self.plan.fingerprints.data),
        )

"""ExampleGen: reads exactly the files that Survey listed, and writes them as standard Examples."""

from typing import ClassVar

from tfx import types
from tfx.components.util import examples_utils
from tfx.dsl.components.base import base_beam_component, base_beam_executor, executor_spec
from tfx.proto import example_gen_pb2
from tfx.types import artifact_utils

from wgan.components import channels
from wgan.components.evaluator.gate import LEAST_HELD_OUT
from wgan.components.example_gen import collection, examples, guard, ingest
from wgan.components.example_gen.sources import listing
from wgan.components.example_gen.split_history import SplitHistory
from wgan.components.store import history
from wgan.components.store.root import Root
from wgan.schemas.base import digest
from wgan.schemas.records.ingest import DataStats
from wgan.schemas.records.runs import CARD_FILE, Card, Plan
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import WganError


class Executor(base_beam_executor.BaseBeamExecutor):
    def Do(
        self, input_dict: channels.Artifacts, output_dict: channels.Artifacts, exec_properties: channels.Properties
    ) -> None:
        settings, plan = channels.settings_of(exec_properties), channels.plan_of(input_dict)
        root, data = Root(settings.root), settings.data
        make_pipeline = self._make_beam_pipeline if self._beam_pipeline_args else None
        entries = listing.read(files.join(channels.one(input_dict, "plan").uri, channels.LISTING_FILE))
        # Until the first push no model's past binds the split, so a new data.holdout takes full effect.
        is_bound = plan.champion or any(record.version for record in history.newest_first(root))
        if plan.champion and not files.exists(root.split_history):
            events.warn(
                f"{root.split_history} is missing, so the served model's training images are told by hash alone."
            )
        split_history = SplitHistory.read(root.split_history) if is_bound else None
        found = collection.gather(entries, data, root.cache, split_history, make_pipeline)
        ingest_report = found.ingest_report
        events.note(ingest_report.sentence())
        collection.require_trainable(found, data)
        for warning in ingest_report.warnings():
            events.warn(warning)
        if ingest_report.held_out < LEAST_HELD_OUT:
            events.warn(
                f"Only {ingest_report.held_out} images are held out, and comparing two models needs {LEAST_HELD_OUT}: "
                "a first model can be pushed, but nothing can replace it. Add images, raise data.holdout before "
                "the first push, or give it a source of its own."
            )
        now = guard.of(found, data)
        _guard(now, settings, plan)
        found.split_history.write(root.split_history)

        artifact = channels.one(output_dict, "examples")
        splits = {channels.TRAIN: found.train, channels.HELD_OUT: found.held_out}
        artifact.split_names = artifact_utils.encode_split_names(list(splits))
        examples_utils.set_payload_format(artifact, example_gen_pb2.FORMAT_TF_EXAMPLE)
        trained = [(picture.key, picture.label if data.conditional else "") for picture in found.train]
        artifact.set_string_custom_property("train_digest", digest(trained))
        folders = {artifact_utils.get_split_uri([artifact], name): pictures for name, pictures in splits.items()}
        examples.write(folders, found.folder, data.shape, make_pipeline)
        ingest_report.write(files.join(artifact.uri, channels.INGEST_REPORT_FILE))
        now.write(files.join(artifact.uri, channels.DATA_STATS_FILE))
        ingest.prune(found.folder, entries)


def _guard(now: DataStats, settings: Settings, plan: Plan) -> None:
    """Stops the run if the collection is unlike both the champion's and the one last accepted or pushed."""
    if plan.champion is None or plan.request.reset:
        return
    accepted = Root(settings.root).accepted
    before = Card.read(files.join(settings.destination, str(plan.champion.number), CARD_FILE)).outline
    changes = guard.alarming_changes(before, now, settings.guard) if before else []
    if not changes:
        return
    if plan.request.accept_data:
        events.note(f"Accepted: {' '.join(changes)}")
        now.write(accepted)
    elif not (last := DataStats.read_if_valid(accepted)) or guard.alarming_changes(last, now, settings.guard):
        raise WganError(
            f"The images are unlike those of the served model. {' '.join(changes)} Check that every disk is "
            "mounted, and look with `wgan inspect --out sheet.png`. If the change is meant, run once with "
            "--accept-data."
        )


class Spec(types.ComponentSpec):
    PARAMETERS = channels.SETTINGS_PARAMETER
    INPUTS: ClassVar = {"plan": channels.PLAN}
    OUTPUTS: ClassVar = {"examples": channels.EXAMPLES}


class ExampleGen(base_beam_component.BaseBeamComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(Executor)

    def __init__(self, settings: Settings, *, plan: types.BaseChannel) -> None:
        super().__init__(channels.spec(Spec, settings, plan=plan))

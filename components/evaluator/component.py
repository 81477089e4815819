"""Evaluator: scores the exported candidate against the champion, and writes verdict, report and blessing."""

from typing import ClassVar

import tensorflow as tf
from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec

from wgan.components import channels
from wgan.components.evaluator import evaluation, image_streams
from wgan.components.evaluator.models import ExportedModel
from wgan.components.evaluator.report import run_report
from wgan.components.store import history, versions
from wgan.components.store.root import Root
from wgan.schemas.records.job import log_rows
from wgan.schemas.records.verdict import VERDICT_FILE
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import files
from wgan.schemas.support.errors import WganError
from wgan.trainer import sheets
from wgan.trainer.backbones import weights
from wgan.trainer.backbones.extractor import Extractor


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: channels.Artifacts, output_dict: channels.Artifacts, exec_properties: channels.Properties
    ) -> None:
        settings, plan = channels.settings_of(exec_properties), channels.plan_of(input_dict)
        root, shape, ingest_report = Root(settings.root), settings.data.shape, channels.ingest_report_of(input_dict)
        if settings.is_on_vertex and settings.vertex.evaluator_gpu and not tf.config.list_physical_devices("GPU"):
            raise WganError(
                "vertex.evaluator_gpu is set, but TensorFlow finds no GPU: build the image as `wgan vertex images` "
                "now prints it, with CUDA."
            )
        train, held_out = channels.splits_of(input_dict, ingest_report)
        candidate, rival = ExportedModel(channels.model_folder(input_dict, "model")), None
        if plan.champion and plan.champion_competes:
            # ExampleGen's guard has already stopped a run that lost a class by accident.
            may_lose_classes = plan.request.reset or settings.data.conditional
            champion = ExportedModel(channels.model_folder(input_dict, "champion"))
            rival = evaluation.Champion(champion, plan.champion.number, may_lose_classes)
        data = evaluation.Data(
            shape, image_streams.stored(train, shape), image_streams.stored(held_out, shape), held_out.count
        )
        extractor = Extractor(weights.fetch(settings.evaluate))
        result = evaluation.evaluate(candidate, rival, data, settings.evaluate, extractor, root.features)

        log = log_rows(channels.one(input_dict, "model").get_string_custom_property("work_folder"))
        earlier = [record for record in history.newest_first(root) if record.run_id != plan.run_id][::-1]
        page = run_report.render(
            f"{settings.name}, run {plan.run_id}", result, candidate.training, log, ingest_report, earlier
        )
        files.write(root.report(plan.run_id), page)
        files.write(root.samples(plan.run_id), sheets.png(sheets.sheet(result.gallery.candidate)))

        blessing = channels.one(output_dict, "blessing")
        result.verdict.write(files.join(blessing.uri, VERDICT_FILE))
        blessing.set_int_custom_property("blessed", int(result.verdict.blessed))
        blessing.set_string_custom_property("model_digest", versions.model_digest(candidate.folder))


class Spec(types.ComponentSpec):
    PARAMETERS = channels.SETTINGS_PARAMETER
    INPUTS: ClassVar = {
        "plan": channels.PLAN,
        "examples": channels.EXAMPLES,
        "model": channels.MODEL,
        "champion": channels.MODEL,
    }
    OUTPUTS: ClassVar = {"blessing": channels.BLESSING}


class Evaluator(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, settings: Settings, **inputs: types.BaseChannel) -> None:
        super().__init__(channels.spec(Spec, settings, **inputs))

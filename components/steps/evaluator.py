"""Evaluator: scores the exported candidate against the champion, and writes verdict, report and blessing."""

from typing import ClassVar

import tensorflow as tf
from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec

from wgan.components.scoring import evaluation, report, samples, weights
from wgan.components.scoring.features import Extractor
from wgan.components.scoring.models import Exported
from wgan.components.steps import common
from wgan.components.store import history, versions
from wgan.components.store.root import Root
from wgan.schemas import files
from wgan.schemas.errors import WganError
from wgan.schemas.job import log_rows
from wgan.schemas.settings import Settings
from wgan.schemas.verdict import VERDICT_FILE
from wgan.trainer import sheets


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: common.Artifacts, output_dict: common.Artifacts, exec_properties: common.Properties
    ) -> None:
        settings, plan = common.settings_of(exec_properties), common.plan_of(input_dict)
        root, shape, account = Root(settings.root), settings.data.shape, common.account_of(input_dict)
        if settings.is_on_vertex and settings.vertex.evaluator_gpu and not tf.config.list_physical_devices("GPU"):
            raise WganError(
                "vertex.evaluator_gpu is set, but TensorFlow finds no GPU: build the image as `wgan vertex images` "
                "now prints it, with CUDA."
            )
        train, held_out = common.splits_of(input_dict, account)
        candidate, rival = Exported(common.model_folder(input_dict, "model")), None
        if plan.champion and plan.champion_competes:
            # ExampleGen's guard has already stopped a run that lost a class by accident.
            may_lose_classes = plan.request.reset or settings.data.conditional
            champion = Exported(common.model_folder(input_dict, "champion"))
            rival = evaluation.Rival(champion, plan.champion.number, may_lose_classes)
        data = evaluation.Data(shape, samples.stored(train, shape), samples.stored(held_out, shape), held_out.count)
        extractor = Extractor(weights.fetch(settings.evaluate))
        result = evaluation.evaluate(candidate, rival, data, settings.evaluate, extractor, root.features)

        log = log_rows(common.one(input_dict, "model").get_string_custom_property("work_folder"))
        earlier = [record for record in history.newest_first(root) if record.run_id != plan.run_id][::-1]
        page = report.render(f"{settings.name}, run {plan.run_id}", result, candidate.training, log, account, earlier)
        files.write(root.report(plan.run_id), page)
        files.write(root.samples(plan.run_id), sheets.png(sheets.sheet(result.gallery.candidate)))

        blessing = common.one(output_dict, "blessing")
        result.verdict.write(files.join(blessing.uri, VERDICT_FILE))
        blessing.set_int_custom_property("blessed", int(result.verdict.blessed))
        blessing.set_string_custom_property("model_digest", versions.model_digest(candidate.folder))


class Spec(types.ComponentSpec):
    PARAMETERS = common.SETTINGS_PARAMETER
    INPUTS: ClassVar = {
        "plan": common.PLAN,
        "examples": common.EXAMPLES,
        "model": common.MODEL,
        "champion": common.MODEL,
    }
    OUTPUTS: ClassVar = {"blessing": common.BLESSING}


class Evaluator(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, settings: Settings, **inputs: types.BaseChannel) -> None:
        super().__init__(common.spec(Spec, settings, **inputs))

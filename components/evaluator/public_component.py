"""The public Evaluator."""

import tempfile
from collections.abc import Mapping
from typing import Any, ClassVar

from tfx import types
from tfx.components.evaluator import constants
from tfx.components.evaluator import executor as stock
from tfx.dsl.components.base import base_beam_component, executor_spec
from tfx.types import standard_artifacts
from tfx.types.component_spec import ExecutionParameter

from wgan.components import channels
from wgan.components.evaluator import evaluation
from wgan.components.evaluator.models import ExportedModel
from wgan.components.evaluator.report import run_report
from wgan.components.example_gen.split_history import SplitHistory
from wgan.components.public import inputs
from wgan.components.public.options import Images, Options
from wgan.schemas.records.job import log_rows
from wgan.schemas.records.verdict import VERDICT_FILE
from wgan.schemas.support import code, events, files
from wgan.schemas.support.errors import SettingsError
from wgan.trainer.backbones import weights
from wgan.trainer.backbones.extractor import Extractor

REPORT_FILE = "report.html"


class Executor(stock.Executor):
    """Only for a subclass of the stock executor does Vertex store the ids that its resolver looks for."""

    def Do(
        self, input_dict: channels.Artifacts, output_dict: channels.Artifacts, exec_properties: channels.Properties
    ) -> None:
        options = Options.of(exec_properties)
        code.require(options.build)
        artifacts = {key: channels.one(input_dict, key) for key in ("model", "baseline_model") if input_dict.get(key)}
        models = {key: ExportedModel(channels.model_folder(input_dict, key)) for key in artifacts}
        _require_fitting(models, options.images)
        extractor = Extractor(weights.fetch(options.evaluate))
        model, baseline = artifacts["model"], artifacts.get("baseline_model")
        rival = evaluation.Champion(models["baseline_model"], baseline.id) if baseline else None
        split_histories = [
            SplitHistory.read(files.join(artifact.uri, inputs.SPLIT_HISTORY_FILE)) for artifact in artifacts.values()
        ]
        with tempfile.TemporaryDirectory() as scratch:
            found, data = inputs.gather(input_dict, options, SplitHistory.of_all(split_histories), scratch)
            images = evaluation.Data.of(found, data.shape)
            result = evaluation.evaluate(models["model"], rival, images, options.evaluate, extractor, None)
        events.note(result.verdict.reason)

        blessing, blessed = channels.one(output_dict, "blessing"), result.verdict.blessed
        page = run_report.render(
            model.uri, result, models["model"].training, log_rows(model.uri), found.ingest_report, []
        )
        files.write(files.join(blessing.uri, REPORT_FILE), page)
        result.verdict.write(files.join(blessing.uri, VERDICT_FILE))
        marker = constants.BLESSED_FILE_NAME if blessed else constants.NOT_BLESSED_FILE_NAME
        files.write(files.join(blessing.uri, marker), b"")
        blessing.set_int_custom_property(constants.ARTIFACT_PROPERTY_BLESSED_KEY, int(blessed))
        blessing.set_string_custom_property(constants.ARTIFACT_PROPERTY_CURRENT_MODEL_URI_KEY, model.uri)
        blessing.set_int_custom_property(constants.ARTIFACT_PROPERTY_CURRENT_MODEL_ID_KEY, model.id)
        if baseline:
            blessing.set_string_custom_property(constants.ARTIFACT_PROPERTY_BASELINE_MODEL_URI_KEY, baseline.uri)
            blessing.set_int_custom_property(constants.ARTIFACT_PROPERTY_BASELINE_MODEL_ID_KEY, baseline.id)


def _require_fitting(models: Mapping[str, ExportedModel], images: Images) -> None:
    shape = (*images.size, images.channels)
    for key, model in models.items():
        if model.shape.dims != shape:
            raise SettingsError(
                f"The {key} makes {model.shape} images, but Images says {shape}: give both components the same "
                "Images. After a change of size, leave baseline_model out for one run."
            )
    if models["model"].classes and images.label_key is None:
        raise SettingsError("The model is conditional: give the Evaluator's Images their label_key.")


class Spec(types.ComponentSpec):
    PARAMETERS: ClassVar = {"options": ExecutionParameter(type=str)}
    INPUTS: ClassVar = {**inputs.INPUTS, "model": channels.MODEL}
    OUTPUTS: ClassVar = {"blessing": channels.BLESSING}  # Vertex looks for this very name.


class Evaluator(base_beam_component.BaseBeamComponent):
    """Judges a `model` against a baseline, and gives a `blessing`. docs/extending.md has the arguments."""

    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(Executor)

    def __init__(
        self,
        *,
        examples: types.BaseChannel,
        model: types.BaseChannel,
        images: Images,
        evaluate: Mapping[str, Any] | None = None,
        transform_graph: types.BaseChannel | None = None,
        baseline_model: types.BaseChannel | None = None,
    ) -> None:
        options = Options.checked(
            images=images, transformed=inputs.is_transformed(examples), evaluate=evaluate, build=code.build()
        )
        given = {"examples": examples, "transform_graph": transform_graph, "baseline_model": baseline_model}
        blessing = types.Channel(type=standard_artifacts.ModelBlessing)
        super().__init__(Spec(options=options.text(), model=model, blessing=blessing, **given))

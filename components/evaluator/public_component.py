"""The public Evaluator, for other people's pipelines."""

import tempfile
from collections.abc import Mapping
from typing import Any

from tfx.components.evaluator import constants
from tfx.components.evaluator.executor import Executor as StockExecutor
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent
from tfx.types import BaseChannel

from wgan.components import channels
from wgan.components.evaluator import evaluation
from wgan.components.evaluator.evaluation import Champion
from wgan.components.evaluator.image_streams import RealImages
from wgan.components.evaluator.report import run_report
from wgan.components.example_gen.split_history import SplitHistory
from wgan.components.public import inputs
from wgan.components.public.options import Images, Options
from wgan.schemas.records.job import log_rows
from wgan.schemas.records.verdict import VERDICT_FILE
from wgan.schemas.support import code, events, files
from wgan.schemas.support.errors import SettingsError
from wgan.trainer.exported import ExportedModel


class Evaluator(channels.Component, BaseBeamComponent):
    """Scores a model against a baseline, and applies the gate. docs/extending.md has the other arguments.

    Inputs:
        examples, transform_graph: As for the Trainer.
        model: The Trainer's output.
        baseline_model: The model to beat. Without one, `model` must beat a trivial generator.
    Outputs:
        blessing: What the stock Pusher and resolver read, with verdict.json and report.html.
    """

    PARAMETERS = ("options",)
    OUTPUTS = ("blessing",)  # Vertex looks for this very name.

    def __init__(
        self,
        *,
        examples: BaseChannel,
        model: BaseChannel,
        images: Images,
        evaluate: Mapping[str, Any] | None = None,
        transform_graph: BaseChannel | None = None,
        baseline_model: BaseChannel | None = None,
    ) -> None:
        transformed = inputs.is_transformed(examples)
        options = Options.checked(images=images, transformed=transformed, evaluate=evaluate, build=code.build())
        optional = {"transform_graph": transform_graph, "baseline_model": baseline_model}
        super().__init__(options=options.text(), examples=examples, model=model, **optional)


@Evaluator.executor
class Executor(channels.Executor, StockExecutor):
    """Vertex stores the ids that its resolver looks for only if this is a subclass of the stock executor."""

    def run(self) -> None:
        options, model = Options.model_validate_json(self.parameters["options"]), self.artifact("model")
        code.require(options.build)
        baseline = self.artifact("baseline_model") if self.artifacts.get("baseline_model") else None
        candidate = self._load("model", options.images)
        champion = Champion(self._load("baseline_model", options.images), baseline.id) if baseline else None
        if candidate.classes and options.images.label_key is None:
            raise SettingsError("The model is conditional: give the Evaluator's Images their label_key.")
        for warning in options.evaluate.warnings(candidate.training.recipe):
            events.warn(warning)
        extractor = evaluation.load_extractor(options.evaluate)
        trained = SplitHistory.read(self.path("model", inputs.SPLIT_HISTORY_FILE)).train
        if baseline:
            trained = trained.including(SplitHistory.read(self.path("baseline_model", inputs.SPLIT_HISTORY_FILE)).train)
        with tempfile.TemporaryDirectory() as scratch:
            found = inputs.gather(self.artifacts, options, SplitHistory(trained), scratch)
            real = RealImages.of_collection(found, candidate.shape)
            result = evaluation.evaluate(candidate, champion, real, options.evaluate, extractor)
        events.note(result.verdict.reason)

        blessing, blessed = self.artifact("blessing"), result.verdict.blessed
        page = run_report.render(model.uri, result, candidate.training, log_rows(model.uri), found.ingest_report, [])
        report = self.path("blessing", "report.html")
        files.write(report, page, inputs.readers(self.artifacts).file_mode(report))
        result.verdict.write(self.path("blessing", VERDICT_FILE))
        marker = constants.BLESSED_FILE_NAME if blessed else constants.NOT_BLESSED_FILE_NAME
        files.write(self.path("blessing", marker), b"")
        blessing.set_int_custom_property(constants.ARTIFACT_PROPERTY_BLESSED_KEY, int(blessed))
        blessing.set_string_custom_property(constants.ARTIFACT_PROPERTY_CURRENT_MODEL_URI_KEY, model.uri)
        blessing.set_int_custom_property(constants.ARTIFACT_PROPERTY_CURRENT_MODEL_ID_KEY, model.id)
        if baseline:
            blessing.set_string_custom_property(constants.ARTIFACT_PROPERTY_BASELINE_MODEL_URI_KEY, baseline.uri)
            blessing.set_int_custom_property(constants.ARTIFACT_PROPERTY_BASELINE_MODEL_ID_KEY, baseline.id)

    def _load(self, channel: str, images: Images) -> ExportedModel:
        model, shape = ExportedModel(self.model_folder(channel)), (*images.size, images.channels)
        if model.shape.dims != shape:
            raise SettingsError(
                f"The {channel} makes {model.shape} images, but Images says {shape}: give both components the same "
                "Images. After a change of size, leave baseline_model out for one run."
            )
        return model

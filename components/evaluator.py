"""The Evaluator component, of our own graph and of other people's."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from tfx import v1 as tfx

from wgan.components import channels, normalising, tfx_internals
from wgan.components.channels import Channel
from wgan.components.gate import evaluation
from wgan.components.gate.evaluation import Champion, Evaluation
from wgan.components.gate.image_streams import RealImages
from wgan.components.gate.report import run_report
from wgan.components.options import Images, Options
from wgan.components.store import versions
from wgan.components.store.root import Root
from wgan.components.tfx_internals import blessing_constants as stock
from wgan.runtime import code, events, files
from wgan.runtime.access import Readers
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.ingest import IngestReport
from wgan.schemas.records.job import log_rows
from wgan.schemas.records.runs import Metrics
from wgan.schemas.records.verdict import REPORT_FILE, SAMPLES_FILE, VERDICT_FILE, Verdict
from wgan.trainer import bitmaps
from wgan.trainer.exported import ExportedModel


class Evaluator(channels.Component, tfx.types.BaseBeamComponent):
    """A TFX component that scores a model, compares it with a baseline, and blesses it if it passes the gate.

    Args:
        examples: A standard Examples artifact of tf.train.Example records, as for the Trainer.
        model: The Trainer's `model` output.
        images: Where the images are in `examples`. Give the same as to the Trainer. Only examples from wgan's own
            ExampleGen need none.
        evaluate: The `evaluate` settings, such as {"features": "resnet18"}.
        transform_graph: A graph to apply to `examples`, as for the Trainer.
        baseline_model: The model to beat. Without one, `model` must beat a trivial generator.
        root: A lasting folder in which to cache the images' features. By default, they are computed each time.
        anomalies: Only for wgan's own graph: ExampleValidator's output. `model` may lack one of the baseline's classes
            only if this says that the change was accepted.
        plan: Only for wgan's own graph: Survey's output, with the run's `evaluate` settings and its history.

    Outputs:
        blessing: The blessing that the stock Pusher and resolver read, with verdict.json, report.html and samples.png.
            The main scores are also properties, and `model_digest` identifies the files that were scored.

    Raises:
        SettingsError: `evaluate` or `images` has an unknown setting or a wrong value.

    Example:
        evaluator = Evaluator(
            examples=example_gen.outputs["examples"],
            model=trainer.outputs["model"],
            images=Images(key="image/encoded", size=64),
            evaluate={"features": "resnet18"},
        )
        blessing = evaluator.outputs["blessing"]
    """

    PARAMETERS = ("options",)
    OUTPUTS = ("blessing",)  # Vertex looks for this very name.

    def __init__(
        self,
        *,
        examples: Channel,
        model: Channel,
        images: Images | None = None,
        evaluate: Mapping[str, Any] | None = None,
        transform_graph: Channel | None = None,
        baseline_model: Channel | None = None,
        root: str | None = None,
        anomalies: Channel | None = None,
        plan: Channel | None = None,
    ) -> None:
        given = {"images": images, "evaluate": evaluate, "root": root, "build": code.build()}
        super().__init__(
            options=Options.checked(transformed=normalising.is_transformed(examples), **given).text(),
            examples=examples,
            model=model,
            transform_graph=transform_graph,
            baseline_model=baseline_model,
            anomalies=anomalies,
            plan=plan,
        )


@Evaluator.executor
class Executor(channels.Executor, tfx_internals.StockEvaluatorExecutor):
    """Vertex stores the ids that its resolver looks for only if this is a subclass of the stock executor."""

    def run(self) -> None:
        options = self.options
        code.require(options.build)
        scored_digest = versions.model_digest(self.model_folder("model"))
        candidate, champion = self._candidate(), self._champion()
        if candidate.classes and options.images and options.images.label_key is None:
            raise SettingsError("The model is conditional: set label_key in the Evaluator's Images.")
        settings = options.evaluate
        for warning in settings.warnings(candidate.training.recipe):
            events.warn(warning)
        extractor = evaluation.load_extractor(settings)
        inception = evaluation.load_inception(settings, options.run.is_ours and self.settings.is_on_vertex)
        accepted = self.has("anomalies") and self.artifact("anomalies").get_int_custom_property("accepted") == 1

        with normalising.normalised(self.inputs, options) as examples:
            real = RealImages.of_splits(examples.train, examples.held_out, examples.info.shape)
            cache = self._feature_cache()
            result = evaluation.evaluate(candidate, champion, real, settings, extractor, cache, accepted, inception)
            self._write_report(result, candidate, examples.ingest_report)
        if not options.run.is_ours:  # Our own run prints this sentence at its end.
            events.note(result.verdict.reason)
        self._bless(result.verdict, scored_digest)

    def _candidate(self) -> ExportedModel:
        return self._fitting("model", ExportedModel(self.model_folder("model")))

    def _champion(self) -> Champion | None:
        """Returns the baseline, numbered by its served version if it has one, and otherwise by its artifact's id."""
        if (baseline := self.model("baseline_model")) is None:
            return None
        return Champion(self._fitting("baseline_model", ExportedModel(baseline.folder)), baseline.version or 0)

    def _fitting(self, channel: str, model: ExportedModel) -> ExportedModel:
        images = self.options.images
        if images and model.shape.dims != (shape := (*images.size, images.channels)):
            raise SettingsError(
                f"The {channel} makes {model.shape} images, but Images says {shape}: give both components the same "
                "Images. After a change of size, leave baseline_model out for one run."
            )
        return model

    @cached_property
    def _readers(self) -> Readers:
        return normalising.readers(self.inputs)

    def _feature_cache(self) -> str | None:
        if self.options.root is None:
            return None
        files.make_folder(folder := Root(self.options.root).features)
        self._readers.restrict(folder)
        return folder

    def _write_report(self, result: Evaluation, candidate: ExportedModel, ingest_report: IngestReport) -> None:
        model, report = self.artifact("model").uri, self.path("blessing", REPORT_FILE)
        run = self.options.run
        title = f"{run.name}, run {run.run_id}" if run.is_ours else model
        rows, run_id = log_rows(model), run.run_id if run.is_ours else ""
        page = run_report.render(title, result, candidate.training, rows, ingest_report, run.earlier_runs, run_id)
        files.write(report, page, self._readers.file_mode(report))
        samples = self.path("blessing", SAMPLES_FILE)
        files.write(samples, bitmaps.png(bitmaps.sheet(result.images.candidate)), self._readers.file_mode(samples))

    def _bless(self, verdict: Verdict, scored_digest: str) -> None:
        verdict.write(self.path("blessing", VERDICT_FILE))
        files.write(
            self.path("blessing", stock.BLESSED_FILE_NAME if verdict.blessed else stock.NOT_BLESSED_FILE_NAME), b""
        )
        model = self.artifact("model")
        properties = {
            stock.ARTIFACT_PROPERTY_BLESSED_KEY: verdict.blessed,
            stock.ARTIFACT_PROPERTY_CURRENT_MODEL_URI_KEY: model.uri,
            stock.ARTIFACT_PROPERTY_CURRENT_MODEL_ID_KEY: model.id,
        }
        if self.has("baseline_model"):
            baseline = self.artifact("baseline_model")
            properties[stock.ARTIFACT_PROPERTY_BASELINE_MODEL_URI_KEY] = baseline.uri
            properties[stock.ARTIFACT_PROPERTY_BASELINE_MODEL_ID_KEY] = baseline.id
        scores = Metrics.of(verdict.scores).finite()
        self.set_properties("blessing", **properties, **scores, verdict=verdict.reason, model_digest=scored_digest)

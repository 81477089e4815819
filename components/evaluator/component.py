"""The Evaluator component."""

import tensorflow as tf
from tfx.types import BaseChannel

from wgan.components import channels
from wgan.components.evaluator import evaluation
from wgan.components.evaluator.evaluation import Champion
from wgan.components.evaluator.image_streams import RealImages
from wgan.components.evaluator.report import run_report
from wgan.components.store import versions
from wgan.components.store.root import Root
from wgan.schemas.records.job import log_rows
from wgan.schemas.records.verdict import VERDICT_FILE
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import files
from wgan.schemas.support.errors import WganError
from wgan.trainer import sheets
from wgan.trainer.exported import ExportedModel


class Evaluator(channels.Step):
    """Scores the candidate against the champion, applies the gate, and writes the run's report.

    Inputs:
        plan: From Survey. It says whether the champion competes.
        examples: From ExampleGen: the real images to score against.
        model: The Trainer's candidate.
        model_run: The Trainer's job, whose log the report draws.
        champion: Survey's copy of the served model.
    Outputs:
        blessing: The Verdict. The property `blessed` is 1 or 0, and `model_digest` identifies the files scored.
    """

    OUTPUTS = ("blessing",)

    def __init__(
        self,
        settings: Settings,
        *,
        plan: BaseChannel,
        examples: BaseChannel,
        model: BaseChannel,
        model_run: BaseChannel,
        champion: BaseChannel,
    ) -> None:
        super().__init__(settings, plan=plan, examples=examples, model=model, model_run=model_run, champion=champion)


@Evaluator.executor
class Executor(channels.Executor):
    def run(self) -> None:
        settings, plan, root = self.settings, self.plan, Root(self.settings.root)
        if settings.is_on_vertex and settings.vertex.evaluator_gpu and not tf.config.list_physical_devices("GPU"):
            raise WganError(
                "vertex.evaluator_gpu is set, but TensorFlow finds no GPU: build the image as `wgan vertex images` "
                "now prints it, with CUDA."
            )
        blessing, candidate, champion = self.artifact("blessing"), ExportedModel(self.model_folder("model")), None
        blessing.set_string_custom_property("model_digest", versions.model_digest(candidate.folder))
        if plan.champion and plan.champion_competes:
            champion = Champion(ExportedModel(self.model_folder("champion")), plan.champion.number)
        real = RealImages.of_splits(*self.splits(), settings.data.shape)
        accepted = self.artifact("examples").get_string_custom_property("change_accepted") == "yes"
        extractor = evaluation.load_extractor(settings.evaluate)
        result = evaluation.evaluate(candidate, champion, real, settings.evaluate, extractor, root.features, accepted)

        title, log = f"{settings.name}, run {plan.run_id}", log_rows(self.training_job.work_folder)
        page = run_report.render(title, result, candidate.training, log, self.ingest_report, plan.earlier_runs)
        files.write(root.report(plan.run_id), page)
        files.write(root.samples(plan.run_id), sheets.png(sheets.sheet(result.images.candidate)))
        result.verdict.write(self.path("blessing", VERDICT_FILE))
        blessing.set_int_custom_property("blessed", int(result.verdict.blessed))

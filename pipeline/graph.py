"""The pipeline: one TFX graph for every runner. Each step is declared in components/STEP/component.py."""

import wgan.components  # noqa: F401 - Before TFX imports TensorFlow.

# isort: split
from tensorflow_data_validation import StatsOptions
from tfx.components import ExampleValidator, StatisticsGen
from tfx.dsl.experimental.conditionals.conditional import Cond
from tfx.orchestration import metadata
from tfx.orchestration.pipeline import Pipeline

from wgan.components.evaluator.component import Evaluator
from wgan.components.example_gen import example_schema
from wgan.components.example_gen.component import ExampleGen
from wgan.components.pusher.component import Pusher
from wgan.components.survey.component import Survey
from wgan.components.trainer.component import Trainer
from wgan.components.transform.component import analysing_transform
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import Settings


def build(
    settings: Settings, artifacts: str, metadata_path: str | None = None, *, flags: RunFlags, run_id: str | None = None
) -> Pipeline:
    """Returns the pipeline. A spec for Vertex has no `run_id`, since it may run many times."""
    survey = Survey(settings, flags=flags, run_id=run_id)
    plan, champion, statistics_schema = (survey.outputs[key] for key in ("plan", "champion", "statistics_schema"))

    with Cond(plan.future()[0].custom_property("changed") == "yes"):
        # Read the images, validate them, and measure them.
        example_gen = ExampleGen(settings, plan=plan)
        examples = example_gen.outputs["examples"]
        options = StatsOptions(feature_allowlist=[feature.name for feature in example_schema.without_pixels().feature])
        statistics = StatisticsGen(examples=examples, schema=statistics_schema, stats_options=options)
        validator = ExampleValidator(statistics=statistics.outputs["statistics"], schema=statistics_schema)
        transform = analysing_transform(settings, examples=examples, schema=survey.outputs["schema"])

        # Train a candidate.
        trainer = Trainer(
            settings,
            plan=plan,
            examples=examples,
            champion=champion,
            transform_graph=transform.outputs["transform_graph"],
            anomalies=validator.outputs["anomalies"],
        )
        model, model_run = trainer.outputs["model"], trainer.outputs["model_run"]

        # Serve it if it beats the champion.
        evaluator = Evaluator(
            settings, plan=plan, examples=examples, model=model, model_run=model_run, champion=champion
        )
        blessing = evaluator.outputs["blessing"]
        pusher = Pusher(settings, plan=plan, examples=examples, model=model, model_run=model_run, blessing=blessing)

    return Pipeline(
        pipeline_name=settings.name,
        pipeline_root=artifacts,
        components=[survey, example_gen, statistics, validator, transform, trainer, evaluator, pusher],
        metadata_connection_config=metadata.sqlite_metadata_connection_config(metadata_path) if metadata_path else None,
        # TFX's cache would skip Survey too, which is the step that looks for changes.
        enable_cache=False,
    )

"""The TFX graph: one definition for every runner."""

import wgan.components  # noqa: F401 - Before TFX imports TensorFlow.

# isort: split
from tensorflow_data_validation import StatsOptions
from tfx import components
from tfx.dsl.experimental.conditionals.conditional import Cond
from tfx.orchestration import metadata
from tfx.orchestration.pipeline import Pipeline

from wgan.components.evaluator.component import Evaluator
from wgan.components.example_gen import example_schema
from wgan.components.example_gen.component import ExampleGen
from wgan.components.pusher.component import Pusher
from wgan.components.survey.component import Survey
from wgan.components.trainer.component import Trainer
from wgan.components.transform.component import transform
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import Settings


def build(
    settings: Settings,
    artifacts: str,
    metadata_path: str | None = None,
    *,
    request: RunFlags,
    run_id: str | None = None,
) -> Pipeline:
    """A spec for Vertex has no `run_id`, since it may run many times."""
    survey = Survey(settings, request, run_id)
    plan, champion, small_schema = (survey.outputs[key] for key in ("plan", "champion", "statistics_schema"))
    with Cond(plan.future()[0].custom_property("changed") == "yes"):
        example_gen = ExampleGen(settings, plan=plan)
        examples = example_gen.outputs["examples"]
        options = StatsOptions(feature_allowlist=[feature.name for feature in example_schema.without_pixels().feature])
        statistics = components.StatisticsGen(examples=examples, schema=small_schema, stats_options=options)
        validator = components.ExampleValidator(statistics=statistics.outputs["statistics"], schema=small_schema)
        analysis = transform(settings, examples=examples, schema=survey.outputs["schema"])
        trainer = Trainer(
            settings,
            plan=plan,
            examples=examples,
            champion=champion,
            transform_graph=analysis.outputs["transform_graph"],
            anomalies=validator.outputs["anomalies"],
        )
        model = trainer.outputs["model"]
        evaluator = Evaluator(settings, plan=plan, examples=examples, model=model, champion=champion)
        pusher = Pusher(settings, plan=plan, examples=examples, model=model, blessing=evaluator.outputs["blessing"])
    return Pipeline(
        pipeline_name=settings.name,
        pipeline_root=artifacts,
        components=[survey, example_gen, statistics, validator, analysis, trainer, evaluator, pusher],
        metadata_connection_config=metadata.sqlite_metadata_connection_config(metadata_path) if metadata_path else None,
        # TFX's cache would skip Survey too, which is the step that looks for changes.
        enable_cache=False,
    )

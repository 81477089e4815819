"""The pipeline: one TFX graph for every runner. Each step is declared in components/STEP.py."""

from wgan.components import Evaluator, Trainer  # Before TFX imports TensorFlow.

# isort: split
from tfx import v1 as tfx

from wgan.components.example_gen import ExampleGen
from wgan.components.example_validator import ExampleValidator
from wgan.components.images import statistics
from wgan.components.pusher import Pusher
from wgan.components.survey import Survey
from wgan.components.transform import class_transform
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import Settings


def build(
    settings: Settings, artifacts: str, metadata_path: str | None = None, *, flags: RunFlags, run_id: str | None = None
) -> tfx.dsl.Pipeline:
    """Returns the pipeline. A spec for Vertex has no `run_id`, since it may run many times."""
    survey = Survey(settings, flags=flags, run_id=run_id)
    plan, served = survey.outputs["plan"], survey.outputs["baseline_model"]

    with tfx.dsl.Cond(plan.future()[0].custom_property("changed") == "yes"):
        # Read the images, and stop if they are unlike those of the served model.
        example_gen = ExampleGen(plan=plan, source=survey.outputs["source"])
        examples = example_gen.outputs["examples"]
        statistics_gen = tfx.components.StatisticsGen(examples=examples, stats_options=statistics.options())
        validator = ExampleValidator(
            plan=plan, statistics=statistics_gen.outputs["statistics"], examples=examples, baseline_model=served
        )
        anomalies = validator.outputs["anomalies"]

        # Train a candidate.
        transform = class_transform(
            examples=examples, schema=example_gen.outputs["schema"], conditional=settings.data.conditional
        )
        trainer = Trainer(
            examples=examples,
            transform_graph=transform.outputs["transform_graph"],
            hyperparameters=survey.outputs["hyperparameters"],
            baseline_model=survey.outputs["base_model"],
            # The plan has the other settings. These tell which code the pipeline was built with.
            train=settings.train.model_dump(include={"generator", "critic", "code_folder"}),
            root=settings.root,
            vertex=settings.vertex.model_dump(exclude_defaults=True) if settings.is_on_vertex else None,
            plan=plan,
        )
        trainer.add_upstream_node(validator)
        model = trainer.outputs["model"]

        # Serve it if it beats the served model.
        evaluator = Evaluator(
            examples=examples,
            model=model,
            baseline_model=served,
            root=settings.root,
            anomalies=anomalies,
            plan=plan,
        )
        blessing = evaluator.outputs["blessing"]
        pusher = Pusher(plan=plan, examples=examples, anomalies=anomalies, model=model, blessing=blessing)

    store = tfx.orchestration.metadata.sqlite_metadata_connection_config(metadata_path) if metadata_path else None
    return tfx.dsl.Pipeline(
        pipeline_name=settings.name,
        pipeline_root=artifacts,
        components=[survey, example_gen, statistics_gen, validator, transform, trainer, evaluator, pusher],
        metadata_connection_config=store,
        # TFX's cache would skip Survey too, which is the step that looks for changes.
        enable_cache=False,
    )

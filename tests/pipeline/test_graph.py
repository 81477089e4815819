import pytest
import stored
from ml_metadata.metadata_store import MetadataStore
from tfx.v1.orchestration import LocalDagRunner

from wgan import components
from wgan.components.survey import Survey
from wgan.pipeline import graph
from wgan.schemas.records.runs import RunFlags

STEPS = {"Survey", "ExampleGen", "StatisticsGen", "ExampleValidator", "Transform", "Trainer", "Evaluator", "Pusher"}
EARLIER_TYPE = "wgan.components.steps.survey.Survey"


def build(folder):
    return graph.build(stored.settings(folder), str(folder), f"{folder}/metadata.sqlite", flags=RunFlags(), run_id="1")


def test_the_steps_keep_the_ids_that_records_and_lineage_name(tmp_path):
    assert {step.id for step in build(tmp_path).components} == STEPS


def test_a_metadata_store_takes_runs_after_a_steps_module_has_moved(tmp_path, monkeypatch):
    monkeypatch.setattr(
        Survey.EXECUTOR_SPEC.executor_class, "run", lambda step: step.set_properties("plan", changed="no")
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Survey, "get_class_type", lambda: EARLIER_TYPE)
        LocalDagRunner().run(build(tmp_path))
    LocalDagRunner().run(pipeline := build(tmp_path))
    store = MetadataStore(pipeline.metadata_connection_config)
    runs = [store.get_executions_by_type(name) for name in (EARLIER_TYPE, Survey.get_class_type())]
    assert [[run.last_known_state == run.COMPLETE for run in of_type] for of_type in runs] == [[True], [True]]


def test_the_graph_trains_and_scores_with_the_public_components_and_only_after_the_validator(tmp_path):
    steps = {step.id: step for step in build(tmp_path).components}
    assert (type(steps["Trainer"]), type(steps["Evaluator"])) == (components.Trainer, components.Evaluator)
    assert {steps["ExampleValidator"], steps["Transform"]} <= steps["Trainer"].upstream_nodes

import json
import subprocess
import sys

import made
import pytest
import steps
import stored

from wgan.components.images import listing
from wgan.components.store import surveying
from wgan.components.store.root import Root
from wgan.components.store.state import RootState
from wgan.components.survey import Survey
from wgan.runtime import files
from wgan.schemas.records.runs import ModelRef, Plan, RunFlags, RunRecord
from wgan.schemas.settings import recipes
from wgan.schemas.settings.complete import CompleteTrain
from wgan.schemas.settings.sections import EvaluateSettings


def survey(tmp_path, settings, **flags):
    artifacts = steps.Artifacts(tmp_path / "artifacts")
    artifacts.run(Survey(settings, flags=RunFlags(**flags), run_id="4"))
    return artifacts


@pytest.fixture
def settings(tmp_path):
    source = made.folder(tmp_path / "set", made.pictures(5))
    chosen = stored.settings(tmp_path / "root", {"source": str(source), "size": 8, "channels": 1})
    return chosen.model_copy(update={"evaluate": EvaluateSettings(features="random")})


def decision(settings):
    return surveying.survey(RootState.read(settings), settings, "3", RunFlags()).decision


def fingerprints(settings):
    return surveying.fingerprints(settings, listing.fingerprint(listing.list_collection(settings.data), settings.data))


def test_a_run_with_nothing_to_do_imports_neither_tfx_nor_tensorflow_and_notices_one_more_image(tmp_path, settings):
    stored.finished(Root(settings.root), "1", "kept", "", fingerprints=fingerprints(settings))
    program = """
import sys
from wgan import pipeline
from wgan.schemas.settings.sections import Settings
print(pipeline.run(Settings.model_validate_json(sys.argv[1])).outcome, {"tfx", "tensorflow"} & set(sys.modules))
"""
    said = subprocess.check_output([sys.executable, "-c", program, settings.model_dump_json()], text=True)
    assert said == "unchanged set()\n"
    made.folder(tmp_path / "set", made.pictures(1, seed=1), first=5)
    assert decision(settings).reason == "the data changed"


def test_with_nothing_to_do_the_plan_holds_the_outcome(tmp_path, settings):
    stored.finished(Root(settings.root), "1", "kept", "", fingerprints=fingerprints(settings))
    plan = survey(tmp_path, settings).one("plan")
    assert (plan.get_string_custom_property("changed"), files.names(plan.uri)) == ("no", ["outcome.json"])
    assert RunRecord.read(f"{plan.uri}/outcome.json").outcome == "unchanged"


def test_the_outputs_carry_the_history_and_point_at_the_served_model(tmp_path, settings):
    champion = stored.push(stored.model(tmp_path / "model"), settings.destination)
    for run_id, outcome, version in (("1", "pushed", 7), ("2", "kept", 1), ("3", "unchanged", 1)):
        stored.finished(Root(settings.root), run_id, outcome, "", version=version)
    stored.begun(Root(settings.root), "4")
    artifacts = survey(tmp_path, settings)
    plan = Plan.read(f"{artifacts.one('plan').uri}/plan.json")
    assert [run.run_id for run in plan.earlier_runs] == ["1", "2"]
    for name in ("baseline_model", "base_model"):
        model = ModelRef.read(f"{artifacts.one(name).uri}/model.json")
        assert (model.folder, model.digest) == (champion.folder, champion.version.digest)
    assert artifacts.one("source").get_int_custom_property("files") == 5


def test_after_a_reset_the_served_model_must_be_beaten_but_is_not_continued(tmp_path, settings):
    stored.push(stored.model(tmp_path / "model"), settings.destination)
    artifacts = survey(tmp_path, settings, reset=True)
    assert [artifacts.one(name).has_custom_property("empty") for name in ("baseline_model", "base_model")] == [
        False,
        True,
    ]
    assert not artifacts.one("plan").has_custom_property("parent_version")


@pytest.mark.parametrize("recipe", recipes.RECIPES)
def test_the_hyperparameters_alone_give_the_recipe(tmp_path, settings, recipe, monkeypatch):
    monkeypatch.setattr("wgan.components.survey._check_before_reading", lambda *_: None)
    train = CompleteTrain(recipe=recipe, steps=9, augment=True, width=12, seed=3, minutes=2)
    folder = survey(tmp_path, settings.model_copy(update={"train": train})).one("hyperparameters").uri
    found = CompleteTrain(**json.loads(files.read(f"{folder}/best_hyperparameters.txt"))["values"])
    assert (found.resolved, found.seed, found.minutes) == (train.resolved, 3, 2)


def test_a_destination_to_start_from_is_pinned_to_the_version_that_it_serves_now(tmp_path, settings):
    other = stored.push(stored.model(tmp_path / "model"), tmp_path / "other")
    train = settings.train.model_copy(update={"start_from": str(tmp_path / "other")})
    artifacts = survey(tmp_path, settings.model_copy(update={"train": train}))
    values = json.loads(files.read(f"{artifacts.one('hyperparameters').uri}/best_hyperparameters.txt"))["values"]
    assert (values["start_from"], artifacts.one("base_model").has_custom_property("empty")) == (other.folder, True)

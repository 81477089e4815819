"""A run's plan in a root that a release really wrote, whole and with parts of it damaged."""

import shutil

import pytest
from stored_project import LATEST

from wgan import pipeline
from wgan.components.store.state import RootState
from wgan.schemas.records.job import STATE_FILE, TRAINING_FILE

latest = pytest.mark.parametrize("release", [LATEST], indirect=True, ids=lambda folder: folder.name)


@pytest.fixture
def settings(project):
    return pipeline.load_settings(project.settings_file)


def model_artifact(project, run):
    [folder] = (project.root / "artifacts" / run.run_id).glob("Trainer/model/*")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_dry_run_names_the_start_and_the_baseline_and_changes_nothing(project, release):
    before, head = contents(project.folder), RootState.read(pipeline.load_settings(project.settings_file)).head[0]
    planned = project.succeed("run --dry-run --force")
    start = f"the candidate of run {head.run_id}" if release == LATEST else "version 3"
    assert (planned["trains"], planned["start"], planned["baseline"]) == (True, start, 3)
    assert contents(project.folder) == before


@latest
def test_the_upgrade_trains_once_more_and_continues_the_line(project, settings):
    state = RootState.read(settings)
    for run in state.runs:
        if run.run_id > state.head[0].run_id:  # The recording ends with an interrupted run.
            (project.root / f"history/{run.run_id}.json").unlink()
    planned = pipeline.plan(settings)
    assert planned.reason == "It would train, because the code changed."
    assert planned.start == f"the candidate of run {state.head[0].run_id}"


@latest
@pytest.mark.parametrize("damaged", [f"Format-Serving/{TRAINING_FILE}", STATE_FILE])
def test_a_damaged_head_gives_way_to_the_served_version(project, settings, damaged):
    (model_artifact(project, RootState.read(settings).head[0]) / damaged).write_bytes(b"damaged")
    planned = pipeline.plan(settings, force=True)
    assert planned.start == "version 3"
    assert any("is damaged or gone, so it is not continued" in note for note in planned.notes)


@latest
def test_without_the_artifacts_only_force_goes_on_and_takes_the_served_weights(project, settings):
    shutil.rmtree(project.root / "artifacts")
    with pytest.raises(pipeline.WganError, match=r"is missing: restore it.*--force"):
        pipeline.plan(pipeline.load_settings(project.settings_file, ["train.steps=7"]))
    assert "is missing" in "".join(pipeline.status(settings).problems)
    assert "of version 3 is damaged or gone, so only its weights" in "".join(pipeline.plan(settings, force=True).notes)


@latest
def test_the_line_moves_with_its_root(project, settings):
    before = pipeline.plan(settings, force=True).start
    moved = project.folder.rename(project.home / "moved")
    assert pipeline.plan(pipeline.load_settings(moved / "pipeline.yaml"), force=True).start == before


@latest
def test_a_damaged_record_of_the_served_version_loses_no_training_state(project, settings):
    state = RootState.read(settings)
    for run in (state.champions_run, state.head[0]):
        (project.root / f"history/{run.run_id}.json").write_text("{")
    planned = pipeline.plan(settings, force=True)
    assert (planned.start, "only its weights" in "".join(planned.notes)) == ("version 3", False)

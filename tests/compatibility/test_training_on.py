"""`wgan run` carries on in a root that a release wrote: first under its hold, and then without."""

import contextlib
import functools
import json
import sqlite3
from types import SimpleNamespace

import migrated
import pytest
from breaking_changes import assert_compatible
from stored_project import LATEST, PLACEHOLDER, Project

from wgan.trainer import checkpoints

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("training-on")]

# Not the steps that the release took: some processors would make the very weights that its rollback withdrew.
STEPS = {"e4cfbae": 1600, "2c47851": 350, "7450d23": 700}
# By hashes alone, this share would hold out many images that the release trained on.
WIDER_HOLDOUT = "--set data.holdout=0.5"
LINEAGE = {
    "Artifact": "id, type_id, uri",
    "Execution": "id, type_id",
    "Context": "id, name",
    "Event": "artifact_id, execution_id, type",
    "ArtifactProperty": "artifact_id, name, string_value, int_value",
}


def lineage(project):
    with contextlib.closing(sqlite3.connect(project.root / "metadata.sqlite")) as store:
        return {table: set(store.execute(f"SELECT {columns} FROM {table}")) for table, columns in LINEAGE.items()}


def folder_of(project, model):
    return project.home / model.removeprefix(f"{PLACEHOLDER}/")


def total_steps(project, model):
    return json.loads((folder_of(project, model) / "assets.extra/training.json").read_text())["total_steps"]


@pytest.fixture
def runs(release, backbone, tmp_path_factory):
    return trained_on(release, tmp_path_factory.getbasetemp() / f"training-on-{release.name}")


@functools.cache  # The tests are shuffled, and pytest keeps a fixture for only one release at a time.
def trained_on(release, home):
    project = Project.unpack(release, home)
    before = lineage(project)
    held = project.wgan(f"run --set train.steps={STEPS[release.name]} {WIDER_HOLDOUT}")
    assert held["status"] == 0, held["messages"]
    project.succeed("rollback --release")
    released = project.wgan(f"run {WIDER_HOLDOUT}")
    assert released["status"] == 0, released["messages"]
    messages = held["messages"] + released["messages"]
    return SimpleNamespace(
        project=project, lineage=before, held=held["json"], released=released["json"], messages=messages
    )


def test_it_continues_from_the_head_of_the_line(runs, release):
    served = total_steps(runs.project, "project/runs/serving/3")
    refused = 20 if release == LATEST else 0  # The other releases' lines end in the served version.
    assert total_steps(runs.project, runs.held["model"]) == served + refused + STEPS[release.name]


@pytest.mark.parametrize("release", [LATEST], indirect=True, ids=lambda folder: folder.name)
def test_it_continues_with_its_optimizers(runs):
    arrays, _ = checkpoints.read(str(folder_of(runs.project, runs.released["model"]).with_name("state.safetensors")))
    # An optimizer's first variable counts its updates.
    assert arrays["generator_optimizer/0"] == total_steps(runs.project, runs.released["model"])
    assert "anew" not in runs.messages


@pytest.mark.parametrize("release", [LATEST], indirect=True, ids=lambda folder: folder.name)
def test_it_keeps_its_choices(runs):
    assert runs.released["data"]["found"] == 900  # There are as many masks.
    assert "this root uses data.channels 4." in runs.messages


def test_the_hold_blocks_a_better_model_until_it_is_released(runs):
    assert (runs.held["outcome"], runs.held["version"]) == ("kept", 3)
    assert "on hold" in runs.held["reason"]
    assert (runs.released["outcome"], runs.released["version"]) == ("pushed", 4)


def test_it_keeps_the_split(runs, answers):
    before, now = answers["values"]["history"]["json"]["versions"][0]["data"], runs.held["data"]
    assert_compatible(before | {"held_out": now["held_out"]}, now)
    # A held-out image is no longer scored if its mirrored or shifted twin is trained on.
    assert 0.99 * before["held_out"] <= now["held_out"] <= before["held_out"]


def test_nothing_is_called_damaged(runs):
    assert "damaged" not in runs.messages


def test_the_metadata_store_keeps_its_rows_and_takes_new_ones(runs):
    for table, rows in lineage(runs.project).items():
        assert rows > runs.lineage[table], table


def test_the_history_keeps_its_runs_and_versions(runs, answers):
    before, now = answers["values"]["history"]["json"], runs.project.succeed("history")
    expected = list(map(migrated.card, before["versions"]))
    expected[1]["withdrawn"] = expected[0]["withdrawn"]  # The withdrawn version now says so itself.
    assert_compatible(expected, now["versions"][1:])
    assert [run["run_id"] for run in now["runs"][2:]] == [run["run_id"] for run in before["runs"]]


def test_nothing_that_is_served_holds_a_path(runs):
    served = [path for path in (runs.project.root / "serving").rglob("*") if path.is_file()]
    assert len(served) > 20
    assert [path for path in served if str(runs.project.home).encode() in path.read_bytes()] == []

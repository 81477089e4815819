"""One root through a series of runs on the digits."""

import contextlib
import json
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from commands import sets, wgan
from PIL import Image
from sklearn.datasets import load_digits

from wgan import pipeline

pytestmark = pytest.mark.xdist_group("verdicts")
STEPS = ["Survey", "ExampleGen", "StatisticsGen", "ExampleValidator", "Transform", "Trainer", "Evaluator", "Pusher"]
SETTINGS = """
data: {source: "sample:digits", holdout: 0.2}
train: {steps: 400, width: 16}  # Healthy, with much left to gain.
evaluate: {features: random, samples: 1000}
"""


def served_bytes(folder):
    return {path: path.read_bytes() for path in (folder / "runs/serving").rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    (folder / "pipeline.yaml").write_text(SETTINGS)
    return folder, wgan(folder, "run")


def test_the_first_run_pushes_and_leaves_its_lineage(first):
    folder, result = first
    assert (result["outcome"], result["version"], result["metrics"]["features"]) == ("pushed", 1, "random")
    assert sorted(result["seconds"]) == sorted(STEPS)
    assert len(result["messages"].splitlines()) < 20
    assert all(Path(result[key]).exists() for key in ("model", "report", "samples", "log"))
    for name in ("saved_model.pb", "variables/variables.data-00000-of-00001"):
        assert Path(result["model"], name).read_bytes() == Path(result["served"], name).read_bytes()
    card = json.loads(Path(result["served"], "assets.extra/card.json").read_text())
    assert (card["format_version"], card["data"]["used"], card["scores"]["candidate"]["fid"]) == (
        1,
        1797,
        result["metrics"]["fid"],
    )
    with contextlib.closing(sqlite3.connect(folder / "runs/metadata.sqlite")) as store:
        assert store.execute("SELECT count(*) FROM Execution WHERE last_known_state = 3").fetchone()[0] >= len(STEPS)


def test_the_trainer_got_transforms_moments(first):
    profile = json.loads(Path(first[1]["model"], "assets.extra/training.json").read_text())["profile"]
    pixels = load_digits().images / 8 - 1
    assert [*profile["mean"], *profile["deviation"]] == pytest.approx([pixels.mean(), pixels.std()], abs=0.005)


def test_generate_writes_the_same_images_in_every_form(first, tmp_path):
    folder, result = first
    wgan(folder, "generate", "--count", 1100, "--out", tmp_path / "a.npy", "--model", 1)
    images, settings = np.load(tmp_path / "a.npy")[..., 0].astype(int), pipeline.load_settings(folder / "pipeline.yaml")
    pipeline.generate(settings, tmp_path / "files", count=2, seed=1050, model=1)
    pipeline.generate(None, tmp_path / "sheet.png", count=4, model=result["served"])
    assert images.shape == (1100, 8, 8)
    assert np.abs(np.asarray(Image.open(tmp_path / "files/00001051.png")) - images[1051]).max() <= 1
    assert np.abs(np.asarray(Image.open(tmp_path / "sheet.png"))[8:, :8] - images[2]).max() <= 1
    with pytest.raises(pipeline.SettingsError, match=r"without data\.conditional"):
        pipeline.generate(settings, tmp_path / "none", label="7")


def test_unchanged_worse_the_same_and_better(first):
    folder, good = first
    before = served_bytes(folder)
    again = wgan(folder, "run")
    assert (again["outcome"], again["version"], list(again["seconds"])) == ("unchanged", 1, ["Survey"])

    worse = wgan(folder, "run", *sets(train={"steps": 5, "warm_start": "no"}))
    assert (worse["outcome"], worse["small_gain_only"]) == ("kept", False)
    assert worse["metrics"]["fid"] > worse["metrics"]["champion_fid"] == pytest.approx(good["metrics"]["fid"])
    same = wgan(folder, "run", *sets(train={"steps": 1, "generator_lr": 1e-12, "lr_decay": 0}))
    assert (same["outcome"], same["small_gain_only"]) == ("kept", True)
    assert served_bytes(folder) == before

    better = wgan(folder, "run", *sets(train={"steps": 2000}))
    assert (better["outcome"], better["version"]) == ("pushed", 2)
    assert f"Continuing from the candidate of run {same['run_id']}" in better["messages"]
    assert better["metrics"]["fid"] < better["metrics"]["champion_fid"]
    assert before.items() <= served_bytes(folder).items()

    settings = pipeline.load_settings(folder / "pipeline.yaml")
    assert (pipeline.report(settings), pipeline.report(settings, good["run_id"])) == (better["report"], good["report"])
    verdict = pipeline.evaluate(settings, 1)
    assert (verdict.blessed, verdict.scores.champion_version) == (False, 2)
    assert verdict.scores.candidate.fid == pytest.approx(good["metrics"]["fid"])


def test_a_new_size_stops_before_training(first):
    result = wgan(first[0], "run", "--set", "data.size=16", status=2)
    assert (result["failed_step"], "--reset" in result["reason"]) == ("Survey", True)


def test_a_divergence_fails_by_name_and_pushes_nothing(first):
    before = served_bytes(first[0])
    result = wgan(first[0], "run", *sets(train={"critic_lr": 1e30}), status=1)
    assert result["reason"].startswith("Trainer: Training diverged: a value was not finite at step")
    assert served_bytes(first[0]) == before


def test_missing_weights_stop_the_run_before_training(first):
    result = wgan(first[0], "run", *sets(evaluate={"features": "inception", "weights": "gone.pth"}), status=1)
    assert (result["failed_step"], result["seconds"]) == ("Survey", {})
    assert "evaluate.weights" in result["reason"]

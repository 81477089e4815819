"""One whole run on the digits, and what it leaves behind."""

import contextlib
import json
import sqlite3
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from commands import wgan
from ml_metadata.metadata_store import MetadataStore
from ml_metadata.proto import ConnectionConfig
from PIL import Image
from sklearn.datasets import load_digits

from wgan import pipeline

STEPS = ["Survey", "ExampleGen", "StatisticsGen", "ExampleValidator", "Transform", "Trainer", "Evaluator", "Pusher"]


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
        4,
        1797,
        result["metrics"]["fid"],
    )
    with contextlib.closing(sqlite3.connect(folder / "runs/metadata.sqlite")) as store:
        assert store.execute("SELECT count(*) FROM Execution WHERE last_known_state = 3").fetchone()[0] >= len(STEPS)


def test_the_blessing_is_the_stock_one_with_the_main_scores(first):
    folder, result = first
    store = MetadataStore(ConnectionConfig(sqlite={"filename_uri": str(folder / "runs/metadata.sqlite")}))
    [blessing] = store.get_artifacts_by_type("ModelBlessing")
    found = {name: getattr(value, value.WhichOneof("value")) for name, value in blessing.custom_properties.items()}
    assert {name: found.get(name) for name in result["metrics"]} == pytest.approx(result["metrics"], abs=1e-6)
    assert (found["blessed"], Path(blessing.uri, "BLESSED").exists(), "baseline_model" in found) == (1, True, False)
    [model] = store.get_artifacts_by_id([found["current_model_id"]])
    assert f"{model.uri}/Format-Serving" == result["model"]


def test_what_is_served_holds_no_path(first):
    folder, result = first
    served = [path for path in Path(result["served"]).rglob("*") if path.is_file()]
    assert len(served) == 9
    for place in (folder, sys.prefix, Path(pipeline.__file__).parent.parent, tempfile.gettempdir()):
        assert [path for path in served if f"{place}/".encode() in path.read_bytes()] == []


def test_the_trainer_measured_the_pixels_moments(first):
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

"""Runs that follow a first one that was pushed."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import lineage_query
import numpy as np
import pytest
from commands import sets, wgan
from sklearn.datasets import load_digits
from tensorflow_data_validation.utils.anomalies_util import load_anomalies_binary

from wgan import pipeline
from wgan.components.store import versions

pytestmark = pytest.mark.slow


def served_bytes(folder):
    return {path: path.read_bytes() for path in (folder / "runs/serving").rglob("*") if path.is_file()}


def test_unchanged_refused_and_better(first):
    folder, good = first
    before = served_bytes(folder)
    again = wgan(folder, "run")
    assert (again["outcome"], again["version"], list(again["seconds"])) == ("unchanged", 1, ["Survey"])

    same = wgan(folder, "run", *sets(train={"steps": 1}, evaluate={"max_fid": 1e-9}))
    assert (same["outcome"], same["line"]["condition"]) == ("kept", "sound")
    assert same["metrics"]["champion_fid"] == pytest.approx(good["metrics"]["fid"])
    assert served_bytes(folder) == before

    better = wgan(folder, "run", *sets(train={"steps": 2000}))
    assert (better["outcome"], better["version"]) == ("pushed", 2)
    assert f"Continuing from the candidate of run {same['run_id']}" in better["messages"]
    assert better["metrics"]["fid"] < better["metrics"]["champion_fid"]
    assert before.items() <= served_bytes(folder).items()

    settings = pipeline.load_settings(folder / "pipeline.yaml")
    assert (pipeline.report(settings), pipeline.report(settings, good["run_id"])) == (better["report"], good["report"])
    assert pipeline.report(settings, str(good["version"])) == good["report"]
    assert f"wgan report {good['run_id']} --out" in Path(good["report"]).read_text()
    with pytest.raises(pipeline.WganError, match="There is no version 20"):
        pipeline.report(settings, "20")
    verdict = pipeline.evaluate(settings, 1)
    assert (verdict.blessed, verdict.scores.champion_version) == (False, 2)
    assert verdict.scores.candidate.fid == pytest.approx(good["metrics"]["fid"])

    # Version 4 is version 2 again, which continued a candidate that was not pushed, which continued version 1.
    assert [pipeline.rollback(settings).version, pipeline.rollback(settings, 2, force=True).version] == [3, 4]
    three_runs = [(run["model"], ["sample:digits"]) for run in (better, same, good)]
    assert lineage_query.of_version(folder / "runs", 4) == lineage_query.of_version(folder / "runs", 2) == three_runs
    assert lineage_query.of_version(folder / "runs", 3) == three_runs[2:]
    [query] = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/lineage.md").read_text(), re.DOTALL)
    printed = subprocess.check_output([sys.executable, "-c", query], cwd=folder, text=True)
    assert [f"{line.split()[0]}/Format-Serving" for line in printed.splitlines()] == [model for model, _ in three_runs]


def test_three_runs_make_the_model_of_one_run_of_their_summed_steps_whether_or_not_they_are_pushed(first, tmp_path):
    folder, _ = first
    refused = wgan(folder, "run", *sets(train={"steps": 30}, evaluate={"max_fid": 1e-9}))
    last = wgan(folder, "run", *sets(train={"steps": 20}))
    shutil.copy(folder / "pipeline.yaml", tmp_path)
    whole = wgan(tmp_path, "run", *sets(train={"steps": 250}))
    assert "max_fid" in refused["failed_checks"]
    assert versions.weights_digest(last["model"]) == versions.weights_digest(whole["model"]) != ""


def test_a_worse_model_is_not_pushed(first):
    before = served_bytes(first[0])
    worse = wgan(first[0], "run", *sets(train={"steps": 5, "warm_start": "no"}))
    assert (worse["outcome"], worse["line"]["condition"]) == ("kept", "worse")
    assert served_bytes(first[0]) == before


def test_the_validator_stops_drifted_images_until_they_are_accepted(first):
    folder, good = first
    np.save(folder / "dark.npy", np.rint(load_digits().images * 8).astype(np.uint8))
    chosen = sets(data={"source": "dark.npy", "size": 8, "channels": 1}, train={"steps": 5})
    kept = {path: path.read_bytes() for path in (folder / "runs/splits.npz", Path(good["report"]))}
    stopped = wgan(folder, "run", *chosen, status=1)
    assert (stopped["failed_step"], stopped["version"], "Trainer" in stopped["seconds"]) == (
        "ExampleValidator",
        1,
        False,
    )
    assert re.search(r"brightness drifted by .*--accept-data", stopped["reason"])
    [path] = Path(stopped["artifacts"]).glob("ExampleValidator/anomalies/*/Split-train/SchemaDiff.pb")
    assert set(load_anomalies_binary(str(path)).anomaly_info) == {"brightness", "contrast", "detail"}
    assert {path: path.read_bytes() for path in kept} == kept

    accepted = wgan(folder, "run", "--accept-data", *chosen)
    assert "Accepted: Their brightness drifted" in accepted["messages"] and accepted["metrics"]


def test_a_new_size_stops_before_training(first):
    result = wgan(first[0], "run", "--set", "data.size=16", status=2)
    assert (result["failed_step"], "--reset" in result["reason"]) == ("Survey", True)


def test_a_divergence_fails_by_name_and_pushes_nothing(first):
    before = served_bytes(first[0])
    result = wgan(first[0], "run", *sets(train={"drift": 1e39}), status=1)
    assert result["reason"].startswith("Trainer: Training diverged at step")
    assert served_bytes(first[0]) == before
    after = wgan(first[0], "run", *sets(train={"steps": 5}))
    assert "Training goes back to version 1, with a new seed" in after["messages"]


def test_missing_weights_stop_the_run_before_training(first):
    result = wgan(first[0], "run", *sets(evaluate={"features": "inception", "weights": "gone.pth"}), status=1)
    assert (result["failed_step"], result["seconds"]) == ("Survey", {})
    assert "evaluate.weights" in result["reason"]

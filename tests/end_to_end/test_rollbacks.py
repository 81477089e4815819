from pathlib import Path

import lineage_query
import pytest
import stored
from commands import wgan
from ml_metadata.metadata_store import MetadataStore
from ml_metadata.proto import ConnectionConfig

from wgan import pipeline

KILLED_IN_A_PUSH = """
import os, signal, sys
def kill_before_publishing(event, arguments):
    if event == "os.rename" and ".wgan-staging-" in str(arguments[0]):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill_before_publishing)
"""


@pytest.mark.slow
def test_rollbacks_and_a_kill_in_the_middle_of_a_push(first, sabotaged):
    folder, good = first
    settings = pipeline.load_settings(folder / "pipeline.yaml", ["train.steps=2000", "keep.runs=1"])
    second = pipeline.run(settings)
    assert second.version == 2
    withdrawn = (folder / "runs/serving/2/assets.extra/private.json").read_bytes()
    assert wgan(folder, "rollback")["version"] == 3
    assert (pipeline.run(settings).outcome, pipeline.status(settings).version) == ("unchanged", 3)

    def roll_back_meanwhile(event):
        if event.text.startswith("Training on"):
            pipeline.rollback(settings, 2, force=True)
            pipeline.rollback(settings, 1, force=True)

    short = pipeline.load_settings(folder / "pipeline.yaml", ["train.steps=20"])
    overtaken = pipeline.run(short, force=True, on_event=roll_back_meanwhile)
    assert (overtaken.outcome, overtaken.version) == ("failed", 5)
    assert overtaken.reason.startswith("Pusher: The served model changed")

    with sabotaged(KILLED_IN_A_PUSH):
        killed = pipeline.run(settings)
    assert (killed.outcome, killed.failed_step, killed.version) == ("failed", "Pusher", 5)
    assert list((folder / "runs/serving").glob(".wgan-staging-*"))

    notes = []
    last = pipeline.run(settings, on_event=lambda event: notes.append(event.text))
    assert {"Continuing from version 5.", "Resuming from the checkpoint of step 2000."} <= set(notes)
    assert (last.outcome, last.version) == ("pushed", 6)
    assert last.metrics.champion_fid == pytest.approx(good["metrics"]["fid"])
    assert Path(last.served, "assets.extra/private.json").read_bytes() != withdrawn
    assert sorted(path.name for path in (folder / "runs/serving").iterdir()) == list("123456")
    kept_runs = [good["run_id"], second.run_id, killed.run_id, last.run_id]  # A kept version needs its run's state.
    assert sorted(path.name for path in (folder / "runs/artifacts").iterdir()) == kept_runs
    assert [card["restores"] for card in wgan(folder, "history")["versions"]] == [None, 1, 2, 1, None, None]

    # The lineage leads through the rollbacks to the first run.
    assert [model for model, _ in lineage_query.of_version(folder / "runs", 6)] == [last.model, good["model"]]
    store = MetadataStore(ConnectionConfig(sqlite={"filename_uri": str(folder / "runs/metadata.sqlite")}))
    states = {
        Path(model.uri).parents[2].name: model.State.Name(model.state) for model in store.get_artifacts_by_type("Model")
    }
    assert (states[last.run_id], states[overtaken.run_id]) == ("LIVE", "DELETED")


@pytest.mark.slow
def test_nothing_is_left_of_an_old_version_that_a_real_run_pushed(first):
    folder, _ = first
    assert (folder / "runs/serving/1/assets.extra/generator.onnx").exists()
    for weights in b"second", b"third":
        stored.push(stored.model(folder / "later", weights), str(folder / "runs/serving"))
    wgan(folder, "clean", "--set", "keep.versions=2")
    assert sorted(path.name for path in (folder / "runs/serving").iterdir()) == ["2", "3"]

"""A folder of a user's own images, under awkward names, with interruptions."""

import json
import signal
from pathlib import Path

import commands
import jobs
import made
import numpy as np
import pytest
from commands import sets, wgan
from sklearn.datasets import load_digits

from wgan import pipeline

NAME = "\u5199\u771f \u00e9 [v2]"
SETTINGS = f"""
root: "{NAME} root"
data: {{source: "{NAME}", size: 8, channels: 1, conditional: true, holdout: 0.2}}
train: {{steps: 400, width: 16, checkpoint_minutes: 0.001}}
evaluate: {{features: random, samples: 1000}}
"""
DIGITS = load_digits()


def add(folder, digit, label):
    images = np.rint(DIGITS.images[DIGITS.target == digit] * 255 / 16).astype(np.uint8)
    made.folder(folder / NAME, images, [label])
    return images


@pytest.mark.slow
def test_awkward_names_a_lock_a_kill_an_interrupt_and_a_new_class(tmp_path):
    (tmp_path / "pipeline.yaml").write_text(SETTINGS, "utf-8")
    real = {label: add(tmp_path, digit, label) for digit, label in ((0, "z\u00e9ro"), (1, "one, thin"), (4, "four"))}
    root = tmp_path / f"{NAME} root"

    def latest_checkpoint():
        return max((path.name for path in root.glob("training/*/checkpoints/step-*")), default="")

    killed = commands.start(tmp_path, "run", LC_ALL="C")
    jobs.wait_for(latest_checkpoint, killed)
    killed.send_signal(signal.SIGSTOP)
    with pytest.raises(pipeline.LockedError) as refusal:
        pipeline.run(pipeline.load_settings(tmp_path / "pipeline.yaml"))
    assert refusal.value.exit_status == 3
    killed.kill()
    killed.communicate()
    assert "The run was killed" in wgan(tmp_path, "status", status=1)["problems"][0]

    interrupted = commands.start(tmp_path, "run", LC_ALL="C")
    assert any("Resuming from the checkpoint" in line for line in interrupted.stderr)
    interrupted.send_signal(signal.SIGINT)
    assert commands.finish(interrupted, 1)["reason"].startswith("Trainer: It was interrupted")
    stopped_at = int(latest_checkpoint()[5:14])

    first = wgan(tmp_path, "run", LC_ALL="C")
    assert f"Resuming from the checkpoint of step {stopped_at}." in first["messages"]
    assert (first["outcome"], first["served"]) == ("pushed", str(root / "serving/1"))
    assert not latest_checkpoint()

    real["a seven"] = add(tmp_path, 7, "a seven")
    second = wgan(tmp_path, "run", *sets(train={"steps": 1500, "checkpoint_minutes": 2}), LC_ALL="C")
    assert "Continuing from version 1" in second["messages"]
    assert (second["outcome"], second["version"]) == ("pushed", 2)
    assert second["data"]["used"] == sum(map(len, real.values()))
    assert "It adds a seven" in second["reason"]
    training = json.loads(Path(second["served"], "assets.extra/training.json").read_text())
    assert (training["profile"]["classes"], training["total_steps"]) == (sorted(real), 1900)
    for label in real:
        pipeline.generate(None, tmp_path / "out.npy", label=label, model=second["served"])
        mean = np.load(tmp_path / "out.npy").mean(axis=(0, 3))
        assert min(real, key=lambda other: np.abs(real[other].mean(axis=0) - mean).sum()) == label

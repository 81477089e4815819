"""Wrong input gives a sentence and the right exit status, and changes nothing."""

import contextlib
import errno
import json
import os
import shlex
import subprocess

import made
import numpy as np
import pytest
import stored
from commands import WGAN, wgan

from wgan import pipeline
from wgan.pipeline import cli, outputs
from wgan.pipeline.commands import check
from wgan.runtime import errors


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("run", 2, "wgan init"),
        ("run -c gone.yaml", 2, "gone.yaml"),
        ("run -c p.yaml --set train.stepz=1", 2, "train.steps"),
        ("run -c p.yaml --set train.critic_steps=1e8", 2, "1000"),
        ("run -c p.yaml --set root=gs://bucket", 2, "local folder"),
        ("run -c p.yaml --set root=/dev/null/a", 1, "Cannot write"),
        ("init a.npz --tpu v9", 2, "v5e-8"),
        ("init a.npz -c /dev/null/p.yaml", 1, "Cannot write"),
        ("inspect gone", 2, "gone does not exist"),
        ("inspect a.npz --out a.npz", 2, "among the images"),
        ("inspect a.npz --out /dev/null/a.png", 1, "change --out"),
        ("generate -c p.yaml --out p.yaml", 2, "name a folder"),
        ("generate -c p.yaml --out a --seeds 3-17", 2, "such as 3,17,42"),
        ("serve -c p.yaml", 1, "No model is served"),
        ("serve -c p.yaml --port 70000", 2, "65535"),
        ("export -c p.yaml --out g.pt", 2, ".onnx or a .tflite"),
        ("score a.npz gone.npy", 2, "gone.npy does not exist"),
        ("evaluate 99 -c p.yaml", 2, "no version 99"),
        ("report -c p.yaml", 1, "No run has scored"),
        ("report -c p.yaml --out p.yaml", 2, ".html"),
        ("rollback -c p.yaml --release --hold", 2, "give it alone"),
        ("schedule apply -c p.yaml --local", 2, "schedule.cron is not set"),
        ("vertex compile -c p.yaml --out job.json", 2, "vertex.root"),
    ],
)
def test_a_failure_is_a_sentence_and_an_exit_status(tmp_path, monkeypatch, capfd, line, status, cause):
    np.savez(tmp_path / "a.npz", images=made.pictures(4))
    (tmp_path / "p.yaml").write_text("data: {source: a.npz}")
    before = contents(tmp_path)
    monkeypatch.chdir(tmp_path)
    # The command diverts descriptor 2, which pytest's own sys.stderr would bypass.
    with open(2, "w", closefd=False) as stderr, contextlib.redirect_stderr(stderr), pytest.raises(SystemExit) as ended:
        cli.app([*shlex.split(line), "--json"])
    output, messages = capfd.readouterr()
    result = json.loads(output)
    assert (ended.value.code, result["outcome"]) == (status, "failed")
    assert cause in result["reason"]
    assert messages == f"Error: {result['reason']}\n"
    assert contents(tmp_path) == before


def test_the_installed_command_prints_only_the_sentence(tmp_path):
    result = wgan(tmp_path, "run", status=2)
    assert result["messages"] == f"Error: {result['reason']}\n"


def test_verbose_shows_the_traceback(tmp_path):
    assert b"Traceback" in subprocess.run([WGAN, "run", "--verbose"], cwd=tmp_path, capture_output=True).stderr


@pytest.mark.parametrize(("arguments", "status"), [(["history", "--set", "data.source=a"], 0), (["history"], 2)])
def test_a_closed_pipe_does_not_change_the_exit_status(tmp_path, arguments, status):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as closed:
        assert subprocess.run([WGAN, *arguments], cwd=tmp_path, stdout=closed, stderr=closed).returncode == status


def test_output_may_lie_in_a_source_only_where_no_run_reads(tmp_path):
    settings = stored.settings(tmp_path / "photos/runs", {"source": str(tmp_path / "photos")})
    (tmp_path / "link").symlink_to(made.folder(tmp_path / "photos", made.pictures(2)))
    for name in ("photos/sheet.png", "link/cat/0000.png"):
        with pytest.raises(pipeline.SettingsError, match="among the images"):
            outputs.file(tmp_path / name, settings)
    for name in ("photos/runs/sheet.png", "photos/.out/sheet.png", "photos-2/sheet.png"):
        assert outputs.file(tmp_path / name, settings) == str(tmp_path / name)


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (KeyboardInterrupt(), "It was interrupted"),
        (OSError(errno.ENOSPC, "No space left", "/a"), "No space left: /a. Check the path"),
    ],
)
def test_a_run_that_ends_in_its_first_checks_records_why(tmp_path, monkeypatch, error, said):
    def fail(_):
        raise error

    monkeypatch.setattr(check, "preflight", fail)
    assert pipeline.run(stored.settings(tmp_path)).reason.startswith(f"Check: {said}")


def test_tensorflows_lack_of_memory_names_the_settings():
    import tensorflow as tf

    assert "train.width" in errors.explain(tf.errors.ResourceExhaustedError(None, None, "OOM"))

import subprocess
import sys

import jobs
import pytest

from wgan.runtime.errors import SettingsError, WganError
from wgan.trainer.devices import strategy


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        ((False, 0, 0, None), "single"),
        ((False, 1, 1, None), "single"),
        ((False, 0, 4, None), "mirrored"),
        ((False, 0, 4, 1), "single"),
        ((False, 0, 0, 2), "mirrored"),
        ((False, 2, 4, None), "multi-worker"),
        ((True, 0, 0, None), "tpu"),
    ],
)
def test_auto(machine, expected):
    assert strategy.choose(*machine) == expected


@pytest.mark.parametrize(
    ("name", "cause"), [("tpu", "has no TPU"), ("mirrored", "finds no GPU"), ("multi-worker", "TF_CONFIG")]
)
def test_devices_that_are_not_there_are_an_error(name, cause, monkeypatch):
    monkeypatch.setattr(strategy, "glob", lambda _: [])
    with pytest.raises(SettingsError, match=cause):
        strategy.create(name, None)


def test_auto_does_not_fall_back_from_a_tpu_that_it_cannot_drive(monkeypatch):
    def absent(name):
        raise strategy.importlib.metadata.PackageNotFoundError(name)

    monkeypatch.setattr(strategy, "glob", lambda _: ["/dev/accel0"])
    monkeypatch.setattr(strategy.importlib.metadata, "version", absent)
    with pytest.raises(WganError, match=r"set train\.python to an environment with tensorflow-tpu"):
        strategy.create("auto", None)


def test_a_broken_tf_config_is_named(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", "{")
    with pytest.raises(SettingsError, match="TF_CONFIG is not"):
        strategy.create("auto", None)


@pytest.mark.slow
def test_the_trainer_runs_without_tfx_or_beam(tmp_path):
    job = jobs.job(tmp_path, jobs.recipe(steps=2), replicas=2)
    job.write(f"{tmp_path}/job.json")
    absent = ["tfx", "apache_beam", "tensorflow_transform", "tfx_bsl", "wgan.components", "wgan.pipeline"]
    script = f"import sys, runpy; sys.modules.update(dict.fromkeys({absent}))\n"
    script += "runpy.run_module('wgan.trainer', run_name='__main__', alter_sys=True)"
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "job.json"], capture_output=True, text=True, check=True
    )
    assert "2 x CPU (MirroredStrategy)" in done.stderr
    assert (tmp_path / "model/saved_model.pb").exists()

import jobs
import pytest
import tensorflow as tf

from wgan.runtime.errors import WganError
from wgan.schemas.records.job import Failure
from wgan.trainer import self_test, step
from wgan.trainer.__main__ import main


def test_it_passes_on_logical_cpus(capsys):
    assert main(["--self-test"]) == 0
    assert "Self-test passed on 2 x CPU" in capsys.readouterr().out


def test_it_fails_when_each_replica_takes_its_own_mean(monkeypatch):
    monkeypatch.setattr(step, "share_of_mean", lambda values, _: tf.reduce_mean(values))
    with pytest.raises(WganError, match=r"Self-test failed .* by 1.0e\+00"):
        self_test.run(jobs.devices(2))


def test_a_remote_job_remembers_a_lasting_failure(tmp_path, capsys):
    path = str(tmp_path / "job.json")
    for build in ("0.0.0-older", None):
        jobs.job(tmp_path, jobs.recipe(steps=1), machine="remote", build=build).write(path)
        assert main([path]) == 1
        assert "submitted by 0.0.0-older" in capsys.readouterr().err
    assert Failure.of(str(tmp_path / "work")).lasting

"""Two real worker processes on loopback."""

import contextlib
import json
import os
import socket

import jobs
import numpy as np
import pytest

from wgan.trainer.state import State


@contextlib.contextmanager
def workers(job):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]}
    configurations = (json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in (0, 1))
    processes = [
        jobs.start(job, f"worker-{index}", os.environ | {"TF_CONFIG": text})
        for index, text in enumerate(configurations)
    ]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_two_workers_match_one_process_and_resume_after_one_is_killed_or_stopped(tmp_path):
    # Low rates keep rounding differences from growing, as they do in any GAN.
    chosen = jobs.recipe(steps=60, generator_lr=1e-5, critic_lr=1e-5, augment=True)
    alone = jobs.job(tmp_path / "alone", chosen, classes=("a", "b"))
    jobs.train(alone)

    job = jobs.job(tmp_path / "cluster", chosen, classes=("a", "b"), checkpoint_minutes=1e-9)
    with workers(job) as (chief, other):
        jobs.wait_for(lambda: max(jobs.saved_steps(job), default=0) >= 10, chief)
        other.kill()
        assert chief.wait(240) != 0
    assert jobs.saved_steps(job)[-1] < 60
    with workers(job) as (chief, other):
        reached = jobs.saved_steps(job)[-1]
        jobs.wait_for(lambda: max(jobs.saved_steps(job)) > reached, chief)
        chief.terminate()
        assert (chief.wait(240), other.wait(240)) == (1, 1)
    assert "was stopped at step" in (tmp_path / "cluster/work/worker-1.log").read_text()
    with workers(job) as processes:
        assert [process.wait(240) for process in processes] == [0, 0]
    assert "Resuming" in (tmp_path / "cluster/work/worker-1.log").read_text()
    assert (tmp_path / "cluster/model/saved_model.pb").exists()

    ours, theirs = jobs.last_checkpoint(job), jobs.last_checkpoint(alone)
    start = State.fresh(chosen, job.profile, 0).arrays()
    # How far the weights moved, and the optimizers' moments, which would show a constant factor.
    for group in ("critic/", "average/", "critic_optimizer/", "generator_optimizer/"):
        names = [name for name in ours if name.startswith(group) and ours[name].ndim]
        moved, expected = (
            np.concatenate([(each[name] - start[name]).ravel() for name in names]) for each in (ours, theirs)
        )
        assert np.linalg.norm(moved - expected) < 0.01 * np.linalg.norm(expected), group

import json
import signal
import threading
from pathlib import Path

import jobs
import numpy as np
import pytest
import tensorflow as tf

from wgan.runtime.errors import NewerError, WganError
from wgan.schemas.records.job import TRAINING_FILE, Failure, TrainingSummary
from wgan.trainer import __main__ as entry
from wgan.trainer import checkpoints, schedule
from wgan.trainer.loop import Loop
from wgan.trainer.state import State
from wgan.trainer.step import Stepper

ALWAYS = 1e-9  # Minutes between checkpoints.


def log_rows(job):
    return [json.loads(line) for line in Path(job.work_folder, "log.jsonl").read_text().splitlines()]


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name)


@pytest.mark.slow
def test_ten_steps_a_stop_and_ten_more_are_twenty_steps(tmp_path, monkeypatch):
    chosen = jobs.recipe(steps=20, critic_steps=2, momentum=0.5, augment=True)
    straight, broken = (jobs.job(tmp_path / name, chosen, classes=("a", "b")) for name in "ab")
    expected = jobs.train(straight, 2).state.arrays()

    stop = threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr("wgan.runtime.events.progress", lambda _, step, *__: step == 10 and stop.set())
        with pytest.raises(WganError, match="stopped at step 10"):
            Loop(broken, jobs.devices(2), stop).run()
    assert not Path(broken.model_folder).exists()
    resumed = jobs.train(broken, 2).state.arrays()
    # A replica's own running batch-norm statistics are equal on all, so they too survive.
    assert_same(resumed, expected)
    assert [row["wasserstein"] for row in log_rows(broken)] == pytest.approx(
        [row["wasserstein"] for row in log_rows(straight)], abs=1e-6
    )


@pytest.mark.slow
def test_a_real_process_that_is_terminated_and_then_killed_ends_where_it_would_have(tmp_path):
    chosen = jobs.recipe(steps=400)
    straight = jobs.job(tmp_path / "a", chosen)
    jobs.train(straight)

    job = jobs.job(tmp_path / "b", chosen)
    process = jobs.start(job)
    jobs.wait_for(Path(job.work_folder, "log.jsonl").exists, process)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 1
    [stopped_at] = jobs.saved_steps(job)
    assert f"stopped at step {stopped_at}" in Failure.read(f"{job.work_folder}/failure.json").reason

    process = jobs.start(job.model_copy(update={"checkpoint_minutes": ALWAYS}))
    jobs.wait_for(lambda: max(jobs.saved_steps(job), default=0) > stopped_at + 20, process)
    process.kill()
    process.wait()
    assert jobs.saved_steps(job)[-1] < 400
    jobs.train(job)
    assert_same(jobs.last_checkpoint(job), jobs.last_checkpoint(straight))
    assert [row["step"] for row in log_rows(job)] == list(range(10, 401, 10))


def test_a_nan_that_comes_back_at_any_rate_stops_the_run_and_names_the_step(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(schedule, "rate_factor", lambda _, step: tf.where(step == 14, np.nan, 1.0))
    job = jobs.job(tmp_path, jobs.recipe(steps=30), checkpoint_minutes=ALWAYS)
    job.write(f"{tmp_path}/job.json")
    assert entry.main([f"{tmp_path}/job.json"]) == 1
    assert "diverged at step 15" in capsys.readouterr().err
    assert Failure.read(f"{job.work_folder}/failure.json").diverged
    assert jobs.saved_steps(job)[-1] < 15
    assert all(np.isfinite(array).all() for array in jobs.last_checkpoint(job).values())
    assert not Path(job.model_folder).exists()


def with_a_wild_step(monkeypatch, wild_step):
    """At the full rates, this step moves the weights a thousand times too far."""
    usual = Stepper._rate_factor

    def factor(stepper, step):
        return usual(stepper, step) * tf.where((step == wild_step) & (stepper.blow_ups == 0), 1000.0, 1.0)

    monkeypatch.setattr(Stepper, "_rate_factor", factor)
    monkeypatch.setattr("wgan.trainer.stability.GRACE_STEPS", 0)


@pytest.mark.parametrize("replicas", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_after_a_blow_up_a_run_goes_back_halves_its_rates_and_says_so(tmp_path, monkeypatch, heard, replicas):
    chosen = jobs.recipe(steps=50)
    halved = jobs.recipe(steps=50, generator_lr=chosen.generator_lr / 2, critic_lr=chosen.critic_lr / 2)
    jobs.train(jobs.job(tmp_path / "calm", chosen.model_copy(update={"steps": 20})), replicas)
    expected = jobs.train(jobs.job(tmp_path / "calm", halved), replicas).state.arrays()

    with_a_wild_step(monkeypatch, 34)
    job = jobs.job(tmp_path / "wild", chosen, checkpoint_minutes=ALWAYS)
    assert_same(jobs.train(job, replicas).state.arrays(), expected)
    assert sum("blew up at step 36. It goes back to step 20" in event.text for event in heard) == 1
    assert [row["step"] for row in log_rows(job)] == [10, 20, 30, 40, 50]
    [alarm] = TrainingSummary.read(f"{job.model_folder}/{TRAINING_FILE}").alarms
    assert "finished at 1/2 of its learning rates" in alarm


def test_a_run_that_is_stopped_after_a_blow_up_resumes_at_the_lower_rates(tmp_path, monkeypatch):
    with_a_wild_step(monkeypatch, 34)
    straight, broken = (jobs.job(tmp_path / name, jobs.recipe(steps=50), checkpoint_minutes=ALWAYS) for name in "ab")
    expected, stop = jobs.train(straight).state.arrays(), threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr("wgan.runtime.events.warn", lambda _: stop.set())
        with pytest.raises(WganError, match="stopped at step 20"):
            Loop(broken, jobs.devices(1), stop).run()
    assert jobs.saved_steps(broken) == [20]
    assert [row["step"] for row in log_rows(broken)] == [10, 20]
    assert_same(jobs.train(broken).state.arrays(), expected)


def test_a_run_of_endless_steps_goes_back_only_a_little(tmp_path, monkeypatch):
    with_a_wild_step(monkeypatch, 34)
    monkeypatch.setattr("wgan.trainer.loop.MAX_STEPS_PER_COPY", 7)
    stop = threading.Event()
    monkeypatch.setattr("wgan.runtime.events.warn", lambda _: stop.set())
    with pytest.raises(WganError, match="stopped at step 28"):
        Loop(jobs.job(tmp_path, jobs.recipe(steps=10**6)), jobs.devices(1), stop).run()


def test_minutes_end_a_run_early_with_a_model_and_everything_is_logged(tmp_path):
    job = jobs.job(tmp_path, jobs.recipe(steps=10**6), minutes=0.001)
    jobs.train(job)
    last = log_rows(job)[-1]
    assert 0 < TrainingSummary.read(f"{job.model_folder}/{TRAINING_FILE}").steps == last["step"] < 1000
    expected = {
        "wasserstein",
        "wasserstein_train",
        "wasserstein_unseen",
        "penalty",
        "gradient_norm",
        "images_per_second",
    }
    assert expected <= last.keys()
    critic = TrainingSummary.read(f"{job.model_folder}/{TRAINING_FILE}").critic
    assert (critic.wasserstein.value, critic.gradient_norm) == (
        last["wasserstein_unseen"],
        last["gradient_norm_unseen"],
    )
    assert critic.wasserstein.value + critic.gap.value == pytest.approx(last["wasserstein_train"])
    [board] = Path(job.work_folder, "tensorboard").iterdir()
    tags = {value.tag for event in tf.compat.v1.train.summary_iterator(str(board)) for value in event.summary.value}
    assert expected | {"samples"} <= tags
    assert list(Path(job.work_folder, "samples").glob("*.png"))


def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, heard):
    state = State.fresh(jobs.recipe(), jobs.profile(), 0)
    for step in (1, 2, 3):
        checkpoints.save(str(tmp_path), state.arrays(), checkpoints.Position(step=step))
    older, newer = sorted(tmp_path.iterdir())
    content = bytearray(newer.read_bytes())
    content[len(content) // 2] ^= 1
    newer.write_bytes(content)
    assert checkpoints.restore(str(tmp_path), state).step == 2
    assert "checksum" in heard[0].text
    older.write_bytes(older.read_bytes()[:100])
    with pytest.raises(WganError, match="No checkpoint is intact"):
        checkpoints.restore(str(tmp_path), state)


def test_a_checkpoint_from_a_later_release_is_refused_as_newer_and_not_skipped(tmp_path):
    state = State.fresh(jobs.recipe(), jobs.profile(), 0)
    checkpoints.save(str(tmp_path), state.arrays(), checkpoints.Position(step=1))
    checkpoints.save(str(tmp_path), state.arrays(), checkpoints.Position(step=2, format_version=99))
    with pytest.raises(NewerError):
        checkpoints.restore(str(tmp_path), state)


def test_a_collapse_ends_the_run_early_and_names_one_next_step(tmp_path, monkeypatch):
    monkeypatch.setattr("wgan.trainer.alarms.GRACE_STEPS", 0)
    monkeypatch.setattr("wgan.trainer.alarms.MIN_DIVERSITY", 100)  # Every model is under it.
    monkeypatch.setattr("wgan.trainer.loop.ROWS_PER_PROBE", 1)
    job = jobs.job(tmp_path, jobs.recipe(steps=1000, generator_lr=1e-20))
    job.write(f"{tmp_path}/job.json")
    assert entry.main([f"{tmp_path}/job.json"]) == 1
    failure = Failure.read(f"{job.work_folder}/failure.json")
    assert failure.diverged and failure.reason.startswith("Training collapsed, so it ended at step 30 of 1000.")
    assert failure.reason.count("Try") == 1
    assert not Path(job.model_folder).exists()


def test_a_run_whose_time_is_up_just_after_a_row_without_a_probe_still_measures_its_critic(tmp_path):
    job, stop = jobs.job(tmp_path, jobs.recipe(steps=1000)), threading.Event()
    loop = Loop(job, jobs.devices(), stop)
    log = loop._log
    loop._log = lambda *arguments, **named: (log(*arguments, **named), stop.set())
    with pytest.raises(WganError, match="stopped at step 10"):
        loop.run()
    assert "diversity" not in log_rows(job)[-1]
    jobs.train(job.model_copy(update={"minutes": ALWAYS}))
    [row] = log_rows(job)
    assert (
        TrainingSummary.read(f"{job.model_folder}/{TRAINING_FILE}").critic.gradient_norm == row["gradient_norm_unseen"]
    )
    assert row["step"] == 10 and "critic_loss" in row

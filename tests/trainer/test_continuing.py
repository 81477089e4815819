"""A run that continues another goes on as if training had never stopped."""

import shutil
import threading

import jobs
import numpy as np
import pytest
import seeded_backbone

from wgan.schemas.records.job import STATE_FILE, TRAINING_FILE, WEIGHTS_FILE, TrainingSummary
from wgan.trainer import checkpoints, optimizers, schedule
from wgan.trainer.loop import Loop
from wgan.trainer.networks.blocks import CLASS_LAYER


def state_of(job):
    return checkpoints.read(f"{job.work_folder}/{STATE_FILE}")


def following(earlier, folder, chosen, with_state=True, **fields):
    """A job that starts from what another one left, put together as the Trainer does it."""
    start = shutil.copytree(earlier.model_folder, folder / "start")
    name = STATE_FILE if with_state else WEIGHTS_FILE
    shutil.copy(f"{earlier.work_folder}/{name}", start / name)
    return jobs.job(folder, chosen, start_from=str(start), **fields)


def assert_same_state(ours, theirs):
    (found, position), (expected, expected_position) = state_of(ours), state_of(theirs)
    assert (position.step, found.keys()) == (expected_position.step, expected.keys())
    for name in found:
        np.testing.assert_array_equal(found[name], expected[name], err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fast", "photo"])
def test_three_runs_give_the_weights_of_one_run_of_their_summed_steps(tmp_path, name):
    def chosen(steps):
        return jobs.recipe(name, steps=steps, warm_up=14, backbone_size=16, momentum=0.5, augment=True)

    fields = {"classes": ("a", "b"), "backbone": seeded_backbone.vit_tiny(tmp_path) if name == "photo" else None}
    whole, job = jobs.job(tmp_path / "whole", chosen(25), **fields), jobs.job(tmp_path / "0", chosen(11), **fields)
    jobs.train(whole)
    jobs.train(job)
    for steps in (5, 9):
        jobs.train(job := following(job, tmp_path / str(steps), chosen(steps), **fields))
    assert_same_state(job, whole)
    assert TrainingSummary.read(f"{job.model_folder}/{TRAINING_FILE}").total_steps == 25


def test_the_steps_of_a_decay_make_the_candidate_and_are_not_continued(tmp_path):
    constant = jobs.job(tmp_path / "constant", jobs.recipe(steps=6, warm_up=0))
    decayed = jobs.job(tmp_path / "decayed", jobs.recipe(steps=12, warm_up=0, lr_decay=0.5))
    before, after = (jobs.train(job).state.generator.weights[0].numpy() for job in (constant, decayed))
    assert_same_state(decayed, constant)
    assert not np.array_equal(before, after)


def test_classes_are_matched_by_name_in_the_weights_the_average_and_the_optimizers(tmp_path):
    first = jobs.job(tmp_path / "a", jobs.recipe(steps=3), classes=("cat", "dog", "gone"))
    old = jobs.train(first).state
    second = following(first, tmp_path / "b", jobs.recipe(steps=2), classes=("bird", "dog", "cat", "ant"), seed=1)
    loop = Loop(second, jobs.devices(2), threading.Event())

    def of_each_weight(state):
        generator, critics = state.generator.trainable_weights, state.critics.trainable_weights
        for index, weight in enumerate(generator):
            yield [weight, state.average[index], *optimizers.slots(state.generator_optimizer, index)]
        for index, weight in enumerate(critics):
            yield [weight, *optimizers.slots(state.critic_optimizer, index)]

    tables = 0
    for before, after in zip(of_each_weight(old), of_each_weight(loop.state), strict=True):
        tables += (is_table := CLASS_LAYER in before[0].name)
        for rows, found in zip(map(np.array, before), after, strict=True):
            expected = [rows.mean(axis=0), rows[1], rows[0], rows.mean(axis=0)] if is_table else rows
            np.testing.assert_array_equal(found.numpy(), expected)
    assert tables == 2
    loop.run()
    assert TrainingSummary.read(f"{second.model_folder}/{TRAINING_FILE}").total_steps == 5


@pytest.mark.parametrize(("with_state", "optimizer"), [(False, "adam"), (True, "rmsprop")])
def test_without_a_state_that_fits_the_optimizers_start_anew_from_the_weights(tmp_path, with_state, optimizer, heard):
    first = jobs.job(tmp_path / "a", jobs.recipe(steps=3))
    old = jobs.train(first).state
    second = following(first, tmp_path / "b", jobs.recipe(steps=2, optimizer=optimizer), with_state, seed=1)
    state = Loop(second, jobs.devices(), threading.Event()).state
    assert heard[-1].text.startswith("The optimizers start anew")
    assert state.generator_optimizer.iterations.numpy() == 0
    np.testing.assert_array_equal(state.average[0].numpy(), old.average[0].numpy())


def test_a_late_run_of_a_thousand_steps_is_most_of_its_own_average():
    assert float(schedule.average_decay(10**6)) ** 1000 == pytest.approx(1 / np.e, rel=0.01)


@pytest.mark.slow
def test_another_backbone_gets_new_critics_and_the_generator_goes_on(tmp_path):
    earlier = jobs.recipe("photo", steps=3, backbone="resnet18", backbone_size=16)
    first = jobs.job(tmp_path / "a", earlier, classes=("a", "b"), backbone=seeded_backbone.resnet18(tmp_path))
    old = jobs.train(first).state.arrays()
    fields = {"classes": ("a", "b"), "backbone": seeded_backbone.vit_tiny(tmp_path)}
    second = following(first, tmp_path / "b", jobs.recipe("photo", steps=2, backbone_size=32), **fields)
    loop = Loop(second, jobs.devices(), threading.Event())
    new = loop.state.arrays()
    kept = [name for name in old if name.startswith(("generator", "average")) or name == "critic/0"]
    np.testing.assert_equal([new[name] for name in kept], [old[name] for name in kept])
    loop.run()
    assert TrainingSummary.read(f"{second.model_folder}/{TRAINING_FILE}").total_steps == 5

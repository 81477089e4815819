import jobs
import numpy as np
import pytest
import tensorflow as tf

from wgan.runtime.errors import SettingsError
from wgan.schemas.records.job import TRAINING_FILE, TrainingSummary
from wgan.trainer import batches, network_checks
from wgan.trainer.snapshot import Snapshot
from wgan.trainer.state import State
from wgan.trainer.step import Stepper

PROBING = {"optimizer": "adam", "momentum": 0, "critic_lr": 1e-20, "generator_lr": 1e-20, "critic_steps": 1}


def recipe(**changes):
    named = {role: f"user_networks:{changes[role]}" for role in ("generator", "critic") if role in changes}
    return jobs.recipe(**changes | named)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"generator": "wrong_shape"}, r"shape \(4, 4, 1\), but the data's is \(8, 8, 1\)"),
        ({"generator": "linear"}, "outside -1 to 1: end it with tanh"),
        ({"generator": "sigmoid"}, "never gives a value below 0"),
        ({"generator": "random"}, "different images outside training"),
        ({"generator": "learned_noise"}, "different images outside training"),
        ({"generator": "labelled_generator"}, r"must take \(None, 8\)"),
        ({"critic": "batch_norm"}, "as batch norm does"),
        ({"critic": "batch_deviation", "loss": "wgan-lp"}, "depend on the others in its batch"),
        ({"critic": "upsampling"}, "no second derivative"),
        ({"critic": "probability"}, "must be unbounded"),
        ({"critic": "patches"}, r"scores of shape \(6, 6, 1\)"),
        ({"critic": "keras_3"}, "Keras 3 model.*import tf_keras"),
        ({"critic": "layer"}, "returns Dense: return a tf_keras.Model"),
        ({"critic": "needs_more"}, "'depth'.*may take any of shape"),
        ({"critic": "absent"}, "no function absent"),
    ],
)
def test_a_fault_is_named(changes, said):
    with pytest.raises(SettingsError, match=said):
        network_checks.check_networks(recipe(**changes), jobs.profile())


@pytest.mark.parametrize(
    ("changes", "warnings"),
    [
        ({"generator": "generator", "critic": "critic"}, 0),
        ({"generator": "generator", "critic": "Subclassed"}, 0),
        ({"critic": "batch_norm", "loss": "wgan-clip"}, 0),
        ({"critic": "upsampling", "loss": "wgan-clip"}, 0),
        ({"critic": "dropout"}, 1),
    ],
)
def test_sound_networks_pass(changes, warnings):
    assert len(network_checks.check_networks(recipe(**changes), jobs.profile())) == warnings


def test_frozen_statistics_are_exported_as_they_are():
    chosen = recipe(generator="frozen")
    snapshot, state = Snapshot(chosen, jobs.profile()), State.fresh(chosen, jobs.profile(), 0)
    snapshot.take(state, 2)
    np.testing.assert_equal(snapshot.generator.get_weights(), state.generator.get_weights())


def first_gradients(job, replicas):
    strategy = jobs.devices(replicas)
    with strategy.scope():
        state = State.fresh(job.recipe, job.profile, 0)
    stepper = Stepper(strategy, state, job.recipe, (), 0)
    stepper.run(batches.distributed(strategy, job, 0), tf.constant(0), tf.constant(1))
    return state, jobs.gradients(state.critic_optimizer) + jobs.gradients(state.generator_optimizer)


@pytest.mark.parametrize(
    "changes", [{"critic": "Subclassed"}, {"critic": "batch_norm", "loss": "wgan-clip", "clip": 10}]
)
@pytest.mark.slow
def test_plain_batch_norm_is_made_exact_on_replicas(tmp_path, changes):
    job = jobs.job(tmp_path, recipe(generator="generator", **PROBING, **changes))
    alone, together = (np.concatenate([each.ravel() for each in first_gradients(job, count)[1]]) for count in (1, 4))
    assert np.linalg.norm(alone - together) < 1e-4 * np.linalg.norm(alone)


@pytest.mark.slow
def test_a_weight_regulariser_counts_once_however_many_replicas(tmp_path):
    state, found = first_gradients(jobs.job(tmp_path, recipe(critic="regularised", **PROBING)), 2)
    _, plain = first_gradients(jobs.job(tmp_path, recipe(critic="unregularised", **PROBING)), 1)
    np.testing.assert_allclose(found[0] - plain[0], state.critics.pixels.get_weights()[0], atol=1e-5)


@pytest.mark.parametrize(
    ("generator", "classes", "later", "said"),
    [
        ("generator", (), {}, None),
        ("generator", (), {"generator": "wide_generator"}, "other shapes"),
        ("labelled_generator", ("a", "b"), {"classes": ("a", "c")}, "the classes changed"),
    ],
)
@pytest.mark.slow
def test_a_warm_start_that_no_longer_fits_starts_cold_and_says_so(tmp_path, heard, generator, classes, later, said):
    first = jobs.job(tmp_path / "1", recipe(generator=generator, steps=2), classes=classes)
    jobs.train(first)
    chosen = recipe(generator=later.get("generator", generator), steps=1)
    second = jobs.job(tmp_path / "2", chosen, classes=later.get("classes", classes), start_from=jobs.weights_of(first))
    jobs.train(second)
    notes = [event.text for event in heard if "from scratch" in event.text]
    assert [said in note for note in notes] == ([True] if said else [])
    assert TrainingSummary.read(f"{second.model_folder}/{TRAINING_FILE}").total_steps == (1 if said else 3)


def test_a_layer_that_a_tpus_host_cannot_run_is_refused_for_a_tpu():
    assert network_checks.check_networks(recipe(critic="critic"), jobs.profile(), on_tpu=True) == []
    with pytest.raises(SettingsError, match="runs only through XLA"):
        network_checks.check_networks(recipe(critic="grouped"), jobs.profile(), on_tpu=True)

"""The real TPUStrategy, through TensorFlow's TPU clustering, and executed by tests/support/emulated_tpu.py."""

import threading

import emulated_tpu
import jobs
import numpy as np
import pytest
import seeded_backbone
import tensorflow as tf

from wgan.runtime.errors import WganError
from wgan.trainer import batches
from wgan.trainer.devices import strategy as strategies
from wgan.trainer.loop import Loop
from wgan.trainer.state import State
from wgan.trainer.step import Stepper

# With no momentum, Adam's first moment is the gradient. The rates are too small to move a weight.
PROBING = {"critic_lr": 1e-20, "generator_lr": 1e-20}
CLASSES = ("a", "b")
SLOW = pytest.mark.slow


def one_step(job, strategy):
    """Returns the step's metrics, and the gradients of the critics and of the generator."""
    with strategy.scope():
        state = State.fresh(job.recipe, job.profile, job.seed, job.backbone, job.train)
    stepper = Stepper(strategy, state, job.recipe, job.profile.class_shares, job.seed)
    totals = stepper.run(batches.distributed(strategy, job, 0), tf.constant(0), tf.constant(1))
    gradients = map(jobs.gradients, (state.critic_optimizer, state.generator_optimizer))
    return [totals.sums.numpy(), *(np.concatenate([each.ravel() for each in group]) for group in gradients)]


@pytest.mark.parametrize(
    ("recipe", "changes", "classes", "chips"),
    [
        ("fast", {"loss": "wgan-gp"}, (), 4),
        pytest.param("fast", {"loss": "wgan-lp", "critic_steps": 2, "reuse_fakes": False}, CLASSES, 4, marks=SLOW),
        pytest.param("fast", {"loss": "wgan-clip", "clip": 0.2, "optimizer": "adam"}, (), 4, marks=SLOW),
        pytest.param("fast", {"precision": "bfloat16", "augment": True, "mirror": True}, CLASSES, 1, marks=SLOW),
        pytest.param("photo", {"augment": True, "mirror": True}, CLASSES, 4, marks=SLOW),
        pytest.param("photo", {"precision": "bfloat16", "loss": "wgan-lp"}, (), 1, marks=SLOW),
        pytest.param("photo", {"generator": "residual"}, CLASSES, 4, marks=SLOW),
    ],
    ids=["gp", "lp-classes", "clip", "bfloat16-one-chip", "photo", "photo-bfloat16-one-chip", "photo-residual"],
)
def test_a_step_on_the_chips_gives_the_gradients_of_one_device(tmp_path, monkeypatch, recipe, changes, classes, chips):
    backbone = seeded_backbone.vit_tiny(tmp_path) if recipe == "photo" else None
    job = jobs.job(tmp_path, jobs.recipe(recipe, **PROBING, **changes), classes=classes, backbone=backbone)
    expected, graphs = one_step(job, jobs.devices()), emulated_tpu.attach(chips, monkeypatch)
    strategy = strategies.create("tpu", None)
    assert (isinstance(strategy, tf.distribute.TPUStrategy), strategy.num_replicas_in_sync) == (True, chips)
    tolerance = 5e-2 if job.recipe.precision == "bfloat16" else 1e-3
    for ours, theirs in zip(one_step(job, strategy), expected, strict=True):
        assert np.linalg.norm(ours - theirs) <= tolerance * np.linalg.norm(theirs) > 0
    program = emulated_tpu.clustered(*graphs, chips)
    assert "tf_device.cluster_func" in program
    assert "tf._XlaHostComputeMlir" not in program, "Part of the step would run on the host."


@SLOW
def test_a_run_on_the_chips_resumes_exactly_and_exports_a_model_for_cpus(tmp_path, monkeypatch):
    emulated_tpu.attach(4, monkeypatch)
    straight, broken = (jobs.job(tmp_path / name, jobs.recipe(steps=20), classes=CLASSES) for name in "ab")
    strategy, stop = strategies.create("tpu", None), threading.Event()
    Loop(straight, strategy, stop).run()
    with monkeypatch.context() as patch:
        patch.setattr("wgan.runtime.events.progress", lambda _, step, *__: step == 10 and stop.set())
        with pytest.raises(WganError, match="stopped at step 10"):
            Loop(broken, strategy, stop).run()
    Loop(broken, strategy, threading.Event()).run()
    inputs = {"seed": tf.constant([1, 2], tf.int64), "label": tf.constant(CLASSES)}
    models = [tf.saved_model.load(job.model_folder) for job in (straight, broken)]
    first, second = (model.signatures["images"](**inputs)["images"].numpy() for model in models)
    assert first.std() > 0
    np.testing.assert_array_equal(first, second)

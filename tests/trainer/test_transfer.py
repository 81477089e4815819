import threading

import generators
import jobs
import numpy as np
import pytest
import seeded_backbone
import tensorflow as tf

from wgan.runtime.errors import SettingsError
from wgan.schemas.records.job import TRAINING_FILE, WEIGHTS_FILE, Split, TrainingSummary, TrainingTask
from wgan.trainer import checkpoints, warm_start
from wgan.trainer.loop import Loop
from wgan.trainer.networks.blocks import CLASS_LAYER
from wgan.trainer.snapshot import Snapshot
from wgan.trainer.state import State

pytestmark = pytest.mark.slow


def task(recipe, profile):
    return TrainingTask(recipe=recipe, profile=profile, train=Split(files=(), count=0))


def saved(folder, recipe, profile, backbone=None):
    """Writes only what a transfer reads of a model. Returns its networks and its summary."""
    networks, random = Snapshot(recipe, profile, backbone), np.random.default_rng(0)
    for weight in (*networks.generator.trainable_weights, *networks.critics.trainable_weights):
        weight.assign_add(random.normal(0, 0.05, weight.shape).astype(np.float32))
    checkpoints.save_for_warm_start(str(folder), networks, 0)
    return networks, TrainingSummary(recipe=recipe, profile=profile, steps=1, total_steps=1, seconds=1, devices="")


@pytest.mark.parametrize(("theirs", "ours"), [((), ("x", "y")), (("a", "b"), ()), (("a", "b"), ("x", "y", "z"))])
@pytest.mark.parametrize("family", ["conv", "resnet", "photo"])
def test_every_network_starts_as_the_other_models_whatever_the_classes(tmp_path, family, theirs, ours):
    recipe = jobs.recipe("photo") if family == "photo" else jobs.recipe(generator=family, critic=family)
    backbone = seeded_backbone.vit_tiny(tmp_path) if family == "photo" else None
    source, summary = saved(tmp_path, recipe, jobs.profile(32, 32, 3, theirs), backbone)
    state = State.fresh(recipe, profile := jobs.profile(32, 32, 3, ours), 1, backbone)
    warm_start.transfer_from(str(tmp_path), summary, state, task(recipe, profile))

    # A new class is the mean of the old ones. Without classes, it is as if none were chosen.
    their_label = tf.fill([4, max(1, len(theirs))], 1 / len(theirs) if theirs and ours else 0.0)
    our_label, latent = tf.one_hot([0] * 4, max(1, len(ours))), tf.random.stateless_normal([4, 8], [0, 0])
    images = source.generator([latent, their_label])
    np.testing.assert_allclose(state.generator([latent, our_label]), images, atol=1e-4)
    critics = list(zip(source.critics.models, state.critics.models, state.critics.inputs(images), strict=True))
    assert (len(critics) > 1) == (family == "photo")
    for before, after, x in critics:
        np.testing.assert_allclose(after([x, our_label]), before([x, their_label]), rtol=1e-3, atol=1e-3)
    for average, weight in zip(state.average, state.generator.trainable_weights, strict=True):
        np.testing.assert_array_equal(average, weight)


def test_it_trains_at_full_rates_learns_its_classes_and_counts_only_its_own_steps(tmp_path):
    source = generators.write(tmp_path / "source", jobs.recipe(), jobs.profile(), private=tmp_path / "source")
    fields = {"start_from": source, "transfer": True, "alarms": ("It saw them.",)}
    job = jobs.job(tmp_path, jobs.recipe(steps=1, warm_up=0, lr_decay=0), classes=("x", "y"), **fields)
    loop = Loop(job, jobs.devices(), threading.Event())
    before = loop.state.critics.pixels.weights[0].numpy()
    np.testing.assert_array_equal(before, checkpoints.read(f"{source}/{WEIGHTS_FILE}")[0]["critic/0"])
    loop.run()
    # Adam's first step moves each weight by the rate.
    assert np.median(np.abs(loop.state.critics.pixels.weights[0] - before)) == pytest.approx(
        job.recipe.critic_lr, rel=0.05
    )
    x, y = loop.state.generator.get_layer(CLASS_LAYER).kernel.numpy()
    assert not np.allclose(x, y)
    summary = TrainingSummary.read(f"{job.model_folder}/{TRAINING_FILE}")
    assert (summary.total_steps, summary.alarms[0]) == (1, "It saw them.")


def test_weights_that_do_not_fit_are_refused_and_not_replaced_by_random_ones(tmp_path):
    _, summary = saved(tmp_path, jobs.recipe(width=6), jobs.profile())
    with pytest.raises(SettingsError, match=r"train\.start_from do not fit"):
        warm_start.transfer_from(
            str(tmp_path), summary, State.fresh(jobs.recipe(), jobs.profile(), 0), task(jobs.recipe(), jobs.profile())
        )


@pytest.mark.parametrize(
    ("theirs", "ours"), [((), ()), (("a", "b"), ()), ((), ("a", "b")), (("a", "b"), ("a", "b", "c"))]
)
def test_a_model_with_another_backbone_gives_its_generator_and_its_critic_on_the_pixels(tmp_path, theirs, ours):
    earlier, recipe = jobs.recipe("photo", backbone="resnet18"), jobs.recipe("photo", backbone_size=32)
    source, summary = saved(tmp_path, earlier, jobs.profile(16, 16, 3, theirs), seeded_backbone.resnet18(tmp_path))
    state = State.fresh(recipe, profile := jobs.profile(16, 16, 3, ours), 1, seeded_backbone.vit_tiny(tmp_path))
    warm_start.transfer_from(str(tmp_path), summary, state, task(recipe, profile))
    np.testing.assert_array_equal(state.generator.weights[-1], source.generator.weights[-1])
    np.testing.assert_array_equal(state.critics.pixels.weights[0], source.critics.pixels.weights[0])

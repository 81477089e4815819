"""The recipe `photo` keeps the trainer's promises."""

import threading
from pathlib import Path

import jobs
import numpy as np
import pytest
import seeded_backbone
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from wgan.runtime.errors import WganError
from wgan.schemas.records.job import CRITIC_FOLDER
from wgan.trainer import batches, encoder, losses
from wgan.trainer.backbones.stages import Stages
from wgan.trainer.bursts import Bursts
from wgan.trainer.loop import Loop
from wgan.trainer.networks import blocks, photo
from wgan.trainer.networks.blocks import CLASS_LAYER
from wgan.trainer.state import State
from wgan.trainer.step import METRICS, Stepper

# With no momentum, Adam's first moment is the gradient. The rates are too small to move a weight.
PROBING = {"critic_lr": 1e-20, "generator_lr": 1e-20}
SIDES = st.integers(32, 256)


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return seeded_backbone.vit_tiny(tmp_path_factory.mktemp("backbone"))


def one_step(job, replicas=1):
    strategy = jobs.devices(replicas)
    with strategy.scope():
        state = State.fresh(job.recipe, job.profile, job.seed, job.backbone, job.train)
    stepper = Stepper(strategy, state, job.recipe, job.profile.class_shares, job.seed)
    totals = stepper.run(batches.distributed(strategy, job, 0), tf.constant(0), tf.constant(1))
    return state, dict(zip(METRICS, totals.sums.numpy(), strict=True))


def flat(optimizer):
    return np.concatenate([gradient.ravel() for gradient in jobs.gradients(optimizer)])


@pytest.mark.slow
def test_four_replicas_give_the_gradients_and_losses_of_one(tmp_path, backbone):
    chosen = jobs.recipe("photo", **PROBING, augment=True, mirror=True)
    job = jobs.job(tmp_path, chosen, classes=("a", "b"), backbone=backbone)
    (alone, expected), (together, logged) = one_step(job), one_step(job, 4)
    assert logged == pytest.approx(expected, rel=1e-3, abs=1e-5)
    for name in ("critic_optimizer", "generator_optimizer"):
        ours, theirs = (flat(getattr(each, name)) for each in (together, alone))
        assert np.linalg.norm(ours - theirs) <= 1e-3 * np.linalg.norm(theirs) > 0


@pytest.mark.parametrize(
    ("changes", "side", "count", "gain"),
    [({}, 128, 4, 4), ({"backbone_size": 28, "backbone_stages": 2, "sharpening": 1}, 28, 2, 1)],
)
def test_each_critic_learns_from_its_own_input_and_the_generator_from_all(
    tmp_path, backbone, changes, side, count, gain
):
    """Against the loss written out directly, for a step with no penalty and no randomness but the latent."""
    weights = {"penalty_weight": 0, "pixel_weight": 3, "drift": 0.1, "reconstruction": 0.7}
    chosen = jobs.recipe("photo", **PROBING, **weights, **changes, augment=False)
    job = jobs.job(tmp_path, chosen, count=8, backbone=backbone)
    state, _ = one_step(job)
    real, label = next(batches.distributed(jobs.devices(), job, 0))[0], tf.ones([8, 1])
    stages = Stages(chosen, backbone, job.profile.shape, sample=real)

    def seen(images):
        blurred = tf.nn.avg_pool2d(images, 3, 1, "SAME")
        return [((1 + gain) * images - gain * blurred) * (side * side * 3 / 8**2) ** 0.5, *stages(images)]

    noise = tf.random.stateless_normal([8, 8], [0, 0])
    latent = state.encoder.latents(encoder.describe(real, stages(real)), tf.zeros([8], tf.int32), noise)
    with tf.GradientTape(persistent=True) as tape:
        fake = state.generator([latent, label], training=True)
        on_real, on_fake = (
            [critic([x, label]) for critic, x in zip(state.critics.models, seen(images), strict=True)]
            for images in (real, fake)
        )
        for_critics = sum(tf.reduce_mean(f - r + 0.1 * (f**2 + r**2)) for r, f in zip(on_real, on_fake, strict=True))
        for_generator = -sum(weight * tf.reduce_mean(f) for weight, f in zip([3] + [1] * count, on_fake, strict=True))
        for f, r in zip(seen(fake), seen(real), strict=True):
            for_generator += 0.7 * 0.4 * tf.reduce_mean(tf.norm(tf.reshape(f - r, [8, -1]), axis=1))
        for f, r in zip(stages(fake), stages(real), strict=True):
            for_generator += 0.7 * 0.9 * tf.reduce_mean(losses.transport(r, f))
    for loss, model, optimizer in (
        (for_critics, state.critics, state.critic_optimizer),
        (for_generator, state.generator, state.generator_optimizer),
    ):
        expected = np.concatenate([np.ravel(each) for each in tape.gradient(loss, model.trainable_weights)])
        assert np.linalg.norm(flat(optimizer) - expected) <= 1e-3 * np.linalg.norm(expected) > 0


@pytest.mark.slow
def test_it_resumes_exactly_is_served_without_the_backbone_and_is_continued(tmp_path, backbone, monkeypatch):
    chosen, classes = jobs.recipe("photo", steps=20, augment=True), ("cat", "dog")
    straight, broken = (jobs.job(tmp_path / name, chosen, classes=classes, backbone=backbone) for name in "ab")
    expected, stop = jobs.train(straight).state, threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr("wgan.runtime.events.progress", lambda _, step, *__: step == 10 and stop.set())
        with pytest.raises(WganError, match="stopped at step 10"):
            Loop(broken, jobs.devices(), stop).run()
    np.testing.assert_equal(jobs.train(broken).state.arrays(), expected.arrays())

    served = sum(path.stat().st_size for path in Path(straight.model_folder).rglob("*"))
    assert served < Path(backbone.path).stat().st_size / 5
    critic = tf.saved_model.load(f"{straight.work_folder}/{CRITIC_FOLDER}").signatures["serving_default"]
    found = critic(images=tf.zeros((2, 8, 8, 1)), label=tf.constant(classes))
    assert found["score"].shape == (2,) and (found["gradient_norm"].numpy() > 0).all()

    later = jobs.job(
        tmp_path / "c", chosen, classes=("dog", "eel"), backbone=backbone, start_from=jobs.weights_of(straight)
    )
    continued = Loop(later, jobs.devices(), threading.Event()).state
    for before, after in zip(expected.critics.models, continued.critics.models, strict=True):
        table = before.get_layer(CLASS_LAYER).kernel.numpy()
        np.testing.assert_allclose(after.get_layer(CLASS_LAYER).kernel, [table[1], table.mean(axis=0)])
        np.testing.assert_array_equal(after.weights[0], before.weights[0])


@pytest.mark.slow
@jobs.NEEDS_XLA
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_step_compiles_with_xla(backbone, precision):
    chosen, profile = jobs.recipe("photo", precision=precision, batch_size=4), jobs.profile(33, 32, 3, ("a", "b"))
    state = State.fresh(chosen, profile, 0, backbone)
    stepper, before = Stepper(tf.distribute.get_strategy(), state, chosen, profile.class_shares, 0), state.arrays()
    step = tf.function(lambda batch, at: stepper.both_updates(batch, at, at), jit_compile=True, autograph=False)
    metrics = step((tf.ones([4, 33, 32, 3]), tf.zeros([4], tf.int32)), tf.constant(0))
    assert metrics.dtype == tf.float32 and np.isfinite(metrics).all()
    assert state.critics.features[0].layers[1].compute_dtype == precision
    assert all(not np.array_equal(before[name], state.arrays()[name]) for name in ("critic/0", "generator/0"))


@pytest.mark.slow
@settings(max_examples=4)
@example(32, 256, 1)
@example(67, 33, 3)
@given(SIDES, SIDES, st.sampled_from([1, 3, 4]))
def test_the_networks_fit_any_size(backbone, height, width, channels):
    state = State.fresh(jobs.recipe("photo"), jobs.profile(height, width, channels), 0, backbone)
    images = state.generator([tf.random.normal([2, 8]), tf.ones([2, 1])], training=True)
    assert images.shape == (2, height, width, channels)
    for critic, inputs in zip(state.critics.models, state.critics.inputs(images), strict=True):
        most_a_side = photo.MAX_PATCHES_A_SIDE if critic is state.critics.pixels else 28
        assert 2 <= critic([inputs, tf.ones([2, 1])]).shape[1] <= most_a_side**2


def test_the_generators_enlarging_is_a_convolution_of_repeated_pixels():
    x, layer = tf.random.stateless_normal([2, 5, 3, 4], [0, 0]), blocks.UpConv(6)
    found = layer(x)
    kernel = layer.kernel.numpy().reshape(3, 3, 6, 4)[::-1, ::-1].swapaxes(2, 3)
    np.testing.assert_allclose(found, tf.nn.conv2d(x.numpy().repeat(2, 1).repeat(2, 2), kernel, 1, "SAME"), atol=1e-5)


def test_each_pixel_is_its_layers_colours_weighted_by_their_masks():
    random = np.random.default_rng(0)
    colours, masks = random.random((2, 5, 3, 3, 4), np.float32), random.random((2, 5, 3, 4), np.float32)
    found = photo._blend([tf.constant(colours.reshape(2, 5, 3, 12)), tf.constant(masks)])
    np.testing.assert_allclose(found, np.einsum("nhwcl,nhwl->nhwc", colours, masks), atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "length", "shapes"),
    [
        ({}, 86, [(8, 8, 192)] * 4),
        ({"backbone": "resnet18"}, 43, [(16, 16, 64), (8, 8, 128), (4, 4, 256)]),
        ({"backbone": "resnet18", "backbone_size": 16, "backbone_stages": 2}, 43 / 4, [(8, 8, 64), (4, 4, 128)]),
    ],
)
def test_each_stage_is_centred_and_scaled_and_a_blank_sample_stays_finite(tmp_path, changes, length, shapes):
    backbone = seeded_backbone.resnet18(tmp_path) if changes else seeded_backbone.vit_tiny(tmp_path)
    chosen, shape = jobs.recipe("photo", **changes), jobs.profile(32, 32, 3).shape
    sample = tf.random.stateless_uniform([6, *shape.dims], [0, 0], -1, 1)
    for features, expected in zip(Stages(chosen, backbone, shape, sample=sample)(sample), shapes, strict=True):
        assert features.shape[1:] == expected
        np.testing.assert_allclose(np.mean(features, axis=(0, 1, 2)), 0, atol=1e-4)
        assert 0.5 * length < np.sqrt(np.square(features).sum() / len(sample)) < length
    assert all(np.isfinite(features).all() for features in Stages(chosen, backbone, shape, sample=0 * sample)(sample))


def test_weights_that_changed_after_they_were_checked_are_refused(backbone):
    with pytest.raises(WganError, match="has changed since it was checked"):
        Stages(jobs.recipe("photo"), backbone.model_copy(update={"sha256": "0" * 64}), jobs.profile().shape)


def test_the_log_has_each_critics_loss_and_slope_beside_their_means(tmp_path, backbone):
    job = jobs.job(tmp_path, jobs.recipe("photo", backbone_stages=2), backbone=backbone)
    state = State.fresh(job.recipe, job.profile, job.seed, job.backbone, job.train)
    means = Bursts(jobs.devices(), state, job).run_one(1)
    for name in ("critic_loss", "gradient_norm"):
        each = [means[f"{name}/{critic}"] for critic in ("pixels", "stage1", "stage2")]
        assert len(set(each)) == 3
        assert np.mean(each) == pytest.approx(means[name], rel=1e-4)

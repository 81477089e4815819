import jobs
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from jobs import gradients
from tf_keras import layers

from wgan.trainer import batches, data, schedule
from wgan.trainer.state import State
from wgan.trainer.step import METRICS, NEVER, Stepper

# With no momentum, Adam's first moment is exactly the gradient that it was handed, after summing over replicas.
# The rates are too small to move a weight, so that rounding in one update cannot grow in the next.
PROBING = {"optimizer": "adam", "momentum": 0, "critic_lr": 1e-20, "generator_lr": 1e-20, "critic_steps": 1}
RESNETS = {"generator": "resnet", "critic": "resnet"}
SLOW = pytest.mark.slow


def advance(job, replicas, steps=1, networks=None):
    strategy = jobs.devices(replicas)
    with strategy.scope():
        state = State.around(*networks(), job.recipe) if networks else State.fresh(job.recipe, job.profile, job.seed)
    stepper = Stepper(strategy, state, job.recipe, job.profile.class_shares, job.seed)
    totals = stepper.run(batches.distributed(strategy, job, 0), tf.constant(0), tf.constant(steps))
    assert totals.first_bad_step == NEVER
    return state, dict(zip(METRICS, totals.sums.numpy(), strict=True))


def flat(arrays):
    return np.concatenate([array.ravel() for array in arrays])


@pytest.mark.parametrize(
    ("changes", "classes"),
    [
        pytest.param({"loss": "wgan-gp"}, (), marks=SLOW),
        pytest.param(RESNETS | {"loss": "wgan-lp", "reuse_fakes": False, "penalty_stride": 3}, (), marks=SLOW),
        pytest.param({"loss": "wgan-clip", "clip": 0.2}, (), marks=SLOW),
        ({"augment": True, "mirror": True}, ("a", "b", "c")),
    ],
    ids=["gp", "lp-resnet", "clip", "conditional-augmented"],
)
def test_any_number_of_replicas_gives_the_gradients_and_losses_of_one(tmp_path, changes, classes):
    job = jobs.job(tmp_path, jobs.recipe(**PROBING, **changes), classes=classes)
    alone, expected = advance(job, 1)
    for replicas in (2, 4):
        state, logged = advance(job, replicas)
        assert logged == pytest.approx(expected, rel=1e-4, abs=1e-6)
        for name in ("critic_optimizer", "generator_optimizer"):
            ours, theirs = (flat(gradients(getattr(each, name))) for each in (state, alone))
            assert np.linalg.norm(theirs) > 0
            assert np.linalg.norm(ours - theirs) <= 1e-4 * np.linalg.norm(theirs)


def toy_networks(on_latent=lambda x: x, on_images=lambda x: x):
    """A generator of one grey level, 0.25, and a linear critic whose 64 weights are all 0.25, so of norm 2."""
    latent, images, label = layers.Input([8]), layers.Input([8, 8, 1]), layers.Input([1])
    level = layers.Dense(64, use_bias=False, kernel_initializer=tf_keras.initializers.Constant(0.25))
    seen = layers.Lambda(on_latent)(latent)
    generator = tf_keras.Model([latent, label], layers.Reshape([8, 8, 1])(level(1 + 0 * seen[:, :1])))
    score = layers.Dense(1, use_bias=False, kernel_initializer=tf_keras.initializers.Constant(0.25))
    return generator, tf_keras.Model([images, label], score(layers.Flatten()(layers.Lambda(on_images)(images))))


@pytest.mark.parametrize("replicas", [1, 4])
@pytest.mark.parametrize("changes", [{}, {"loss": "wgan-lp", "penalty_stride": 3, "critic_steps": 2}], ids=["gp", "lp"])
def test_gradients_and_logged_values_are_those_worked_out_by_hand(tmp_path, replicas, changes):
    job = jobs.job(tmp_path, jobs.recipe(**PROBING | changes, drift=0, penalty_weight=10), count=8)
    real = data.sample(job.train, job.profile, 8)[0].numpy().reshape(8, 64).mean(axis=0)
    state, logged = advance(job, replicas, networks=toy_networks)
    estimate = 0.25 * (real - 0.25).sum()
    assert logged == pytest.approx(
        {"critic_loss": 10 - estimate, "wasserstein": estimate, "penalty": 1, "gradient_norm": 2, "generator_loss": -4},
        rel=1e-5,
    )
    # The derivative of 10 * (|w| - 1)^2 is 20 * (|w| - 1) * w / |w|.
    np.testing.assert_allclose(flat(gradients(state.critic_optimizer)), 0.25 - real + 2.5, rtol=1e-5)
    np.testing.assert_allclose(flat(gradients(state.generator_optimizer)), -0.25, rtol=1e-5)


@pytest.mark.parametrize("replicas", [1, 2])
def test_reused_fakes_meet_the_critic_as_it_is_after_its_update(tmp_path, replicas):
    chosen = jobs.recipe(**PROBING | {"critic_lr": 0.1}, reuse_fakes=True, lr_decay=0)
    state, _ = advance(jobs.job(tmp_path, chosen), replicas, networks=toy_networks)
    updated = state.critics.pixels.get_weights()[0].ravel()
    np.testing.assert_allclose(np.abs(updated - 0.25), 0.1, rtol=1e-3)
    np.testing.assert_allclose(flat(gradients(state.generator_optimizer)), -updated, rtol=1e-5)


def test_a_fake_is_shifted_as_its_real_partner_is(tmp_path):
    image = np.random.default_rng(0).integers(256, size=(1, 8, 8, 1), dtype=np.uint8)
    split = jobs.write_split(tmp_path / "one", image.repeat(8, axis=0), [""] * 8)

    def copying_networks():
        generator, critic = toy_networks()
        generator.set_weights([data.scaled(image).numpy().reshape(1, 64)])
        return generator, critic

    def logged(augment):
        job = jobs.job(tmp_path, jobs.recipe(**PROBING, augment=augment)).model_copy(update={"train": split})
        return advance(job, 2, networks=copying_networks)[1]

    still, shifted = logged(False), logged(True)
    assert shifted["wasserstein"] == pytest.approx(0, abs=1e-6)
    assert shifted["generator_loss"] != pytest.approx(still["generator_loss"], abs=1e-3)


@pytest.mark.parametrize("network", ["conv", "resnet"])
@pytest.mark.slow
def test_the_penalty_reaches_every_kernel(tmp_path, network):
    def kernel_gradients(weight):
        chosen = jobs.recipe(**PROBING, penalty_weight=weight, critic=network)
        state, _ = advance(jobs.job(tmp_path, chosen, classes=("a", "b")), 2)
        found = gradients(state.critic_optimizer)
        assert len(found) == len(state.critics.pixels.trainable_weights)
        return [gradient for gradient in found if gradient.ndim > 1]

    for without, with_penalty in zip(kernel_gradients(0), kernel_gradients(10), strict=True):
        assert np.linalg.norm(with_penalty - without) > 1e-3 * np.linalg.norm(without) > 0


@pytest.mark.parametrize("name", ["paper-wgan", "paper-wgan-gp"])
def test_every_update_has_its_own_noise_and_real_batch(tmp_path, name):
    job = jobs.job(tmp_path, jobs.recipe(name, critic_boost=0), count=100)

    def observe():
        latents, images = [], []

        def tap(into):
            def layer(x):
                tf.numpy_function(lambda value: into.append(value.copy()), [x], [])
                return x

            return layer

        advance(job, 2, steps=2, networks=lambda: toy_networks(tap(latents), tap(images)))
        levels = (np.concatenate(images).reshape(-1, 64) + 1) * 127.5
        is_real = (np.abs(levels - levels.round()).max(axis=1) < 1e-3) & (levels.std(axis=1) > 1)
        return sorted(map(tuple, np.concatenate(latents))), sorted(levels[is_real, 0].round())

    latents, reals = observe()
    assert len(latents) == len(set(latents)) == 2 * (5 + 1) * 8
    assert len(reals) == len(set(reals)) == 2 * 5 * 8
    assert observe() == (latents, reals)


def test_clipping_bounds_every_copy_of_the_critic_and_spares_the_generator(tmp_path):
    job = jobs.job(tmp_path, jobs.recipe("paper-wgan", critic_boost=0, generator_lr=1e-20), classes=("a", "b"))
    before = State.fresh(job.recipe, job.profile, job.seed)
    state, _ = advance(job, 2)
    assert max(np.abs(weight).max() for weight in before.critics.pixels.get_weights()) > 0.1
    for weight in state.critics.pixels.weights:
        first, second = (copy.numpy() for copy in weight.values)
        assert np.abs(first).max() <= np.float32(0.01)
        np.testing.assert_array_equal(first, second)
    for ours, theirs in zip(state.generator.trainable_weights, before.generator.trainable_weights, strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-12)


def test_the_paper_recipe_boosts_the_critic_at_the_start_and_every_500th_step():
    before = schedule.critic_updates_before(jobs.recipe("paper-wgan"), tf.range(1202)).numpy()
    assert before[0] == 0
    assert np.diff(before).tolist() == [100 if step < 25 or step % 500 == 0 else 5 for step in range(1201)]


def test_rates_and_the_average_follow_the_step(tmp_path):
    rates = {"warm_up": 0, "lr_decay": 1.0, "generator_lr": 0.1, "critic_lr": 1e-20}
    job = jobs.job(tmp_path, jobs.recipe(steps=4, optimizer="rmsprop", beta2=0, **rates))
    state, _ = advance(job, 2, steps=4, networks=toy_networks)
    # With no memory, RMSProp moves a weight by exactly the rate.
    path = 0.25 + np.cumsum([0.1, 0.075, 0.05, 0.025])
    shares = np.diff(np.arange(5) ** 12) / 4**12
    np.testing.assert_allclose(state.generator.get_weights()[0], path[-1], rtol=1e-5)
    np.testing.assert_allclose(state.average[0].numpy(), path @ shares, rtol=1e-5)


@jobs.NEEDS_XLA
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("network", ["conv", pytest.param("resnet", marks=SLOW)])
@pytest.mark.parametrize("loss", ["wgan-gp", *(pytest.param(loss, marks=SLOW) for loss in ("wgan-lp", "wgan-clip"))])
def test_every_loss_and_network_compiles_with_xla(loss, network, precision):
    chosen = jobs.recipe(loss=loss, generator=network, critic=network, precision=precision, augment=True, mirror=True)
    profile = jobs.profile(9, 8, 3, classes=("a", "b"))
    state = State.fresh(chosen, profile, 0)
    before = state.arrays()
    stepper = Stepper(tf.distribute.get_strategy(), state, chosen, profile.class_shares, 0)

    @tf.function(jit_compile=True, autograph=False)
    def step(batch, number):
        return stepper.both_updates(batch, number, number)

    metrics = step((tf.ones([8, 9, 8, 3]), tf.zeros([8], tf.int32)), tf.constant(0))
    assert metrics.dtype == tf.float32
    assert np.isfinite(metrics).all()
    assert state.generator.layers[-2].compute_dtype == precision
    after = state.arrays()
    assert all(not np.array_equal(before[name], after[name]) for name in ("critic/0", "generator/0"))

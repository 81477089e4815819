import jobs
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from tf_keras import layers

from wgan.trainer import losses
from wgan.trainer.devices.replicas import Noise, Purpose
from wgan.trainer.networks import blocks
from wgan.trainer.networks import build as networks

REAL, FAKE = tf.random.stateless_uniform([2, 16, 8, 8, 3], [0, 0], -1, 1)
SHARE = tf.random.stateless_uniform([16], [0, 1])


def linear_critic(norm, dtype="float32"):
    direction = np.random.default_rng(0).standard_normal((192, 1))
    layer = layers.Dense(1, use_bias=False, dtype=dtype)
    layer.build([None, 192])
    layer.set_weights([direction * norm / np.linalg.norm(direction)])
    return lambda images: tf.cast(layer(tf.reshape(images, [-1, 192]))[:, 0], tf.float32)


def penalty(critic, loss="wgan-gp"):
    return losses.for_recipe(jobs.recipe(loss=loss)).penalty(
        losses.gradient_norm(critic, losses.mix(REAL, FAKE, SHARE))
    )


@pytest.mark.parametrize("network", ["conv", "resnet"])
def test_a_critic_of_zeros_has_penalty_one_and_finite_gradients(network):
    model = networks.build("critic", jobs.recipe(critic=network), jobs.profile(channels=3))
    model.set_weights([np.zeros_like(weight) for weight in model.get_weights()])
    with tf.GradientTape() as tape:
        found = penalty(lambda x: model([x, tf.ones([16, 1])])[:, 0])
    np.testing.assert_allclose(found, 1)
    gradients = tape.gradient(found, model.trainable_weights, unconnected_gradients="zero")
    assert all(np.isfinite(gradient).all() for gradient in gradients)


def test_the_penalty_has_the_gradients_that_tensorflows_own_leaky_relu_gives(monkeypatch):
    def gradients():
        tf_keras.utils.set_random_seed(0)
        model = networks.build("critic", jobs.recipe(), jobs.profile(channels=3))
        with tf.GradientTape() as tape:
            found = penalty(lambda x: model([x, tf.ones([16, 1])])[:, 0])
        return np.concatenate([np.ravel(g) for g in tape.gradient(found, model.weights, unconnected_gradients="zero")])

    ours = gradients()
    monkeypatch.setattr(blocks, "_leaky_relu", tf.nn.leaky_relu)
    assert np.abs(ours).max() > 0.1
    np.testing.assert_allclose(ours, gradients(), atol=1e-5)


def test_mixed_images_lie_on_the_line_and_are_spread_evenly_along_it():
    ones = tf.ones([4096, 8, 8, 3])
    mixed = losses.mix(ones, -ones, Noise(0, tf.constant(0), 4096).uniform(Purpose.CRITIC_MIX)).numpy()
    assert np.ptp(mixed, axis=(1, 2, 3)).max() == 0
    assert mixed.var() == pytest.approx(1 / 3, rel=0.05)


@pytest.mark.parametrize(
    ("loss", "norm", "expected"),
    [
        ("wgan-gp", 3, 40),
        ("wgan-gp", 1, 0),
        ("wgan-gp", 0.5, 2.5),
        ("wgan-lp", 0.5, 0),
        ("wgan-lp", 3, 40),
    ],
)
def test_penalty_of_a_linear_critic(loss, norm, expected):
    np.testing.assert_allclose(10 * penalty(linear_critic(norm), loss), expected, atol=1e-3)


def test_the_penalty_of_a_bfloat16_critic_is_float32():
    found = penalty(linear_critic(3, "mixed_bfloat16"))
    assert found.dtype == tf.float32
    np.testing.assert_allclose(10 * found, 40, rtol=0.02)


@given(st.floats(0, 5), st.floats(0, 1))
def test_the_critics_loss_is_the_papers_formula(norm, drift):
    critic = linear_critic(norm)
    real, fake = critic(REAL).numpy(), critic(FAKE).numpy()
    expected = fake - real + drift * (real**2 + fake**2)
    loss = losses.for_recipe(jobs.recipe(drift=drift))
    np.testing.assert_allclose(loss.critic(critic(REAL), critic(FAKE)), expected, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(loss.generator(critic(FAKE)), -fake)


@given(st.integers(0, 10**6))
def test_the_transport_distance_is_that_of_the_best_assignment_of_tokens(seed):
    random = np.random.default_rng(seed)
    real = random.normal(size=(2, 12, 48)).astype(np.float32)
    fake = real[:, random.permutation(12)] + 0.3 * random.standard_normal(real.shape, np.float32)
    costs = [cdist(ours, theirs, "sqeuclidean") for ours, theirs in zip(fake, real, strict=True)]
    expected = [each[linear_sum_assignment(each)].sum() ** 0.5 for each in costs]
    found = losses.transport(*(tf.reshape(each, [2, 3, 4, 48]) for each in (real, fake)))
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_blank_images_have_a_transport_distance_of_zero_and_a_finite_gradient():
    blank = tf.zeros([1, 2, 2, 3])
    with tf.GradientTape() as tape:
        tape.watch(fake := tf.identity(blank))
        distance = losses.transport(blank, fake)
    assert distance[0] < 1e-9 and np.isfinite(tape.gradient(distance, fake)).all()

import jobs
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from tf_keras import layers

from wgan.schemas.recipes import Recipe
from wgan.trainer import losses, networks
from wgan.trainer.replicas import Noise, Purpose

REAL, FAKE = tf.random.stateless_uniform([2, 16, 8, 8, 3], [0, 0], -1, 1)
SHARE = tf.random.stateless_uniform([16], [0, 1])


def linear_critic(norm, dtype="float32"):
    direction = np.random.default_rng(0).standard_normal((192, 1))
    layer = layers.Dense(1, use_bias=False, dtype=dtype)
    layer.build([None, 192])
    layer.set_weights([direction * norm / np.linalg.norm(direction)])
    return lambda images: tf.cast(layer(tf.reshape(images, [-1, 192]))[:, 0], tf.float32)


def weighted_penalty(terms):
    return float(tf.reduce_mean(terms.loss + terms.wasserstein))


@pytest.mark.parametrize("network", ["conv", "resnet"])
def test_t2_a_critic_of_zeros_has_penalty_one_and_finite_gradients(network):
    model = networks.build_critic(jobs.recipe(critic=network), jobs.profile(channels=3))
    model.set_weights([np.zeros_like(weight) for weight in model.get_weights()])
    with tf.GradientTape() as tape:
        terms = losses.critic_terms(Recipe(), lambda x: model([x, tf.ones([16, 1])])[:, 0], REAL, FAKE, SHARE)
    np.testing.assert_allclose(terms.penalty, 1)
    assert all(np.isfinite(gradient).all() for gradient in tape.gradient(terms.loss, model.trainable_weights))


def test_t3_mixed_images_lie_on_the_line_and_are_spread_evenly_along_it():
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
        ("wgan-clip", 3, 0),
    ],
)
def test_t4_penalty_of_a_linear_critic(loss, norm, expected):
    terms = losses.critic_terms(Recipe(loss=loss), linear_critic(norm), REAL, FAKE, SHARE)
    assert weighted_penalty(terms) == pytest.approx(expected, abs=1e-3)


def test_t4_in_bfloat16():
    terms = losses.critic_terms(Recipe(), linear_critic(3, "mixed_bfloat16"), REAL, FAKE, SHARE)
    assert terms.gradient_norm.dtype == tf.float32
    assert weighted_penalty(terms) == pytest.approx(40, rel=0.02)


@given(st.floats(0, 5), st.floats(0, 1), st.floats(0, 20))
def test_the_critics_loss_is_the_papers_formula(norm, drift, weight):
    critic = linear_critic(norm)
    real, fake = critic(REAL).numpy(), critic(FAKE).numpy()
    terms = losses.critic_terms(Recipe(drift=drift, penalty_weight=weight), critic, REAL, FAKE, SHARE)
    np.testing.assert_allclose(
        terms.loss, fake - real + weight * (norm - 1) ** 2 + drift * real**2, rtol=1e-4, atol=1e-4
    )
    np.testing.assert_allclose(losses.generator_loss(critic, FAKE), -fake)

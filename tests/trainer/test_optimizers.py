"""What trainer/optimizers.py takes from the private parts of Keras."""

import jobs
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras import layers

from wgan.trainer import optimizers
from wgan.trainer.critics import Critics


def network():
    return tf_keras.Sequential([layers.Dense(3, input_shape=[2])])


def gradients(model, step=0):
    return [tf.random.stateless_normal(weight.shape, [step, index]) for index, weight in enumerate(model.weights)]


def test_the_fused_optimizer_takes_adams_steps():
    model = network()
    theirs = [tf.Variable(value) for value in model.get_weights()]
    fused = optimizers.build(jobs.recipe(momentum=0.5, beta2=0.8), 0.1, model)
    plain = tf_keras.optimizers.Adam(0.1, 0.5, 0.8, epsilon=1e-8)
    for step in range(5):
        fused.apply_gradients(zip(gradients(model, step), model.weights, strict=True))
        plain.apply_gradients(zip(gradients(model, step), theirs, strict=True))
    for ours, expected in zip(model.weights, theirs, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-6)


def test_keras_calls_the_fused_update_for_each_weight():
    model = network()
    optimizer = optimizers.build(jobs.recipe(), 0.1, model)
    update = tf.function(lambda: optimizer.apply_gradients(zip(gradients(model), model.weights, strict=True)))
    assert [each.type for each in update.get_concrete_function().graph.get_operations()].count("ResourceApplyAdam") == 2


def test_adams_slots_are_the_momentum_and_then_the_mean_square():
    model = network()
    optimizer = optimizers.build(jobs.recipe(momentum=0.5, beta2=0.8), 0.1, model)
    optimizer.apply_gradients(zip(gradients(model), model.weights, strict=True))
    for index, gradient in enumerate(gradients(model)):
        np.testing.assert_allclose(optimizers.slots(optimizer, index), [0.5 * gradient, 0.2 * gradient**2], rtol=1e-5)


@pytest.mark.parametrize(("name", "momentum", "count"), [("adam", 0, 2), ("rmsprop", 0, 1), ("rmsprop", 0.5, 2)])
def test_besides_its_count_of_steps_an_optimizer_has_no_variables_but_the_slots(name, momentum, count):
    optimizer = optimizers.build(jobs.recipe(optimizer=name, momentum=momentum), 0.1, network())
    slots = [slot for index in range(2) for slot in optimizers.slots(optimizer, index)]
    assert len(slots) == 2 * count
    assert set(map(id, optimizer.variables)) == set(map(id, [optimizer.iterations, *slots]))


@pytest.mark.parametrize(("critic", "most"), [("photo", 3), ("conv", 10)])
def test_a_surge_in_the_patch_critics_gradient_makes_a_step_of_at_most_three_times_the_rate(critic, most):
    model = network()
    optimizer = optimizers.build(jobs.recipe(critic=critic, momentum=0, beta2=0.99), 0.1, Critics(model))
    step = tf.function(lambda size: optimizer.apply_gradients((size * tf.ones_like(w), w) for w in model.weights))
    for _ in range(500):
        step(1.0)
    before = model.get_weights()[0]
    np.testing.assert_allclose(model.get_weights()[1], -0.1 * 500, rtol=1e-3)  # A steady gradient is not cut.
    step(1000.0)
    np.testing.assert_allclose(before - model.get_weights()[0], 0.1 * most, rtol=0.05)

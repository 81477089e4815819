import jobs
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from wgan.trainer import image_ops
from wgan.trainer.networks import build as networks

SIDES = st.integers(8, 256)


@settings(max_examples=6)
@example(8, 256, 1, "conv")
@example(256, 256, 3, "resnet")
@given(SIDES, SIDES, st.sampled_from([1, 3]), st.sampled_from(["conv", "resnet"]))
def test_networks_fit_any_size(height, width, channels, network):
    chosen, profile = jobs.recipe(generator=network, critic=network, width=2), jobs.profile(height, width, channels)
    images = networks.build("generator", chosen, profile)([tf.random.normal([2, 8]), tf.ones([2, 1])], training=True)
    assert images.shape == (2, height, width, channels)
    assert np.abs(images).max() <= 1
    assert networks.build("critic", chosen, profile)([images, tf.ones([2, 1])]).shape == (2, 1)


@settings(max_examples=4)
@example(67, 33, 3)
@given(SIDES, SIDES, st.sampled_from([1, 3]))
def test_the_residual_generator_fits_any_size(height, width, channels):
    chosen, profile = jobs.recipe("photo", generator="residual", width=2), jobs.profile(height, width, channels)
    images = networks.build("generator", chosen, profile)([tf.random.normal([2, 8]), tf.ones([2, 1])], training=True)
    assert images.shape == (2, height, width, channels)
    assert 0 < np.abs(images).max() <= 1


@pytest.mark.parametrize("network", ["conv", "resnet"])
def test_a_score_depends_on_its_own_image_and_label_alone(network):
    critic = networks.build("critic", jobs.recipe(critic=network), jobs.profile(classes=("a", "b")))
    images, labels = np.random.default_rng(0).uniform(-1, 1, (6, 8, 8, 1)), np.eye(2)[[0, 1] * 3]
    before = critic([images, labels], training=True).numpy()
    images[0], labels[1] = 5, [1, 0]
    after = critic([images, labels], training=True).numpy()
    assert (after[:2] != before[:2]).all()
    np.testing.assert_array_equal(after[2:], before[2:])


def test_the_generator_starts_at_the_datas_mean_colour():
    profile = jobs.profile(16, 16, 3).model_copy(update={"mean": (-0.7, 0.0, 0.6), "deviation": (0.1,) * 3})
    images = networks.build("generator", jobs.recipe(), profile)(
        [tf.random.stateless_normal([64, 8], [0, 0]), tf.ones([64, 1])], training=True
    )
    np.testing.assert_allclose(np.mean(images, axis=(0, 1, 2)), profile.mean, atol=0.06)


@pytest.mark.parametrize(("height", "width", "down", "right"), [(8, 8, 1, 1), (32, 16, 2, 1), (36, 64, 2, 4)])
def test_the_shifts_are_every_crop_of_the_image_with_its_edges_repeated(height, width, down, right):
    image = np.random.default_rng(0).uniform(-1, 1, (height, width, 3)).astype(np.float32)
    padded = np.pad(image, [(down, down), (right, right), (0, 0)], "edge")
    corners = np.array(list(np.ndindex(2 * down + 1, 2 * right + 1)))
    crops = [padded[top : top + height, left : left + width] for top, left in corners]
    for within in (0.01, 0.99):
        numbers = tf.constant((corners + within) / (corners[-1] + 1), tf.float32)
        np.testing.assert_array_equal(image_ops.shift(tf.stack([image] * len(crops)), numbers), crops)


def test_augmentation_passes_gradients_on():
    images, numbers = tf.random.stateless_normal([2, 8, 8, 3], [0, 0]), tf.random.stateless_uniform([2, 2], [0, 1])
    [exact], [numerical] = tf.test.compute_gradient(
        lambda x: tf.reduce_sum(image_ops.shift(x, numbers), [1, 3]), [images], 0.1
    )
    assert np.abs(exact).max() > 0.1
    np.testing.assert_allclose(exact, numerical, atol=1e-3)


def test_mirroring_flips_left_to_right():
    images = np.arange(2 * 8 * 8, dtype=np.float32).reshape(2, 8, 8, 1)
    np.testing.assert_array_equal(image_ops.mirror(images, tf.constant([0.1, 0.9])), [images[0, :, ::-1], images[1]])

"""Transparency in training and in the exported model."""

import generators
import jobs
import numpy as np
import pytest
import tensorflow as tf

from wgan.trainer import bitmaps
from wgan.trainer.state import State


def profile(hard):
    return jobs.profile(12, 10, 4).model_copy(update={"hard_edges": hard, "deviation": (40.0,) * 4})


def test_a_served_sprite_has_only_clear_black_and_opaque_pixels(tmp_path):
    folder = generators.write(tmp_path, jobs.recipe(), profile(hard=True))
    images = generators.images(folder, range(8))
    assert set(np.unique(images[..., 3])) == {0, 255}
    assert not images[images[..., 3] == 0].any()
    served = generators.loaded(folder).signatures["serving_default"](seed=tf.constant([3], tf.int64))
    np.testing.assert_array_equal(generators.decoded(served["png_bytes"][0].numpy())[..., 3], images[3, ..., 3])


@pytest.mark.parametrize("hard", [False, True])
def test_alpha_reaches_both_its_ends_and_can_still_be_learnt(hard):
    generator = State.fresh(jobs.recipe(), profile(hard), 0).generator
    with tf.GradientTape() as tape:
        alpha = generator([tf.random.stateless_normal([8, 8], [0, 0]), tf.ones([8, 1])], training=True)[..., 3]
    assert (np.min(alpha), np.max(alpha)) == pytest.approx((-1, 1), abs=1e-6)
    assert (np.abs(alpha) < 0.9).any() != hard
    assert np.any(tape.gradient(alpha, generator.trainable_weights[-1]))


def test_the_critic_sees_no_hidden_colour():
    critics = State.fresh(jobs.recipe(), profile(hard=True), 0).critics
    red, blue = (tf.constant([[[[*colour, -1.0], [0.5, 0.5, 0.5, 1.0]]]]) for colour in ((1, -1, -1), (-1, -1, 1)))
    np.testing.assert_array_equal(critics.inputs(red), critics.inputs(blue))


def test_scores_see_transparent_images_on_grey():
    pixels = np.array([[255, 0, 0, 255], [255, 0, 0, 0], [255, 0, 0, 51]], np.uint8)
    assert bitmaps.on_grey(pixels).tolist() == [[255, 0, 0], [128, 128, 128], [153, 102, 102]]


def test_two_drawings_agree_if_one_pixel_tips_over_the_edge_but_not_if_two_do():
    opaque = np.full((1, 4, 4, 4), 255, np.uint8)
    one, two = opaque.copy(), opaque.copy()
    one[0, 0, :1], two[0, 0, :2] = 0, 0
    assert [bitmaps.levels_apart(opaque, each) for each in (one, two)] == [0, 255]

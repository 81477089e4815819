import shutil
import threading

import jobs
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import ortho_group

from wgan.schemas.records.job import STATE_FILE
from wgan.trainer import data, encoder
from wgan.trainer.critics import Critics
from wgan.trainer.loop import Loop
from wgan.trainer.state import State


@seed(0)
@settings(max_examples=20, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 4), st.integers(1, 6))
def test_codes_are_white_within_their_classes(number, classes, size):
    random = np.random.default_rng(number)
    labels = np.arange(2000) % classes
    parts = [
        scale * (random.normal(size=(2000, 5)) @ random.normal(size=(5, 5)) + 3 * random.normal(size=(4, 5))[labels])
        for scale in (0.01, 100)
    ]
    components, centres = encoder.principal_components(parts, labels, classes, size)
    codes = np.concatenate(parts, axis=1) @ components - centres[labels]
    np.testing.assert_allclose(codes.T @ codes / len(codes), np.eye(size), atol=1e-6)
    for label in range(classes):
        np.testing.assert_allclose(codes[labels == label].mean(axis=0), 0, atol=0.05)


def test_identical_images_and_a_class_with_none_give_codes_of_zero():
    components, centres = encoder.principal_components([np.ones((5, 4))], np.zeros(5, int), 2, 3)
    np.testing.assert_allclose(np.ones(4) @ components - centres, 0, atol=1e-6)


def test_an_image_is_described_by_the_means_of_its_cells():
    image = np.random.default_rng(0).random((24, 40), np.float32)
    [found] = encoder.describe(tf.constant(image[None, :, :, None]), [])
    np.testing.assert_allclose(found[0], np.ravel(Image.fromarray(image).reduce((5, 3))), atol=1e-5)


def test_real_images_get_latents_that_are_spread_like_gaussian_ones(tmp_path):
    job = jobs.job(tmp_path, jobs.recipe(reconstruction=1), count=1000, classes=("a", "b"))
    images, classes = data.sample(job.train, job.profile, 1000)
    fitted = State.fresh(job.recipe, job.profile, 0, train=job.train).encoder
    first, second = (
        fitted.latents(encoder.describe(images, []), classes, tf.random.stateless_normal([1000, 8], [draw, 0])).numpy()
        for draw in (0, 1)
    )
    np.testing.assert_allclose(first.T @ first / 1000, np.eye(8), atol=0.15)
    np.testing.assert_allclose((first * second).mean(axis=0), [0.835**2] * 4 + [0] * 4, atol=0.1)


def test_alignment_undoes_a_rotation_of_the_components():
    random = np.random.default_rng(0)
    components, centres = np.linalg.qr(random.normal(size=(64, 4)))[0], random.normal(size=(2, 4))
    latents, rotation = random.normal(size=(100, 8)), ortho_group.rvs(4, random_state=0)
    latents[:, 4:] *= 10  # These do not belong to the code.
    images = tf.constant((latents[:, :4] @ components.T).reshape(-1, 8, 8, 1), tf.float32)
    turned = [components @ rotation, centres @ rotation]
    found = encoder.aligned(turned, Critics(None), tf.constant(latents), [images])
    np.testing.assert_allclose(np.concatenate(found), np.concatenate([components, centres]), atol=1e-4)


@pytest.mark.slow
def test_a_continued_generator_keeps_its_latents_when_the_collection_changes(tmp_path):
    """Two halves of an image vary by themselves. First the upper one varies more, and then the lower one."""

    def job(name, spreads, **fields):
        halves = 128 + np.random.default_rng(0).normal(size=(400, 2)) * spreads
        images = halves.clip(0, 255).astype(np.uint8).repeat(32, axis=1).reshape(-1, 8, 8, 1)
        made = jobs.job(tmp_path / name, jobs.recipe(steps=300, reconstruction=5, latent_size=4), **fields)
        return made.model_copy(update={"train": jobs.write_split(tmp_path / name / "own", images, [""] * 400)})

    first = job("first", [50, 35])
    before = jobs.train(first).state.encoder.components.numpy()
    later = job("later", [35, 50], start_from=jobs.weights_of(first))
    unaligned = State.fresh(later.recipe, later.profile, 0, train=later.train).encoder.components.numpy()
    after = Loop(later, jobs.devices(), threading.Event()).state.encoder.components.numpy()
    assert before[:, 0] @ unaligned[:, 0] < 0.3 * np.linalg.norm(before[:, 0]) * np.linalg.norm(unaligned[:, 0])
    assert ((before * after).sum(axis=0) > 0.9 * np.linalg.norm(before, axis=0) * np.linalg.norm(after, axis=0)).all()


@pytest.mark.parametrize(
    ("images", "code"), [(0, (2, 0.525)), (100, (8, 0.65)), (300, (14, 0.74)), (2300, (24, 0.9)), (10**7, (24, 0.9))]
)
def test_a_small_collection_gets_short_loose_codes(images, code):
    assert encoder.code_for(images) == pytest.approx(code, abs=0.005)


@pytest.mark.slow
def test_a_line_goes_on_when_its_codes_get_another_length(tmp_path, monkeypatch):
    first = jobs.job(tmp_path, jobs.recipe(steps=2, reconstruction=1), count=100)
    before = jobs.train(first).state
    monkeypatch.setattr(encoder, "code_for", lambda _: (3, 0.9))
    later = first.model_copy(update={"start_from": jobs.weights_of(first), "work_folder": str(tmp_path / "later")})
    shutil.copy(f"{first.work_folder}/{STATE_FILE}", later.start_from)
    after = Loop(later, jobs.devices(), threading.Event()).state
    assert (before.encoder.centres.shape[1], after.encoder.centres.shape[1]) == (4, 3)
    np.testing.assert_equal(after.generator.get_weights(), before.generator.get_weights())

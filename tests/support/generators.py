"""Real exported models, with their starting weights: making one takes seconds, and no training."""

import functools
import io
import tempfile

import jobs
import numpy as np
import tensorflow as tf
from PIL import Image

from wgan.schemas.records.job import TrainingSummary
from wgan.trainer import converters, export
from wgan.trainer.snapshot import Snapshot
from wgan.trainer.state import State

LABELS = ("../up", "007", "<b>T-shirt/top</b>", "shoes")
_FOLDER = tempfile.TemporaryDirectory()


def write(folder, recipe, profile, seed=0, backbone=None, private=None):
    state = State.fresh(recipe, profile, seed, backbone)
    # Layers that start at or near zero would hide what they are given.
    random = np.random.default_rng(seed)
    for weight in (*state.average, *state.critics.trainable_weights):
        weight.assign_add(random.normal(0, 0.05, weight.shape).astype(np.float32))
    training = TrainingSummary(recipe=recipe, profile=profile, steps=9000, total_steps=9000, seconds=1, devices="")
    export.export(
        str(folder),
        str(private or tempfile.mkdtemp(dir=_FOLDER.name)),
        state,
        Snapshot(recipe, profile, backbone),
        training,
    )
    converters.add_quick_form(str(folder))
    return str(folder)


def shared(recipe="fast", classes=LABELS, seed=0, **changes):
    """The folder of a model that tests only read. Its sides are ones that the networks must crop to."""
    return _shared(recipe, classes, seed, **changes)


@functools.cache
def _shared(recipe, classes, seed, **changes):
    changes |= {"backbone": "none"} if recipe == "photo" else {}
    profile = jobs.profile(35, 33, 3, classes) if recipe == "photo" else jobs.profile(10, 12, 3, classes)
    return write(tempfile.mkdtemp(dir=_FOLDER.name), jobs.recipe(recipe, **changes), profile, seed)


@functools.cache
def loaded(folder):
    return tf.saved_model.load(str(folder))


def images(folder, seeds, labels=None):
    """What the model's own `images` signature gives."""
    inputs = {} if labels is None else {"label": tf.constant([str(label) for label in labels])}
    return loaded(folder).signatures["images"](seed=tf.constant(list(seeds), tf.int64), **inputs)["images"].numpy()


def truncated_images(folder, seeds, labels, truncation):
    """What a conditional model's own signatures give for the seeds' latents, scaled."""
    signatures = loaded(folder).signatures
    latents = truncation * signatures["latents"](seed=tf.constant(list(seeds), tf.int64))["latent"]
    return signatures["pixels"](latent=latents, label=tf.constant(list(labels)))["images"].numpy()


def decoded(png):
    return np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))


def levels_apart(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, int) - b).max()

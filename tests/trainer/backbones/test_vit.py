"""The transformer that the photo recipe's critics see."""

import itertools

import numpy as np
import pytest
import safetensors.numpy
import seeded_backbone
import tensorflow as tf

from wgan.runtime.errors import WganError
from wgan.schemas.settings.complete import CompleteTrain
from wgan.schemas.settings.registry import BACKBONES
from wgan.trainer.backbones import vit, weights


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return seeded_backbone.vit_tiny(tmp_path_factory.mktemp("vit"))


@pytest.fixture(scope="module")
def arrays(stored):
    return safetensors.numpy.load_file(stored.path)


def as_published(arrays, images, blocks):
    """The paper's network at 224 pixels, with nothing folded, exact GELU, and attention that passes no gradient."""

    def norm(x, name=None):
        mean, variance = tf.nn.moments(x, [2], keepdims=True)
        x = (x - mean) / tf.sqrt(variance + 1e-6)
        return x * arrays[f"{name}.weight"] + arrays[f"{name}.bias"] if name else x

    def dense(x, name):
        return x @ arrays[f"{name}.weight"].T + arrays[f"{name}.bias"]

    patches = tf.nn.conv2d(images, arrays["patch_embed.proj.weight"].transpose(2, 3, 1, 0), 16, "VALID")
    x = tf.reshape(patches + arrays["patch_embed.proj.bias"], [-1, 196, 192])
    x = tf.concat([np.repeat(arrays["cls_token"], len(images), 0), x], 1) + arrays["pos_embed"]
    for block in (f"blocks.{number}" for number in range(blocks)):
        parts = tf.reshape(dense(norm(x, f"{block}.norm1"), f"{block}.attn.qkv"), [-1, 197, 3, 3, 64])
        query, key, value = tf.unstack(parts, axis=2)
        attention = tf.stop_gradient(tf.nn.softmax(tf.einsum("nihc,njhc->nhij", query, key) / 8))
        x += dense(tf.reshape(tf.einsum("nhij,njhc->nihc", attention, value), [-1, 197, 192]), f"{block}.attn.proj")
        x += dense(tf.nn.gelu(dense(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1")), f"{block}.mlp.fc2")
    return tf.reshape(norm(x)[:, 1:], [-1, 14, 14, 192])


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_the_tokens_and_their_gradient_are_those_of_the_published_network(arrays):
    images = tf.random.stateless_uniform([2, 224, 224, 3], [0, 0], -1, 1)
    direction = tf.random.stateless_normal([2, 14, 14, 192], [0, 1])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(images)
        _, found = itertools.islice(vit.for_critics(arrays, images, (224, 224), "float32"), 2)
        expected = as_published(arrays, images, 4)
    # What is left comes from the quicker GELU.
    assert relative_error(found, expected) < 0.02
    assert relative_error(*(tape.gradient(each, images, direction) for each in (found, expected))) < 0.04


def test_a_small_image_is_seen_as_if_each_of_its_patches_were_enlarged(arrays):
    small = tf.random.stateless_uniform([1, 8, 12, 3], [0, 0], -1, 1)
    rows = [
        [tf.image.resize(patch, [16, 16], "bicubic") for patch in tf.split(row, 3, 2)] for row in tf.split(small, 2, 1)
    ]
    large = tf.concat([tf.concat(row, 2) for row in rows], 1)
    found, expected = (next(vit.for_critics(arrays, each, (32, 48), "float32")) for each in (small, large))
    assert found.shape == (1, 2, 3, 192)
    assert relative_error(found, expected) < 1e-2


def test_a_file_of_weights_is_for_the_recipes_backbone_and_the_error_names_the_one_it_holds(stored, monkeypatch):
    monkeypatch.setitem(BACKBONES, "vit-tiny", BACKBONES["vit-tiny"]._replace(sha256=stored.sha256))
    assert weights.fetch_backbone(CompleteTrain(recipe="photo", backbone_weights=stored.path)) == stored
    with pytest.raises(WganError, match=r"not resnet18: set train\.backbone to vit-tiny"):
        weights.fetch_backbone(CompleteTrain(recipe="photo", backbone="resnet18", backbone_weights=stored.path))

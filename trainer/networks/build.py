"""Builds the networks that a recipe names."""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
import tf_keras
from tf_keras import layers

from wgan.schemas.records.job import DataProfile
from wgan.schemas.settings import registry
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer import image_ops
from wgan.trainer.networks import custom, photo


def build(role: str, recipe: Recipe, profile: DataProfile) -> tf_keras.Model:
    """Builds the "generator" or the "critic"."""
    name = getattr(recipe, role)
    family = importlib.import_module(registry.NETWORKS[name]) if name in registry.NETWORKS else custom
    shape = [recipe.latent_size] if role == "generator" else profile.shape.dims
    network = getattr(family, role)
    if role == "generator" and profile.shape.channels == 4:
        network = functools.partial(_with_clean_edges, network)
    return _model(network, recipe, profile, shape)


def feature_critics(recipe: Recipe, profile: DataProfile, shapes: Sequence[Sequence[int]]) -> list[tf_keras.Model]:
    """Builds a critic for each stage of a backbone, whose outputs have these shapes."""
    network = photo.token_critic if recipe.backbone == "vit-tiny" else photo.feature_critic
    return [_model(network, recipe, profile, shape) for shape in shapes]


def _with_clean_edges(generator: Callable[..., Any], recipe: Recipe, profile: DataProfile, *inputs: Any) -> Any:
    images = generator(recipe, profile, *inputs)
    if images.shape[1:] != profile.shape.dims:
        return images  # The check of the networks says what is wrong with it.
    return layers.Lambda(lambda x: image_ops.snapped(x, profile.hard_edges), dtype="float32")(images)


def _model(network: Callable[..., Any], recipe: Recipe, profile: DataProfile, shape: Sequence[int]) -> tf_keras.Model:
    inputs = [layers.Input(shape), layers.Input([max(1, len(profile.classes))])]
    model = tf_keras.Model(inputs, network(recipe, profile, *inputs))
    # Batch norm must span the global batch. A lone replica keeps the faster fused kernel.
    if tf.distribute.get_strategy().num_replicas_in_sync > 1:
        for part in model.submodules:
            if isinstance(part, layers.BatchNormalization):
                part.synchronized, part.fused = True, False
    return model

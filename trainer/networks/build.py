"""Builds the networks that a recipe names."""

import importlib
from types import ModuleType

import tensorflow as tf
import tf_keras
from tf_keras import layers

from wgan.schemas.records.job import DataProfile
from wgan.schemas.settings import registry
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer.networks import custom


def build_generator(recipe: Recipe, profile: DataProfile) -> tf_keras.Model:
    inputs = [layers.Input([recipe.latent_size]), layers.Input([max(1, len(profile.classes))])]
    return _synchronised(tf_keras.Model(inputs, _family(recipe.generator).generator(recipe, profile, *inputs)))


def build_critic(recipe: Recipe, profile: DataProfile) -> tf_keras.Model:
    inputs = [layers.Input(profile.shape.dims), layers.Input([max(1, len(profile.classes))])]
    return _synchronised(tf_keras.Model(inputs, _family(recipe.critic).critic(recipe, profile, *inputs)))


def _family(name: str) -> ModuleType:
    return importlib.import_module(registry.NETWORKS[name]) if name in registry.NETWORKS else custom


def _synchronised(model: tf_keras.Model) -> tf_keras.Model:
    """Makes batch norm span the global batch. A lone replica keeps the faster fused kernel."""
    if tf.distribute.get_strategy().num_replicas_in_sync > 1:
        for part in model.submodules:
            if isinstance(part, layers.BatchNormalization):
                part.synchronized, part.fused = True, False
    return model

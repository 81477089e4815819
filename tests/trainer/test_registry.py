"""A loss, a network family and a feature network each take one file and one entry in the registry."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PLUGINS = """
import tensorflow as tf
from tf_keras import layers
from wgan.trainer.losses import WassersteinLoss

class ConstantPenalty(WassersteinLoss):
    def penalty(self, gradient_norm):
        return 0 * gradient_norm + 7

def generator(recipe, profile, latent, label):
    return layers.Reshape(profile.shape.dims)(layers.Dense(64, "tanh", name="mine")(latent))

def critic(recipe, profile, images, label):
    return layers.Dense(1)(layers.Flatten()(images))

def features(weights, pixels):
    return tf.reduce_mean(pixels, axis=(1, 2))
"""
PROGRAM = """
from wgan.schemas.settings import registry
registry.LOSSES["constant"] = registry.Loss("plugins:ConstantPenalty", ("penalty_weight",), {}, (0, 2))
registry.NETWORKS["dense"] = "plugins"
registry.BACKBONES["colour"] = registry.Backbone("plugins", "FD-Colour")

import json, pathlib, jobs, numpy as np
from wgan.schemas.records.verdict import distance_name
from wgan.schemas.settings.complete import CompleteTrain
from wgan.schemas.settings.loading import load_settings
from wgan.trainer.backbones import extractor, weights

chosen = ["train.loss=constant", "train.generator=dense", "train.critic=dense", "evaluate.features=colour"]
settings = load_settings(None, ["data.source=unused", "train.steps=1", *chosen])
recipe = CompleteTrain(**settings.train.model_dump(exclude_unset=True)).resolved
state = jobs.train(jobs.job(pathlib.Path.cwd(), recipe)).state
extract = extractor.Extractor(weights.fetch(settings.evaluate))
print(state.generator.layers[1].name, json.load(open("work/log.jsonl"))["penalty"])
print(distance_name(extract.name), extract(np.full((1, 8, 8, 1), 9, np.uint8)).tolist())
"""


@pytest.mark.slow
def test_what_is_registered_can_be_set_trained_and_scored_with(tmp_path):
    (tmp_path / "plugins.py").write_text(PLUGINS)
    path = os.pathsep.join([str(Path(__file__).parents[1] / "support"), os.environ.get("PYTHONPATH", "")])
    command, environment = [sys.executable, "-c", PROGRAM], os.environ | {"PYTHONPATH": path}
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert printed.splitlines() == ["mine 7.0", "FD-Colour [[9.0, 9.0, 9.0]]"]

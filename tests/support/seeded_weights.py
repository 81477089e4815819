"""Weights made from a seed, for the layers that tests/trainer/backbones/data/inception.json lists."""

import numpy as np


def images():
    return np.random.RandomState(1).randint(256, size=(2, 40, 52, 3)).astype(np.uint8)


def inception(shapes):
    random, weights = np.random.RandomState(0), {}
    for name, shape in shapes.items():
        weights[f"{name}.conv.weight"] = random.standard_normal(shape) * np.sqrt(2 / np.prod(shape[1:]))
        for part in ("weight", "running_var"):
            weights[f"{name}.bn.{part}"] = random.uniform(0.8, 1.2, shape[0])
        for part in ("bias", "running_mean"):
            weights[f"{name}.bn.{part}"] = random.uniform(-0.1, 0.1, shape[0])
    return {name: value.astype(np.float32) for name, value in weights.items()}

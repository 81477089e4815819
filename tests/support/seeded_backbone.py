"""A backbone whose weights are made from a seed, so that tests of the photo recipe need no download."""

import numpy as np
import safetensors.numpy

from wgan.runtime import files
from wgan.schemas.records.job import Weights


def resnet18(folder):
    """Writes the first three stages, which the feature critics see, and returns them as a job's backbone."""
    shapes = {("conv1", "bn1"): (64, 3, 7, 7)}
    for stage, (before, after) in enumerate([(64, 64), (64, 128), (128, 256)], 1):
        for block, layer in np.ndindex(2, 2):
            name, inputs = f"layer{stage}.{block}", after if block or layer else before
            shapes[f"{name}.conv{layer + 1}", f"{name}.bn{layer + 1}"] = (after, inputs, 3, 3)
        if before != after:
            shapes[f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1"] = (after, before, 1, 1)
    random, weights = np.random.RandomState(0), {}
    for (convolution, norm), shape in shapes.items():
        weights[f"{convolution}.weight"] = random.standard_normal(shape) * np.sqrt(1.5 / np.prod(shape[1:]))
        weights |= {f"{norm}.{part}": np.ones(shape[0]) for part in ("weight", "running_var")}
        weights |= {f"{norm}.{part}": np.zeros(shape[0]) for part in ("bias", "running_mean")}
    return _saved(weights, folder, "resnet18")


def vit_tiny(folder):
    """Writes the eight blocks whose tokens the critics see, and returns them as a job's backbone."""
    layers = {"attn.qkv": (576, 192), "attn.proj": (192, 192), "mlp.fc1": (768, 192), "mlp.fc2": (192, 768)}
    shapes = {f"blocks.{number}.{name}": shape for number in range(8) for name, shape in layers.items()}
    random = np.random.RandomState(0)
    weights = {"cls_token": random.standard_normal((1, 1, 192)), "pos_embed": random.standard_normal((1, 197, 192))}
    for name, shape in (shapes | {"patch_embed.proj": (192, 3, 16, 16)}).items():
        weights[f"{name}.weight"] = random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        weights[f"{name}.bias"] = 0.1 * random.standard_normal(shape[0])
    for norm in (f"blocks.{number}.norm{place}" for number in range(8) for place in (1, 2)):
        weights |= {f"{norm}.weight": random.uniform(0.5, 1.5, 192), f"{norm}.bias": 0.1 * random.standard_normal(192)}
    return _saved(weights, folder, "vit-tiny")


def _saved(weights, folder, network):
    path = f"{folder}/{network}.safetensors"
    safetensors.numpy.save_file({name: value.astype(np.float32) for name, value in weights.items()}, path)
    return Weights(network=network, path=path, sha256=files.sha256(path))

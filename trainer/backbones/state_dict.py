"""Reads a feature network's weights, which are named and laid out as PyTorch has them."""

import contextlib
import hashlib
from collections.abc import Iterator, Mapping

import numpy as np
import safetensors.numpy

from wgan.runtime import files
from wgan.runtime.errors import WganError, describe
from wgan.schemas.records.job import Weights
from wgan.schemas.settings.registry import BACKBONES
from wgan.trainer.backbones import torch_file

StateDict = Mapping[str, np.ndarray]


@contextlib.contextmanager
def loaded(weights: Weights) -> Iterator[StateDict]:
    """Yields the arrays. If the block finds one missing or misshapen, the error names the file."""
    load = torch_file.load if BACKBONES[weights.network].url.endswith(".pth") else safetensors.numpy.load
    content = files.read(weights.path) if weights.path else b""
    if weights.sha256 and hashlib.sha256(content).hexdigest() != weights.sha256:
        raise WganError(f"{weights.path} has changed since it was checked: remove or restore it, and run again.")
    try:
        yield load(content) if weights.path else {}
    except (ValueError, KeyError, safetensors.SafetensorError) as error:
        raise WganError(f"{weights.path} does not hold {weights.network} weights ({describe(error)}).") from error


def fold(weights: StateDict, convolution: str, norm: str, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """Folds a batch norm into the convolution before it. Returns the kernel [H, W, in, out] and the bias [out]."""
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"].astype(np.float64) + epsilon)
    kernel = weights[f"{convolution}.weight"].transpose(2, 3, 1, 0) * scale
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    return kernel.astype(np.float32), bias.astype(np.float32)

"""Turns a PyTorch convolution and the batch norm after it into one TensorFlow kernel and bias."""

from collections.abc import Mapping

import numpy as np

StateDict = Mapping[str, np.ndarray]


def fold(weights: StateDict, convolution: str, norm: str, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """Float32 kernel [H, W, in, out] and bias [out]."""
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"].astype(np.float64) + epsilon)
    kernel = weights[f"{convolution}.weight"].transpose(2, 3, 1, 0) * scale
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    return kernel.astype(np.float32), bias.astype(np.float32)

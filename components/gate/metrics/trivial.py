"""The generator that a first model must beat: the mean image plus Gaussian amounts of 8 principal components."""

import numpy as np

COMPONENTS = 8
FITTED_ON = 1000


def images(training: np.ndarray, count: int) -> np.ndarray:
    """`count` uint8 images like `training` [N, H, W, C]."""
    flat = training[:FITTED_ON].reshape(min(len(training), FITTED_ON), -1).astype(np.float32)
    mean = flat.mean(axis=0)
    _, strengths, directions = np.linalg.svd(flat - mean, full_matrices=False)
    basis = (strengths[:, None] * directions)[:COMPONENTS] / np.sqrt(len(flat))
    drawn = mean + np.random.default_rng(0).standard_normal((count, len(basis))) @ basis
    return np.rint(drawn).clip(0, 255).astype(np.uint8).reshape(count, *training.shape[1:])

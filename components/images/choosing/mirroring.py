"""Tests whether a collection's images are as likely either way round, so that their mirror images may be trained on.

Each image gives a histogram of its edges' orientations (Dalal and Triggs 2005), less that of its mirror image. If both
are equally likely, each such difference is as likely as its negative, so the products of pairs sum to 0 on average.
That sum, over its standard error, is a standard normal score. Letters and hands score far higher.
"""

from collections.abc import Sequence

import numpy as np

from wgan.components.images.reading.choices import Choice
from wgan.trainer import transparency

CELLS, ORIENTATIONS = 4, 8
MIN_IMAGES = 100
MAX_SCORE = 2.0  # It is low, because mirroring letters does more harm than failing to mirror flowers.


def choose(images: np.ndarray, labels: Sequence[str]) -> Choice:
    """Chooses train.mirror for a sample, uint8 [N, 32, 32, C]. Each class must be as likely either way round too."""
    if len(images) < MIN_IMAGES:
        return Choice(False, "too few images to tell whether left and right matter; if they do not, turn it on")
    odd = _edges(images) - _edges(images[:, :, ::-1])
    odd /= np.linalg.norm(odd, axis=1, keepdims=True) + 1e-3
    products, classes = np.triu(odd @ odd.T, 1), np.array(labels)
    if max(_score(products), _score(products[classes[:, None] == classes])) > MAX_SCORE:
        return Choice(False, "the images tend to face one way, so left and right may matter")
    return Choice(True, "the images are as likely either way round; turn it off if they hold small text")


def _score(products: np.ndarray) -> float:
    return float(products.sum() / (np.linalg.norm(products) + 1e-6))


def _edges(images: np.ndarray) -> np.ndarray:
    """Returns the strength of each orientation in each cell of a grid, as rows of length 1."""
    down, right = np.gradient(transparency.on_grey(images).astype(np.float32), axis=(1, 2))
    strength, angle = np.hypot(down, right)[..., None], np.arctan2(down, right)[..., None]
    likeness = np.cos(2 * (angle - np.linspace(0, np.pi, ORIENTATIONS, endpoint=False, dtype=np.float32)))
    count, side = len(images), images.shape[1] // CELLS
    by_cell = (strength * np.square(likeness.clip(0))).reshape(count, CELLS, side, CELLS, side, -1, ORIENTATIONS)
    rows = np.sqrt(by_cell.mean(axis=(2, 4, 5))).reshape(count, -1)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)

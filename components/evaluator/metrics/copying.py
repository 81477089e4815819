"""Detects copies of training images, in pixel space.

An image's ratio is d_1 / d_10: its distance to the nearest training image over that to the tenth nearest. This is the
nearest-neighbour distance ratio (Lowe 2004). Plain distance would take blur for copying, since a blurred image is
nearer to every training image.

Training mirrors and shifts its images, so the search includes their mirror images, and d_1 is taken at the best shift.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wgan.components.evaluator.metrics.distances import squared_distances
from wgan.components.example_gen.packs import scaled
from wgan.trainer import augment

NEIGHBOURS = 10
HELD_OUT_QUANTILE = 0.01
FIXED_THRESHOLD = 1 / 3  # For when too few images are held out to take a quantile.
_QUERY_BLOCK = 2048


class Neighbours(NamedTuple):
    ratio: np.ndarray  # [N], from 0 for an exact copy up to 1.
    nearest: np.ndarray  # uint8 [N, H, W, C]: each image's nearest training image, or its mirror image.


def neighbours(images: np.ndarray, training: Iterable[np.ndarray]) -> Neighbours:
    """Finds the nearest training images to uint8 `images` [N, H, W, C], in one pass over the training batches."""
    queries = _flat(images)
    best, nearest = np.full((len(images), NEIGHBOURS), np.inf, np.float32), np.zeros_like(images)
    for batch in (side for each in training for side in (each, each[:, :, ::-1])):
        for place, squared in squared_distances(queries, _flat(batch), _QUERY_BLOCK):
            least = squared.min(axis=1)
            closer = np.flatnonzero(least < best[place, 0])
            nearest[place.start + closer] = batch[squared[closer].argmin(axis=1)]
            rows = np.flatnonzero(least < best[place, -1])
            merged = np.concatenate([best[place.start + rows], squared[rows]], axis=1)
            best[place.start + rows] = np.sort(np.partition(merged, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS], axis=1)
    distances = np.sqrt(best)
    farthest = np.where(np.isfinite(distances), distances, 0).max(axis=1)
    return Neighbours(_distance_at_best_shift(images, nearest) / np.maximum(farthest, 1e-6), nearest)


def excess(generated: np.ndarray, held_out: np.ndarray | None) -> float:
    """Copying = P(generated ratio <= q) - 0.01, where q is the 1% quantile of the held-out images' ratios."""
    threshold = FIXED_THRESHOLD if held_out is None else np.quantile(held_out, HELD_OUT_QUANTILE)
    return float((generated <= threshold).mean() - HELD_OUT_QUANTILE)


def _distance_at_best_shift(images: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The least distance [N] within each pair, over all the shifts that augmentation makes."""
    _, height, width, _ = images.shape
    rows, columns, queries = augment.reach(height), augment.reach(width), _flat(images)
    padded = np.pad(others, [(0, 0), (rows, rows), (columns, columns), (0, 0)], "edge")
    shifted = (padded[:, y : y + height, x : x + width] for y, x in np.ndindex(2 * rows + 1, 2 * columns + 1))
    return np.min([np.linalg.norm(queries - _flat(each), axis=1) for each in shifted], axis=0)


def _flat(images: np.ndarray) -> np.ndarray:
    return scaled(images).reshape(len(images), -1)

"""Detects copies of training images, in pixel space.

An image's ratio is d_1 / d_10: its distance to the nearest training image over that to the tenth nearest. This is the
nearest-neighbour distance ratio (Lowe 2004). Plain distance would take blur for copying, since a blurred image is
nearer to every training image.

Training mirrors and shifts its images, so the search includes their mirror images, and d_1 is taken at the best shift.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from wgan.components.evaluator.metrics.distances import squared_distances
from wgan.components.example_gen.packs import scaled
from wgan.trainer import augment

NEIGHBOURS = 10
HELD_OUT_QUANTILE = 0.01
FIXED_THRESHOLD = 1 / 3  # For when too few images are held out to take a quantile.
_QUERY_BLOCK = 512


class Neighbours(NamedTuple):
    ratio: np.ndarray  # [N], from 0 for an exact copy up to 1.
    nearest: np.ndarray  # uint8 [N, H, W, C]: each image's nearest training image, or its mirror image.


def neighbours(images: np.ndarray, training: Iterable[np.ndarray]) -> Neighbours:
    """Finds the nearest training images to uint8 `images` [N, H, W, C], in one pass over the training batches."""
    queries = _even_and_odd(images)
    best, nearest = np.full((len(images), NEIGHBOURS), np.inf, np.float32), np.zeros_like(images)
    for batch in training:
        for place, targets, squared in _distances_with_mirror_images(queries, batch):
            least = squared.min(axis=1)
            closer = np.flatnonzero(least < best[place, 0])
            nearest[place.start + closer] = targets[squared[closer].argmin(axis=1)]
            rows = np.flatnonzero(least < best[place, -1])
            merged = np.concatenate([best[place.start + rows], squared[rows]], axis=1)
            best[place.start + rows] = np.sort(np.partition(merged, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS], axis=1)
    distances = np.sqrt(best.clip(0))
    farthest = np.where(np.isfinite(distances), distances, 0).max(axis=1)
    return Neighbours(_distance_at_best_shift(images, nearest) / np.maximum(farthest, 1e-6), nearest)


def excess(generated: np.ndarray, held_out: np.ndarray | None) -> float:
    """Copying = P(generated ratio <= q) - 0.01, where q is the 1% quantile of the held-out images' ratios."""
    threshold = FIXED_THRESHOLD if held_out is None else np.quantile(held_out, HELD_OUT_QUANTILE)
    return float((generated <= threshold).mean() - HELD_OUT_QUANTILE)


def _even_and_odd(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rotates images into two sets of rows, each half as long: what mirroring keeps, and what it negates."""
    x, half = scaled(images), images.shape[2] // 2
    left, middle, right = x[:, :, :half], x[:, :, half : x.shape[2] - half], x[:, :, ::-1][:, :, :half]
    even, odd = np.concatenate([(left + right) * 0.5**0.5, middle], axis=2), (left - right) * 0.5**0.5
    return even.reshape(len(x), -1), odd.reshape(len(x), -1)


def _distances_with_mirror_images(
    queries: tuple[np.ndarray, np.ndarray], batch: np.ndarray
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """For each block of queries, yields its place, the batch and the squared distances; then the same, mirrored.

    The two differ only in the sign of the odd parts' product, so both together cost what one would.
    """
    (query_even, query_odd), (even, odd) = queries, _even_and_odd(batch)
    for place, shared in squared_distances(query_even, even, _QUERY_BLOCK):
        shared += np.square(odd).sum(axis=1)
        shared += np.square(query_odd[place]).sum(axis=1, keepdims=True)
        product = query_odd[place] @ (2 * odd).T
        yield place, batch, shared - product
        yield place, batch[:, :, ::-1], shared + product


def _distance_at_best_shift(images: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The least distance [N] within each pair, over all the shifts that augmentation makes."""
    _, height, width, _ = images.shape
    rows, columns, queries = augment.reach(height), augment.reach(width), _flat(images)
    padded = np.pad(others, [(0, 0), (rows, rows), (columns, columns), (0, 0)], "edge")
    shifted = (padded[:, y : y + height, x : x + width] for y, x in np.ndindex(2 * rows + 1, 2 * columns + 1))
    return np.min([np.linalg.norm(queries - _flat(each), axis=1) for each in shifted], axis=0)


def _flat(images: np.ndarray) -> np.ndarray:
    return scaled(images).reshape(len(images), -1)

"""Chooses the images that a report shows."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wgan.components.gate.image_streams import RealImages
from wgan.components.gate.metrics.copying import Limit, Neighbours
from wgan.schemas.shape import Shape
from wgan.trainer.exported import ExportedModel

PAIRS = 12
CLASSES = 100
ROW_IMAGES, ROW_PIXELS = 8, 512


class Pair(NamedTuple):
    """One of the candidate's images, and the training image that it is most like. Both are uint8 [H, W, C]."""

    generated: np.ndarray
    nearest: np.ndarray
    label: str
    ratio: float


class ReportImages(NamedTuple):
    """The arrays are uint8 [N, H, W, C]."""

    real: np.ndarray
    candidate: np.ndarray
    champion: np.ndarray | None
    closest: list[Pair]
    copy_limit: float  # A pair with a ratio up to this counts as a near copy.
    by_class: dict[str, np.ndarray]  # A few of the candidate's images for each of its first classes,
    champion_by_class: dict[str, np.ndarray]  # and the champion's from the same seeds.


class Searched(NamedTuple):
    """Generated images, of which the first have been searched for among the training images."""

    seeds: np.ndarray
    labels: np.ndarray
    near: Neighbours

    def copies(self, limit: Limit) -> np.ndarray:
        """Returns the seeds of the near copies."""
        return self.seeds[np.flatnonzero(limit.copies(self.near))]


def class_rows(model: ExportedModel, of_classes: Searched, left_out: np.ndarray, shape: Shape) -> dict[str, np.ndarray]:
    """Draws the first seeds of each class that the model has, but for those that are `left_out`."""
    length, rows = max(1, min(ROW_IMAGES, ROW_PIXELS // max(shape.height, shape.width))), {}
    for label in model.classes[:CLASSES]:
        if label in of_classes.labels:
            seeds = np.setdiff1d(of_classes.seeds[of_classes.labels == label], left_out)[:length]
            rows[label] = (
                model.images(seeds, [label] * len(seeds)) if len(seeds) else np.empty((0, *shape.dims), np.uint8)
            )
    return rows


def closest_pairs(model: ExportedModel, data: RealImages, searched: Sequence[Searched], limit: Limit) -> list[Pair]:
    """Returns the closest pair of each class, or the closest of all in a model without classes. They are full size."""
    columns = (
        (near.ratios(limit.least_reach), near.nearest, near.mirrored, seeds, labels) for seeds, labels, near in searched
    )
    found = (row for each in columns for row in zip(*each, strict=False))
    closest: dict[object, tuple[float, int, bool, int, str]] = {}
    for ratio, place, mirrored, seed, label in sorted(found):
        closest.setdefault(label if model.classes else seed, (ratio, place, mirrored, seed, label))
    chosen = list(closest.values())[:PAIRS]
    places, stream = {place for _, place, *_ in chosen}, (image for images, _ in data.train() for image in images)
    real = {place: image for place, image in enumerate(itertools.islice(stream, max(places) + 1)) if place in places}
    pairs = []
    for ratio, place, mirrored, seed, label in chosen:
        [generated] = model.images(np.array([seed]), [label])
        pairs.append(
            Pair(generated, real[place][:, ::-1] if mirrored else real[place], label if model.classes else "", ratio)
        )
    return pairs

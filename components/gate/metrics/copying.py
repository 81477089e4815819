"""Detects copies and likenesses of training images, by the distance between their descriptions.

An image's ratio is d_1 / d_30: its distance to the nearest training image over that to the thirtieth nearest. This is
the nearest-neighbour distance ratio (Lowe 2004). Plain distance would take a plain image for a copy, since it is nearer
to every training image.

Many shots of one scene would fill the thirty places, and so hide its likenesses. So d_30, the image's reach, counts as
no less than is usual among the collection's real images.

Training mirrors and shifts its images, so the search includes their mirror images, and d_1 is taken at the best shift.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from wgan.components.gate.metrics.distances import squared_distances
from wgan.components.images import similarity
from wgan.components.images.similarity import description
from wgan.schemas.records.verdict import Estimate

NEIGHBOURS = 30
LEAST_REACH = 0.7  # Among photos, about 3% of real images have a shorter one.
REFERENCES = 1000  # The real images that set the limit. If fewer are held out, training images make up the number.
LIKENESS_RATIO = 0.65  # From model-labelled pairs of clothing photos: see docs/gate.md.
NEAR_SHARE = 0.03  # Among simple images all ratios are low, so the limit takes in at most this share of the real ones.
TWIN_POWER = 4
MAX_TWIN_RATIO = 0.4
_QUERY_BLOCK = 512


class Neighbours(NamedTuple):
    distance: np.ndarray  # [N]: d_1, as a share of `typical`.
    reach: np.ndarray  # [N]: d_30, likewise.
    typical: np.ndarray  # [N]: the root mean square distance to all the training images.
    nearest: np.ndarray  # [N]: the place of each image's nearest training image among all the batches.
    mirrored: np.ndarray  # bool [N]: whether it is that image's mirror image that is nearest.

    def part(self, rows: slice | np.ndarray) -> "Neighbours":
        return Neighbours(*(each[rows] for each in self))

    def ratios(self, least_reach: float) -> np.ndarray:
        """[N], from 0 for an exact copy up to 1."""
        return self.distance / np.maximum(self.reach, least_reach)


class Limit(NamedTuple):
    """What counts as a near copy in one collection."""

    ratio: float
    least_reach: float
    real_ratios: np.ndarray  # Of the real images that set it, but for those with a twin.

    @classmethod
    def of(cls, *real: Neighbours) -> "Limit":
        """`real` are held-out images, and training images that were left out of their own search.

        Simple images crowd together without being repeats, so the least reach is at most the square of the real images'
        median reach. Repeats only lower a median, so the highest of the sets' medians is used.
        """
        least_reach = min(LEAST_REACH, max(float(np.median(each.reach)) for each in real if len(each.reach)) ** 2)
        ratios = _without_twins([each.ratios(least_reach) for each in real])
        return cls(min(LIKENESS_RATIO, float(np.quantile(ratios, NEAR_SHARE, method="lower"))), least_reach, ratios)

    def copies(self, near: Neighbours) -> np.ndarray:
        """Says which images are near copies."""
        return near.ratios(self.least_reach) <= self.ratio

    def excess(self, generated: Neighbours) -> Estimate:
        """Copying = the share of near copies among generated images - that among real ones.

        The standard error is that of a difference of two shares, if the model does not copy.
        """
        ours, theirs = self.copies(generated), self.real_ratios <= self.ratio
        variance = np.concatenate([ours, theirs]).var() * (1 / len(ours) + 1 / len(theirs))
        return Estimate(value=ours.mean() - theirs.mean(), error=np.sqrt(variance))

    def for_class(self, own: Neighbours) -> "Limit":
        """Takes a class's `own` training images as the real ones, unless twins leave too few of them."""
        ratios = own.ratios(self.least_reach)
        usable = ratios[~np.isnan(ratios)]
        return self._replace(real_ratios=usable) if 2 * len(usable) > len(ratios) else self

    def pictures(self, images: np.ndarray, near: Neighbours) -> int:
        """Counts the different pictures among a few training images. Likenesses of each other count as one."""
        from scipy.sparse.csgraph import connected_components

        described, radius = description(images), self.ratio * np.maximum(near.reach, self.least_reach) * near.typical
        alike = np.zeros((len(images), len(images)), bool)
        for place, _, squared in _distances_with_mirror_images(_even_and_odd(described), described):
            alike[place] |= squared <= np.square(radius)[place, None]
        return int(connected_components(alike, directed=False)[0])


WIDEST_LIMIT = Limit(LIKENESS_RATIO, LEAST_REACH, np.empty(0))  # No collection's own limit takes in more images.


def neighbours(images: np.ndarray, training: Iterable[np.ndarray], own: int = 0) -> Neighbours:
    """Finds the nearest training images to uint8 `images` [N, H, W, C], in one pass over the training batches.

    The first `own` images are training images. Each is left out of its own search, so it stands for an unseen image.
    One that has a twin among the others cannot, and its distance is NaN.
    """
    numbers = {image.tobytes(): row for row, image in enumerate(images[:own])}  # Equal images share a number.
    number_of_query = np.full(len(images), -2)
    number_of_query[:own] = [numbers[image.tobytes()] for image in images[:own]]
    own_thumbnails, thumbnails = similarity.thumbnails(images[:own]) if own else None, []
    images = description(images)
    queries = _even_and_odd(images)
    best, nearest = np.full((len(images), NEIGHBOURS), np.inf, np.float32), np.zeros_like(images)
    index, mirrored, seen = np.zeros(len(images), int), np.zeros(len(images), bool), 0
    total = np.zeros(len(images))
    for batch in training:
        number_of_target = np.array([numbers.get(image.tobytes(), -1) for image in batch])
        if own:
            thumbnails.append(similarity.thumbnails(batch))
        batch = description(batch)
        for place, targets, squared in _distances_with_mirror_images(queries, batch):
            total[place] += squared.sum(axis=1)
            if place.start < own:
                squared[number_of_query[place, None] == number_of_target] = np.inf
            least = squared.min(axis=1)
            closer = np.flatnonzero(least < best[place, 0])
            winners, found = squared[closer].argmin(axis=1), place.start + closer
            nearest[found], index[found], mirrored[found] = targets[winners], seen + winners, targets is not batch
            rows = np.flatnonzero(least < best[place, -1])
            merged = np.concatenate([best[place.start + rows], squared[rows]], axis=1)
            best[place.start + rows] = np.sort(np.partition(merged, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS], axis=1)
        seen += len(batch)
    distances = np.sqrt(best.clip(0))
    reach = np.where(np.isfinite(distances), distances, 0).max(axis=1).clip(1e-6)
    distance = _distance_at_best_shift(images, nearest)
    if own_thumbnails is not None:
        distance[_having_twins(own_thumbnails, np.concatenate(thumbnails))] = np.nan
    typical = np.sqrt(total.clip(1e-6) / (2 * seen))
    return Neighbours(distance / typical, reach / typical, typical, index, mirrored)


def _having_twins(own: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Returns the places of the thumbnails that have a twin besides themselves, by the test that splits the images."""
    rows, found = similarity.twin_pairs(own, training, similarity.tolerance(training))
    return rows[(own[rows] != training[found]).any(axis=1)]


def _without_twins(real: list[np.ndarray]) -> np.ndarray:
    """A real image with a twin among the training images has the ratio of a copy, so it is no reference.

    Some twins escape the split's test, so an image also counts as one if its ratio is under 0.4, and under the median
    to the power of 4. That second bound is for simple images, whose ratios are all low: in k dimensions ratio^k follows
    Beta(1, 29), so for any k, 1 in 100,000 is under it. Twins only lower a median, so the highest of the sets' medians
    is used.
    """
    real = [ratios[~np.isnan(ratios)] for ratios in real]
    median = max(np.median(ratios) for ratios in real if len(ratios))
    reference = np.concatenate(real)
    return reference[reference >= min(MAX_TWIN_RATIO, median**TWIN_POWER)]


def _even_and_odd(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rotates descriptions into two sets of rows, each half as long: what mirroring keeps, and what it negates."""
    half = x.shape[2] // 2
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


def _distance_at_best_shift(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The least distance [N] within each pair, over shifts of up to a cell, which is as far as augmentation moves."""
    _, height, width, _ = ours.shape
    padded = np.pad(theirs, [(0, 0), (1, 1), (1, 1), (0, 0)], "edge")
    differences = (padded[:, y : y + height, x : x + width] - ours for y, x in np.ndindex(3, 3))
    return np.sqrt(np.min([np.einsum("nhwc,nhwc->n", each, each) for each in differences], axis=0))

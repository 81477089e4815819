"""Decides which images are held out, so that no model is scored on one that it or its ancestors trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wgan.components.images import similarity
from wgan.components.images.packs import PackedImage, short_hash
from wgan.components.images.split_history import SplitHistory

EARLIER = -2  # Replaces a twin's index when the match is in the image's group, or was trained on in an earlier run.


class Assignment(NamedTuple):
    held_out: np.ndarray  # bool [N]
    twin: np.ndarray  # For a held-out image that cannot be scored, its training twin's index, or EARLIER; else -1.
    split_history: SplitHistory


def assign(
    pictures: Sequence[PackedImage],
    thumbnails: np.ndarray,
    groups: Sequence[str | None],
    share: float | None,
    split_history: SplitHistory,
    salt: str = "",
) -> Assignment:
    """Splits distinct images. Those marked `from_holdout` are held out, and so is `share` of the rest, if given.

    With a `salt` the draws are independent of those without, so that one side can be split again.
    """
    hashes = np.array([(picture.key, picture.origin) for picture in pictures], np.uint64)
    levels = similarity.tolerance(thumbnails)
    trained = split_history.train.knows(hashes)
    if share is None:
        held_out = np.array([picture.from_holdout for picture in pictures])
    else:
        held = split_history.held_out.knows(hashes)
        # A new file that looks like a recorded image is a twin of it, and takes its side.
        new = np.flatnonzero(~trained & ~held)
        trained[new] = split_history.train.has_twins_of(thumbnails[new], levels)
        held[new] = split_history.held_out.has_twins_of(thumbnails[new], levels)
        held |= np.array([picture.from_holdout for picture in pictures])
        grouped = zip(pictures, groups, strict=True)
        draws = [picture.key if group is None else short_hash(group.encode()) for picture, group in grouped]
        if salt:
            draws = [short_hash(f"{salt}{draw}".encode()) for draw in draws]
        drawn = np.array(draws, np.uint64) / 2.0**64 < share
        free = np.flatnonzero(~trained & ~held & np.array([group is None for group in groups]))
        drawn[free] = _drawn_with_twins(drawn[free], hashes[free, 0], thumbnails[free], levels)
        held_out = (_any_in_group(held, groups) | drawn) & ~_any_in_group(trained, groups)

    train, held_places = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    after = SplitHistory(
        split_history.train.updated(hashes[train], thumbnails[train], levels),
        split_history.held_out.updated(hashes[held_places], thumbnails[held_places], levels),
    )
    twin = np.full(len(pictures), -1)
    leaked = _any_in_group(trained | ~held_out, groups)[held_places]
    # In this run, deleted images still have thumbnails, which find more twins than their hashes do.
    leaked |= after.train.with_thumbnails_of(split_history.train).has_twins_of(thumbnails[held_places], levels)
    current = similarity.twins(thumbnails[held_places[leaked]], thumbnails[train], levels)
    twin[held_places[leaked]] = [train[index] if index >= 0 else EARLIER for index in current]
    return Assignment(held_out, twin, after)


def _drawn_with_twins(drawn: np.ndarray, keys: np.ndarray, thumbnails: np.ndarray, levels: float) -> np.ndarray:
    """Gives each family of twins the draw of one member, so that a family is held out as often as a single image is."""
    from scipy.sparse import coo_array, csgraph

    held, others = np.flatnonzero(drawn), np.flatnonzero(~drawn)
    rows, found = similarity.twin_pairs(thumbnails[held], thumbnails[others], levels)
    links = coo_array((np.ones(len(rows)), (held[rows], others[found])), shape=(len(drawn), len(drawn)))
    _, family = csgraph.connected_components(links, directed=False)
    order = np.argsort(keys.astype(np.uint32), kind="stable")  # By the low bits, as the high ones decide the draw.
    _, first = np.unique(family[order], return_index=True)
    return drawn[order[first]][family]


def _any_in_group(flags: np.ndarray, groups: Sequence[str | None]) -> np.ndarray:
    flagged = {groups[index] for index in np.flatnonzero(flags)} - {None}
    return flags | np.array([group in flagged for group in groups])

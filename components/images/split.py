"""Drops duplicates, and holds images out so that no model is scored on one that it or its ancestors trained on."""

import contextlib
import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from wgan.components.images import manifest, names, similarity
from wgan.components.images.decode import packs, pixel_cache
from wgan.components.images.decode.packs import short_hash
from wgan.components.images.manifest import Manifest, Row
from wgan.components.images.split_history import SplitHistory
from wgan.runtime import code, files
from wgan.runtime.errors import SettingsError
from wgan.runtime.events import printable
from wgan.runtime.values import digest
from wgan.schemas.records.verdict import MIN_HELD_OUT
from wgan.schemas.settings.sections import DataSettings

MIN_CLASS_TO_SPLIT = 4  # A smaller class needs all its images for training.
EARLIER = -2  # Replaces a twin's index when the match is in the image's group, or was trained on in an earlier run.


class Assignment(NamedTuple):
    held_out: np.ndarray  # bool [N]
    twin: np.ndarray  # For a held-out image that cannot be scored, its training twin's index, or EARLIER; else -1.
    split_history: SplitHistory


def with_sides(found: Manifest, data: DataSettings, split_history: SplitHistory) -> Manifest:
    """Gives each decoded image its side. It searches for no twins if the last run kept the sides of these images."""
    used = _distinct(found.images)
    grouped = groups(used, data)
    sides = _kept_sides(found.folder, _question(used, grouped, data, split_history), split_history)
    if sides is None:
        thumbnails = packs.read_thumbnails(found.folder, used)
        sides = assign(used, thumbnails, grouped, _share(data), split_history, by_class=bool(data.conditional))
    for row, is_held_out, twin in zip(used, sides.held_out.tolist(), sides.twin.tolist(), strict=True):
        if twin != -1:
            row.side, row.twin = "near-duplicate", None if twin == EARLIER else used[twin]
        else:
            row.side = "held-out" if is_held_out else "train"
    return replace(found, used=used, split_history=sides.split_history)


def keep_sides(found: Manifest, data: DataSettings, before: SplitHistory) -> None:
    """Stores the sides, which were made with the history `before`, for whoever splits these images with the new one.

    Nothing is stored if that could give another answer. An image that has just been deleted still has its thumbnail
    in `before`, which finds more twins than its hashes will.
    """
    after, held_out = found.split_history, hashes_of([row for row in found.used if row.side != "train"])
    if after.has_lost_images_of(before) or (after.train.knows(held_out) != before.train.knows(held_out)).any():
        return
    places = {row: place for place, row in enumerate(found.used)}
    twin = np.full(len(found.used), -1)
    for row, place in places.items():
        if row.side == "near-duplicate":
            twin[place] = places[row.twin] if row.twin else EARLIER
    question = _question(found.used, groups(found.used, data), data, after)
    with files.writing(files.join(found.folder, pixel_cache.SIDES_FILE)) as stream:
        np.savez(stream, question=question, held_out=[row.side != "train" for row in found.used], twin=twin)


def hashes_of(images: Sequence[Row]) -> np.ndarray:
    """Returns uint64 [N, 2], as a split history takes them."""
    return np.array([(row.key, row.origin) for row in images], np.uint64).reshape(-1, 2)


def groups(images: Sequence[Row], data: DataSettings) -> list[str | None]:
    """Returns each image's group. The regions of a picture that is in no group are one."""
    sources = sorted(map(printable, data.source + data.holdout_sources), key=len, reverse=True)

    def group(row: Row) -> str | None:
        if row.group or data.group is None:
            return row.group or None
        # Without the source's own path, so that moving the collection changes no group.
        path = row.path.removesuffix(row.region)
        below = next((path[len(source) :].lstrip("/") for source in sources if path.startswith(source)), path)
        return names.matched(data.group, below)

    found = list(map(group, images))
    if data.group and all(each is None for each in found):
        raise SettingsError(f"data.group {data.group} matches no image's path, such as {images[0].path}.")
    return [f"#{row.origin}" if each is None and row.region else each for row, each in zip(images, found, strict=True)]


def assign(
    images: Sequence[Row],
    thumbnails: np.ndarray,
    groups: Sequence[str | None],
    share: float | None,
    split_history: SplitHistory,
    salt: str = "",
    by_class: bool = False,
) -> Assignment:
    """Splits distinct images. Those marked `is_test` are held out, and so is `share` of the rest, if given.

    With a `salt` the draws are independent of those without, so that one side can be split again. With `by_class`,
    a class that chance left short gets more of its new images held out.
    """
    hashes = hashes_of(images)
    levels = similarity.tolerance(thumbnails)
    trained = split_history.train.knows(hashes)
    if share is None:
        held_out = np.array([row.is_test for row in images])
    else:
        held = split_history.held_out.knows(hashes)
        # A new file that looks like a recorded image is a twin of it, and takes its side. A region does not, since
        # all of its picture would follow. If it is held out, it is left unscored below.
        new = np.flatnonzero(~trained & ~held & np.array([not row.region for row in images]))
        trained[new] = split_history.train.has_twins_of(thumbnails[new], levels)
        held[new] = split_history.held_out.has_twins_of(thumbnails[new], levels)
        held |= np.array([row.is_test for row in images])
        grouped = zip(images, groups, strict=True)
        draws = [row.key if group is None else short_hash(group.encode()) for row, group in grouped]
        if salt:
            draws = [short_hash(f"{salt}{draw}".encode()) for draw in draws]
        drawn = np.array(draws, np.uint64) / 2.0**64 < share
        free = np.flatnonzero(~_any_in_group(trained | held, groups))
        family = _families(
            _group_numbers(groups)[free], drawn[free], np.flatnonzero(~drawn[free]), thumbnails[free], levels
        )
        member, size = _first_members(family, hashes[free, 0]), np.bincount(family)[family]
        # A family that is most of the collection, such as the frames of one video, would leave little to train on.
        may_be_held = size <= max(len(images) / 2, MIN_HELD_OUT)
        drawn[free] = drawn[free][member] & may_be_held
        held_out = (_any_in_group(held, groups) | drawn) & ~_any_in_group(trained, groups)
        # Of a few large families, none may be drawn. Then the one that came nearest is held out.
        spare = np.flatnonzero(may_be_held & ~drawn[free] & (size > 1) & (size < (~held_out).sum()))
        if share and held_out.sum() < MIN_HELD_OUT and len(spare):
            nearest = min(spare, key=lambda place: draws[free[member[place]]])
            held_out[free[family == family[nearest]]] = True
        if by_class:
            spare = np.array(sorted(free[~held_out[free]], key=draws.__getitem__), int)
            labels = np.unique([row.label for row in images], return_inverse=True)[1]
            held_out = _for_every_class(held_out, labels, share, spare, _group_numbers(groups), thumbnails, levels)

    train, held_places = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    after = SplitHistory(
        split_history.train.updated(hashes[train], thumbnails[train], levels),
        split_history.held_out.updated(hashes[held_places], thumbnails[held_places], levels),
    )
    twin = np.full(len(images), -1)
    leaked = _any_in_group(trained | ~held_out, groups)[held_places]
    # In this run, deleted images still have thumbnails, which find more twins than their hashes do.
    leaked |= after.train.with_thumbnails_of(split_history.train).has_twins_of(thumbnails[held_places], levels)
    current = similarity.twins(thumbnails[held_places[leaked]], thumbnails[train], levels)
    twin[held_places[leaked]] = [train[index] if index >= 0 else EARLIER for index in current]
    return Assignment(held_out, twin, after)


def _for_every_class(
    held_out: np.ndarray,
    labels: np.ndarray,
    share: float,
    spare: np.ndarray,
    group: np.ndarray,
    thumbnails: np.ndarray,
    levels: float,
) -> np.ndarray:
    """Holds out `spare` images, in their order, until each class has its share, or enough for the gate to compare.

    An image takes its family with it, unless that would leave some class with under half of its images to train on.
    """
    sizes, held_out = np.bincount(labels), held_out.copy()
    wanted = np.where(sizes >= MIN_CLASS_TO_SPLIT, np.minimum(MIN_HELD_OUT, np.ceil(share * sizes)), 0)
    held = np.bincount(labels[held_out], minlength=len(sizes))
    tries, chosen = 2 * (wanted - held), []
    for place, label in enumerate(labels[spare].tolist()):
        if tries[label] > 0:
            tries[label] -= 1
            chosen.append(place)
    if not chosen:
        return held_out
    drawn = np.isin(group[spare], group[spare[chosen]])
    family = _families(group[spare], drawn, np.arange(len(spare)), thumbnails[spare], levels)
    for place in chosen:
        label, members = labels[spare[place]], spare[family == family[place]]
        added = np.bincount(labels[members], minlength=len(sizes))
        if (
            held[label] < wanted[label]
            and not held_out[spare[place]]
            and (2 * (held + added) <= sizes)[added > 0].all()
        ):
            held_out[members], held = True, held + added
    return held_out


def _distinct(images: Sequence[Row]) -> list[Row]:
    """Returns one image for each hash, in hash order, and marks the others as its duplicates."""
    used = []
    for _, alike in groupby(sorted(images, key=attrgetter("key")), attrgetter("key")):
        kept, *copies = alike
        if copies:
            kept, *copies = sorted([kept, *copies], key=manifest.preference)
        used.append(kept)
        for copy in copies:
            copy.side, copy.twin = "duplicate", kept
    return used


def _share(data: DataSettings) -> float | None:
    return None if isinstance(data.holdout, tuple) else data.holdout


def _question(images: Sequence[Row], grouped: Sequence[str | None], data: DataSettings, history: SplitHistory) -> str:
    """Hashes all that `assign` depends on. The images' hashes stand for their thumbnails."""
    hashes, tests = short_hash(hashes_of(images).tobytes()), [row.is_test for row in images]
    labels = [row.label for row in images] if data.conditional else []
    return digest(hashes, tests, labels, grouped, _share(data), history.digest(), code.TRAINING_VERSION)


def _kept_sides(folder: str, question: str, split_history: SplitHistory) -> Assignment | None:
    """Returns None if the stored sides are missing, damaged, or the answer to another question."""
    # zipfile takes some damage for encryption, or for a kind of compression that it lacks.
    with contextlib.suppress(OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
        if files.exists(path := files.join(folder, pixel_cache.SIDES_FILE)):
            with np.load(io.BytesIO(files.read(path))) as stored:
                if stored["question"] == question:
                    return Assignment(stored["held_out"], stored["twin"], split_history)
    return None


def _group_numbers(groups: Sequence[str | None]) -> np.ndarray:
    """Numbers the groups. An image that is in none has a number of its own."""
    numbers: dict[str, int] = {}
    found = [place if group is None else numbers.setdefault(group, place) for place, group in enumerate(groups)]
    return np.array(found, int)


def _families(
    group: np.ndarray, drawn: np.ndarray, others: np.ndarray, thumbnails: np.ndarray, levels: float
) -> np.ndarray:
    """Numbers the families: the groups that were drawn, each with its twins among the `others`, theirs and so on.

    Two groups are twins if at least half of the first one's images have a twin in the other. So one picture at two
    exposures is a family, while pictures that share a plain tile are not.
    """
    from scipy.sparse import coo_array, csgraph

    sizes, links = np.bincount(group, minlength=1), np.empty((2, 0), int)
    reached, newest = drawn, drawn
    while newest.any():
        asked = np.flatnonzero(newest)
        rows, found = similarity.twin_pairs(thumbnails[asked], thumbnails[others], levels, every=True)
        images, twin_groups = np.unique([asked[rows], group[others[found]]], axis=1)
        pairs, counts = np.unique([group[images], twin_groups], axis=1, return_counts=True)
        links = np.concatenate([links, pairs[:, 2 * counts >= sizes[pairs[0]]]], axis=1)
        newest = np.isin(group, links[1]) & ~reached
        reached = reached | newest
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(len(sizes), len(sizes)))
    return csgraph.connected_components(graph, directed=False)[1][group]


def _first_members(family: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """For each image, the member whose draw its family takes. A family is then held out as often as one image is."""
    order = np.argsort(keys.astype(np.uint32), kind="stable")  # By the low bits, as the high ones decide the draw.
    _, first, place = np.unique(family[order], return_index=True, return_inverse=True)
    members = np.empty_like(order)
    members[order] = order[first][place]
    return members


def _any_in_group(flags: np.ndarray, groups: Sequence[str | None]) -> np.ndarray:
    flagged = {groups[index] for index in np.flatnonzero(flags)} - {None}
    return flags | np.array([group in flagged for group in groups])

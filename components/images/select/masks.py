"""Finds masks and depth maps: images that pair off with other images by name, and are of another kind."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from wgan.components.images import names
from wgan.components.images.manifest import Row
from wgan.components.images.select.namesakes import Names
from wgan.components.images.split_history import SplitHistory
from wgan.schemas.settings.sections import DataSettings

MASKS = "masks"  # A kind of family.
EXAMINED = 8  # How many files of each family are examined.
MIN_SHARE = 0.75  # The share of the examined files that must have a partner of another kind.
MAX_PARTNERS = 4  # How many of a file's namesakes are examined.
# By Trace.colours, a mask has a few, or up to 30 as a JPEG. A grey photo has 40 to 100, and a colour photo hundreds.
MAX_MASK_COLOURS, MIN_PHOTO_COLOURS, MIN_RATIO = 32, 10, 4


class Family(NamedTuple):
    """The files that one pattern matches, all of which are taken for masks or copies of other images."""

    pattern: str
    members: list[Row]
    kind: str
    example: str  # A member and its partner.
    is_certain: bool

    @property
    def sentence(self) -> str:
        return f"{len(self.members):,} files that match {self.pattern} look like {self.kind}"


def skip_new(images: Sequence[Row], data: DataSettings, history: SplitHistory) -> None:
    """Skips the masks among decoded images. The images of earlier runs are read as they were."""
    for family in find(Names(images), data):
        masks = {row.file for row in family.members if _is_plain(row)}
        plain = [row for row in images if row.file in masks]
        hashes = np.array([(row.key, row.origin) for row in plain], np.uint64)
        is_known = history.train.knows(hashes) | history.held_out.knows(hashes)
        reason = (
            f"it and the other files that match {family.pattern} look like {family.kind} of other images. Add that "
            'pattern to data.exclude, or to train on them, add it and "*" to data.include'
        )
        for place in np.flatnonzero(~is_known):
            plain[place].skip(reason, bad=True)


def find(by_name: Names, data: DataSettings, examine: Callable[[list[Row]], object] | None = None) -> list[Family]:
    """Looks at a few files of each family. One whose own pattern is in data.include is not returned.

    Unless the images are decoded already, `examine` must fill in the sizes and traces of those that it is given.
    """
    rows, paths, families = by_name.rows, by_name.paths, by_name.families

    def look_at(places: Iterable[int]) -> None:
        if examine:
            examine([rows[place] for place in sorted(set(places)) if not rows[place].is_decoded])

    picks = {pattern: members[:: -(-len(members) // EXAMINED)] for pattern, members in families.items()}
    picks = {pattern: each for pattern, each in picks.items() if _most(list(map(by_name.has_namesake, each)))}
    look_at(index for each in picks.values() for index in each)
    picks = {pattern: [index for index in each if rows[index].is_decoded] for pattern, each in picks.items()}
    picks = {pattern: each for pattern, each in picks.items() if each and all(_is_plain(rows[index]) for index in each)}
    partners = {index: by_name.namesakes(index, MAX_PARTNERS) for each in picks.values() for index in each}
    # Photos may match a family's pattern by chance. If so, they are among the family's files that have no partner.
    single = {
        pattern: [index for index in families[pattern] if not by_name.has_namesake(index)][:EXAMINED]
        for pattern in picks
    }
    look_at({other for each in partners.values() for other, _ in each}.union(*single.values()))

    found, covered = [], set[int]()
    wanted = data.include or ()
    # A pattern for a suffix alone could match later photos, so it comes last.
    for pattern in sorted(picks, key=lambda each: (each not in wanted, "*." in each, -len(families[each]), -len(each))):
        pairs = [_richer_partners(rows[index], partners[index], rows) for index in picks[pattern]]
        holds_partner = any(names.matches(paths[other], [pattern]) for each in pairs for other, _ in each)
        if holds_partner or not _most(list(map(bool, pairs))) or covered.issuperset(families[pattern]):
            continue
        covered.update(families[pattern])
        if pattern not in wanted:
            member, [(partner, kind), *_] = next(pair for pair in zip(picks[pattern], pairs, strict=True) if pair[1])
            # A file that pairs with several others may just belong to a class whose files are numbered like the other
            # classes'.
            is_certain = _most([len(each) == 1 and each[0][1] != "grey copies" for each in pairs])
            is_certain &= all(_is_plain(rows[index]) for index in single[pattern] if rows[index].is_decoded)
            example = f"{'/'.join(paths[member])} pairs with {'/'.join(paths[partner])}"
            found.append(Family(pattern, [rows[index] for index in families[pattern]], kind, example, is_certain))
    return found


def _most(flags: Sequence[bool]) -> bool:
    return sum(flags) >= MIN_SHARE * len(flags)


def _is_plain(row: Row) -> bool:
    return row.trace.is_grey or row.trace.colours <= MAX_MASK_COLOURS


def _richer_partners(row: Row, namesakes: list[tuple[int, int]], rows: Sequence[Row]) -> list[tuple[int, str]]:
    """Returns a file's nearest namesakes of a richer kind, each with the file's own kind, such as "masks"."""
    kinds = [(other, near, _kind(row, rows[other])) for other, near in namesakes if rows[other].is_decoded]
    nearest = max((near for _, near, kind in kinds if kind), default=0)
    return [(other, kind) for other, near, kind in kinds if kind and near == nearest]


def _kind(plain: Row, rich: Row) -> str | None:
    ours, theirs = plain.trace, rich.trace
    our_aspect, their_aspect = (row.source_height / row.source_width for row in (plain, rich))
    # Sprites come in plainer and richer variants of one figure.
    if abs(our_aspect / their_aspect - 1) > 0.02 or (ours.is_transparent and theirs.is_transparent):
        return None
    if ours.colours <= MAX_MASK_COLOURS and theirs.colours >= max(MIN_PHOTO_COLOURS, MIN_RATIO * ours.colours):
        return MASKS
    if ours.is_grey and not theirs.is_grey and theirs.colours > MAX_MASK_COLOURS:
        return "depth maps" if ours.is_deep and not theirs.is_deep else "grey copies"
    return None

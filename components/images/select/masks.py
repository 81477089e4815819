"""Finds masks and depth maps: images that pair off with other images by name, and are of another kind."""

import glob
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wgan.components.images import names
from wgan.components.images.manifest import Row
from wgan.components.images.names import Parts
from wgan.components.images.split_history import SplitHistory
from wgan.schemas.settings.sections import DataSettings

MIN_FAMILY = 5  # Fewer files may pair off by chance.
EXAMINED = 8  # How many files of each family are examined.
MIN_SHARE = 0.75  # The share of the examined files that must have a partner of another kind.
MAX_PARTNERS = 4  # How many of a file's namesakes are examined.
MAX_NAMESAKES = 200  # Numbers may start again in each of thousands of folders.
# By Trace.colours, a mask has a few, or up to 30 as a JPEG. A grey photo has 40 to 100, and a colour photo hundreds.
MAX_MASK_COLOURS, MIN_PHOTO_COLOURS, MIN_RATIO = 32, 10, 4
_WORD_BREAK = re.compile(r"[_\-. ]")


class Family(NamedTuple):
    """The files that one pattern matches, all of which are taken for masks of other images."""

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
    for family in find(images, data):
        plain = list(filter(_is_plain, family.members))
        hashes = np.array([(row.key, row.origin) for row in plain], np.uint64)
        is_known = history.train.knows(hashes) | history.held_out.knows(hashes)
        reason = (
            f"it and the other files that match {family.pattern} look like {family.kind} of other images. Add that "
            'pattern to data.exclude, or to train on them, add it and "*" to data.include'
        )
        for place in np.flatnonzero(~is_known):
            plain[place].skip(reason, bad=True)


def find(images: Sequence[Row], data: DataSettings, examine: Callable[[list[Row]], None] | None = None) -> list[Family]:
    """Looks at a few files of each family. One whose own pattern is in data.include is not returned.

    Unless the images are decoded already, `examine` must fill in the sizes and traces of those that it is given.
    """
    rows = [row for row in images if not row.is_in_array and row.parts]
    paths = [row.parts for row in rows]

    def look_at(places: Iterable[int]) -> None:
        if examine:
            examine([rows[place] for place in sorted(set(places)) if not rows[place].is_decoded])

    by_name = _Names(paths)
    families = {
        pattern: members for pattern, members in by_name.families.items() if MIN_FAMILY <= len(members) < len(paths)
    }
    picks = {pattern: members[:: -(-len(members) // EXAMINED)] for pattern, members in families.items()}
    picks = {pattern: each for pattern, each in picks.items() if _most(list(map(by_name.has_namesake, each)))}
    look_at(index for each in picks.values() for index in each)
    picks = {pattern: [index for index in each if rows[index].is_decoded] for pattern, each in picks.items()}
    picks = {pattern: each for pattern, each in picks.items() if each and all(_is_plain(rows[index]) for index in each)}
    partners = {index: by_name.namesakes(index) for each in picks.values() for index in each}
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
        return "masks"
    if ours.is_grey and not theirs.is_grey and theirs.colours > MAX_MASK_COLOURS:
        return "depth maps" if ours.is_deep and not theirs.is_deep else "grey copies"
    return None


class _Names:
    """Groups files into families by their names, and finds the files that share a name."""

    def __init__(self, paths: Sequence[Parts]) -> None:
        self._paths = paths
        self._common = Counter(form for parts in paths for form, _ in _forms(parts[-1]))
        self._parents = Counter(folder[-1] for folder in {parts[:-1] for parts in paths} if folder)
        self.families: dict[str, list[int]] = defaultdict(list)
        self._by_key: dict[str | Parts, list[int]] = defaultdict(list)
        for index, parts in enumerate(paths):
            suffix = posixpath.splitext(parts[-1])[1]
            folders = [glob.escape(name) for name in parts[:-1]]
            forms = [form for form, _ in _forms(parts[-1]) if self._common[form] >= MIN_FAMILY]
            for pattern in {*folders, *forms, f"*{suffix}", "/".join([*folders[-1:], f"*{suffix}"])}:
                self.families[pattern].append(index)
            for key in self._keys(parts):
                self._by_key[key].append(index)

    def has_namesake(self, index: int) -> bool:
        return any(len(self._by_key[key]) > 1 for key in self._keys(self._paths[index]))

    def namesakes(self, index: int) -> list[tuple[int, int]]:
        """Returns a file's likeliest partners, each with a score based on shared keys and then on shared folders."""
        keys, folders = self._keys(self._paths[index]), set(self._paths[index][:-1])
        shared = Counter(other for key in keys for other in self._by_key[key][:MAX_NAMESAKES] if other != index)
        nearness = {
            other: count * (len(folders) + 1) + len(folders.intersection(self._paths[other][:-1]))
            for other, count in sorted(shared.items())
        }
        return Counter(nearness).most_common(MAX_PARTNERS)

    def _keys(self, parts: Parts) -> set[str | Parts]:
        """Returns the names that a file can be paired by: its stem, with and without the words that many files have.

        For a path like 7/mask.png, the folder is a key too.
        """
        keys: set[str | Parts] = {posixpath.splitext(parts[-1])[0]}
        keys |= {rest or parts[:-1] for form, rest in _forms(parts[-1]) if self._common[form] >= MIN_FAMILY}
        if len(parts) > 2 and self._parents[parts[-2]] >= MIN_FAMILY:  # As in 7/masks/a.png.
            keys.add(parts[:-2])
        return keys


def _forms(name: str) -> Iterator[tuple[str, str]]:
    """Yields patterns for a name's first word and last two words, each with the rest of the stem.

    For example, 7_mask.png gives ("*_mask.png", "7").
    """
    stem, suffix = posixpath.splitext(name)
    breaks = [match.start() for match in _WORD_BREAK.finditer(stem)]
    cuts = [(f"*{glob.escape(name[cut:])}", stem[cut:], stem[:cut]) for cut in breaks[-2:]]
    cuts += [(f"{glob.escape(stem[: cut + 1])}*", stem[:cut], stem[cut + 1 :]) for cut in breaks[:1]]
    cuts.append((glob.escape(stem + suffix), stem, ""))
    return ((form, rest) for form, words, rest in cuts if re.search(r"[^\W\d_]", words))

"""Groups files into families by their names, and finds the files that may belong together."""

import glob
import posixpath
from collections import Counter, defaultdict
from collections.abc import Sequence

from wgan.components.images import names
from wgan.components.images.manifest import Row
from wgan.components.images.names import Parts

MIN_FAMILY = 5  # Fewer files may pair off by chance.
MAX_NAMESAKES = 200  # Numbers may start again in each of thousands of folders.


class Names:
    """Its numbers are places in `rows` and `paths`, which have one row for each image file."""

    def __init__(self, images: Sequence[Row]) -> None:
        by_file = {(row.entry.path, row.name): row for row in images if not row.is_in_array and row.parts}
        self.rows = list(by_file.values())
        self.paths = paths = [row.parts for row in self.rows]
        self._common = Counter(form for parts in paths for form, _ in names.forms(parts[-1]))
        self._parents = Counter(folder[-1] for folder in {parts[:-1] for parts in paths} if folder)
        families: dict[str, list[int]] = defaultdict(list)
        self._by_key: dict[str | Parts, list[int]] = defaultdict(list)
        for index, parts in enumerate(paths):
            suffix = posixpath.splitext(parts[-1])[1]
            folders = [glob.escape(name) for name in parts[:-1]]
            forms = [form for form, _ in names.forms(parts[-1]) if self._common[form] >= MIN_FAMILY]
            for pattern in {*folders, *forms, f"*{suffix}", "/".join([*folders[-1:], f"*{suffix}"])}:
                families[pattern].append(index)
            for key in self._keys(parts):
                self._by_key[key].append(index)
        self.families = {pattern: each for pattern, each in families.items() if MIN_FAMILY <= len(each) < len(paths)}

    def has_namesake(self, index: int) -> bool:
        return any(len(self._by_key[key]) > 1 for key in self._keys(self.paths[index]))

    def namesakes(self, index: int, most: int) -> list[tuple[int, int]]:
        """Returns a file's likeliest partners, each with a score based on shared keys and then on shared folders."""
        keys, folders = self._keys(self.paths[index]), set(self.paths[index][:-1])
        shared = Counter(other for key in keys for other in self._by_key[key][:MAX_NAMESAKES] if other != index)
        nearness = {
            other: count * (len(folders) + 1) + len(folders.intersection(self.paths[other][:-1]))
            for other, count in sorted(shared.items())
        }
        # Among equals, a name that few files share says more than one that many do.
        commonest_first = sorted((self._by_key[key] for key in keys), key=len, reverse=True)
        sharing = {other: len(each) for each in commonest_first for other in each[:MAX_NAMESAKES]}
        return sorted(nearness.items(), key=lambda pair: (-pair[1], sharing[pair[0]]))[:most]

    def _keys(self, parts: Parts) -> set[str | Parts]:
        """Returns the names that a file can be paired by: its stem, with and without the words that many files have.

        For a path like 7/mask.png, the folder is a key too.
        """
        keys: set[str | Parts] = {posixpath.splitext(parts[-1])[0]}
        keys |= {rest or parts[:-1] for form, rest in names.forms(parts[-1]) if self._common[form] >= MIN_FAMILY}
        if len(parts) > 2 and self._parents[parts[-2]] >= MIN_FAMILY:  # As in 7/masks/a.png.
            keys.add(parts[:-2])
        return keys

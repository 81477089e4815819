"""Finds the images that a list refers to by bare ids or names."""

import functools
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from wgan.components.images import names
from wgan.runtime import files

_FOLDER_OF_LISTS = re.compile(r"anno(tations?)?|labels?|lists?|meta(data)?|splits?|csvs?", re.IGNORECASE)


class NearbyFiles:
    """The images below a list's folder, or below its parent if the folder has a name like annotations/."""

    def __init__(self, list_path: str, leave_out: Sequence[str] = ()) -> None:
        self._own = posixpath.dirname(list_path)
        self._leave_out = leave_out
        is_apart = _FOLDER_OF_LISTS.fullmatch(posixpath.basename(self._own))
        self.folder = posixpath.dirname(self._own) if is_apart else self._own

    def matches(self, entry: str) -> list[str]:
        """Returns the files whose paths end in `entry`, with or without their suffix. One beside the list wins.

        A list that was made on Windows or macOS may have the names in another case.
        """
        wanted = unicodedata.normalize("NFC", entry).replace("\\", "/").removeprefix("./")
        named = self._by_name.get(posixpath.basename(wanted).casefold(), [])
        found = [(spelling, path) for spelling, path in named if spelling.endswith(f"/{wanted}")]
        found = found or [pair for pair in named if pair[0].casefold().endswith(f"/{wanted.casefold()}")]
        beside = unicodedata.normalize("NFC", f"{self._own}/{wanted}")
        return [path for spelling, path in found if spelling == beside] or [path for _, path in found]

    @functools.cached_property
    def _by_name(self) -> dict[str, list[tuple[str, str]]]:
        found = defaultdict(list)
        for file in files.scan(self.folder, names.is_clutter, self._leave_out):
            if names.claims_picture(path := unicodedata.normalize("NFC", file.path)):
                for spelling in (path, path.rpartition(".")[0]):
                    found[posixpath.basename(spelling).casefold()].append((spelling, file.path))
        return found

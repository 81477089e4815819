"""The patterns of data.include, data.exclude and data.test_split."""

import functools
import unicodedata
from collections.abc import Sequence
from pathlib import PurePosixPath

from wgan.schemas.settings.sections import DataSettings

Parts = tuple[str, ...]  # The names on the way from the source to a file, through an archive if it lies in one.


def matches(parts: Parts, patterns: Sequence[str] | None) -> bool:
    """Whether a pattern matches the file or one of its folders. As in .gitignore, a leading / stands for the source."""
    if not (parts and patterns):
        return False
    return _folder_matches(parts[:-1], tuple(patterns)) or _ends_in_match(parts, patterns)


def leaves_out(parts: Parts, data: DataSettings) -> bool:
    return matches(parts, data.exclude) or bool(data.include and parts and not matches(parts, data.include))


@functools.lru_cache(maxsize=1 << 12)
def _folder_matches(folder: Parts, patterns: tuple[str, ...]) -> bool:
    return any(_ends_in_match(folder[:depth], patterns) for depth in range(1, len(folder) + 1))


def _ends_in_match(parts: Parts, patterns: Sequence[str]) -> bool:
    return any(map(PurePosixPath(unicodedata.normalize("NFC", "/" + "/".join(parts))).match, patterns))

"""A collection's own test split, and the groups of images that must stay on one side."""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from wgan.components.images import names, split_names
from wgan.components.images.choices import Choice, DoubtError
from wgan.components.images.manifest import Row
from wgan.components.images.names import Parts
from wgan.schemas.settings.sections import DataSettings

# Tools that export augmented copies, such as Roboflow, give each copy the photo's name and a hash.
_COPIES = r"([^/]+)[._-][0-9a-f]{32}\.\w+$"
_MAX_COPIES = 50  # If more files share a name, it is probably the name of their class.


def is_test(row: Row, data: DataSettings) -> bool:
    return row.entry.held_out or names.matches((row.split,) if row.split else row.parts, data.test_split)


def choose_test_split(images: Sequence[Row], data: DataSettings) -> Choice:
    by_column = _by_column({row.split for row in images} - {""}, data)
    found = sorted({*by_column, *by_names([row for row in images if not row.split], any(row.split for row in images))})
    return Choice(found, "that is the collection's own split")


def by_names(images: Sequence[Row], has_column: bool = False) -> set[str]:
    """Returns a pattern for each folder or array that is a test split by its name."""
    children: dict[Parts, set[str]] = defaultdict(set)
    # An image file's name never gives its split, but the name of an array or an archive may.
    for parts in {row.parts if row.is_in_array else row.parts[:-1] for row in images}:
        for depth, name in enumerate(parts):
            children[parts[:depth]].add(name)
    sides = {
        (*above, name): side for above, each in children.items() for name, side in split_names.splits(each).items()
    }
    sides = {path: side for path, side in sides.items() if not any(path[:depth] in sides for depth in range(len(path)))}
    has_training = has_column or any(sides.values())
    return {_pattern(path) for path, is_train in sides.items() if has_training and not is_train}


def choose_group(images: Sequence[Row]) -> Choice:
    files = {row.file for row in images if not row.is_in_array}
    sizes = Counter(match[1] for file in files if (match := re.search(_COPIES, file)))
    if not any(row.group for row in images) and 1 < max(sizes.values(), default=0) <= _MAX_COPIES:
        return Choice(_COPIES, "files whose names differ only in a hash are copies of one photo")
    return Choice(None)


def _by_column(values: set[str], data: DataSettings) -> list[str]:
    if values and not split_names.holds_splits(values):
        readings = [
            (f"Train on the rows with {value}.", {"data.test_split": sorted(map(glob.escape, values - {value}))})
            for value in sorted(values)[:3]
        ]
        raise DoubtError.of(
            f"The column {data.split_column} does not say which of its values is for training.", readings
        )
    sides = split_names.splits(values)
    return [glob.escape(value) for value, is_train in sides.items() if any(sides.values()) and not is_train]


def _pattern(path: Parts) -> str:
    """Returns a data.test_split pattern for a path, which also matches files that are added later.

    A nested split such as cat/test matches in every class's folder, and a long number matches any shard's.
    """
    name = re.sub(r"\d{3,}", "[0-9]*", split_names.PART_NUMBER.sub("*", glob.escape(path[-1])))
    return f"/{name}" if len(path) == 1 else name

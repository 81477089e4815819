"""Gives an image its label, and chooses where a collection's labels come from."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from wgan.components.images import choices, names, split_names
from wgan.components.images.choices import Choice, Choices, DoubtError
from wgan.components.images.manifest import Row
from wgan.components.images.select import own_split
from wgan.runtime.text import excerpt
from wgan.schemas.settings.sections import DataSettings

OWN_FOLDER, FILE_NAME = -1, 0  # Values of data.label_level.
FOLDERS = "the folders' names"  # An origin of labels.
_FROM_INDEXES: dict[str, Any] = {"data.labels": "indexes"}
_PART = re.compile(
    r"(.*[\W_])?(shard|part|chunk|batch|fold|vol(ume)?|(data)?sets?|data|images?|imgs?|split)[\W_]?\d+(-of-\d+.*)?",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(\d{4})?(?!\d)")
_DATE = re.compile(r"[\W\d_]|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", re.IGNORECASE)
_SHOWN = 3


class Label(NamedTuple):
    text: str
    origin: str


class Option(NamedTuple):
    """One way to label the collection."""

    values: dict[str, Any]  # Its settings.
    reason: str
    is_certain: bool = True  # False if the names could also be numbered parts of a collection, such as shards.


def label_of(row: Row, data: DataSettings) -> Label:
    """The label in the image's own record comes first. `data` must be explicit: `choose` makes it so."""
    if row.own_label_from:
        text, origin = row.own_label, row.own_label_from
    elif data.labels == "indexes" and (row.index_path or not data.label_level):
        text, origin = row.indexed.label, row.index_path
    else:
        levels = data.label_level or (OWN_FOLDER,)
        parts = [_name_at(row, level) for level in levels]
        text = "/".join(parts) if all(parts) else ""
        origin = "the files' names" if levels == (FILE_NAME,) else FOLDERS
    return Label(_renames(data.rename_labels or ()).get(text, text), origin)


def counts(images: Sequence[Row], data: DataSettings) -> Counter[str]:
    return Counter(label_of(row, data).text for row in images)


def choose(images: Sequence[Row], data: DataSettings) -> Choices:
    """Returns the label settings that are left out. Raises DoubtError if the images can be labelled in several ways."""
    found = options(images, data)
    if len(found) > 1 or not (found[0].is_certain or data.conditional):
        readings = [(_described(images, choices.applied(data, option.values)), option.values) for option in found]
        without = ("No classes.", {"data.conditional": False})
        raise DoubtError.of("It is not clear which names are the classes.", [*readings, without])
    chosen = as_choices(found[0])
    if data.rename_labels is None:
        _require_one_spelling(counts(images, choices.applied(data, found[0].values)), found[0].values)
    return chosen


def as_choices(option: Option) -> Choices:
    reasons = {"data.rename_labels": "a split's name is not part of the class"}
    return {name: Choice(value, reasons.get(name, option.reason)) for name, value in option.values.items()}


def options(images: Sequence[Row], data: DataSettings) -> list[Option]:
    """Returns the ways to label the images that the settings leave open. There is always one."""
    if choices.labels_are_decided(data):
        return [Option({}, "")]
    bare = [row for row in images if not row.own_label_from]
    if any(row.indexed.label for row in bare) or not bare:
        return [Option(_FROM_INDEXES, "the collection lists its labels")]
    return by_names(bare, data) or [Option(_FROM_INDEXES, "no folder tells the images apart")]


def by_names(images: Sequence[Row], data: DataSettings) -> list[Option]:
    """Returns an option for each level of folders that tells training images apart, or else for the files' names."""
    # All the images of a folder, or of a file of many, have the same names.
    places = {(row.folders, row.is_in_array and row.entry.path, own_split.is_test(row, data)): row for row in images}
    everywhere, training = list(places.values()), [row for (_, _, is_test), row in places.items() if not is_test]
    depths = {len(row.folders) for row in training} - {0}
    found = [_level_option(-up, training, everywhere, data) for up in range(1, max(depths, default=0) + 1)]
    if len(depths) > 1 and any(found):  # The folders vary in depth, so counting from the top gives a different level.
        for level in range(1, min(depths) + 1):
            deeper = (row for row in training if len(row.folders) > level)
            if all(_name_at(row, level) != _name_at(row, OWN_FOLDER) for row in deeper):
                found.append(_level_option(level, training, everywhere, data))
    levels = [option for option in found if option]
    if len(levels) == 2 and len(depths) == 1:
        both = [option.values["data.label_level"] for option in reversed(levels)]
        levels.insert(0, Option({"data.label_level": both}, ""))
    if levels:
        return levels
    are_arrays = all(row.is_in_array for row in images) and min(Counter(row.entry.path for row in images).values()) > 1
    if are_arrays and (by_file := _level_option(FILE_NAME, training, everywhere, data)):
        return [by_file]
    return _only_class(training) if data.conditional else []


def _level_option(level: int, training: Sequence[Row], everywhere: Sequence[Row], data: DataSettings) -> Option | None:
    renames = split_names.without_splits({_name_at(row, level) for row in everywhere} - {""})
    found = {renames.get(name, name) for name in {_name_at(row, level) for row in training}} - {""}
    if len(found) < 2 or _are_parts(found):
        return None
    values: dict[str, Any] = {"data.label_level": level}
    if renames and data.rename_labels is None:
        values["data.rename_labels"] = [f"{old}={new}" for old, new in sorted(renames.items())]
    reason = "only the files' names" if level == FILE_NAME else "only this level of folders"
    return Option(values, f"{reason} can tell the images apart", not _are_serial(found, level))


def _are_parts(found: Collection[str]) -> bool:
    """Whether these names only divide a collection into parts, by size or by date."""
    differ_in_date = all(map(_YEAR.search, found)) and len({_DATE.sub("", name) for name in found}) == 1
    return differ_in_date or all(_PART.fullmatch(name) or split_names.PART_NUMBER.search(name) for name in found)


def _are_serial(found: Collection[str], level: int) -> bool:
    """Whether names differ only in a number, as shards do. Folders with short numbers, such as 0 to 9, are classes."""
    number = r"\d+" if level == FILE_NAME else r"\d{3,}|^(?=[0-9a-f]{2}$).."
    are_digits = all(name.isdecimal() and len(name) < 3 for name in found) and level != FILE_NAME
    return not are_digits and len({re.sub(number, "", name) for name in found}) == 1


def _only_class(training: Sequence[Row]) -> list[Option]:
    """A conditional model may begin with one class."""
    for level in range(OWN_FOLDER, -min((len(row.folders) for row in training), default=0) - 1, -1):
        name, *others = {_name_at(row, level) for row in training}
        if not (others or names.is_wrapper(name) or split_names.are_splits([name])):
            return [Option({"data.label_level": level}, "the only class so far")]
    return []


def _require_one_spelling(found: Counter[str], values: dict[str, Any]) -> None:
    spellings = defaultdict(list)
    for label, _ in found.most_common():
        spellings[label.casefold()].append(label)
    if not (renames := [f"{other}={usual}" for usual, *others in spellings.values() for other in others]):
        return
    earlier = values.get("data.rename_labels", [])
    readings = [("They are one class.", earlier + renames), ("They are different classes.", earlier)]
    raise DoubtError.of(
        f"Labels such as {renames[0].replace('=', ' and ', 1)} differ only in case.",
        [(description, {"data.rename_labels": each}) for description, each in readings],
    )


def _described(images: Sequence[Row], data: DataSettings) -> str:
    examples = {label_of(row, data).text: row for row in reversed(images)}
    classes = sorted(examples.keys() - {""})
    shown = (f"{excerpt(label)} for {'/'.join(examples[label].parts)}" for label in classes[:_SHOWN])
    return f"{len(classes):,} classes, such as {', '.join(shown)}."


def _name_at(row: Row, level: int) -> str:
    if level == FILE_NAME:
        return _tidy(names.stem(row.entry.path))
    folders = row.folders
    return _tidy(folders[level - (level > 0)]) if abs(level) <= len(folders) else ""


_tidy = functools.lru_cache(maxsize=1 << 14)(names.tidy_label)


@functools.lru_cache(maxsize=4)
def _renames(pairs: tuple[str, ...]) -> dict[str, str]:
    return {names.tidy_label(old): new.strip() for old, _, new in (pair.rpartition("=") for pair in pairs)}

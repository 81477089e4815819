"""Gives an image its label, and chooses where a collection's labels come from."""

import functools
import posixpath
import re
import unicodedata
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
OBJECT = "object"
FOLDERS = "the folders' names"  # An origin of labels.
_FROM_INDEXES: dict[str, Any] = {"data.labels": "indexes"}
_PART = re.compile(
    r"(.*[\W_])?(shard|part|chunk|batch|fold|vol(ume)?|(data)?sets?|data|images?|imgs?|split)[\W_]?\d+(-of-\d+.*)?",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(\d{4})?(?!\d)")
_DATE = re.compile(r"[\W\d_]|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", re.IGNORECASE)
_NUMBERED_CLASS = re.compile(r"\d\d?|(class|label|cat(egory)?|digit)[\W_]?\d+", re.IGNORECASE)
_HAS_NUMBER = re.compile(r"\d|^[a-f]{2}$")
# The words at the start of a file's name, as in cat.123.jpg and great_dane_7.jpg, or at its end, as in 123_cat.jpg.
_NAMED_CLASSES = (r"(?:^|/)([^\d/]+?)[-_. (]*\d[^/]*$", r"\d[-_. ]+([^\d/.]+)\.\w+$")
MIN_NAMED = 10  # Images for each class, on average.
_SHOWN = 3


class Label(NamedTuple):
    text: str
    origin: str


class Option(NamedTuple):
    """One way to label the collection."""

    values: dict[str, Any]  # Its settings.
    reason: str
    is_certain: bool = True  # False if the names could also be those of shards, or of subjects such as patients.
    group: str = ""  # If so, the data.group that keeps each of those folders on one side.


def label_of(row: Row, data: DataSettings) -> Label:
    """`data` must be explicit: `choose` makes it so."""
    if row.category == data.empty_label:
        text, origin = row.category, "data.empty_label"
    elif data.label_pattern:
        text, origin = _tidy(names.matched(data.label_pattern, _below(row))), "data.label_pattern"
    elif data.labels == "boxes" and not data.label_level:
        text, origin = row.category, "the boxes' categories"
    elif row.own_label_from:
        text, origin = row.own_label, row.own_label_from
    elif data.labels == "indexes" and (row.index_path or not data.label_level):
        text, origin = row.indexed.label, row.index_path
    else:
        levels = data.label_level or (OWN_FOLDER,)
        parts = [_name_at(row, level) for level in levels]
        text = "/".join(parts) if all(parts) else ""
        origin = "the files' names" if levels == (FILE_NAME,) else FOLDERS
    if data.empty_label and not (text or data.label_level or data.label_pattern):  # Masks have no categories.
        text, origin = OBJECT, "data.empty_label"
    return Label(_renames(data.rename_labels or ()).get(text, text), origin)


def counts(images: Sequence[Row], data: DataSettings) -> Counter[str]:
    """A stray picture without a label counts once, however many regions it has."""
    found = [(label_of(row, data).text, row) for row in images]
    counted = Counter(text for text, _ in found if text)
    return counted + Counter({"": len({(row.entry.path, row.name) for text, row in found if not text})})


def choose(images: Sequence[Row], data: DataSettings) -> Choices:
    """Returns the label settings that are left out. Raises DoubtError if the images can be labelled in several ways."""
    found = options(images, data)
    if len(found) > 1 or not (found[0].is_certain or data.conditional):
        readings = [(_described(images, choices.applied(data, option.values)), option.values) for option in found]
        without: dict[str, Any] = {"data.conditional": False}
        others = [
            option.values
            for option in found
            if option.is_certain and not isinstance(option.values["data.label_level"], list)
        ]
        for option in (option for option in found if option.group and data.group is None):
            example = excerpt(_name_at(images[0], option.values["data.label_level"]))
            description = f"Folders such as {example} are subjects, such as patients or videos: keep each on one side."
            readings.append((description, (others[0] if len(others) == 1 else without) | {"data.group": option.group}))
        raise DoubtError.of("It is not clear which names are the classes.", [*readings, ("No classes.", without)])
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
    if data.regions == "objects" and any(row.category not in ("", data.empty_label) for row in images):
        return [Option({"data.labels": "boxes"}, "each box has a category")]
    bare = [row for row in images if not (row.own_label_from or row.category)]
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
    is_certain = not _are_serial(found, level)
    group = "" if is_certain or level >= 0 else f"([^/]+){'/[^/]+' * -level}$"
    return Option(values, f"{reason} can tell the images apart", is_certain, group)


def _are_parts(found: Collection[str]) -> bool:
    """Whether these names only divide a collection into parts, by size or by date."""
    differ_in_date = all(map(_YEAR.search, found)) and len({_DATE.sub("", name) for name in found}) == 1
    return differ_in_date or all(_PART.fullmatch(name) or split_names.PART_NUMBER.search(name) for name in found)


def _are_serial(found: Collection[str], level: int) -> bool:
    """Whether names differ mostly in their numbers, as those of shards, patients and videos do.

    Folders that have only a short number, such as 0 to 9, or that call themselves classes, are classes.
    """
    if level != FILE_NAME and all(_NUMBERED_CLASS.fullmatch(name) for name in found):
        return False
    without_numbers = {re.sub(r"^[0-9a-f]{2}$|[0-9a-f-]{16,}|\d+", "", name) for name in found}
    return 2 * len(without_numbers) <= len(found) and all(map(_HAS_NUMBER.search, found))


def by_pattern(images: Sequence[Row]) -> tuple[str, Counter[str]] | None:
    """Returns a data.label_pattern, with its counts, if nearly all names begin or end with one of a few words."""
    paths = [_below(row) for row in images if not row.is_in_array]
    for pattern in _NAMED_CLASSES:
        found = Counter(names.matched(pattern, path) or "" for path in paths)
        unmatched = found.pop("", 0)
        if 2 <= len(found) <= len(paths) / MIN_NAMED and unmatched <= 0.01 * len(paths):
            return None if split_names.are_splits(found) else (pattern, found)
    return None


def _below(row: Row) -> str:
    """The image's path from the source, in one spelling."""
    return unicodedata.normalize("NFC", row.entry.top + ("/".join(row.parts) or posixpath.basename(row.file)))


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

"""Finds each image's row in the indexes near it, and says which files that may hold labels were not used."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from wgan.components.images import names
from wgan.components.images.readers.base import Index, Row
from wgan.components.images.reading import labels
from wgan.components.images.reading.items import Item
from wgan.components.images.sources.listing import Entry
from wgan.runtime.errors import WganError
from wgan.runtime.text import excerpt
from wgan.schemas.settings.sections import DataSettings


def joined(
    items: list[Item], indexes: Iterable[tuple[Entry, Index]], others: Sequence[str], data: DataSettings
) -> tuple[list[Item], list[str]]:
    """Returns the items with their rows, and a sentence for each possible source of labels that was not used.

    `others` are the paths of the files and members that gave no image.
    """
    by_path = {entry.path + index.name: (entry, index) for entry, index in indexes}
    items, unused = _with_rows(items, by_path, data) if by_path else (items, [])
    beside = {item.entry.labels_path for item in items if item.label}
    unread = sorted({path for path in others if names.could_hold_labels(path)} - by_path.keys() - beside)
    unused += [f"{item.entry.source}: {item.entry.unused}" for item in items if item.entry.unused]
    unused += [f"{path}: {_why_unread(path)}" for path in unread]
    # WebDataset and labelling tools keep a JSON file for each image, whose keys are anyone's choice.
    notes = sorted({path for path in others if path.lower().endswith(".json")} - by_path.keys() - set(unread))
    if notes[1:] and not any(item.label or item.index_path for item in items):
        unused.append(f"{notes[0]} and {len(notes) - 1:,} more: {_why_unread(notes[0])}")
    return items, unused


def _why_unread(path: str) -> str:
    if path.lower().endswith((".csv", ".tsv")):
        return "a table is read only when data.source names it, outside any archive"
    return "labels are not read from this kind of file; list them in a metadata.csv, under file_name and label"


def _with_rows(
    items: Sequence[Item], indexes: Mapping[str, tuple[Entry, Index]], settings: DataSettings
) -> tuple[list[Item], list[str]]:
    """Returns the items with their rows, and a sentence for each problem with an index.

    Raises if an index is broken and a conditional model needs its labels.
    """
    files = [_normal(item.file) for item in items]
    present = set(files)
    samples = defaultdict(list)  # WebDataset's: the files whose names differ only in their suffixes.
    for file in present:
        folder, name = posixpath.split(file)
        for stem in {name.partition(".")[0], name.rpartition(".")[0]}:
            samples[f"{folder}/{stem}"].append(file)
    found: dict[str, tuple[Row, str]] = {}
    needed = settings.conditional and (settings.labels == "indexes" or not labels.are_decided(settings))
    covered: set[str] = set()
    problems = []
    unlisted = set(settings.holdout_sources) - {item.entry.source for item in items}
    held_out = tuple(f"{_normal(source)}/" for source in unlisted)
    for path, (entry, index) in sorted(indexes.items(), key=lambda pair: (pair[0].count("/"), pair[0])):
        folder, origin = _normal(posixpath.dirname(path)), path
        rows = {_normal(posixpath.join(folder, name)): Row(*row) for name, row in index.rows.items()}
        if "" in index.rows:
            rows, origin = (
                dict.fromkeys(samples[_normal(path).rpartition(".")[0]], Row(*index.rows[""])),
                "the .cls files",
            )
        has_labels = any(row.label for row in rows.values())
        matched = {file: (row, origin if has_labels else "") for file, row in rows.items() if file in present}
        missing = [file for file in rows if file not in present and file.startswith(f"{_normal(entry.source)}/")]
        missing = [file for file in missing if not file.startswith(held_out)]
        problem, is_broken = index.problem, index.broken
        for file, (row, _) in matched.items():
            if row.label and file in found and found[file][0].label not in ("", row.label):
                problem, is_broken = f"it and {found[file][1]} give {file} different labels", True
        if is_broken and needed:
            raise WganError(f"The labels in {path} cannot be used: {problem}. Fix it, or set data.labels to folders.")
        if problem:
            problems.append(f"{path}: {problem}")
        elif missing and not (settings.include or settings.exclude):
            example = excerpt(missing[0].removeprefix(f"{folder}/"))
            problems.append(f"{path}: {len(missing):,} of its {len(rows):,} rows name no image here, such as {example}")
        elif rows and not matched and path.startswith(f"{entry.source}/"):
            problems.append(f"{path}: none of its rows names an image here")
        found |= {file: each for file, each in matched.items() if each[0].label or file not in found}
        covered |= {folder} if matched and has_labels else set()
    below = tuple(f"{folder}/" for folder in covered)
    if left_out := sorted(file for file in present - found.keys() if file.startswith(below)):
        problems.append(f"{left_out[0]}: the index near it has no row for it, or for {len(left_out) - 1:,} more")
    rows_of_items = (found.get(file, (Row(), "")) for file in files)
    return [
        item._replace(indexed=row, index_path=origin) for item, (row, origin) in zip(items, rows_of_items, strict=True)
    ], problems


def _normal(path: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))

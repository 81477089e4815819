"""Gives each image its label: that of its own row, else that of an index near it, else that of its folder."""

import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from wgan.components.example_gen import folders, names
from wgan.components.example_gen.folders import Folder
from wgan.components.example_gen.readers.base import Index
from wgan.components.example_gen.sources.listing import Entry
from wgan.schemas.settings.sections import DataSettings
from wgan.schemas.support.errors import WganError
from wgan.schemas.support.events import printable
from wgan.schemas.support.text import excerpt

_POSITION = re.compile(r"\[\d+\]$")  # Of a row in an array, or of a page.
_MOST_ORIGINS = 5
_FOLDERS = "the folders' names"

Label = tuple[str, str]  # And where it came from.


class Item(NamedTuple):
    """One image, with what its file says of it."""

    entry: Entry
    name: str = ""  # As its record's.
    label: str | None = None
    labels_from: str = ""

    @property
    def file(self) -> str:
        """The path of the file or archive member that holds it."""
        return self.entry.path + _POSITION.sub("", self.name)

    @property
    def is_row(self) -> bool:
        """Whether it is one of the images in an array or the like, and not a picture file or a page of one."""
        return self.name.endswith("]") and not names.claims_picture(self.file)

    @property
    def place(self) -> tuple[Folder, str]:
        """Its folder below the source, into an archive if it lies in one, and its file's name."""
        *above, name = self.entry.below.split("/")
        if self.name.startswith("/"):
            *inner, name = _POSITION.sub("", self.name)[len(self.entry.inside) + 1 :].split("/")
            above += inner
        return tuple(above), name


class Labelling(NamedTuple):
    labels: list[str]  # For each item.
    origins: tuple[str, ...]
    unused: tuple[str, ...]  # Each index, or part of one, that was passed over, with the reason.


def assign(
    items: Sequence[Item], indexes: Iterable[tuple[Entry, Index]], others: Sequence[str], settings: DataSettings
) -> Labelling:
    """`others` are the paths of the files and members that gave no image."""
    places = [item.place for item in items]
    own = [_own(item) for item in items]
    plain = [given or _parent(folder) for given, (folder, _) in zip(own, places, strict=True)]
    by_path = {entry.path + index.name: (entry, index) for entry, index in indexes}
    beside = {item.entry.labels_path for item in items if item.label}
    unread = sorted({path for path in others if names.could_hold_labels(path)} - by_path.keys() - beside)
    unused = [f"{item.entry.source}: {item.entry.unused}" for item in items if item.entry.unused]
    unused += [f"{path}: {_why_unread(path)}" for path in unread]
    found = plain
    if settings.labels == "auto":
        indexed, passed_over = _from_indexes(items, by_path, settings)
        unused = passed_over + unused
        given = [first or second for first, second in zip(own, indexed, strict=True)]
        found = _from_folders(items, places, given, settings)
        unused += _numbers_passed_over(items, plain, found)
    elif listed := [path for path, (_, index) in by_path.items() if index.labels]:
        unused.insert(0, f"{listed[0]}: data.labels is folders")
    empty = Counter(origin for label, origin in found if not label and origin not in ("", _FOLDERS))
    unused += [f"{origin}: its label is empty for {count:,} of the images" for origin, count in empty.items()]
    origins = [origin for origin, _ in Counter(origin for label, origin in found if label).most_common()]
    # WebDataset and labelling tools keep a JSON file for each image, whose keys are anyone's choice.
    notes = sorted({path for path in others if path.lower().endswith(".json")} - by_path.keys() - set(unread))
    if not origins and notes[1:]:
        unused.append(f"{notes[0]} and {len(notes) - 1:,} more: {_why_unread(notes[0])}")
    more = [f"{len(origins) - _MOST_ORIGINS:,} more"] if origins[_MOST_ORIGINS:] else []
    return Labelling(
        labels=[label for label, _ in found],
        origins=tuple(map(printable, origins[:_MOST_ORIGINS] + more)),
        unused=tuple(map(printable, unused)),
    )


def own_split(items: Iterable[Item], source: str) -> tuple[list[str], list[str], bool]:
    """Returns a source's training and test splits, as folders or files, and whether it has images outside them."""
    found = _holders(items, source)
    sides = folders.outermost_splits(found)
    train, test = (sorted("/".join((source, *each)) for each in sides if sides[each] == side) for side in (True, False))
    return train, test, any(not any(each[:n] in sides for n in range(len(each) + 1)) for each in found)


def own_masks(items: Iterable[Item], source: str) -> list[str]:
    """Returns a source's folders that seem to hold the masks of the images beside them."""
    return ["/".join((source, *each)) for each in folders.mask_folders(_holders(items, source))]


def _holders(items: Iterable[Item], source: str) -> set[Folder]:
    """Returns what holds the images, below the source: folders, files of many images, and folders in those."""
    found: set[Folder] = set()
    for path, inside, folder in {(each.entry.path, each.entry.inside, posixpath.dirname(each.name)) for each in items}:
        parts = path[len(source) :].split("/")[1:] if path.startswith(source) else []
        inner = folder[len(inside) :].split("/")[1:]
        found.add(tuple(filter(None, parts[:-1] if names.claims_picture(path) else parts + inner)))
    return found


def _own(item: Item) -> Label | None:
    if item.label:
        return item.label, item.labels_from or item.entry.labels_path
    return (item.entry.label, item.entry.labels_from) if item.entry.labels_from else None


def _parent(folder: Folder) -> Label:
    return names.tidy_label(folder[-1]) if folder else "", _FOLDERS


def _why_unread(path: str) -> str:
    if path.lower().endswith((".csv", ".tsv")):
        return "a table is read only when data.source names it, outside any archive"
    return "labels are not read from this kind of file; list them in a metadata.csv, under file_name and label"


def _from_indexes(
    items: Sequence[Item], indexes: Mapping[str, tuple[Entry, Index]], settings: DataSettings
) -> tuple[list[Label | None], list[str]]:
    """Returns each item's label, or None if no index covers its folder, and a sentence on each index's problem."""
    if not indexes:
        return [None] * len(items), []
    files = [_normal(item.file) for item in items]
    present = set(files)
    samples = defaultdict(list)  # WebDataset's: the files whose names differ only in their suffixes.
    for file in present:
        folder, name = posixpath.split(file)
        for stem in {name.partition(".")[0], name.rpartition(".")[0]}:
            samples[f"{folder}/{stem}"].append(file)
    labels: dict[str, Label] = {}
    covered: set[str] = set()
    problems = []
    unlisted = set(settings.holdout_sources) - {item.entry.source for item in items}
    held_out = tuple(f"{_normal(source)}/" for source in unlisted)
    for path, (entry, index) in sorted(indexes.items(), key=lambda pair: (pair[0].count("/"), pair[0])):
        folder, origin = _normal(posixpath.dirname(path)), path
        rows = {_normal(posixpath.join(folder, name)): label for name, label in index.labels.items()}
        if "" in index.labels:
            rows, origin = dict.fromkeys(samples[_normal(path).rpartition(".")[0]], index.labels[""]), "the .cls files"
        matched = {file: (label, origin) for file, label in rows.items() if file in present}
        missing = [file for file in rows if file not in present and file.startswith(f"{_normal(entry.source)}/")]
        missing = [file for file in missing if not file.startswith(held_out)]
        problem = index.problem
        for file, (label, _) in matched.items():
            if file in labels and labels[file][0] != label:
                problem = f"it and {labels[file][1]} give {file} different labels"
        if problem and settings.conditional and (index.broken or matched):
            raise WganError(f"The labels in {path} cannot be used: {problem}. Mend it, or set data.labels to folders.")
        if problem:
            problems.append(f"{path}: {problem}")
        elif missing:
            example = excerpt(missing[0].removeprefix(f"{folder}/"))
            problems.append(f"{path}: {len(missing):,} of its {len(rows):,} rows name no image here, such as {example}")
        elif rows and not matched and path.startswith(f"{entry.source}/"):
            problems.append(f"{path}: none of its rows names an image here")
        labels |= matched
        covered |= {folder} if matched else set()
    # An image that its index leaves out has no label: its folder's name would be one of another kind.
    below = tuple(f"{folder}/" for folder in covered)
    left_out = sorted(file for file in present - labels.keys() if file.startswith(below))
    if left_out:
        problems.append(f"{left_out[0]}: the index near it has no row for it, or for {len(left_out) - 1:,} more")
    labels |= dict.fromkeys(left_out, ("", ""))
    return [labels.get(file) for file in files], problems


def _normal(path: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))


def _from_folders(
    items: Sequence[Item], places: Sequence[tuple[Folder, str]], given: Sequence[Label | None], settings: DataSettings
) -> list[Label]:
    """Fills the gaps in `given` from the folders' names, or else from those of files that each hold many images."""
    contents: dict[Folder, list[str]] = defaultdict(list)
    for folder, name in places:
        contents[folder].append(name)
    classes = folders.classes(contents, keep_single=settings.conditional)
    by_folder = {folder: _parent((name,)) for folder, name in classes.items()}
    found = [label or by_folder[folder] for label, (folder, _) in zip(given, places, strict=True)]
    if any(given) or len(set(classes.values()) - {""}) > 1:
        return found
    sizes = Counter(item.entry.path for item in items)
    stems = {path: names.tidy_label(names.stem(path)) for path in sizes}
    are_rows = all(item.is_row for item in items)
    by_stem = folders.file_classes(set(stems.values()), settings.conditional) if are_rows else {}
    if by_stem and min(sizes.values()) > 1:
        return [(by_stem[stems[item.entry.path]], "the files' names") for item in items]
    return found


def _numbers_passed_over(items: Sequence[Item], plain: Sequence[Label], found: Sequence[Label]) -> list[str]:
    """Numbered folders and files may be classes or parts, so the user is told when they were taken for parts."""
    pairs = zip(items, plain, found, strict=True)
    bare = [(item, before) for item, (before, _), (label, origin) in pairs if not label and origin == _FOLDERS]
    if len(numbered := sorted({name for _, name in bare if name.isdecimal()})) > 1:
        return [f"the folders {numbered[0]} to {numbered[-1]}: they look like shards; data.labels: folders takes them"]
    stems = map(names.stem, {item.entry.path for item, _ in bare if item.is_row})
    if len(numbered := sorted(filter(str.isdecimal, stems))) > 1:
        return [f"the files {numbered[0]} to {numbered[-1]}: they look like parts; data.conditional: true takes them"]
    return []

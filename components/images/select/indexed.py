"""Finds each image's row in the indexes near it, and says which files that may hold labels were not used."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from wgan.components.images import choices, names
from wgan.components.images.formats.base import Annotation, Index
from wgan.components.images.listing import Entry
from wgan.components.images.manifest import Row
from wgan.runtime.errors import WganError
from wgan.runtime.text import excerpt
from wgan.schemas.settings.sections import DataSettings


def join(
    images: Sequence[Row], indexes: Iterable[tuple[Entry, Index]], others: Sequence[str], data: DataSettings
) -> list[str]:
    """Fills in what the indexes say of each image. Returns a sentence for each source of labels that was not used.

    `others` are the paths of the files and members that gave no image.
    """
    by_path = {entry.path + index.name: (entry, index) for entry, index in indexes}
    unused = _annotate(images, by_path, data) if by_path else []
    beside = {image.entry.labels_path for image in images if image.own_label}
    unread = sorted({path for path in others if names.could_hold_labels(path)} - by_path.keys() - beside)
    unused += dict.fromkeys(f"{image.entry.source}: {image.entry.unused}" for image in images if image.entry.unused)
    unused += [f"{path}: {_why_unread(path)}" for path in unread]
    # WebDataset and labelling tools keep a JSON file for each image, whose keys are anyone's choice.
    notes = sorted({path for path in others if path.lower().endswith(".json")} - by_path.keys() - set(unread))
    if len(notes) > 1 and not any(image.own_label or image.index_path for image in images):
        unused.append(f"{notes[0]} and {len(notes) - 1:,} more: {_why_unread(notes[0])}")
    return unused


def _why_unread(path: str) -> str:
    if path.lower().endswith((".csv", ".tsv")):
        return "a table is read only when data.source names it, outside any archive"
    advice = "list them in a metadata.csv, under file_name and label"
    if names.could_hold_boxes(path):
        advice += ", or for the categories of boxes, set data.labels to boxes"
    return f"labels are not read from this kind of file; {advice}"


def _annotate(images: Sequence[Row], indexes: Mapping[str, tuple[Entry, Index]], settings: DataSettings) -> list[str]:
    """Gives each image its row in an index, and returns a sentence for each problem with an index.

    Raises if an index is broken and a conditional model needs its labels.
    """
    files = [_normal(image.file) for image in images]
    present = set(files)
    samples = defaultdict(list)  # WebDataset's: the files whose names differ only in their suffixes.
    for file in present:
        folder, name = posixpath.split(file)
        for stem in {name.partition(".")[0], name.rpartition(".")[0]}:
            samples[f"{folder}/{stem}"].append(file)
    found: dict[str, tuple[Annotation, str]] = {}
    needed = settings.conditional and (settings.labels == "indexes" or not choices.labels_are_decided(settings))
    covered: set[str] = set()
    problems = []
    unlisted = set(settings.holdout_sources) - {image.entry.source for image in images}
    held_out = tuple(f"{_normal(source)}/" for source in unlisted)
    for path, (entry, index) in sorted(indexes.items(), key=lambda pair: (pair[0].count("/"), pair[0])):
        folder, origin = _normal(posixpath.dirname(path)), path
        rows = {_normal(posixpath.join(folder, name)): Annotation(*row) for name, row in index.rows.items()}
        if "" in index.rows:
            rows = dict.fromkeys(samples[_normal(path).rpartition(".")[0]], Annotation(*index.rows[""]))
            origin = "the .cls files"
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
        if matched and has_labels:
            covered.add(folder)
    below = tuple(f"{folder}/" for folder in covered)
    if left_out := sorted(file for file in present - found.keys() if file.startswith(below)):
        problems.append(f"{left_out[0]}: the index near it has no row for it, or for {len(left_out) - 1:,} more")
    for image, file in zip(images, files, strict=True):
        image.indexed, image.index_path = found.get(file, (Annotation(), ""))
    return problems


def _normal(path: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))

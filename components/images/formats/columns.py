"""Which columns of a list or an index hold the label, the split and the group."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from wgan.components.images import names
from wgan.components.images.formats.base import Annotation, Source, ask_for_labels, from_column
from wgan.runtime.text import excerpt

Cells = Mapping[str, Any]  # One row, by column.


class Annotations(NamedTuple):
    by_file: dict[str, Annotation]
    labels_from: str = ""
    remark: str = ""  # Why some or all of the files have no label.
    spare: tuple[str, ...] = ()  # Without labels, the columns that data.label_column could name.


def read(source: Source, columns: Sequence[str], rows: Sequence[tuple[str, Cells]]) -> Annotations:
    """Reads the label, split and group of each file. A file may have several rows.

    `columns` are all but the column of file names, and `rows` pairs each row with its file.
    """

    def texts(column: str | None) -> list[str]:
        return [names.one_label(cells.get(column)) if column else "" for _, cells in rows]

    label, group = source.label_column(columns), source.group_column(columns)
    split = source.split_column([column for column in columns if column != label], texts)
    spare = [column for column in columns if column not in (split, group)]
    labels, origin = texts(label), from_column(label)
    if label is None and (one_hot := _one_hot({column: texts(column) for column in spare})):
        labels, origin = one_hot, "a column for each class"

    found = zip(rows, map(Annotation, labels, texts(split), texts(group)), strict=True)
    by_file, conflicts = _merged((file, row) for (file, _), row in found)
    if not origin:
        return Annotations(by_file, remark=ask_for_labels(spare) if spare else "", spare=tuple(spare))
    if conflicts:
        remark = f"its rows give {len(conflicts):,} of the files two labels, such as {excerpt(min(conflicts))}"
        return Annotations(by_file, origin, f"{remark}, so those have none")
    return Annotations(
        by_file, origin, "" if any(labels) else f"{origin} is empty, or has several values for each image"
    )


def _one_hot(columns: Mapping[str, list[str]]) -> list[str] | None:
    """Returns the name of each row's marked column, if the columns of 0 and 1 mark exactly one in nearly every row."""
    numbers = {name: list(map(_number, cells)) for name, cells in columns.items()}
    marks = {name: cells for name, cells in numbers.items() if _nearly_all([cell in (0, 1) for cell in cells])}
    labels = []
    for row in zip(*marks.values(), strict=True):
        place = names.one_label(list(row))
        labels.append(names.tidy_label(list(marks)[int(place)]) if place else "")
    return labels if labels and _nearly_all(list(map(bool, labels))) else None


def _nearly_all(flags: Sequence[bool]) -> bool:
    return sum(flags) >= 0.9 * len(flags)


def _number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None


def _merged(rows: Iterable[tuple[str, Annotation]]) -> tuple[dict[str, Annotation], set[str]]:
    by_file: dict[str, Annotation] = {}
    conflicts = {file for file, row in rows if by_file.setdefault(file, row).label != row.label}
    return by_file | {file: by_file[file]._replace(label="") for file in conflicts}, conflicts

"""CSV with one image per row, in many cells or in one, with or without a header and a label column."""

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wgan.components.images import names, split_names
from wgan.components.images.formats import numbers
from wgan.components.images.formats.base import Index, NoImagesError, Record, Source, ask_for_labels, from_column
from wgan.components.images.formats.content import UnreadableError, Values
from wgan.components.images.formats.tables import Table, TableRow
from wgan.runtime.errors import SettingsError
from wgan.runtime.text import excerpt

MIN_PIXELS = 16
_ROW_NUMBERS = ("", "id", "index", "unnamed: 0")
_BETWEEN_VALUES = re.compile(r"[\s,;\[\]]+")
_MANY_VALUES = re.compile(r"[\s\[]*(?:[-+.\deE]+[\s,;\[\]]+){15}[-+.\deE\s,;\[\]]+")


class _Columns(NamedTuple):
    first_line: int
    width: int
    pixels: list[int]
    label: int | None
    header: Sequence[str] = ()
    in_one_cell: int = 0  # The number of pixel values, if they are all in one cell.
    unused: Sequence[str] = ()  # The columns that could be the labels.


def pixel_cell(rows: list[TableRow]) -> int | None:
    """Returns the column in which most rows have a whole image, if there is one."""
    places = Counter(place for row in rows for place, cell in enumerate(row.cells) if _MANY_VALUES.fullmatch(cell))
    return next((place for place, count in places.most_common(1) if 2 * count >= len(rows) - 3), None)


def read(source: Source) -> Iterator[Record | Index]:
    table = Table.open(source.stream)
    rows = table.first_rows()
    place = pixel_cell(rows)
    found = _columns(source, table, rows) if place is None else _columns_around(source, rows, place)
    axes = numbers.axes(source, (found.in_one_cell or len(found.pixels),))

    def values(row: TableRow) -> np.ndarray:
        cells, width = (_split(row.cell(place)), found.in_one_cell) if found.in_one_cell else (row.cells, found.width)
        if len(cells) != width:
            raise UnreadableError(f"it has {len(cells)} values, not {width}")
        if found.in_one_cell and len(row.cells) > found.width:
            raise UnreadableError(f"it has {len(row.cells)} cells, not {found.width}")
        try:
            return np.array(cells if found.in_one_cell else [table.numeric(cells[n]) for n in found.pixels], np.float64)
        except ValueError as error:
            raise UnreadableError(f"a pixel is not a number ({excerpt(str(error))})") from error

    def readable_values() -> Iterator[np.ndarray]:
        for row in table.rows(found.first_line):
            with contextlib.suppress(UnreadableError):
                yield values(row)

    def load(row: TableRow) -> Values:
        return Values(axes.bands(values(row))[0], span)

    span = numbers.value_range(source, readable_values())
    if found.unused:
        yield Index("", {}, ask_for_labels(found.unused))
    origin = (
        "" if found.label is None else from_column(found.header[found.label] if found.header else f"{found.label + 1}")
    )
    pixels = set(found.pixels)
    others = {name: other for other, name in enumerate(found.header) if other not in pixels and other != found.label}
    body = [row for row in rows if row.line >= found.first_line]
    split = source.split_column(list(others), lambda name: (row.cell(others[name]) for row in body))
    sides = [others[name] if name else None for name in (split, source.group_column(list(others)))]
    for row in table.rows(found.first_line):
        label = row.cell(found.label) if found.in_one_cell or len(row.cells) == found.width else None
        yield Record(
            f" line {row.line}", _label(table, label), functools.partial(load, row), origin, *map(row.cell, sides)
        )


def _split(cell: str) -> list[str]:
    return [value for value in _BETWEEN_VALUES.split(cell) if value]


def _columns_around(source: Source, rows: list[TableRow], place: int) -> _Columns:
    """Finds the columns when all pixels are in one cell. The label is the only other column that is no id or split."""
    data = [row for row in rows if _MANY_VALUES.fullmatch(row.cell(place))]
    width = Counter(len(row.cells) for row in data).most_common(1)[0][0]
    count = Counter(len(_split(row.cells[place])) for row in data).most_common(1)[0][0]
    above = [row for row in rows if row.line < data[0].line and len(row.cells) >= width and len(row.cell(place)) < 40]
    above = [row for row in above if width > 1 or row is above[-1]]
    header = above[0].cells if above else [f"{number + 1}" for number in range(width)]

    def could_label(other: int) -> bool:
        cells = {row.cell(other) for row in data}
        are_ids = header[other].lower() in (*_ROW_NUMBERS, "usage", "split") or len(cells) == len(data) > 10
        return other != place and not are_ids and not split_names.are_splits(cells)

    likely = [header[other] for other in range(len(header)) if could_label(other)]
    ends = {} if above else {"first": header[0], "last": header[-1]}
    name = source.label_column([*(cell for cell in header if cell != header[place]), *ends])
    name = ends.get(name or "", name) or (likely[0] if len(likely) == 1 else None)
    first_line = above[-1].line + 1 if above else data[0].line
    return _Columns(
        first_line, len(header), [place], header.index(name) if name else None, header, count, () if name else likely
    )


def _label(table: Table, cell: str | None) -> str | None:
    whole_number = cell and table.is_number(cell) and table.numeric(cell).rstrip("0").endswith(".")
    return names.tidy_label(float(table.numeric(cell)) if cell and whole_number else cell) or None


def _columns(source: Source, table: Table, rows: list[TableRow]) -> _Columns:
    data = [row for row in rows if sum(map(table.is_number, row.cells)) >= max(MIN_PIXELS - 1, len(row.cells) / 2)]
    if not data:
        raise NoImagesError("text, but neither rows of pixels nor a list of the paths, names or ids of images near it")
    width = Counter(len(row.cells) for row in data).most_common(1)[0][0]
    counting = [cell for cell in data[0].cells if table.is_number(cell)]
    if len(data) > 1 and any(counting == [str(first + n) for n in range(len(counting))] for first in (0, 1)):
        data = data[1:]  # A header that numbers the columns.
    above = [row for row in rows if row.line < data[0].line and len(row.cells) == width]
    if above:
        # If a row of units follows the header, the header is the row with more distinct cells.
        header = max(above, key=lambda row: len(set(row.cells))).cells
        label, pixels = _by_header(source, header)
        first_line = above[-1].line + 1
    else:
        header, label, pixels = [], None, list(range(width))
        first_line = next((row.line for row in rows if all(map(table.is_number, row.cells[1:-1] or "x"))), data[0].line)
    fits = functools.partial(numbers.could_be_flat_image, source)
    if label is None and not fits(len(pixels)) and fits(len(pixels) - 1):
        label = _label_end(source, table, [row for row in data if len(row.cells) == width], pixels)
        pixels.remove(label)
    return _Columns(first_line, width, pixels, label, header)


def _by_header(source: Source, header: list[str]) -> tuple[int | None, list[int]]:
    """Returns the label's column and the pixels' columns, in the order of names such as pixel7 or 3x4."""
    name = source.label_column(header)
    label = header.index(name) if name is not None else None
    places = [place for place, cell in enumerate(header) if place != label and cell.lower() not in _ROW_NUMBERS]
    numbered = {place: found for place in places if (found := list(map(int, re.findall(r"\d+", header[place]))))}
    if len(numbered) < MIN_PIXELS:
        return label, places
    others = [place for place in places if place not in numbered]
    if label is None and len(others) == 1:
        label = others[0]
    one_pattern = len({re.sub(r"\d+", "", header[place]) for place in numbered}) == 1
    return label, sorted(numbered, key=numbered.__getitem__) if one_pattern else list(numbered)


def _label_end(source: Source, table: Table, rows: list[TableRow], places: list[int]) -> int:
    """Returns the label's column, the first or the last, in rows with one value more than an image needs."""
    ends = {"first": places[0], "last": places[-1]}
    if source.settings.label_column is not None:
        return ends[source.label_column(list(ends)) or "first"]

    def like_labels(place: int) -> bool:
        cells = {table.numeric(row.cells[place]) for row in rows}
        if not all(map(table.is_number, cells)):
            return True
        found = {float(cell) for cell in cells}
        return len(found) > 1 and all(value.is_integer() and 0 <= value <= 1.5 * len(found) for value in found)

    likely = [place for place in ends.values() if like_labels(place)]
    if len(likely) != 1:
        raise SettingsError(
            f"{source.path} has one value per row more than an image needs, and either end could be the label: "
            "name that column label in a header, or set data.label_column to first or last."
        )
    return likely[0]

"""CSV with one image per row, with or without a header and a label column."""

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wgan.components.example_gen.decoding import UnreadableError
from wgan.components.example_gen.readers import numbers
from wgan.components.example_gen.readers.base import NoImagesError, Record, Source
from wgan.components.example_gen.readers.tables import Table, TableRow
from wgan.components.example_gen.sources import names
from wgan.schemas.support.errors import SettingsError

LEAST_PIXELS = 16
_ROW_NUMBERS = ("", "id", "index", "unnamed: 0")


class _Columns(NamedTuple):
    first_line: int
    width: int
    pixels: list[int]
    label: int | None


def read(source: Source) -> Iterator[Record]:
    table = Table.open(source.stream)
    found = _columns(source, table)
    layout = numbers.axes(source, (len(found.pixels),))

    def values(row: TableRow) -> np.ndarray:
        if len(row.cells) != found.width:
            raise UnreadableError(f"it has {len(row.cells)} values, not {found.width}")
        try:
            return np.array([table.numeric(row.cells[index]) for index in found.pixels], np.float64)
        except ValueError as error:
            raise UnreadableError(f"a pixel is not a number ({error})") from error

    def readable_values() -> Iterator[np.ndarray]:
        for row in table.rows(found.first_line):
            with contextlib.suppress(UnreadableError):
                yield values(row)

    def load(row: TableRow) -> np.ndarray:
        return numbers.to_pixels(values(row), layout, span)

    span = numbers.value_range(source, readable_values())
    for row in table.rows(found.first_line):
        label = row.cells[found.label] if found.label is not None and len(row.cells) == found.width else None
        yield Record(f" line {row.line}", _label(table, label), functools.partial(load, row))


def _label(table: Table, cell: str | None) -> str | None:
    whole_number = cell and table.is_number(cell) and table.numeric(cell).rstrip("0").endswith(".")
    return names.tidy_label(float(table.numeric(cell)) if cell and whole_number else cell) or None


def _columns(source: Source, table: Table) -> _Columns:
    rows = table.first_rows()
    data = [row for row in rows if sum(map(table.is_number, row.cells)) >= max(LEAST_PIXELS - 1, len(row.cells) / 2)]
    if not data:
        raise NoImagesError("text, but neither rows of pixels nor a list of image paths")
    width = Counter(len(row.cells) for row in data).most_common(1)[0][0]
    counting = [cell for cell in data[0].cells if table.is_number(cell)]
    if len(data) > 1 and any(counting == [str(first + n) for n in range(len(counting))] for first in (0, 1)):
        data = data[1:]  # A header that numbers the columns.
    above = [row for row in rows if row.line < data[0].line and len(row.cells) == width]
    if above:
        # Of a header and a row of units under it, the header has the more distinct cells.
        label, pixels = _by_header(source, max(above, key=lambda row: len(set(row.cells))).cells)
        first_line = above[-1].line + 1
    else:
        label, pixels = None, list(range(width))
        first_line = next((row.line for row in rows if all(map(table.is_number, row.cells[1:-1] or "x"))), data[0].line)
    fits = functools.partial(numbers.could_be_flat_image, source)
    if label is None and not fits(len(pixels)) and fits(len(pixels) - 1):
        label = _label_end(source, table, [row for row in data if len(row.cells) == width], pixels)
        pixels.remove(label)
    return _Columns(first_line, width, pixels, label)


def _by_header(source: Source, header: list[str]) -> tuple[int | None, list[int]]:
    """Returns the label's column and the pixels' columns, in the order of names such as pixel7 or 3x4."""
    name = source.label_column(header)
    label = header.index(name) if name is not None else None
    places = [place for place, cell in enumerate(header) if place != label and cell.lower() not in _ROW_NUMBERS]
    numbered = {place: found for place in places if (found := list(map(int, re.findall(r"\d+", header[place]))))}
    if len(numbered) < LEAST_PIXELS:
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

"""CSV with one image per row, with or without a header and a label column."""

import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wgan.components.images import names
from wgan.components.images.decoding import UnreadableError
from wgan.components.images.readers import columns, numbers
from wgan.components.images.readers.base import NoImagesError, Record, Source
from wgan.components.images.readers.tables import Row, Table
from wgan.schemas.errors import SettingsError

LEAST_PIXELS = 16
_ROW_NUMBERS = ("", "id", "index", "unnamed: 0")


@dataclass(frozen=True)
class _Columns:
    first_line: int
    width: int
    pixels: list[int]
    label: int | None


def read(source: Source) -> Iterator[Record]:
    table = Table.open(source.stream)
    found = _columns(source, table)
    layout = numbers.axes(source, (len(found.pixels),))

    def body() -> Iterator[Row]:
        return (row for row in table.rows() if row.line >= found.first_line)

    def values(row: Row) -> np.ndarray:
        if len(row.cells) != found.width:
            raise UnreadableError(f"it has {len(row.cells)} values, not {found.width}")
        try:
            return np.array([table.numeric(row.cells[index]) for index in found.pixels], np.float64)
        except ValueError as error:
            raise UnreadableError(f"a pixel is not a number ({error})") from error

    def readable_values() -> Iterator[np.ndarray]:
        for row in body():
            try:
                yield values(row)
            except UnreadableError:
                continue

    def load(row: Row) -> np.ndarray:
        return numbers.to_pixels(values(row), layout, span)

    span = numbers.value_range(source, readable_values())
    for row in body():
        label = row.cells[found.label] if found.label is not None and len(row.cells) == found.width else None
        yield Record(f" line {row.line}", _label(table, label), functools.partial(load, row))


def _label(table: Table, cell: str | None) -> str | None:
    whole_number = cell and table.is_number(cell) and table.numeric(cell).rstrip("0").endswith(".")
    return names.tidy_label(float(table.numeric(cell)) if cell and whole_number else cell) or None


def _columns(source: Source, table: Table) -> _Columns:
    rows = [row for row in table.first_rows() if len(row.cells) >= LEAST_PIXELS]
    filled = [row for row in rows if sum(map(table.is_number, row.cells)) > len(row.cells) / 2]
    if not filled:
        raise NoImagesError("text, but neither rows of pixels nor a list of image paths")
    width = Counter(len(row.cells) for row in filled).most_common(1)[0][0]
    # pandas numbers the columns that have no names.
    counting = [cell for cell in filled[0].cells if table.is_number(cell)]
    is_header = counting == [str(number) for number in range(len(counting))] and len(filled) > 1
    if is_header and len(counting) == 256 == len(filled[0].cells):
        is_header = False  # It could as well be a 16x16 ramp, and an image too many is the smaller harm.
    data = filled[1:] if is_header else filled
    above = [row for row in rows if row.line < data[0].line and len(row.cells) == width]
    if above:
        header = above[-1].cells
        name = columns.label_column(source, header)
        label = header.index(name) if name is not None else None
        pixels = [index for index, cell in enumerate(header) if index != label and cell.lower() not in _ROW_NUMBERS]
        first_line = above[-1].line + 1
    else:
        label, pixels = None, list(range(width))
        first_line = next(row.line for row in table.first_rows() if all(map(table.is_number, row.cells[1:-1] or "x")))
    if (
        label is None
        and not numbers.could_be_flat_image(source, len(pixels))
        and numbers.could_be_flat_image(source, len(pixels) - 1)
    ):
        label = _label_end(source, table, [row for row in data if len(row.cells) == width], pixels)
        pixels.remove(label)
    return _Columns(first_line, width, pixels, label)


def _label_end(source: Source, table: Table, rows: list[Row], places: list[int]) -> int:
    """With one column too many for an image, which end of the row is the label."""
    ends = {"first": places[0], "last": places[-1]}
    if source.settings.label_column is not None:
        return ends[columns.label_column(source, list(ends)) or "first"]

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

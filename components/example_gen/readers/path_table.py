"""CSV that lists image files, with their labels or without."""

import itertools
import os
import posixpath
from collections import Counter
from typing import NamedTuple

from wgan.components.example_gen.readers.base import Source
from wgan.components.example_gen.readers.tables import Table, TableRow
from wgan.components.example_gen.sources import names
from wgan.schemas.support import files
from wgan.schemas.support.errors import SettingsError

_PATH_COLUMNS = ("path", "file", "filename", "file_name", "filepath", "file_path", "image", "image_path")


class ListedFile(NamedTuple):
    path: str  # Empty where the row names no file.
    label: str | None
    line: int


def read(source: Source) -> list[ListedFile] | None:
    """Returns None if the table is no such list. Relative paths start from the table's folder."""
    table = Table.open(source.stream)
    rows = table.first_rows()
    header = _header(source, rows)
    if header is not None:
        first_line, place = header.line + 1, _path_place(source, header, rows)
        others = [cell for index, cell in enumerate(header.cells) if index != place and cell]
        name = source.label_column(others) or (others[0] if len(header.cells) == 2 and others else None)
        label_place = header.cells.index(name) if name else None
    elif (found := _picture_place(rows)) is not None:
        body = list(itertools.dropwhile(lambda row: not any(map(names.claims_picture, row.cells)), rows))
        first_line, place, width = body[0].line, found, max(len(row.cells) for row in body)
        if width > 2:
            raise SettingsError(f"{source.path} has {width} columns and no header: add one that names path and label.")
        label_place = 1 - place
    else:
        return None

    def cell(row: TableRow, index: int | None) -> str:
        return row.cells[index] if index is not None and index < len(row.cells) else ""

    return [
        ListedFile(_resolved(source.path, cell(row, place)), names.tidy_label(cell(row, label_place)) or None, row.line)
        for row in table.rows(first_line)
    ]


def _header(source: Source, rows: list[TableRow]) -> TableRow | None:
    """Returns the row above the first picture; or, for files with no suffix, a row that names a path column."""
    wanted = (source.settings.column.lower(),) if source.settings.column else _PATH_COLUMNS
    place = _picture_place(rows)
    above: TableRow | None = None
    for row in rows:
        if place is not None and place < len(row.cells) and names.claims_picture(row.cells[place]):
            return above if above and len(above.cells) >= len(row.cells) and "/" not in above.cells[place] else None
        if any(cell.lower() in wanted for cell in row.cells):
            return row
        above = row
    return None


def _path_place(source: Source, header: TableRow, rows: list[TableRow]) -> int:
    pictures = sorted({index for row in rows for index, cell in enumerate(row.cells) if names.claims_picture(cell)})
    candidates = [header.cells[index] for index in pictures if index < len(header.cells)]
    named = [cell for cell in header.cells if cell.lower() in (*_PATH_COLUMNS, (source.settings.column or "-").lower())]
    return header.cells.index(source.image_column(candidates or named))


def _picture_place(rows: list[TableRow]) -> int | None:
    places = Counter(index for row in rows for index, cell in enumerate(row.cells) if names.claims_picture(cell))
    return places.most_common(1)[0][0] if places else None


def _resolved(table_path: str, cell: str) -> str:
    if not cell or files.is_remote(cell):
        return cell
    path = os.path.expanduser(cell.replace("\\", "/"))
    return posixpath.join(posixpath.dirname(table_path), posixpath.normpath(path))

"""CSV that lists image files by path, name or id, with their labels or without."""

import functools
import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from wgan.components.images import names, split_names
from wgan.components.images.formats import pixel_table, tables
from wgan.components.images.formats.base import LABEL_COLUMNS, Annotation, Source
from wgan.components.images.formats.tables import Table, TableRow
from wgan.runtime import files
from wgan.runtime.errors import SettingsError
from wgan.runtime.text import hidden

_PATH_COLUMNS = ("path", "file", "filename", "file_name", "filepath", "file_path", "image", "image_path")
_FOLDER_OF_LISTS = re.compile(r"anno(tations?)?|labels?|lists?|meta(data)?|splits?|csvs?", re.IGNORECASE)
_WIDEST_LIST = 63  # A row of 8x8 pixels is wider.
_LONGEST_NAME = 255
_FEW_ROWS = 10  # With this few rows, every image may really have a different class.

Cell = tuple[TableRow, int]


class ListedFile(NamedTuple):
    path: str  # Empty where the row names no file.
    row: Annotation
    line: int


class FileList(NamedTuple):
    rows: list[ListedFile]
    labels_from: str = ""
    unused: str = ""  # Why none of its other columns gave the labels.
    spare: tuple[str, ...] = ()  # The columns that data.label_column could name.
    by_id: bool = False


class NearbyFiles:
    """The images below a list's folder, or below its parent if the folder has a name like annotations/."""

    def __init__(self, list_path: str, leave_out: Sequence[str] = ()) -> None:
        self._own = posixpath.dirname(list_path)
        self._leave_out = leave_out
        is_apart = _FOLDER_OF_LISTS.fullmatch(posixpath.basename(self._own))
        self.folder = posixpath.dirname(self._own) if is_apart else self._own

    def matches(self, entry: str) -> list[str]:
        """Returns the files whose paths end in `entry`, with or without their suffix. One beside the list wins.

        A list that was made on Windows or macOS may have the names in another case.
        """
        wanted = unicodedata.normalize("NFC", entry).replace("\\", "/").removeprefix("./")
        named = self._by_name.get(posixpath.basename(wanted).casefold(), [])
        found = [(spelling, path) for spelling, path in named if spelling.endswith(f"/{wanted}")]
        found = found or [pair for pair in named if pair[0].casefold().endswith(f"/{wanted.casefold()}")]
        beside = unicodedata.normalize("NFC", f"{self._own}/{wanted}")
        return [path for spelling, path in found if spelling == beside] or [path for _, path in found]

    @functools.cached_property
    def _by_name(self) -> dict[str, list[tuple[str, str]]]:
        found = defaultdict(list)
        for file in files.scan(self.folder, names.is_clutter, self._leave_out):
            if names.claims_image(path := unicodedata.normalize("NFC", file.path)):
                for spelling in (path, path.rpartition(".")[0]):
                    found[posixpath.basename(spelling).casefold()].append((spelling, file.path))
        return found


def read(source: Source, leave_out: Sequence[str] = ()) -> FileList | None:
    """Returns None if the table is no such list. Relative paths start from the table's folder."""
    table = Table.open(source.stream)
    rows = table.first_rows()
    if _is_spaced(source, rows, leave_out):
        table = table._replace(separator=" ")
        rows = table.first_rows()
    by_path = _columns(source, rows, _image_cells(rows))
    if by_path and any(_exists(source.path, by_path.file(row)) for row in rows):
        return _file_list(source, table, by_path, lambda row: _resolved(source.path, by_path.file(row)))
    near = NearbyFiles(source.path, leave_out)
    # If the table names files that exist, a cell of many numbers is a mask or an outline, not the image.
    has_pixels = pixel_table.pixel_cell(rows) is not None or (not by_path and any(map(_is_wide, rows)))
    if has_pixels and not any(near.matches(row.cells[place]) for row, place in _image_cells(rows)):
        return None

    ids = [] if _image_cells(rows) else _ids(rows, near)
    if not ids and not by_path and all(len(row.cells) == 1 for row in rows):  # Perhaps lines such as `a01f 3`.
        table = table._replace(separator=" ")
        rows = table.first_rows()
        ids = _ids(rows, near)
    if (columns := _columns(source, rows, ids, by_id=True) if ids else by_path) is None:
        return None

    def find(row: TableRow) -> str:
        first, *others = near.matches(columns.file(row)) or [_resolved(source.path, columns.file(row))]
        if others:
            raise SettingsError(
                f"{source.path} line {row.line} could mean {first} or {others[0]}: write each file's path in the list, "
                "or move the list into the folder that it is about."
            )
        return first

    return _file_list(source, table, columns, find)._replace(by_id=bool(ids))


class _Columns(NamedTuple):
    first_line: int
    place: int
    header: list[str]  # Empty if there is none.
    width: int

    def file(self, row: TableRow) -> str:
        return row.cell(self.place)


def _file_list(source: Source, table: Table, columns: _Columns, find: Callable[[TableRow], str]) -> FileList:
    body = [row for row in table.rows(columns.first_line) if row.cells != columns.header]
    header = columns.header or _header_for_two_columns(source, columns, body)
    others = [cell for index, cell in enumerate(header) if index != columns.place and cell]
    paths = list(map(find, body))
    # A row that names no file is keyed by its line, so that each such row is reported.
    keys = [path or f"line {row.line}" for path, row in zip(paths, body, strict=True)]
    cells = (dict(zip(header, row.cells, strict=False)) for row in body)
    found = tables.annotations(source, others, list(zip(keys, cells, strict=True)))
    first = {key: (path, row.line) for key, path, row in zip(keys[::-1], paths[::-1], body[::-1], strict=True)}
    rows = [ListedFile(first[key][0], row, first[key][1]) for key, row in found.by_file.items()]
    origin = found.labels_from if columns.header or not found.labels_from else "the list's other column"
    return FileList(rows, origin, found.remark, found.spare)


def _header_for_two_columns(source: Source, columns: _Columns, body: Sequence[TableRow]) -> list[str]:
    """Makes up a header for two columns. The second is the label, unless it holds splits or unique ids."""
    if columns.width > 2:
        raise SettingsError(
            f"{source.path} has {columns.width} columns and no header: add one that names path and label."
        )
    cells = [row.cell(1 - columns.place) for row in body]
    if any(map(names.claims_image, cells)):
        raise SettingsError(
            f"{source.path} names two images on each line, such as a photo and its mask. Keep only the photos' column, "
            "or name their folder as data.source."
        )
    if source.settings.label_column:
        name = source.settings.label_column
    elif split_names.are_splits(cells):
        name = "split"
    else:
        name = "" if len(set(cells)) == len(cells) > _FEW_ROWS else "label"
    return [name, ""] if columns.place else ["", name][: columns.width]


def _is_spaced(source: Source, rows: list[TableRow], leave_out: Sequence[str]) -> bool:
    """Whether spaces separate the columns, as in `cat/1.jpg 0`, rather than just occurring in file names."""
    lines = [row.cells[0] for row in rows if len(row.cells) == 1 and " " in row.cells[0]]
    lines = [line for line in lines if any(map(names.claims_image, line.split()))]
    if (
        not lines
        or any(len(row.cells) > 1 for row, _ in _image_cells(rows))
        or any(_exists(source.path, line) for line in lines)
    ):
        return False
    return not any(map(NearbyFiles(source.path, leave_out).matches, filter(names.claims_image, lines)))


def _is_wide(row: TableRow) -> bool:
    return len(row.cells) > _WIDEST_LIST


def _image_cells(rows: list[TableRow]) -> list[Cell]:
    return [(row, place) for row in rows for place, cell in enumerate(row.cells) if names.claims_image(cell)]


def _ids(rows: list[TableRow], near: NearbyFiles) -> list[Cell]:
    """Returns the cells that stand for an image. Labels such as 0 and 1 may match files too, but they repeat."""
    found = [(row, place) for row in rows for place, cell in enumerate(row.cells) if near.matches(cell)]
    counts = Counter(place for _, place in found)
    distinct = Counter(place for _, place in {(row.cells[place], place) for row, place in found})
    most = max(distinct.values(), default=0)
    return [(row, place) for row, place in found if 2 * distinct[place] > max(most, counts[place] / 5)]


def _columns(source: Source, rows: list[TableRow], cells: list[Cell], by_id: bool = False) -> _Columns | None:
    """Finds the header and the files' column from the `cells` that name files, or else from the header's names."""
    places = [place for place, _ in Counter(index for _, index in cells).most_common()]
    first = next((row for row, index in cells if index == places[0]), None)
    wanted = (source.settings.column.lower(),) if source.settings.column else _PATH_COLUMNS
    above = [row for row in rows if first is None or row.line < first.line]
    known = (*wanted, *LABEL_COLUMNS, (source.settings.label_column or "label").lower()) if first else wanted
    header = next((row for row in above if _is_header(row, known, first)), None)
    if (
        header is None
        and first is not None
        and places[0] == 0
        and above
        and 1 < len(above[-1].cells) == len(first.cells) - 1
    ):
        # In tables from R and in CelebA, the header has no cell over the first column.
        return _Columns(first.line, 0, ["", *above[-1].cells], len(first.cells))
    if header is None and first is not None:
        header, first = _unnamed_header(above, first, places[0], by_id)
    if header is not None:
        candidates = [header.cells[index] for index in sorted(places) if header.cell(index)]
        named = [cell for cell in header.cells if cell.lower() in (*_PATH_COLUMNS, *wanted)]
        place = header.cells.index(source.image_column(candidates or named)) if candidates or named else places[0]
        # With no suffix and no digit, a cell above the first image is a unit or a remark, and not a missing file.
        notes = [row.line for row in above if first and not by_id and not re.search(r"[./\d]", row.cell(place))]
        return _Columns(max([header.line, *notes]) + 1, place, header.cells, len(header.cells))
    if first is None:
        return None
    if by_id and len(places) > 1:
        raise SettingsError(f"Two columns of {source.path} could name the images: add a header, and set data.column.")
    return _Columns(first.line, places[0], [], max(len(row.cells) for row in rows if row.line >= first.line))


def _is_header(row: TableRow, known: Sequence[str], first: TableRow | None) -> bool:
    named = any(cell.lower() in known for cell in row.cells)
    in_paths = any(cell.lower() in _PATH_COLUMNS for cell in row.cells)
    return named and (first is None or in_paths or len(row.cells) >= len(first.cells))


def _unnamed_header(
    above: list[TableRow], first: TableRow, place: int, by_id: bool
) -> tuple[TableRow | None, TableRow]:
    """Returns the header, if any, and the first row. Ids above the first one found may be of missing files."""
    while by_id and above and re.search(r"\d", above[-1].cell(place)) and len(above[-1].cells) == len(first.cells):
        above, first = above[:-1], above[-1]
    is_header = above and len(above[-1].cells) >= len(first.cells) and "/" not in above[-1].cells[place]
    return above[-1] if is_header else None, first


def _exists(table_path: str, cell: str) -> bool:
    return bool(path := _resolved(table_path, cell)) and files.stat_file(path) is not None


def _resolved(table_path: str, cell: str) -> str:
    if not cell or files.is_remote(cell):
        return hidden(cell)  # A web address is never fetched, and may be signed.
    path = os.path.expanduser(cell.replace("\\", "/"))
    if len(path) > 4 * _LONGEST_NAME or "\n" in path or max(map(len, os.fsencode(path).split(b"/"))) > _LONGEST_NAME:
        return ""
    return posixpath.join(posixpath.dirname(table_path), posixpath.normpath(path))

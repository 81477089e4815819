"""Tables: CSV files as spreadsheets and people save them, and the columns that hold labels, splits and groups."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

from wgan.components.images import names
from wgan.components.images.formats.base import Annotation, Source, ask_for_labels, from_column
from wgan.components.images.formats.content import LiftedLimit
from wgan.runtime.text import encoding_of, excerpt

BYTES_TO_PROBE = 1 << 20
ROWS_TO_PROBE = 200
_SEPARATORS = ",;\t|"
# With the wrong separator, a whole row of pixels is one cell.
_LARGE_CELLS = LiftedLimit(csv.field_size_limit, 1 << 28)
Cells = Mapping[str, Any]  # One row, by column.


class TableRow(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, place: int | None) -> str:
        return self.cells[place] if place is not None and place < len(self.cells) else ""


class Table(NamedTuple):
    stream: IO[bytes]
    encoding: str  # As far as the start of the file tells.
    separator: str

    @classmethod
    def open(cls, stream: IO[bytes]) -> "Table":
        encoding = encoding_of(stream.read(2 * BYTES_TO_PROBE), BYTES_TO_PROBE)

        def plausibility(separator: str) -> tuple[bool, int, int]:
            widths = Counter(len(row.cells) for row in cls(stream, encoding, separator).first_rows())
            width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
            # Decimal commas make more cells than the semicolons between the numbers do, so commas lose a tie.
            return width > 1, count, separator != ","

        return cls(stream, encoding, max(_SEPARATORS, key=plausibility))

    def first_rows(self) -> list[TableRow]:
        return list(itertools.islice(self._rows(self.encoding, 0), ROWS_TO_PROBE))

    def rows(self, first_line: int = 0) -> Iterator[TableRow]:
        """Yields the rows from `first_line` on, without blank ones, Excel's `sep=` line, and trailing empty cells."""
        if self.encoding != "utf-8":
            return self._rows(self.encoding, first_line)
        self.stream.seek(0)  # The start may be plain ASCII, and the first accent far down.
        accented = itertools.islice(itertools.filterfalse(bytes.isascii, self.stream), ROWS_TO_PROBE)
        return self._rows(encoding_of(b"".join(accented)), first_line)

    def _rows(self, encoding: str, first_line: int) -> Iterator[TableRow]:
        self.stream.seek(0)
        text = io.TextIOWrapper(self.stream, encoding, errors="surrogateescape", newline="")
        reader = csv.reader(text, delimiter=self.separator, skipinitialspace=self.separator != "\t")
        try:
            with _LARGE_CELLS:
                for raw in reader:
                    cells = [cell.strip() for cell in raw]
                    while cells and not cells[-1]:
                        cells.pop()
                    if cells and reader.line_num >= first_line and not re.fullmatch(r"sep=.?", cells[0]):
                        yield TableRow(reader.line_num, cells)
        finally:
            if not self.stream.closed:
                text.detach()  # Or it would close the stream.

    def numeric(self, cell: str) -> str:
        """Returns a cell in the spelling that float() takes."""
        return cell.replace(",", ".")

    def is_number(self, cell: str) -> bool:
        try:
            float(self.numeric(cell))
        except ValueError:
            return False
        return True


class Annotations(NamedTuple):
    by_file: dict[str, Annotation]
    labels_from: str = ""
    remark: str = ""  # Why some or all of the files have no label.
    spare: tuple[str, ...] = ()  # Without labels, the columns that data.label_column could name.


def annotations(source: Source, columns: Sequence[str], rows: Sequence[tuple[str, Cells]]) -> Annotations:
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

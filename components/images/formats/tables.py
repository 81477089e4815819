"""CSV files as spreadsheets and people save them: any usual encoding and separator, titles, blank rows."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import IO, NamedTuple

from wgan.components.images.formats.content import LiftedLimit
from wgan.runtime.text import encoding_of

BYTES_TO_PROBE = 1 << 20
ROWS_TO_PROBE = 200
_SEPARATORS = ",;\t|"
# With the wrong separator, a whole row of pixels is one cell.
_LARGE_CELLS = LiftedLimit(csv.field_size_limit, 1 << 28)


class TableRow(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, place: int | None) -> str:
        return self.cells[place] if place is not None and place < len(self.cells) else ""


class Table(NamedTuple):
    stream: IO[bytes]
    encoding: str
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
        return list(itertools.islice(self.rows(), ROWS_TO_PROBE))

    def rows(self, first_line: int = 0) -> Iterator[TableRow]:
        """Yields the rows from `first_line` on, without blank ones, Excel's `sep=` line, and trailing empty cells."""
        self.stream.seek(0)
        text = io.TextIOWrapper(self.stream, self.encoding, errors="surrogateescape", newline="")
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

"""What every reader takes and gives."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, NamedTuple

from wgan.components.images import split_names
from wgan.components.images.formats.content import Content
from wgan.runtime.errors import SettingsError
from wgan.runtime.text import excerpt
from wgan.schemas.settings.sections import DataSettings

MAX_MEMBER_BYTES = 1 << 30
LABEL_COLUMNS = ("label", "labels", "class", "class_name", "category", "target", "y")


class NoImagesError(Exception):
    """The file or member holds something other than images. This is not an error; the message says what it holds."""


class Record(NamedTuple):
    """One image. Workers share a large file by each loading some of its records, so making one must be cheap.

    `load` is only valid until the reader moves on. It may raise UnreadableError or NoImagesError.
    """

    name: str  # Appended to the file's path: "/cats/1.png", "[17]".
    label: str | None  # None: the label of the file itself.
    load: Callable[[], Content]
    labels_from: str = ""  # Such as "the column label".
    split: str = ""
    group: str = ""


class Annotation(NamedTuple):
    """What a record, a list or an index says of one image."""

    label: str = ""
    split: str = ""
    group: str = ""


class Index(NamedTuple):
    """A file that labels other files. A column or an array may also give one, just to report a `problem`."""

    name: str  # Appended to the file's path, as in Record.
    rows: dict[str, Annotation]  # By path, relative to the index's folder. A .cls file's row is under "".
    problem: str = ""
    broken: bool = False  # Whether it was meant to give labels, and cannot be understood.


class Source(NamedTuple):
    path: str
    stream: IO[bytes]  # Seekable, decompressed, and at its start.
    settings: DataSettings
    labels: IO[bytes] | None = None  # The stream of the labels file beside it, if there is one.
    named: bool = True  # Whether data.source names this file, rather than a folder that holds it.

    def image_column(self, candidates: Sequence[str]) -> str:
        """Picks the column, array or feature that holds the images."""
        if not candidates:
            raise NoImagesError("none of its columns or arrays holds images")
        if self.settings.column is not None:
            return self._named("data.column", self.settings.column, candidates)
        usual = [name for name in candidates if name.lower() in ("image", "images", "img", "image/encoded")]
        if len(usual or candidates) > 1:
            raise SettingsError(f"{self.path} has images in {listed(candidates)}: choose one with data.column.")
        return (usual or candidates)[0]

    def label_column(self, columns: Sequence[str], usual: Sequence[str] = LABEL_COLUMNS) -> str | None:
        if self.settings.label_column is not None:
            return self._named("data.label_column", self.settings.label_column, columns)
        return next((name for wanted in usual for name in columns if name.lower() == wanted.lower()), None)

    def split_column(self, columns: Sequence[str], values: Callable[[str], Iterable[str]]) -> str | None:
        """Picks among the columns other than the images' and the labels'."""
        if self.settings.split_column is not None:
            return self._named("data.split_column", self.settings.split_column, columns)
        return next((column for column in columns if split_names.holds_splits(values(column))), None)

    def group_column(self, columns: Sequence[str]) -> str | None:
        name = self.settings.group_column
        return None if name is None else self._named("data.group_column", name, columns)

    def _named(self, setting: str, name: str, columns: Sequence[str]) -> str:
        for column in sorted(columns, key=lambda column: column != name):
            if column.lower() == name.lower():
                return column
        raise SettingsError(f"{setting} is {name}, but {self.path} offers only: {listed(columns)}.")


Reader = Callable[[Source], Iterator[Record | Index]]


def listed(columns: Sequence[str]) -> str:
    return excerpt(", ".join(excerpt(column, 30) for column in columns), 100) or "none"


def from_column(name: str | None) -> str:
    return f"the column {excerpt(name)}" if name else ""


def ask_for_labels(columns: Sequence[str]) -> str:
    """Returns why none of a table's other columns, or of a file's other arrays, gave the labels."""
    return f"nothing in it is named label; data.label_column can choose among {listed(columns)}"


def read_exactly(stream: IO[bytes], size: int) -> bytes:
    """Reads in parts, so that a damaged size does not claim more memory than the file holds."""
    parts = []
    while size > 0:
        parts.append(stream.read(min(size, 64 << 20)))
        if not parts[-1]:
            raise EOFError("it ends too early")
        size -= len(parts[-1])
    return b"".join(parts)

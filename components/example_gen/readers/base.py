"""What every reader takes and gives."""

from collections.abc import Callable, Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from wgan.schemas.settings.sections import DataSettings
from wgan.schemas.support.errors import SettingsError

MAX_MEMBER_BYTES = 1 << 30
LABEL_COLUMNS = ("label", "labels", "class", "class_name", "category", "target", "y")


class NoImagesError(Exception):
    """The file or member holds something other than images. That is no fault; the message says what it holds."""


class Record(NamedTuple):
    """One image. Workers share a large file by each loading some of its records, so making one must be cheap.

    `load` is only valid until the reader moves on. It may raise UnreadableError or NoImagesError.
    """

    name: str  # Appended to the file's path: "/cats/1.png", "[17]".
    label: str | None  # None: the label of the file itself.
    load: Callable[[], bytes | np.ndarray]


class Source(NamedTuple):
    path: str
    stream: IO[bytes]  # Seekable, decompressed, and at its start.
    settings: DataSettings
    labels: IO[bytes] | None = None  # The file of labels beside it, likewise.
    named: bool = True  # By data.source itself, and not just found in a folder.

    def image_column(self, candidates: Sequence[str]) -> str:
        """Picks the column, array or feature that holds the images."""
        if not candidates:
            raise NoImagesError("none of its columns or arrays holds images")
        if self.settings.column is not None:
            return self._named("data.column", self.settings.column, candidates)
        usual = [name for name in candidates if name.lower() in ("image", "images", "img", "image/encoded")]
        if len(usual or candidates) > 1:
            raise SettingsError(f"{self.path} has images in {', '.join(candidates)}: choose one with data.column.")
        return (usual or candidates)[0]

    def label_column(self, columns: Sequence[str], usual: Sequence[str] = LABEL_COLUMNS) -> str | None:
        if self.settings.label_column is not None:
            return self._named("data.label_column", self.settings.label_column, columns)
        return next((name for wanted in usual for name in columns if name.lower() == wanted.lower()), None)

    def _named(self, setting: str, name: str, columns: Sequence[str]) -> str:
        for column in sorted(columns, key=lambda column: column != name):
            if column.lower() == name.lower():
                return column
        raise SettingsError(f"{setting} is {name}, but {self.path} offers only: {', '.join(columns[:20])}.")


Reader = Callable[[Source], Iterator[Record]]


def read_exactly(stream: IO[bytes], size: int) -> bytes:
    content = stream.read(size)
    if len(content) < size:
        raise EOFError("it ends too early")
    return content

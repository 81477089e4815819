"""What every reader takes and gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np

from wgan.components.example_gen.decoding import UnreadableError
from wgan.schemas.settings.sections import DataSettings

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


@dataclass(frozen=True)
class Source:
    path: str
    stream: IO[bytes]  # Seekable, decompressed, and at its start.
    settings: DataSettings
    labels: IO[bytes] | None = None  # The file of labels beside it, likewise.
    named: bool = True  # By data.source itself, and not just found in a folder.


Reader = Callable[[Source], Iterator[Record]]


def refused(error: UnreadableError | NoImagesError) -> Callable[[], bytes]:
    def load() -> bytes:
        raise error

    return load


def read_exactly(stream: IO[bytes], size: int) -> bytes:
    content = stream.read(size)
    if len(content) < size:
        raise EOFError("it ends too early")
    return content

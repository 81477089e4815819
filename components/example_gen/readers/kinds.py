"""Recognises a file by its first bytes, and hands it to its reader."""

import bz2
import contextlib
import csv
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from wgan.components.example_gen.decoding import UnreadableError, is_picture
from wgan.components.example_gen.readers import archives, arrays, parquet, pixel_table, tfrecords
from wgan.components.example_gen.readers.base import MAX_MEMBER_BYTES, NoImagesError, Reader, Record, Source
from wgan.components.example_gen.sources import names
from wgan.schemas.settings.sections import DataSettings
from wgan.schemas.support import files
from wgan.schemas.support.errors import describe
from wgan.schemas.support.text import looks_like_text, whole_characters

HEAD_BYTES = 512
# What the standard library and pyarrow raise on a file that is cut short or spoilt.
DAMAGE = (
    EOFError,
    ValueError,
    zipfile.BadZipFile,
    tarfile.TarError,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    csv.Error,
)
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_OTHER_ARCHIVES = (b"7z\xbc\xaf", b"Rar!", b"\x28\xb5\x2f\xfd")


@contextlib.contextmanager
def opened(path: str) -> Iterator[tuple[IO[bytes], bytes]]:
    """Yields a file's stream, decompressed if need be, and that stream's first bytes."""
    with contextlib.ExitStack() as stack:
        stream = stack.enter_context(files.reading(path))
        head = _head(stream)
        for magic, decompressor in _DECOMPRESSORS.items():
            if head.startswith(magic) and not tfrecords.is_tfrecord(head):
                stream = stack.enter_context(decompressor(stream))
                head = _head(stream)
                break
        yield stream, head


def records(path: str, settings: DataSettings, labels_path: str = "", named: bool = True) -> Iterator[Record]:
    """Yields the images in any file. A table is read only if `named` as a source: in a folder it is usually notes."""
    with contextlib.ExitStack() as stack:
        stream, head = stack.enter_context(opened(path))
        reader = _reader(path, head, named)
        labels = None
        if labels_path and reader is arrays.read_array:
            labels, _ = stack.enter_context(opened(labels_path))
        yield from reader(Source(path, stream, settings, labels, named))


def damaged(path: str, error: BaseException) -> str:
    """Returns the message for a broken container, which fails the run because it could hide any number of images."""
    return f"{path} is damaged, cut short or unreadable ({describe(error)}): copy it again, or remove it."


def is_table(head: bytes) -> bool:
    return _container(head) is None and not is_picture(head) and looks_like_text(whole_characters(head, HEAD_BYTES))


def _reader(path: str, head: bytes, named: bool) -> Reader:
    if reader := _container(head):
        return reader
    if is_picture(head) or names.claims_picture(path):
        return _read_picture
    if not head:
        raise NoImagesError("an empty file")
    if head.startswith(_OTHER_ARCHIVES):
        raise NoImagesError("a 7z, RAR or Zstandard archive: repack it as zip or tar")
    if named and is_table(head):
        return pixel_table.read
    if not path.lower().endswith((".csv", ".tsv")):
        raise NoImagesError("not an image")
    if named:
        raise NoImagesError("it has control characters, which a CSV file cannot: export it again")
    raise NoImagesError("a table, which is only read when data.source names it")


def _container(head: bytes) -> Reader | None:
    if tfrecords.is_tfrecord(head):
        return tfrecords.read
    if head[257:262] == b"ustar":
        return archives.read_tar
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return archives.read_zip
    if head.startswith(b"PAR1"):
        return parquet.read
    return arrays.read_array if arrays.is_array(head) and not is_picture(head) else None


def _read_picture(source: Source) -> Iterator[Record]:
    def load() -> bytes:
        chunks, size = [], 0
        while chunk := source.stream.read(1 << 22):
            chunks.append(chunk)
            size += len(chunk)
            if size > MAX_MEMBER_BYTES:
                raise UnreadableError(f"it is over the limit of {MAX_MEMBER_BYTES:,} bytes for a picture")
        return b"".join(chunks)

    yield Record("", None, load)


def _head(stream: IO[bytes]) -> bytes:
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    return head

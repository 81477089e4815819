"""Recognises a file by its first bytes, and hands it to its reader."""

import bz2
import contextlib
import csv
import gzip
import lzma
import struct
import tarfile
import tokenize
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from wgan.components.images import foreign, names
from wgan.components.images.content import UnreadableError
from wgan.components.images.decoding import is_picture
from wgan.components.images.foreign import HEAD_BYTES
from wgan.components.images.readers import archives, arrays, hdf5, indexes, parquet, pixel_table, tfrecords
from wgan.components.images.readers.base import MAX_MEMBER_BYTES, Index, NoImagesError, Reader, Record, Source
from wgan.runtime import files
from wgan.runtime.errors import WganError, describe
from wgan.runtime.text import encoding_of, excerpt
from wgan.schemas.settings.sections import DataSettings

NOT_AN_IMAGE = "not an image"
INDEX = "an index of labels"
# What the standard library and pyarrow raise on a file that is cut short or spoilt.
DAMAGE = (
    EOFError,
    ValueError,
    RecursionError,  # From JSON that is nested too deeply.
    zipfile.BadZipFile,
    tarfile.TarError,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    csv.Error,
    struct.error,
    tokenize.TokenError,  # From a .npy header.
)
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}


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


def records(path: str, settings: DataSettings, labels_path: str = "", named: bool = True) -> Iterator[Record | Index]:
    """Yields the images and indexes in any file. A table is read only if `named`: in a folder it is usually notes."""
    with contextlib.ExitStack() as stack:
        stream, head = stack.enter_context(opened(path))
        reader = _reader(path, head, named)
        labels = None
        if labels_path and reader is arrays.read_array:
            labels, head = stack.enter_context(opened(labels_path))
            if not arrays.is_array(head) and (kind := _foreign(labels_path, head)):
                raise WganError(f"The labels of {path} cannot be read. {labels_path} is {kind}.")
        yield from reader(Source(path, stream, settings, labels, named))


def damaged(path: str, error: BaseException) -> str:
    """Returns the message for a broken container, which fails the run because it could hide any number of images."""
    return f"{path} is damaged, cut short or unreadable ({excerpt(describe(error), 120)}): copy it again, or remove it."


def is_table(path: str, head: bytes) -> bool:
    if (
        _container(head)
        or is_picture(head)
        or _foreign(path, head)
        or path.lower().endswith((".json", ".jsonl", ".zip"))
    ):
        return False
    try:
        encoding_of(head)
    except UnicodeError:
        return False
    return bool(head)


def commonest_reason(problems: Sequence[tuple[str, str]]) -> str:
    """Returns the most informative (path: reason), in brackets, among the files that gave no image."""
    counts = Counter(reason for _, reason in problems)
    vague = (NOT_AN_IMAGE, archives.NOT_A_PICTURE, INDEX)
    path, reason = max(problems, key=lambda pair: (pair[1] not in vague, counts[pair[1]]), default=("", ""))
    return f" ({path}: {reason})" if reason else ""


def _reader(path: str, head: bytes, named: bool) -> Reader:
    if names.is_index(path) and not (named and (is_table(path, head) or _container(head))):
        return indexes.read
    # The last part of a split zip can start with any bytes.
    if path.lower().endswith(".zip") and files.stat_file(f"{path[:-2]}01"):
        raise WganError(f"{path} is {foreign.IN_PARTS}.")
    container = _container(head)
    if (is_picture(head) and not foreign.is_raw(path)) or (names.claims_picture(path) and not container):
        return container or _read_picture
    # The first bytes are more reliable than the suffix, but a CIFAR batch has no signature, and PyTorch's files are
    # zips.
    if (not container or path.endswith((".bin", ".pt", ".pth"))) and (kind := _foreign(path, head)):
        raise NoImagesError(kind)
    if container:
        return container
    if not head:
        raise NoImagesError("an empty file")
    if named and is_table(path, head):
        return pixel_table.read
    if not path.lower().endswith((".csv", ".tsv")):
        raise NoImagesError(NOT_AN_IMAGE)
    if named:
        raise NoImagesError("it has control characters, which a CSV file cannot: export it again")
    raise NoImagesError("a table, which is only read when data.source names it")


def _foreign(path: str, head: bytes) -> str | None:
    # The size matters only for recognising CIFAR batches.
    file = files.stat_file(path) if path.endswith(".bin") else None
    return foreign.describe(head, path, file.size if file else 0)


def _container(head: bytes) -> Reader | None:
    if tfrecords.is_tfrecord(head):
        return tfrecords.read
    if head[257:262] == b"ustar":
        return archives.read_tar
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return archives.read_zip
    if head.startswith(hdf5.MAGIC):
        return hdf5.read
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
                raise UnreadableError(f"it is over the limit of {MAX_MEMBER_BYTES:,} bytes for an image")
        return b"".join(chunks)

    yield Record("", None, load)


def _head(stream: IO[bytes]) -> bytes:
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    return head

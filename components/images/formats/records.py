"""Hands a file to the reader for its kind."""

import contextlib
from collections.abc import Iterator

from wgan.components.images import names
from wgan.components.images.formats import archives, arrays, hdf5, indexes, parquet, pixel_table, signatures, tfrecords
from wgan.components.images.formats.base import MAX_MEMBER_BYTES, Index, NoImagesError, Reader, Record, Source
from wgan.components.images.formats.content import UnreadableError
from wgan.runtime import files
from wgan.runtime.errors import WganError, describe
from wgan.runtime.text import excerpt
from wgan.schemas.settings.sections import DataSettings

_READERS: dict[signatures.Container, Reader] = {
    "tfrecord": tfrecords.read,
    "tar": archives.read_tar,
    "zip": archives.read_zip,
    "hdf5": hdf5.read,
    "parquet": parquet.read,
    "array": arrays.read_array,
}


class RemovedError(WganError):
    """A listed file is no longer there."""


def read(path: str, settings: DataSettings, labels_path: str = "", named: bool = True) -> Iterator[Record | Index]:
    """Yields the images and indexes in any file. A table is read only if `named`: in a folder it is usually notes."""
    try:
        with contextlib.ExitStack() as stack:
            stream, head = stack.enter_context(signatures.opened(path))
            reader = _reader(path, head, named)
            labels = None
            if labels_path and reader is arrays.read_array:
                labels, head = stack.enter_context(signatures.opened(labels_path))
                if not signatures.is_array(head) and (kind := signatures.foreign_file(labels_path, head)):
                    raise WganError(f"The labels of {path} cannot be read. {labels_path} is {kind}.")
            yield from reader(Source(path, stream, settings, labels, named))
    except signatures.DAMAGE as error:
        raise damaged(path, error) from error


def damaged(path: str, error: BaseException) -> WganError:
    """Returns the error for a broken container, which fails the run because it could hide any number of images."""
    kind = RemovedError if isinstance(error, FileNotFoundError) else WganError
    cause = excerpt(describe(error), 120)
    return kind(f"{path} is damaged, cut short or unreadable ({cause}): copy it again, or remove it.")


def _reader(path: str, head: bytes, named: bool) -> Reader:
    container = signatures.container(head)
    if names.is_index(path) and not (named and (container or signatures.is_table(path, head))):
        return indexes.read
    # The last part of a split zip can start with any bytes.
    if path.lower().endswith(".zip") and files.stat_file(f"{path[:-2]}01"):
        raise WganError(f"{path} is {signatures.IN_PARTS}.")
    if (signatures.is_image(head) and not signatures.is_raw(path)) or (names.claims_image(path) and not container):
        return _READERS[container] if container else _read_image
    # The first bytes are more reliable than the suffix, but a CIFAR batch has no signature, and PyTorch's files are
    # zips.
    if (not container or path.endswith((".bin", ".pt", ".pth"))) and (kind := signatures.foreign_file(path, head)):
        raise NoImagesError(kind)
    if container:
        return _READERS[container]
    if not head:
        raise NoImagesError("an empty file")
    if named and signatures.is_table(path, head):
        return pixel_table.read
    if not path.lower().endswith((".csv", ".tsv")):
        raise NoImagesError(signatures.NOT_AN_IMAGE)
    if named:
        raise NoImagesError("it has control characters, which a CSV file cannot: export it again")
    raise NoImagesError("a table, which is only read when data.source names it")


def _read_image(source: Source) -> Iterator[Record]:
    def load() -> bytes:
        chunks, size = [], 0
        while chunk := source.stream.read(1 << 22):
            chunks.append(chunk)
            size += len(chunk)
            if size > MAX_MEMBER_BYTES:
                raise UnreadableError(f"it is over the limit of {MAX_MEMBER_BYTES:,} bytes for an image")
        return b"".join(chunks)

    yield Record("", None, load)

"""Zip and tar archives, read in place. A member's name is only ever shown, never used as a path."""

import contextlib
import functools
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from wgan.components.images import names
from wgan.components.images.formats import arrays, indexes, signatures
from wgan.components.images.formats.base import MAX_MEMBER_BYTES, Index, NoImagesError, Record, Source
from wgan.components.images.formats.content import UnreadableError

_UTF8_NAMES, _ENCRYPTED = 0x800, 0x1


def read_zip(source: Source) -> Iterator[Record | Index]:
    with zipfile.ZipFile(source.stream) as archive:
        members = archive.namelist()
        if members and all(name.endswith(".npy") and "/" not in name for name in members):
            yield from arrays.read_npz(source, archive)
            return
        if "[Content_Types].xml" in members or "mimetype" in members:
            raise NoImagesError("an office document; if it is a table, save it as CSV")
        for info in archive.infolist():
            name = _zip_name(info)
            if not (name.endswith("/") or names.is_clutter(name)):
                yield _record(source, name, functools.partial(_zip_member, archive, info))


def read_tar(source: Source) -> Iterator[Record | Index]:
    with tarfile.open(fileobj=source.stream, mode="r:", encoding="utf-8") as archive:
        for member in archive:
            if member.isdir() or names.is_clutter(member.name):
                continue
            yield _record(source, member.name, functools.partial(_tar_member, archive, member))
        # tarfile takes a missing or broken header for the end, but a whole archive ends in zeros.
        source.stream.seek(archive.offset)
        if source.stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it ends too early")
        while source.stream.read(1 << 20):  # Reaching the end checks a compressed archive's checksum.
            pass


def members(stream: IO[bytes], kind: str | None) -> Iterator[tuple[str, Callable[[int], bytes]]]:
    """Yields the name of every file in a zip or a tar, as a record has it, and a function that reads its start."""
    if kind == "zip":
        with zipfile.ZipFile(stream) as archive:
            for info in archive.infolist():
                if not (info.is_dir() or info.flag_bits & _ENCRYPTED or names.is_clutter(name := _zip_name(info))):
                    yield _record_name(name), functools.partial(_start_of, archive.open, info)
    elif kind == "tar":
        with tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as tar:
            for member in tar:
                if member.isfile() and not names.is_clutter(member.name):
                    yield _record_name(member.name), functools.partial(_start_of, tar.extractfile, member)


def _start_of(open_member: Callable[[Any], Any], member: object, most: int) -> bytes:
    with open_member(member) as stream:
        return stream.read(most)


def _record_name(name: str) -> str:
    return "/" + name.removeprefix("./").lstrip("/")


def _record(source: Source, name: str, load: Callable[[], bytes]) -> Record | Index:
    name = _record_name(name)
    if not names.is_index(name):
        return Record(name, None, load)
    try:
        return indexes.parse(source, name, load())
    except (NoImagesError, UnreadableError) as error:
        return Index(name, {}, str(error), broken=True)


def _zip_name(info: zipfile.ZipInfo) -> str:
    name = info.filename
    if not info.flag_bits & _UTF8_NAMES:
        with contextlib.suppress(UnicodeError):  # macOS writes UTF-8 without saying so.
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _zip_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    if info.flag_bits & _ENCRYPTED:
        raise UnreadableError("it is encrypted: unpack the archive first")
    try:
        return _member(info.filename, info.file_size, archive.open(info))
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError) as error:
        raise UnreadableError(f"it cannot be unpacked ({error})") from error


def _tar_member(archive: tarfile.TarFile, info: tarfile.TarInfo) -> bytes:
    if not info.isfile() or (stream := archive.extractfile(info)) is None:
        raise NoImagesError("a link or special file")
    return _member(info.name, info.size, stream)


def _member(name: str, size: int, stream: IO[bytes]) -> bytes:
    with stream:
        head = stream.read(signatures.HEAD_BYTES)
        if signatures.is_raw(name) or not (
            signatures.is_image(head) or names.claims_image(name) or names.is_index(name)
        ):
            raise NoImagesError(signatures.foreign_kind(head, name, size) or signatures.NOT_AN_IMAGE_MEMBER)
        if names.is_index(name):
            return head + stream.read(indexes.MAX_BYTES)
        if size > MAX_MEMBER_BYTES:
            raise UnreadableError(f"its {size:,} bytes are over the limit of {MAX_MEMBER_BYTES:,} for a member")
        return head + stream.read(size)

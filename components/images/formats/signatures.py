"""Recognises a file by its first bytes. For an intact file of a kind that is not read, says how to convert it.

Listing a source needs this, so it imports no reader.
"""

import bz2
import contextlib
import csv
import gzip
import lzma
import re
import struct
import tarfile
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, Literal

import google_crc32c

from wgan.components.images import names
from wgan.runtime import files
from wgan.runtime.text import encoding_of

Container = Literal["tfrecord", "tar", "zip", "hdf5", "parquet", "array"]

HEAD_BYTES = 512
NOT_AN_IMAGE = "not an image"
NOT_AN_IMAGE_MEMBER = "not an image file (arrays, tables and archives inside an archive must be unpacked)"
NPY_MAGIC = b"\x93NUMPY"
IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
# What the standard library and pyarrow raise on a file that is cut short or spoilt.
DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RecursionError,  # From JSON that is nested too deeply.
    zipfile.BadZipFile,
    tarfile.TarError,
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
_IMAGE_MAGIC = re.compile(
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|BM....\0\0\0\0|GIF8[79]a|II[*+]\0|MM\0[*+]"
    rb"|....ftyp(avi[fs]|hei[cxms]|hev[cxms]|m[is]f1)",
    re.DOTALL,
)
_CIFAR_RECORDS = (1 + 3 * 32 * 32, 2 + 3 * 32 * 32)  # One label byte, or CIFAR-100's two.
_AS_ARRAYS = "save its images and labels as .npz"
_AS_PNG = "convert it to PNG"
# Most raw files begin as a TIFF does, whose first page is only a small preview.
RAW_SUFFIXES = ("arw", "cr2", "cr3", "dng", "nef", "orf", "pef", "raf", "rw2", "srw")
IN_PARTS = "a part of a zip archive in parts: join them with `zip -s 0 NAME.zip --out whole.zip`"
# Each kind has a pattern for its first bytes, its suffixes, and a description.
_FOREIGN_KINDS = (
    (rb"version https://git-lfs", "", "a Git LFS pointer in place of the file: run `git lfs pull`"),
    (rb".{128}DICM", "dcm dicom", f"a DICOM file, which is not read: {_AS_PNG}, such as with pydicom or dcmtk"),
    (rb"MATLAB \d", "mat", f"a MATLAB file, which is not read: load it with SciPy or h5py, and {_AS_ARRAYS}"),
    (rb"7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd", "", "a 7z, RAR or Zstandard archive: repack it as zip or tar"),
    (rb"\x80[\2\3][}\](c]|\x80[\4\5]\x95", "pkl pickle", f"a Python pickle, which is never loaded: {_AS_ARRAYS}"),
    (rb"", "pt pth", f"a PyTorch file, which is not read: {_AS_ARRAYS}"),
    (rb".{344}n[+i]1\0|NRRD0", "nii", "a NIfTI or NRRD volume, which is not read: save its slices as .npy"),
    (rb"SIMPLE  =", "", f"a FITS file, which is not read: {_AS_PNG}, or save its images as .npy"),
    (rb"ARROW1", "arrow", "an Arrow file, which is not read: save it as Parquet"),
    (rb"", "mdb", "an LMDB database, which is not read: export its images to a folder"),
    (rb"\0\0\0\x0c(jP  |JXL )|\xff\x4f\xff\x51", "jxl", f"a JPEG 2000 or JPEG XL file, which is not read: {_AS_PNG}"),
    (rb"8BPS\0|v/1\x01", "", f"a Photoshop or OpenEXR file, which is not read: {_AS_PNG}"),
    (rb"%PDF-", "", "a PDF file, which is not read: save its pages as images"),
    (rb"", " ".join(RAW_SUFFIXES), f"a camera's raw file, which is not read: {_AS_PNG}"),
    (rb"PK\x07\x08", "", IN_PARTS),
    # Cached results hold this text, and are matched against it. Changing it needs a new DECODING_VERSION.
    (rb"", "pbm pgm ppm pnm tga ico svg", f"a picture in a format that is not read: {_AS_PNG}"),
    (rb"", "mp4 mov avi mkv webm", "a video, which is not read: save its frames as images"),
    (rb"\s*(?i:<!doctype html|<html)", "", "a web page: if it should be data, download it again"),
)
OTHER_IMAGE_FORMATS = frozenset(description for *_, description in _FOREIGN_KINDS if _AS_PNG in description)


@contextlib.contextmanager
def opened(path: str) -> Iterator[tuple[IO[bytes], bytes]]:
    """Yields a file's stream, decompressed if need be, and that stream's first bytes."""
    with contextlib.ExitStack() as stack:
        stream = stack.enter_context(files.reading(path))
        head = _head(stream)
        for magic, decompressor in _DECOMPRESSORS.items():
            if head.startswith(magic) and not is_tfrecord(head):
                stream = stack.enter_context(decompressor(stream))
                head = _head(stream)
                break
        yield stream, head


def is_image(head: bytes) -> bool:
    return _IMAGE_MAGIC.match(head) is not None


def is_array(head: bytes) -> bool:
    is_idx = len(head) > 8 and head[:2] == b"\0\0" and head[2] in IDX_TYPES and 1 <= head[3] <= 4
    return is_idx or head.startswith(NPY_MAGIC)


def is_tfrecord(head: bytes) -> bool:
    return len(head) >= 12 and tfrecord_checksum(head[:8]) == head[8:12]


def tfrecord_checksum(content: bytes) -> bytes:
    crc = google_crc32c.value(content)
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


def container(head: bytes) -> Container | None:
    """Returns the kind of a file that can hold many images."""
    if is_tfrecord(head):
        return "tfrecord"
    if head[257:262] == b"ustar":
        return "tar"
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return "zip"
    if head.startswith(b"\x89HDF\r\n\x1a\n"):
        return "hdf5"
    if head.startswith(b"PAR1"):
        return "parquet"
    return "array" if is_array(head) and not is_image(head) else None


def is_table(path: str, head: bytes) -> bool:
    if container(head) or is_image(head) or foreign_file(path, head):
        return False
    try:
        encoding_of(head)
    except UnicodeError:
        return False
    return bool(head) and not path.lower().endswith((".json", ".jsonl", ".zip"))


def is_raw(name: str) -> bool:
    return names.suffix(name)[1:] in RAW_SUFFIXES


def foreign_kind(head: bytes, name: str, size: int) -> str | None:
    """Describes a kind of file that is not read, or returns None. `head` is its first HEAD_BYTES."""
    suffix = names.suffix(name)[1:]
    for magic, _, description in _FOREIGN_KINDS:
        if magic and re.match(magic, head, re.DOTALL):
            return description
    if suffix == "bin" and size and any(size % record == 0 for record in _CIFAR_RECORDS):
        return f"one of CIFAR's binary batches, which are not read: use the data set's Parquet files, or {_AS_ARRAYS}"
    return next((description for _, suffixes, description in _FOREIGN_KINDS if suffix in suffixes.split()), None)


def foreign_file(path: str, head: bytes) -> str | None:
    # The size matters only for recognising CIFAR batches.
    file = files.stat_file(path) if path.endswith(".bin") else None
    return foreign_kind(head, path, file.size if file else 0)


def _head(stream: IO[bytes]) -> bytes:
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    return head

"""File access, the same for local paths and for gs://. Failures are OSErrors, and no path is read as a pattern."""

import hashlib
import os
import posixpath
import re
import shutil
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

import platformdirs

from wgan.runtime import bucket, disk
from wgan.runtime.errors import SettingsError, WganError

P = ParamSpec("P")
T = TypeVar("T")
OnPath = Callable[Concatenate[str, P], T]


def is_remote(path: str) -> bool:
    return re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+://", path) is not None


def absolute(path: str) -> str:
    return path if is_remote(path) else os.path.abspath(path)


def _either(local: OnPath[P, T], remote: OnPath[P, T]) -> OnPath[P, T]:
    """Returns a function that calls one of the two, depending on the path that it is given."""
    return lambda path, *arguments, **options: (remote if is_remote(path) else local)(path, *arguments, **options)


exists = _either(disk.exists, bucket.exists)
stat_file = _either(disk.stat_file, bucket.stat_file)
size = _either(disk.size, bucket.size)
is_folder = _either(os.path.isdir, bucket.is_folder)
names = _either(disk.names, bucket.names)
walk = _either(disk.walk, bucket.walk)
scan = _either(disk.scan, bucket.scan)
reading = _either(disk.reading, bucket.reading)
read = _either(disk.read, bucket.read)
writing = _either(disk.writing, bucket.writing)
writing_folder = _either(disk.writing_folder, bucket.writing_folder)
sole_writer = _either(disk.sole_writer, bucket.sole_writer)
make_folder = _either(disk.make_folder, bucket.make_folder)
remove = _either(disk.remove, bucket.remove)
_try_writing = _either(disk.try_writing, bucket.try_writing)

FileInfo = disk.FileInfo
nearest_folder = disk.nearest_folder
join = posixpath.join


def require_source(path: str) -> None:
    """Raises if a local source is missing. In a bucket, a missing folder is the same as an empty one."""
    if not is_remote(path) and not exists(path):
        raise SettingsError(f"{path} does not exist: check the path, and that its disk is mounted.")


def require_writable(folder: str, setting: str) -> None:
    try:
        _try_writing(folder)
    except OSError as error:
        cause = error.strerror or error
        raise WganError(f"Cannot write to {folder} ({cause}): change {setting}, or its access.") from error


def sha256(path: str) -> str:
    checksum = hashlib.sha256()
    with reading(path) as stream:
        while chunk := stream.read(1 << 20):
            checksum.update(chunk)
    return checksum.hexdigest()


def write(path: str, content: bytes, mode: int = 0o666) -> None:
    with writing(path, mode) as stream:
        stream.write(content)


def copy(source: str, target: str, mode: int = 0o666) -> None:
    with reading(source) as reader, writing(target, mode) as writer:
        shutil.copyfileobj(reader, writer, 1 << 22)


def copy_folder(source: str, target: str) -> None:
    for name in list(walk(source)):
        copy(join(source, name), join(target, name))


TIMEOUT_SECONDS = 30


def cache_path(*parts: str) -> str:
    return os.path.join(platformdirs.user_cache_dir("wgan"), *parts)


def fetch(url: str, sha256: str | None, *parts: str) -> str:
    """Returns `cache_path(*parts)`, after downloading `url` to it if it is missing or has another checksum.

    Raises OSError on any failure, and leaves no partial file.
    """
    import pooch

    path = cache_path(*parts)
    folder, name = os.path.split(path)
    is_new = not os.path.exists(path)
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, sha256, name, folder, downloader=pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS))
    except ValueError as error:
        raise OSError(str(error) if isinstance(error, OSError) else "the download has the wrong checksum") from error
    if is_new:
        os.chmod(path, 0o644)  # pooch leaves it private, but an image's cache is read by other users.
    return path

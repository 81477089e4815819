"""Lists and opens the user's files, on this machine or under gs://."""

import contextlib
import functools
import io
import os
import stat
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from wgan.components.example_gen.sources.names import is_clutter
from wgan.schemas.support import files
from wgan.schemas.support.errors import SettingsError

CHUNK_BYTES = 8 << 20


class FileInfo(NamedTuple):
    path: str
    size: int = 0
    stamp: str = ""  # Changes whenever the content may have. Under gs:// it is the content's checksum.
    changed_ns: int = 0
    problem: str = ""


def stat_file(path: str) -> FileInfo | None:
    """None unless `path` is a file."""
    if files.is_remote(path):
        with _cloud_errors():
            bucket, name = _locate(path)
            blob = bucket.get_blob(name) if name and not name.endswith("/") else None
        return _from_blob(path, blob) if blob else None
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return _from_status(path, status) if stat.S_ISREG(status.st_mode) else None


def real_path(path: str) -> str:
    return path if files.is_remote(path) else os.path.realpath(path)


def walk(folder: str, leave_out: frozenset[str] = frozenset()) -> Iterator[FileInfo]:
    """Every file below a folder, less clutter and whatever has its real path in `leave_out`."""
    if files.is_remote(folder):
        return _walk_bucket(folder, leave_out)
    return _walk_disk(folder, leave_out, frozenset())


@contextlib.contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    """A seekable stream."""
    if files.is_remote(path):
        with _cloud_errors():
            bucket, name = _locate(path)
            blob = bucket.blob(name)
            blob.reload()
            # As stored: the client would unzip what `gsutil cp -Z` uploaded, and then lose its place in it.
            if blob.size <= CHUNK_BYTES:  # Its stream would fetch all again after a look at the first bytes.
                yield io.BytesIO(blob.download_as_bytes(raw_download=True))
                return
            with blob.open("rb", chunk_size=CHUNK_BYTES, raw_download=True) as stream:
                yield stream
    else:
        with open(path, "rb") as stream:
            yield stream


def _walk_disk(folder: str, leave_out: frozenset[str], parents: frozenset[str]) -> Iterator[FileInfo]:
    real = os.path.realpath(folder)
    if real in leave_out:
        return
    if any(os.path.commonpath([real, parent]) == real for parent in parents):
        yield FileInfo(folder, problem="a link that loops back to a folder above it")
        return
    # A folder that cannot be listed raises: it could hide any number of images.
    for name in sorted(os.listdir(folder)):
        if is_clutter(name):
            continue
        path = os.path.join(folder, name)
        try:
            status = os.stat(path)
        except OSError as error:
            yield FileInfo(path, problem=f"a link that leads nowhere ({error.strerror})")
            continue
        if stat.S_ISDIR(status.st_mode):
            yield from _walk_disk(path, leave_out, parents | {real})
        elif stat.S_ISREG(status.st_mode):
            if os.path.join(real, name) not in leave_out:
                yield _from_status(path, status)
        else:
            yield FileInfo(path, problem="not a regular file")


def _from_status(path: str, status: os.stat_result) -> FileInfo:
    # Programs can set mtime back, but not ctime.
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"
    return FileInfo(path, status.st_size, stamp, status.st_ctime_ns)


def _walk_bucket(folder: str, leave_out: frozenset[str]) -> Iterator[FileInfo]:
    excluded = tuple(f"{path}/" for path in leave_out)
    with _cloud_errors():
        bucket, name = _locate(folder)
        prefix = f"{name}/" if name else ""
        for blob in bucket.list_blobs(prefix=prefix, fields="items(name,size,md5Hash,crc32c),nextPageToken"):
            path = f"gs://{bucket.name}/{blob.name}"
            if not (blob.name.endswith("/") or is_clutter(blob.name[len(prefix) :]) or f"{path}/".startswith(excluded)):
                yield _from_blob(path, blob)


def _from_blob(path: str, blob: Any) -> FileInfo:
    # Objects that were composed of parts have no MD5.
    return FileInfo(path, blob.size, f"{blob.size}:{blob.md5_hash or blob.crc32c}")


def _locate(path: str) -> tuple[Any, str]:
    if not path.startswith("gs://"):
        raise SettingsError(f"{path} cannot be a source: download it, or use a local path or gs://.")
    bucket, _, name = path.removeprefix("gs://").partition("/")
    return _client().bucket(bucket), name


@functools.cache
def _client() -> Any:
    from google.cloud.storage import Client

    return Client(project=None)


@contextlib.contextmanager
def _cloud_errors() -> Iterator[None]:
    from google.api_core.exceptions import GoogleAPIError, NotFound
    from google.auth.exceptions import GoogleAuthError, TransportError

    try:
        yield
    except NotFound as error:
        raise FileNotFoundError(str(error)) from error
    except TransportError as error:
        raise OSError("Google's sign-in service cannot be reached; check the network") from error
    except GoogleAuthError as error:
        raise OSError("no working Google credentials; run `gcloud auth application-default login`") from error
    except GoogleAPIError as error:
        raise OSError(str(error)) from error

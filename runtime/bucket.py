"""Files under gs://. Use them through `files`; `disk` documents each function.

They go through google-cloud-storage, since TensorFlow's client cannot use federated or impersonated credentials.

A folder is a prefix of object names. TensorFlow also writes an empty object, whose name ends in /, for each.
"""

import base64
import contextlib
import errno
import functools
import hashlib
import io
import itertools
import tempfile
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from typing import IO, Any

from wgan.runtime.disk import FileInfo
from wgan.runtime.errors import SettingsError
from wgan.runtime.text import hidden

CHUNK_BYTES = 8 << 20
LOCK_SECONDS = 900


def exists(path: str) -> bool:
    return stat_file(path) is not None or is_folder(path)


def stat_file(path: str) -> FileInfo | None:
    with contextlib.suppress(FileNotFoundError), _object(path) as blob:
        if blob.name and not path.endswith("/"):
            blob.reload()
            return _info(blob)
    return None


def size(path: str) -> int:
    with _object(path) as blob:
        blob.reload()
        return blob.size


def is_copy_of(path: str, local_path: str) -> bool:
    """Whether the object is there, with the local file's checksum."""
    if (found := stat_file(path)) is None:
        return False
    checksum = hashlib.md5(usedforsecurity=False)
    with open(local_path, "rb") as stream:
        while chunk := stream.read(1 << 20):
            checksum.update(chunk)
    return base64.b64encode(checksum.digest()).decode() in found.stamp


def is_folder(path: str) -> bool:
    with contextlib.suppress(FileNotFoundError), _listing(path, max_results=1) as (prefix, blobs):
        return bool(list(blobs)) or not prefix
    return False


def names(folder: str) -> list[str]:
    with contextlib.suppress(FileNotFoundError), _listing(folder, delimiter="/") as (prefix, blobs):
        found = [blob.name for blob in blobs] + list(blobs.prefixes)  # The prefixes are known only after the last page.
        return sorted({name.removeprefix(prefix).rstrip("/") for name in found} - {""})
    return []


def walk(folder: str) -> Iterator[str]:
    with contextlib.suppress(FileNotFoundError), _listing(folder) as (prefix, blobs):
        yield from (blob.name.removeprefix(prefix) for blob in blobs if not blob.name.endswith("/"))


def scan(folder: str, is_ignored: Callable[[str], bool], leave_out: Collection[str]) -> Iterator[FileInfo]:
    excluded = tuple(f"{path}/" for path in leave_out)
    with _listing(folder) as (prefix, blobs):
        for blob in blobs:
            if blob.name.endswith("/") or is_ignored(blob.name.removeprefix(prefix)):
                continue
            if not f"{(file := _info(blob)).path}/".startswith(excluded):
                yield file


@contextlib.contextmanager
def reading(path: str) -> Iterator[IO[bytes]]:
    with _object(path) as blob:
        blob.reload()
        if blob.size <= CHUNK_BYTES:  # The client's stream would fetch it all again after a look at the first bytes.
            yield io.BytesIO(read(path))
            return
        with blob.open("rb", chunk_size=CHUNK_BYTES, raw_download=True) as stream:
            yield stream


def read(path: str, start: int = 0, count: int | None = None) -> bytes:
    from google.api_core.exceptions import RequestRangeNotSatisfiable

    end = None if count is None else start + count - 1
    with _object(path) as blob, contextlib.suppress(RequestRangeNotSatisfiable):
        # Read the bytes as stored. Otherwise the client unzips what `gsutil cp -Z` uploaded, and the offsets are wrong.
        return blob.download_as_bytes(start=start or None, end=end, raw_download=True)
    return b""


@contextlib.contextmanager
def writing(path: str, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Uploads only when the block ends, so that a writer that fails leaves no object. Uploads are atomic."""
    with tempfile.TemporaryFile() as stream:
        yield stream
        with _object(path) as blob:
            blob.upload_from_file(stream, size=stream.seek(0, io.SEEK_END), rewind=True, retry=_retry())


def create(path: str, content: bytes) -> None:
    """The generation precondition makes Cloud Storage itself refuse all writers but the first."""
    with _object(path) as blob:
        try:
            blob.upload_from_string(content, "application/octet-stream", if_generation_match=0, retry=_retry())
        except _precondition_failed() as error:
            with contextlib.suppress(FileNotFoundError):
                if read(path) == content:  # An earlier try of this upload arrived, and its answer was lost.
                    return
            raise FileExistsError(errno.EEXIST, "Another writer has just made this", path) from error


@contextlib.contextmanager
def locked(path: str, on_waiting: Callable[[str], None]) -> Iterator[None]:
    """Holds a lock, which is an object at `path`. A lock older than LOCK_SECONDS is taken as abandoned, and removed."""
    token = uuid.uuid4().hex.encode()
    for tries in itertools.count():
        with contextlib.suppress(FileExistsError):
            create(path, token)
            break
        if tries == 0:
            on_waiting(f"Waiting for {path}. If its holder was killed, it lapses in {LOCK_SECONDS // 60} minutes.")
        _remove_if(path, lambda blob: time.time() - blob.time_created.timestamp() > LOCK_SECONDS)
        time.sleep(min(5, 0.1 * (tries + 1)))
    try:
        yield
    finally:
        _remove_if(path, lambda blob: blob.download_as_bytes() == token)


def _remove_if(path: str, applies: Callable[[Any], bool]) -> None:
    """Removes the object if `applies` is true of it, unless another object has replaced it in the meantime."""
    with contextlib.suppress(FileNotFoundError), _object(path) as blob, contextlib.suppress(_precondition_failed()):
        blob.reload()
        if applies(blob):
            blob.delete(if_generation_match=blob.generation, retry=_retry())


def writing_folder(path: str) -> contextlib.AbstractContextManager[str]:
    """A bucket cannot rename a folder, so its files appear one by one: write the one that completes it last."""
    return contextlib.nullcontext(path)


def sole_writer(folder: str, on_waiting: Callable[[str], None]) -> contextlib.AbstractContextManager[None]:
    return locked(f"{folder.rstrip('/')}/.wgan-lock", on_waiting)


def make_folder(path: str) -> None:
    """A bucket needs no folders."""


def try_writing(folder: str) -> None:
    with writing(probe := f"{folder.rstrip('/')}/.wgan-check-{uuid.uuid4().hex}"):
        pass
    remove(probe)


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError), _object(path) as blob:
        return blob.delete(retry=_retry())
    with contextlib.suppress(FileNotFoundError), _listing(path) as (_, blobs):
        blobs.bucket.delete_blobs(list(blobs), on_error=lambda already_gone: None, retry=_retry())
    return None


def _info(blob: Any) -> FileInfo:
    checksum = blob.md5_hash or blob.crc32c  # Objects that were composed of parts have no MD5.
    path = f"gs://{blob.bucket.name}/{blob.name}"
    return FileInfo(path, blob.size, f"{blob.size}:{checksum}", stamp_is_checksum=True)


@contextlib.contextmanager
def _listing(folder: str, **options: Any) -> Iterator[tuple[str, Any]]:
    """Yields a folder's prefix, and an iterator over the objects that have it."""
    with _object(folder) as blob:
        prefix = f"{blob.name.rstrip('/')}/" if blob.name else ""
        fields = "items(name,size,md5Hash,crc32c),prefixes,nextPageToken"
        yield prefix, blob.bucket.list_blobs(prefix=prefix, fields=fields, **options)


@contextlib.contextmanager
def _object(path: str) -> Iterator[Any]:
    """Yields the client's handle on a path, and turns the client's errors into those that local files raise."""
    if not path.startswith("gs://") or "@" in path.split("/")[2]:
        raise SettingsError(f"{hidden(path)} cannot be used: download it, or use a local path or gs://BUCKET/PATH.")
    from google.api_core.exceptions import GoogleAPIError, NotFound
    from google.auth.exceptions import GoogleAuthError, TransportError
    from google.resumable_media import DataCorruption

    bucket, _, name = path.removeprefix("gs://").partition("/")
    try:
        yield _client().bucket(bucket).blob(name)
    except NotFound as error:
        raise FileNotFoundError(errno.ENOENT, "No such object or bucket", path) from error
    except TransportError as error:
        raise OSError(errno.EIO, "Google's sign-in service cannot be reached; check the network") from error
    except GoogleAuthError as error:
        cause = "No working Google credentials; run `gcloud auth application-default login`"
        raise OSError(errno.EIO, cause) from error
    except (GoogleAPIError, DataCorruption) as error:
        raise OSError(errno.EIO, " ".join(str(error).split()), path) from error


@functools.cache
def _client() -> Any:
    from google.cloud.storage import Client

    return Client(project=None)


def _retry() -> Any:
    """Before version 3, the client repeats a failed upload or deletion only if it is told to."""
    from google.cloud.storage.retry import DEFAULT_RETRY

    return DEFAULT_RETRY


def _precondition_failed() -> type[Exception]:
    from google.api_core.exceptions import PreconditionFailed

    return PreconditionFailed

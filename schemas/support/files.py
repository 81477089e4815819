"""File access for local paths and for URLs such as gs://, which go through TensorFlow's file systems.

Local paths never import TensorFlow, and no function here reads a path as a pattern.
"""

import contextlib
import errno
import hashlib
import os
import posixpath
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from typing import IO, Any

from wgan.schemas.support.errors import SettingsError, WganError

join = posixpath.join


def is_remote(path: str) -> bool:
    return re.match(r"[a-z][a-z0-9]+://", path) is not None


@contextlib.contextmanager
def _gfile() -> Iterator[Any]:
    """tf.io.gfile, with its errors turned into the ones that local files raise."""
    import tensorflow as tf

    try:
        yield tf.io.gfile
    except tf.errors.NotFoundError as error:
        raise FileNotFoundError(error.message) from error
    except tf.errors.OpError as error:
        raise OSError(errno.EIO, " ".join(error.message.split())) from error


def exists(path: str) -> bool:
    if not is_remote(path):
        # os.path.exists would also say no for a file that is there but cannot be reached.
        try:
            os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True
    with _gfile() as gfile:
        return bool(gfile.exists(path))


def require_source(path: str) -> None:
    """A bucket has no folders to look for."""
    if not is_remote(path) and not exists(path):
        raise SettingsError(f"{path} does not exist: check the path, and that its disk is mounted.")


def nearest_folder(path: str) -> str:
    """A local path, or the nearest above it that exists."""
    while not os.path.lexists(path):
        path = os.path.dirname(path) or "."
    return path


def require_writable(folder: str, setting: str) -> None:
    """By writing, which leaves nothing behind."""
    try:
        if is_remote(folder):
            probe = join(folder, f".wgan-check-{uuid.uuid4().hex}")
            write(probe, b"")
            remove(probe)
        else:
            tempfile.TemporaryFile(dir=nearest_folder(folder)).close()
    except OSError as error:
        cause = error.strerror or error
        raise WganError(f"Cannot write to {folder} ({cause}): change {setting}, or its access.") from error


def is_folder(path: str) -> bool:
    if not is_remote(path):
        return os.path.isdir(path)
    with _gfile() as gfile:
        return bool(gfile.isdir(path))


def names(folder: str) -> list[str]:
    """The sorted entries of a folder; none if it does not exist."""
    if not exists(folder):
        return []
    if not is_remote(folder):
        return sorted(os.listdir(folder))
    with _gfile() as gfile:
        return sorted({name.strip("/").split("/")[0] for name in gfile.listdir(folder)})


def walk(folder: str) -> Iterator[str]:
    """Every file below a folder that we wrote, as a sorted relative path. Links to folders are not followed."""
    for name in names(folder):
        path = join(folder, name)
        if is_folder(path) and not os.path.islink(path):
            yield from (join(name, below) for below in walk(path))
        else:
            yield name


def size(path: str) -> int:
    if not is_remote(path):
        return os.lstat(path).st_size
    with _gfile() as gfile:
        return int(gfile.stat(path).length)


def make_folder(path: str) -> None:
    if not is_remote(path):
        os.makedirs(path or ".", exist_ok=True)
        return
    with _gfile() as gfile:
        gfile.makedirs(path)


@contextlib.contextmanager
def reading(path: str) -> Iterator[IO[bytes]]:
    if is_remote(path):
        with _gfile() as gfile, gfile.GFile(path, "rb") as stream:
            yield stream
    else:
        with open(path, "rb") as stream:
            yield stream


@contextlib.contextmanager
def writing(path: str, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """A stream whose file appears whole or not at all. `mode` is a local file's permissions, before the umask."""
    folder, name = posixpath.split(path)
    partial = join(folder, f".{name}.{uuid.uuid4().hex[:8]}.partial")
    if not path.startswith("gs://"):  # A bucket needs no folders.
        make_folder(folder)
    try:
        if is_remote(path):
            with _gfile() as gfile:
                with gfile.GFile(partial, "wb") as stream:
                    stream.write(b"")  # GFile creates nothing before the first write.
                    yield stream
                gfile.rename(partial, path, overwrite=True)
        else:
            with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(partial, path)
    except OSError as error:
        if error.filename == partial:
            error.filename, error.filename2 = path, None
        raise
    finally:
        remove(partial)


def read(path: str) -> bytes:
    with reading(path) as stream:
        return stream.read()


def sha256(path: str) -> str:
    checksum = hashlib.sha256()
    with reading(path) as stream:
        while chunk := stream.read(1 << 20):
            checksum.update(chunk)
    return checksum.hexdigest()


def write(path: str, content: bytes) -> None:
    if path.startswith("gs://"):  # An object appears whole by itself, which saves five requests.
        with _gfile() as gfile, gfile.GFile(path, "wb") as stream:
            stream.write(content)
        return
    with writing(path) as stream:
        stream.write(content)


def copy(source: str, target: str) -> None:
    with reading(source) as reader, writing(target) as writer:
        shutil.copyfileobj(reader, writer, 1 << 22)


def copy_folder(source: str, target: str) -> None:
    for name in list(walk(source)):
        copy(join(source, name), join(target, name))


def remove(path: str) -> None:
    """Remove a file, or a folder with all that it holds, if it exists."""
    if not exists(path):
        return
    if not is_remote(path):
        (shutil.rmtree if is_folder(path) else os.remove)(path)
        return
    with _gfile() as gfile:
        (gfile.rmtree if is_folder(path) else gfile.remove)(path)

"""Files on this machine. Use them through `files`."""

import contextlib
import fcntl
import os
import shutil
import stat
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterator
from typing import IO, NamedTuple

_STAGING = ".wgan-staging-"


class FileInfo(NamedTuple):
    path: str
    size: int = 0
    stamp: str = ""  # Changes whenever the content may have.
    changed_ns: int = 0
    problem: str = ""  # Why it cannot be read.
    stamp_is_checksum: bool = False


def exists(path: str) -> bool:
    """Unlike os.path.exists, raises for a file that may be there but cannot be reached."""
    return _status(path) is not None


def stat_file(path: str) -> FileInfo | None:
    """Returns None unless `path` is a file."""
    status = _status(path)
    return _info(path, status) if status and stat.S_ISREG(status.st_mode) else None


def size(path: str) -> int:
    return os.lstat(path).st_size


def names(folder: str) -> list[str]:
    """Returns the sorted entries of a folder, or none if it does not exist."""
    return sorted(os.listdir(folder)) if exists(folder) else []


def walk(folder: str) -> Iterator[str]:
    """Yields the relative path of every file below a folder. Links to folders are not followed."""
    for name in names(folder):
        path = os.path.join(folder, name)
        if os.path.isdir(path) and not os.path.islink(path):
            yield from (os.path.join(name, below) for below in walk(path))
        else:
            yield name


def scan(folder: str, is_ignored: Callable[[str], bool], leave_out: Collection[str]) -> Iterator[FileInfo]:
    """Yields every file below a user's folder, following links, except ignored names and the paths in `leave_out`."""
    excluded = set(map(os.path.realpath, leave_out))

    def below(folder: str, parents: frozenset[str]) -> Iterator[FileInfo]:
        real = os.path.realpath(folder)
        if real in excluded:
            return
        if any(os.path.commonpath([real, parent]) == real for parent in parents):
            yield FileInfo(folder, problem="a link that loops back to a folder above it")
            return
        # A folder that cannot be listed raises: it could hide any number of images.
        for name in sorted(name for name in os.listdir(folder) if not is_ignored(name)):
            path = os.path.join(folder, name)
            try:
                status = os.stat(path)
            except OSError as error:
                yield FileInfo(path, problem=f"a link that leads nowhere ({error.strerror})")
                continue
            if stat.S_ISDIR(status.st_mode):
                yield from below(path, parents | {real})
            elif not stat.S_ISREG(status.st_mode):
                yield FileInfo(path, problem="not a regular file")
            elif os.path.join(real, name) not in excluded:
                yield _info(path, status)

    return below(folder, frozenset())


def reading(path: str) -> contextlib.AbstractContextManager[IO[bytes]]:
    """Opens a seekable stream."""
    return open(path, "rb")


def read(path: str, start: int = 0, count: int | None = None) -> bytes:
    """Returns the whole file, or at most `count` bytes from `start` on."""
    with open(path, "rb") as stream:
        if start:  # A pipe cannot seek.
            stream.seek(start)
        return stream.read(count)


@contextlib.contextmanager
def writing(path: str, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Opens a stream whose file appears whole or not at all. `mode` is its widest permissions, before the umask.

    A file that is replaced keeps its own permissions, limited by `mode`. A link to it stays valid.
    """
    real = os.path.realpath(path) if os.path.islink(path) and os.path.isfile(path) else path
    folder, name = os.path.split(real)
    partial, earlier = os.path.join(folder, f".{name}.{uuid.uuid4().hex[:8]}.partial"), _status(real)
    make_folder(folder)
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600 if earlier else mode)) as stream:
            if earlier:
                _keep_access(stream.fileno(), earlier, mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(partial, real)
    except OSError as error:
        if error.filename == partial:
            error.filename, error.filename2 = path, None
        raise
    finally:
        remove(partial)


@contextlib.contextmanager
def writing_folder(path: str) -> Iterator[str]:
    """Yields a folder to fill, which then appears at `path` all at once. Only one writer may use its parent."""
    make_folder(parent := os.path.dirname(path))
    for name in names(parent):
        if name.startswith(_STAGING):  # Left by a writer that was killed.
            remove(os.path.join(parent, name))
    with tempfile.TemporaryDirectory(prefix=_STAGING, dir=parent) as staging:
        yield (folder := os.path.join(staging, "folder"))
        os.rename(folder, path)


@contextlib.contextmanager
def sole_writer(folder: str, on_waiting: Callable[[str], None]) -> Iterator[None]:
    """Creates a folder, and locks it against other callers. The lock leaves no file, and ends with its process."""
    make_folder(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_waiting(f"Waiting for another command that is writing to {folder}.")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        except OSError:  # As on Lustre, or on NFS, which cannot lock a folder.
            import filelock

            marker = os.path.join(folder, ".wgan.lock")
            on_waiting(f"This file system has no locks, so other commands wait while there is a file {marker}.")
            stack.enter_context(filelock.SoftFileLock(marker))
        yield


def make_folder(path: str) -> None:
    os.makedirs(path or ".", exist_ok=True)


def nearest_folder(path: str) -> str:
    """Returns `path`, or the nearest path above it that exists."""
    while not os.path.lexists(path):
        path = os.path.dirname(path) or "."
    return path


def try_writing(folder: str) -> None:
    """Raises OSError unless files can be written in a folder. Leaves nothing behind, not even the folder."""
    tempfile.TemporaryFile(dir=nearest_folder(folder)).close()


def remove(path: str) -> None:
    """Removes a file, or a folder with all that it holds, if it exists."""
    if exists(path):
        (shutil.rmtree if os.path.isdir(path) else os.remove)(path)


def _keep_access(descriptor: int, earlier: os.stat_result, mode: int) -> None:
    with contextlib.suppress(OSError):  # We are not in that group.
        os.fchown(descriptor, -1, earlier.st_gid)
    if os.fstat(descriptor).st_gid != earlier.st_gid:
        mode &= ~stat.S_IRWXG | (earlier.st_mode & stat.S_IRWXO) << 3  # Our group gets no more than everyone had.
    with contextlib.suppress(OSError):  # The file system has no permissions, as on a memory card.
        os.fchmod(descriptor, earlier.st_mode & mode)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _info(path: str, status: os.stat_result) -> FileInfo:
    # Programs can set mtime back, but not ctime.
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"
    return FileInfo(path, status.st_size, stamp, status.st_ctime_ns)

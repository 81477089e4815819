"""One run per root at a time."""

import contextlib
from collections.abc import Iterator

import filelock

from wgan.components.store.root import Root
from wgan.runtime import bucket, events, files
from wgan.runtime.errors import LockedError, WganError


@contextlib.contextmanager
def held(root: Root) -> Iterator[None]:
    """Holds the root's lock. The system drops it with its process, so a killed run leaves nothing to clean up."""
    lock = filelock.FileLock(root.lock)
    try:
        files.make_folder(root.path)
        lock.acquire(timeout=1)  # `is_held` takes it for a moment.
    except filelock.Timeout:
        raise LockedError(f"Another run is using {root.path}: wait for it to end, or set another root.") from None
    except OSError as error:
        advice = "set root to a folder that you may write"
        raise WganError(f"Cannot write to {root.path} ({error.strerror}): {advice}.") from error
    try:
        yield
    finally:
        lock.release()


def is_held(root: Root) -> bool:
    if not files.exists(root.lock):
        return False
    try:
        with filelock.FileLock(root.lock, timeout=0):
            return False
    except filelock.Timeout:
        return True


def for_push(root: Root) -> contextlib.AbstractContextManager[object]:
    """Returns a lock that keeps a push and a rollback from happening at the same time."""
    if files.is_remote(root.path):
        return bucket.locked(root.push_lock, events.note)
    files.make_folder(root.path)
    return filelock.FileLock(root.push_lock)


def advice(root: Root, otherwise: str) -> str:
    """Returns advice for a user who needs a run's result: to wait if a run is under way, or else `otherwise`."""
    is_running = not files.is_remote(root.path) and is_held(root)
    return "a run is under way, and `wgan status` shows how far it is" if is_running else otherwise

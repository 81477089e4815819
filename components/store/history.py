"""The record of every run. `Run` writes them, and retention and privacy clear what is no longer to be named."""

import functools
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from wgan.components.store.root import Root
from wgan.runtime import events, files
from wgan.runtime.errors import DamagedError
from wgan.schemas.records.runs import RunRecord

REMOTE_READERS = 8


def write(root: Root, record: RunRecord) -> None:
    record.write(root.record(record.run_id))


def find(root: Root, run_id: str) -> RunRecord | None:
    path = root.record(run_id)
    return RunRecord.read(path) if files.exists(path) else None


def newest_first(root: Root) -> Iterator[RunRecord]:
    """Reads each record only when it is asked for. Damaged ones are left out."""
    return filter(None, map(_read, _paths(root)))


def read_all(root: Root) -> list[RunRecord]:
    if not files.is_remote(root.path):
        return list(newest_first(root))
    with ThreadPoolExecutor(REMOTE_READERS) as pool:
        return list(filter(None, pool.map(_read, _paths(root))))


def _paths(root: Root) -> list[str]:
    names = (name for name in reversed(files.names(root.history)) if re.fullmatch(r"[\d-]+\.json", name))
    return [files.join(root.history, name) for name in names]


def _read(path: str) -> RunRecord | None:
    try:
        return RunRecord.read(path)
    except DamagedError:
        _warn_of_damage(path)
        return None


@functools.cache
def _warn_of_damage(path: str) -> None:
    events.warn(f"{path} is damaged, and its run is left out of the history: restore or remove it.")

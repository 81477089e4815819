"""The record of every run, one file each. `Run` writes them, and retention clears the paths of removed files."""

import functools
import re
from collections.abc import Iterable, Iterator

from wgan.components.store.root import Root
from wgan.runtime import events, files
from wgan.runtime.errors import DamagedError
from wgan.schemas.records.runs import RunRecord


def write(root: Root, record: RunRecord) -> None:
    record.write(root.record(record.run_id))


def highest_version(records: Iterable[RunRecord]) -> int:
    return max((record.version or 0 for record in records), default=0)


def last_served(root: Root) -> int:
    """Returns the version that was served last, or 0. A failed run may have seen only a part of the destination."""
    highest = 0
    for record in newest_first(root):
        highest = max(highest, record.version or 0)
        if record.outcome != "failed":
            break
    return highest


def find(root: Root, run_id: str) -> RunRecord | None:
    path = root.record(run_id)
    return RunRecord.read(path) if files.exists(path) else None


def newest_first(root: Root) -> Iterator[RunRecord]:
    for name in reversed(files.names(root.history)):
        if re.fullmatch(r"[\d-]+\.json", name):
            try:
                yield RunRecord.read(path := files.join(root.history, name))
            except DamagedError:
                _warn_of_damage(path)


@functools.cache
def _warn_of_damage(path: str) -> None:
    events.warn(f"{path} is damaged, and its run is left out of the history: restore or remove it.")

"""The record of every run, one file each."""

from collections.abc import Iterator

from wgan.components.store.root import Root
from wgan.schemas import files
from wgan.schemas.runs import RunRecord


def write(root: Root, record: RunRecord) -> None:
    record.write(_path(root, record.run_id))


def find(root: Root, run_id: str) -> RunRecord | None:
    path = _path(root, run_id)
    return RunRecord.read(path) if files.exists(path) else None


def newest_first(root: Root) -> Iterator[RunRecord]:
    for name in reversed(files.names(root.history)):
        if name.endswith(".json") and not name.startswith("."):
            yield RunRecord.read(files.join(root.history, name))


def _path(root: Root, run_id: str) -> str:
    return files.join(root.history, f"{run_id}.json")

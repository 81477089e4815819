"""Finds the run that made a model, and the files that the run keeps for it outside what is served."""

import contextlib
import posixpath

from wgan.components.store import versions
from wgan.components.store.root import Root
from wgan.runtime import files
from wgan.schemas.records.job import WEIGHTS_FILE
from wgan.schemas.records.runs import CARD_FILE, Card, RunRecord


def is_own(root: Root, card: Card) -> bool:
    """Whether this root made the model. A root that was moved has another id, but still has the run's record."""
    return card.root_id == root.id or files.exists(root.record(card.run_id))


def likely_roots(model_folder: str, card: Card | None, also: str | None = None) -> list[Root]:
    """Returns the roots that may have made a model: the folders above it, `also`, and the one that its card names."""
    above = [posixpath.dirname(model_folder)]
    while (parent := posixpath.dirname(above[-1])) not in (above[-1], "", "gs:"):
        above.append(parent)
    others = [Root(also) if also else None, Root.with_id(card.root_id) if card else None]
    return [*map(Root, above), *filter(None, others)]


def place_now(root: Root, record: RunRecord, path: str) -> str:
    """Returns where a file of a run's artifacts is today. The run may have reached a local root by another path."""
    _, in_run, below = path.rpartition(f"/artifacts/{record.run_id}/")
    return files.join(root.artifacts, record.run_id, below) if in_run else path


def run_files(root: Root, run_id: str, name: str) -> list[str]:
    """Returns the files of this name among a run's artifacts."""
    folders = [files.join(root.artifacts, run_id)]
    if (record := RunRecord.read_if_valid(root.record(run_id))) and record.job and record.artifacts:
        folders.append(record.artifacts)  # Vertex chooses the folder.
    paths = (files.join(folder, below) for folder in folders for below in files.walk(folder))
    return [path for path in paths if path.endswith(f"/{name}")]


def run_file(root: Root, run_id: str, name: str, sha256: str) -> str | None:
    """Returns the file of this name and content among a run's artifacts, unless it is gone or damaged."""
    return next((path for path in run_files(root, run_id, name) if files.sha256(path) == sha256), None)


def private_folder(model_folder: str, likely_root: str | None = None) -> str | None:
    """Returns the folder that has a model's private files, or None if this user cannot get at them.

    They are in the Trainer's Model artifact, beside the model. An earlier release put them in the model itself.
    """
    wanted = versions.weights_digest(model_folder)
    for folder in (model_folder, posixpath.dirname(model_folder)):
        if files.exists(path := files.join(folder, WEIGHTS_FILE)) and files.sha256(path) == wanted:
            return folder
    if card := Card.read_if_valid(files.join(model_folder, CARD_FILE)):
        for root in likely_roots(model_folder, card, likely_root):
            with contextlib.suppress(PermissionError):  # The root is someone else's.
                if found := run_file(root, card.run_id, WEIGHTS_FILE, wanted):
                    return found.removesuffix(f"/{WEIGHTS_FILE}")
    return None

"""Work folders for training. The same work finds the same folder, and resumes, until that attempt is closed."""

import re
from typing import NamedTuple

from wgan.components.store.root import Root
from wgan.runtime import files
from wgan.schemas.records.job import (
    BACKBONE_FILE,
    CHECKPOINTS_FOLDER,
    CRITIC_FOLDER,
    START_FOLDER,
    STATE_FILE,
    WEIGHTS_FILE,
)

_CLOSED = "closed"
_LAST_RUN = "run"


class Attempt(NamedTuple):
    root: Root
    number: int
    folder: str


def current(root: Root, key: str) -> Attempt:
    found = (re.fullmatch(rf"{key}-(\d+)", name) for name in files.names(root.training))
    number = max((int(match[1]) for match in found if match), default=0)
    number += files.exists(files.join(root.training, f"{key}-{number}", _CLOSED))
    return Attempt(root, number, files.join(root.training, f"{key}-{number}"))


def claim(folder: str, run_id: str) -> None:
    files.write(files.join(folder, _LAST_RUN), run_id.encode())


def newest_first(root: Root) -> list[str]:
    """Returns the work folders, ordered by the run that last claimed each."""
    names = [name for name in files.names(root.training) if re.fullmatch(r"[0-9a-f]{16}-\d+", name)]
    return sorted((files.join(root.training, name) for name in names), key=last_run, reverse=True)


def last_run(folder: str) -> str:
    path = files.join(folder, _LAST_RUN)
    return files.read(path).decode(errors="replace") if files.exists(path) else ""


def close(folder: str, keep_checkpoints: bool = False) -> None:
    """Marks an attempt as over. After a verdict or a divergence, resuming would only repeat it."""
    files.write(files.join(folder, _CLOSED), b"")
    for copy in (BACKBONE_FILE, START_FOLDER, STATE_FILE, WEIGHTS_FILE, CRITIC_FOLDER):
        files.remove(files.join(folder, copy))
    if not keep_checkpoints:
        files.remove(files.join(folder, CHECKPOINTS_FOLDER))

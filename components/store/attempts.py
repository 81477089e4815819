"""Work folders for training. The same work finds the same folder, and resumes, until that attempt is closed."""

import itertools
from typing import NamedTuple

from wgan.components.store.root import Root
from wgan.schemas import files
from wgan.schemas.job import CHECKPOINTS_FOLDER

_CLOSED = "closed"


class Attempt(NamedTuple):
    number: int
    folder: str


def current(root: Root, key: str) -> Attempt:
    attempts = (Attempt(number, files.join(root.training, f"{key}-{number}")) for number in itertools.count())
    return next(attempt for attempt in attempts if not files.exists(files.join(attempt.folder, _CLOSED)))


def close(folder: str, keep_checkpoints: bool = False) -> None:
    """After a verdict or a divergence, resuming would only repeat it."""
    files.write(files.join(folder, _CLOSED), b"")
    if not keep_checkpoints:
        files.remove(files.join(folder, CHECKPOINTS_FOLDER))

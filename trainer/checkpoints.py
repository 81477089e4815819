"""Checkpoints, the training line's state, and the weights that are kept for an exported model.

All are single safetensors files: they appear atomically, any number of replicas can load them, and no code runs.
"""

import hashlib
import re

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from wgan.runtime import events, files
from wgan.runtime.errors import NewerError, WganError, describe
from wgan.schemas.records.job import WEIGHTS_FILE
from wgan.schemas.records.stored import Stored
from wgan.trainer.snapshot import Snapshot
from wgan.trainer.state import Arrays, State, by_position, values

KEPT = 2
_HEADER = "header"


class Position(Stored):
    """Where a run stands. The place in the data and all randomness follow from the step."""

    format_version: int = 2
    step: int = 0
    seconds: float = 0.0
    blow_ups: int = 0  # How often the run has gone back to an earlier step.
    checksum: str = ""


def save(folder: str, arrays: Arrays, position: Position) -> None:
    """Writes a checkpoint. Removes the oldest ones, and those of later steps, from which the run has gone back."""
    write(newest := files.join(folder, f"step-{position.step:09d}.safetensors"), arrays, position)
    paths = _newest_first(folder)
    place = paths.index(newest)
    for path in paths[:place] + paths[place + KEPT :]:
        files.remove(path)


def restore(folder: str, state: State) -> Position | None:
    """Load the newest whole checkpoint, if there is one."""
    paths = _newest_first(folder)
    for path in paths:
        try:
            arrays, position = read(path)
        except NewerError:
            raise
        except WganError as error:
            if path == paths[-1]:
                raise WganError(f"{error} No checkpoint is intact: remove {folder} to train from the start.") from error
            events.warn(f"{error} Going back to the checkpoint before it.")
        else:
            state.assign(arrays)
            return position
    return None


def save_for_warm_start(folder: str, exported: Snapshot, step: int) -> None:
    """Saves the exported networks, from which another root can start."""
    weights = {"generator": exported.generator.get_weights(), "critic": values(exported.critics.weights)}
    write(files.join(folder, WEIGHTS_FILE), by_position(weights), Position(step=step))


def read(path: str) -> tuple[Arrays, Position]:
    try:
        arrays = safetensors.numpy.load(files.read(path))
        position = Position.parse(arrays.pop(_HEADER).tobytes(), path)
    except (OSError, SafetensorError, KeyError) as error:
        raise WganError(f"{path} cannot be read ({describe(error)}).") from error
    if position.checksum != _checksum(arrays):
        raise WganError(f"{path} is damaged: its checksum is wrong.")
    return arrays, position


def write(path: str, arrays: Arrays, position: Position) -> None:
    header = position.model_copy(update={"checksum": _checksum(arrays)}).model_dump_json().encode()
    files.write(path, safetensors.numpy.save({**arrays, _HEADER: np.frombuffer(header, np.uint8)}))


def _checksum(arrays: Arrays) -> str:
    checksum = hashlib.sha256()
    for name in sorted(arrays):
        checksum.update(arrays[name].tobytes())
    return checksum.hexdigest()


def _newest_first(folder: str) -> list[str]:
    found = [name for name in files.names(folder) if re.fullmatch(r"step-\d+\.safetensors", name)]
    return [files.join(folder, name) for name in reversed(found)]

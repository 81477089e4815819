"""Checkpoints, and the weights that an exported model keeps for a warm start.

Both are single safetensors files: they appear atomically, any number of replicas can load them, and no code runs.
"""

import hashlib
import re
from collections.abc import Sequence

import numpy as np
import safetensors.numpy
import tensorflow as tf
import tf_keras
from safetensors import SafetensorError

from wgan.schemas.records.job import WEIGHTS_FILE
from wgan.schemas.records.stored import Stored
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import NewerError, WganError, describe
from wgan.trainer.networks.blocks import CLASS_LAYER
from wgan.trainer.snapshot import Snapshot
from wgan.trainer.state import Arrays, State, by_position, values

KEPT = 2
_HEADER = "header"


class Position(Stored):
    """Where a run stands. The place in the data and all randomness follow from the step."""

    step: int = 0
    seconds: float = 0.0
    checksum: str = ""


def save(folder: str, arrays: Arrays, position: Position) -> None:
    _write(files.join(folder, f"step-{position.step:09d}.safetensors"), arrays, position)
    for path in _newest_first(folder)[KEPT:]:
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
                raise WganError(f"{error} No checkpoint is whole: remove {folder} to train from the start.") from error
            events.warn(f"{error} Going back to the checkpoint before it.")
        else:
            state.assign(arrays)
            return position
    return None


def save_for_warm_start(model_folder: str, exported: Snapshot, step: int) -> None:
    """Saves the exported networks, so that the next run starts from exactly what was scored."""
    weights = {"generator": exported.generator.get_weights(), "critic": values(exported.critics.weights)}
    _write(files.join(model_folder, WEIGHTS_FILE), by_position(weights), Position(step=step))


def warm_start(model_folder: str, state: State, old_classes: Sequence[str], classes: Sequence[str]) -> str | None:
    """Loads an exported model's networks, or returns why it cannot."""
    arrays, _ = read(files.join(model_folder, WEIGHTS_FILE))
    return assign_networks(arrays, state, old_classes, classes)


def class_tables(networks: Sequence[tf_keras.Model]) -> list[tf.Variable]:
    return [part.kernel for model in networks for part in model.submodules if part.name == CLASS_LAYER]


def assign_networks(arrays: Arrays, state: State, old_classes: Sequence[str], classes: Sequence[str]) -> str | None:
    """Assigns the networks' weights, or returns why it cannot. A new class starts at the mean of the old ones."""
    networks = [state.generator, *state.critics.models]
    variables = by_position({"generator": state.generator.weights, "critic": state.critics.weights})
    tables = class_tables(networks)
    if list(old_classes) != list(classes):
        if len(tables) != len(networks):
            return f"the classes changed, and a network has no Dense layer named {CLASS_LAYER}"
        for name, variable in variables.items():
            if any(variable is table for table in tables) and len(arrays.get(name, ())) == len(old_classes):
                rows = dict(zip(old_classes, arrays[name], strict=True))
                arrays[name] = np.stack([rows.get(label, arrays[name].mean(axis=0)) for label in classes])
    if {name: array.shape for name, array in arrays.items()} != {name: tuple(v.shape) for name, v in variables.items()}:
        return "the networks' weights have other shapes now"
    state.assign(arrays)
    state.assign(by_position({"average": values(state.generator.trainable_weights)}))
    return None


def read(path: str) -> tuple[Arrays, Position]:
    try:
        arrays = safetensors.numpy.load(files.read(path))
        position = Position.parse(arrays.pop(_HEADER).tobytes(), path)
    except (OSError, SafetensorError, KeyError) as error:
        raise WganError(f"{path} cannot be read ({describe(error)}).") from error
    if position.checksum != _checksum(arrays):
        raise WganError(f"{path} is damaged: its checksum is wrong.")
    return arrays, position


def _write(path: str, arrays: Arrays, position: Position) -> None:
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

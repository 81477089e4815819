"""train.start_from: finds the other model, copies what a run needs of it, and asks if it saw the held-out images."""

import contextlib

import numpy as np

from wgan.components.example_gen import other_roots, packs, similarity
from wgan.components.example_gen.split_history import SplitHistory
from wgan.components.store import versions
from wgan.components.store.root import Root
from wgan.schemas.records.job import STRUCTURE, TRAINING_FILE, WEIGHTS_FILE, Split, TrainingSummary
from wgan.schemas.records.runs import WarmStart
from wgan.schemas.settings.recipes import Recipe
from wgan.schemas.settings.sections import DataSettings, TrainSettings
from wgan.schemas.shape import Shape
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import SettingsError

FOLDER = "start_from"


def find(train: TrainSettings, data: DataSettings) -> str:
    """Returns the model's folder, and raises unless it fits. A push destination stands for its served version."""
    folder = str(train.start_from)
    if not files.exists(files.join(folder, TRAINING_FILE)) and files.is_folder(folder):
        folder = served.folder if (served := versions.champion(folder)) else folder
    if not all(files.exists(files.join(folder, name)) for name in (TRAINING_FILE, WEIGHTS_FILE)):
        raise SettingsError(
            f"train.start_from is {train.start_from}, which is not a model that wgan exported: give a version's "
            "folder, or the folder of served versions, such as OTHER/runs/serving."
        )
    source = TrainingSummary.read(files.join(folder, TRAINING_FILE))
    theirs, ours = _structure(source.recipe, source.profile.shape), _structure(train.resolved, data.shape)
    if needed := [f"{name} to {value}" for name, value in theirs.items() if value != ours[name]]:
        raise SettingsError(
            f"train.start_from is {train.start_from}, whose weights do not fit these settings: set "
            f"{', '.join(needed)}, or remove train.start_from."
        )
    return folder


def _structure(recipe: Recipe, shape: Shape) -> dict[str, object]:
    images = {"data.size": f"{shape.height}x{shape.width}", "data.channels": shape.channels}
    return images | {f"train.{key}": getattr(recipe, key) for key in STRUCTURE}


def prepare(train: TrainSettings, data: DataSettings, copy: str) -> WarmStart | None:
    """Copies the model's weights, since its own root may remove them during the run. None if there is no such model."""
    if train.start_from is None:
        return None
    folder = find(train, data)
    for name in (TRAINING_FILE, WEIGHTS_FILE):
        files.copy(files.join(folder, name), files.join(copy, name))
    with contextlib.suppress(OSError):  # Its root may be out of our reach, and `alarms` then says so.
        if split_history := other_roots.split_history_path(folder):
            files.copy(split_history, Root(copy).split_history, 0o600)  # It has thumbnails of another collection.
    events.note(f"Starting from the weights of {folder}.")
    return WarmStart(folder=copy, digest=versions.weights_digest(copy), transfer=True)


def alarms(start: WarmStart, held_out: Split, shape: Shape) -> tuple[str, ...]:
    """Returns a sentence if the model was trained on held-out images, or if nothing tells whether it was."""
    from wgan.components.evaluator import image_streams

    if not held_out.count:
        return ()
    if not files.exists(path := Root(start.folder).split_history):
        return (
            "It is not known whether the model of train.start_from was trained on the held-out images, because its "
            "root's splits.npz was not found. If it was, the scores flatter this model.",
        )
    trained, keys, small = SplitHistory.read(path).train, [], []
    for images, _ in image_streams.stored(held_out, shape)():
        keys += [packs.short_hash(image.tobytes()) for image in images]
        small.append(similarity.thumbnails(images))
    if not (seen := other_roots.count_seen(trained, keys, np.concatenate(small))):
        return ()
    return (
        f"{seen:,} of the {held_out.count:,} held-out images are among those that the model of train.start_from "
        "was trained on, so the scores flatter this model. Give data.holdout a source of images that it never saw.",
    )

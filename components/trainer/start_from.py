"""train.start_from: finds the other model, copies what a run needs of it, and asks if it saw the held-out images."""

import contextlib
import posixpath

import numpy as np

from wgan.components.example_gen import packs, similarity
from wgan.components.example_gen.split_history import SplitHistory
from wgan.components.store import versions
from wgan.components.store.root import Root
from wgan.schemas.records.job import STRUCTURE, TRAINING_FILE, WEIGHTS_FILE, Shape, Split, TrainingSummary
from wgan.schemas.records.runs import CARD_FILE, Card, WarmStart
from wgan.schemas.settings.recipes import Recipe
from wgan.schemas.settings.sections import DataSettings, TrainSettings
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
        if split_history := _split_history(folder):
            files.copy(split_history, Root(copy).split_history)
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
    thumbnails = np.concatenate(small)
    seen = np.isin(np.array(keys, np.uint64), trained.hashes)
    seen |= similarity.twins(thumbnails, trained.thumbnails, similarity.tolerance(thumbnails)) >= 0
    if not seen.any():
        return ()
    return (
        f"{seen.sum():,} of the {held_out.count:,} held-out images are among those that the model of train.start_from "
        "was trained on, so the scores flatter this model. Give data.holdout a source of images that it never saw.",
    )


def _split_history(model_folder: str) -> str | None:
    """Finds the splits.npz of the root that made a model: where its card says, or in a folder above it."""
    card = Card.read_if_valid(files.join(model_folder, CARD_FILE))
    above = [posixpath.dirname(model_folder)]
    while (parent := posixpath.dirname(above[-1])) not in (above[-1], "", "gs:"):
        above.append(parent)
    if card:
        # A model may have been copied into another root, whose history does not have its run.
        roots = map(Root, filter(None, [*above, card.settings.get("root")]))
        own = (root for root in roots if files.exists(root.record(card.run_id)))
    else:  # A run's candidate, or the public Trainer's model, whose record is beside it.
        own = (Root(each) for each in above if each == above[0] or model_folder.startswith(f"{Root(each).artifacts}/"))
    return next((root.split_history for root in own if files.exists(root.split_history)), None)

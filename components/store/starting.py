"""Where training starts: from an earlier model of the same images, from train.start_from, or from scratch."""

from wgan.components.store import versions
from wgan.runtime import events, files
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.job import STRUCTURE, TRAINING_FILE, TrainingSummary
from wgan.schemas.records.runs import WarmStart
from wgan.schemas.settings.complete import CompleteTrain
from wgan.schemas.settings.recipes import Recipe
from wgan.schemas.shape import Shape


def choose(baseline: WarmStart | None, train: CompleteTrain, shape: Shape, conditional: bool) -> WarmStart | None:
    """Returns the baseline if it can be continued, and else the model of train.start_from, if there is one."""
    if baseline is not None:
        reason = obstacle(baseline.folder, train, shape, conditional) if train.warm_start else "train.warm_start is off"
        if reason is None:
            events.note(f"Continuing from {baseline.name}.")
            return baseline
        note_fresh_start(train, reason)
    if start := from_other_model(train, shape):
        events.note(f"Starting from the weights of {start.folder}.")
    return start


def from_other_model(train: CompleteTrain, shape: Shape) -> WarmStart | None:
    if train.start_from is None:
        return None
    folder = other_model(train, shape)
    return WarmStart(folder=folder, digest=versions.weights_digest(folder), transfer=True)


def note_fresh_start(train: CompleteTrain, reason: str) -> None:
    events.note(f"{'Not continuing' if train.start_from else 'Training from scratch'}: {reason}.")


def obstacle(folder: str, train: CompleteTrain, shape: Shape, conditional: bool) -> str | None:
    """Returns why training cannot continue from an exported model, or None if it can."""
    if not _has_weights(folder):
        return "its weights are gone"
    earlier = TrainingSummary.read(files.join(folder, TRAINING_FILE))
    if bool(earlier.profile.classes) != conditional:
        return "data.conditional changed"
    misfits = _misfits(earlier, train.resolved, shape)
    return next((f"{name} changed from {theirs} to {ours}" for name, theirs, ours in misfits), None)


def other_model(train: CompleteTrain, shape: Shape) -> str:
    """Returns the folder of train.start_from, if it fits. A push destination stands for its served version."""
    folder = str(train.start_from)
    if not files.exists(files.join(folder, TRAINING_FILE)) and files.is_folder(folder):
        folder = served.folder if (served := versions.champion(folder)) else folder
    if not _has_weights(folder):
        raise SettingsError(
            f"train.start_from is {train.start_from}, which is not a model that wgan exported: give a version's "
            "folder, or the folder of served versions, such as OTHER/runs/serving."
        )
    if misfits := _misfits(TrainingSummary.read(files.join(folder, TRAINING_FILE)), train.resolved, shape):
        raise SettingsError(
            f"train.start_from is {train.start_from}, whose weights do not fit these settings: set "
            f"{', '.join(f'{name} to {theirs}' for name, theirs, _ in misfits)}, or remove train.start_from."
        )
    return folder


def _has_weights(folder: str) -> bool:
    return files.exists(files.join(folder, TRAINING_FILE)) and bool(versions.weights_digest(folder))


def _misfits(model: TrainingSummary, recipe: Recipe, shape: Shape) -> list[tuple[str, object, object]]:
    """Returns each setting that keeps a model's weights from fitting, with the model's value and ours."""

    def structure(recipe: Recipe, shape: Shape) -> dict[str, object]:
        images = {"data.size": f"{shape.height}x{shape.width}", "data.channels": shape.channels}
        return images | {f"train.{key}": getattr(recipe, key) for key in STRUCTURE}

    theirs, ours = structure(model.recipe, model.profile.shape), structure(recipe, shape)
    return [(name, value, ours[name]) for name, value in theirs.items() if value != ours[name]]

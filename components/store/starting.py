"""The saved models that training can start from, and whether their weights fit the settings."""

from collections.abc import Sequence
from typing import NamedTuple

from wgan.components.images import listing
from wgan.components.images.listing import Entry
from wgan.components.store import origin, versions
from wgan.components.store.root import Root
from wgan.components.store.state import RootState
from wgan.runtime import files
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.records.job import STATE_FILE, STRUCTURE, TRAINING_FILE, TrainingSummary
from wgan.schemas.records.runs import ModelRef, RunRecord
from wgan.schemas.settings.complete import CompleteTrain
from wgan.schemas.settings.recipes import Recipe
from wgan.schemas.shape import Shape


class SavedModel(NamedTuple):
    ref: ModelRef
    training: TrainingSummary | None  # None if it has no weights to train on.

    @classmethod
    def read(cls, ref: ModelRef) -> "SavedModel":
        path = files.join(ref.folder, TRAINING_FILE)
        has_weights = files.exists(path) and versions.weights_digest(ref.folder)
        return cls(ref, TrainingSummary.read(path) if has_weights else None)

    @property
    def has_lost_state(self) -> bool:
        return bool(self.training and self.training.state_digest and self.ref.state is None)


class SavedModels(NamedTuple):
    """What a root has to start from. The files of these models have been checked against their digests."""

    head: SavedModel | None = None  # The last candidate, if it was not pushed and is whole.
    served: SavedModel | None = None
    other: SavedModel | WganError | None = None  # That of train.start_from, or why it cannot be read.
    heads_files_were_withdrawn: bool = False  # Whether files that were new to the head are now gone or changed.

    @classmethod
    def read(cls, state: RootState, start_from: str | None, entries: Sequence[Entry]) -> "SavedModels":
        """`entries` are the source's files as they are now."""
        other: SavedModel | WganError | None
        try:
            other = read_other(start_from)
        except WganError as error:  # It matters only if the root has nothing of its own to continue.
            other = error
        return cls(_head(state), _served(state), other, _heads_files_were_withdrawn(state, entries))


def _head(state: RootState) -> SavedModel | None:
    if state.head is None:
        return None
    run, end = state.head
    if run.outcome != "kept" or run.model is None:
        return None
    folder = origin.place_now(state.root, run, run.model)
    if (digest := versions.model_digest(folder)) != run.model_digest:
        return None
    ref = ModelRef(folder=folder, digest=digest, name=f"the candidate of run {run.run_id}", version=end.parent_version)
    model = _with_state(SavedModel.read(ref), state.root, run.run_id)
    return None if model.has_lost_state else model


def _served(state: RootState) -> SavedModel | None:
    if state.champion is None:
        return None
    return _with_state(SavedModel.read(state.champion.ref), state.root, state.champion.card.run_id)


def _with_state(model: SavedModel, root: Root, run_id: str) -> SavedModel:
    """Adds the model's training state, if the run that made the model still has it, undamaged."""
    found = origin.run_file(root, run_id, STATE_FILE, model.training.state_digest) if model.training else None
    return model._replace(ref=model.ref.model_copy(update={"state": found}))


def _heads_files_were_withdrawn(state: RootState, entries: Sequence[Entry]) -> bool:
    def files_read(run: RunRecord | None) -> list[Entry]:
        if run is None or run.line is None or run.line.listing is None:
            return []
        path = origin.place_now(state.root, run, run.line.listing)
        return listing.read(path) if files.exists(path) else []

    if state.head is None or state.head[1].condition != "worse":  # Only then does it matter, and listings are large.
        return False
    served = files_read(state.champions_run)  # Without it, nothing tells which files were new.
    return bool(served) and listing.were_withdrawn(served, files_read(state.head[0]), entries)


def read_other(start_from: str | None) -> SavedModel | None:
    """Returns the model of train.start_from. A push destination stands for its served version."""
    if (folder := start_from) is None:
        return None
    if not files.exists(files.join(folder, TRAINING_FILE)) and files.is_folder(folder):
        folder = served.folder if (served := versions.champion(folder)) else folder
    digest = versions.weights_digest(folder)
    return SavedModel.read(ModelRef(folder=folder, digest=digest, name=f"the weights of {folder}", transfer=True))


def other_model(other: SavedModel | WganError | None, train: CompleteTrain, shape: Shape) -> ModelRef | None:
    """Returns the model of train.start_from, if that is set. Raises if it cannot be used."""
    if other is None:
        return None
    if isinstance(other, WganError):
        raise other
    if other.training is None:
        raise SettingsError(
            f"train.start_from is {train.start_from}, which is not a model that wgan exported: give a version's "
            "folder, or the folder of served versions, such as OTHER/runs/serving."
        )
    if misfits := _misfits(other.training, train.resolved, shape):
        raise SettingsError(
            f"train.start_from is {train.start_from}, whose weights do not fit these settings: set "
            f"{', '.join(f'{name} to {theirs}' for name, theirs, _ in misfits)}, or remove train.start_from."
        )
    return other.ref


def obstacle(model: SavedModel, train: CompleteTrain, shape: Shape, conditional: bool) -> str | None:
    """Returns why training cannot continue from a model, or None if it can."""
    if not train.warm_start:
        return "train.warm_start is off"
    if model.training is None:
        return "its weights are gone"
    if bool(model.training.profile.classes) != conditional:
        return "data.conditional changed"
    misfits = _misfits(model.training, train.resolved, shape)
    return next((f"{name} changed from {theirs} to {ours}" for name, theirs, ours in misfits), None)


def fresh_start(train: CompleteTrain, obstacle: str) -> str:
    return f"{'Not continuing' if train.start_from else 'Training from scratch'}: {obstacle}."


def _misfits(model: TrainingSummary, recipe: Recipe, shape: Shape) -> list[tuple[str, object, object]]:
    """Returns each setting that keeps a model's weights from fitting, with the model's value and ours."""

    def structure(recipe: Recipe, shape: Shape) -> dict[str, object]:
        images = {"data.size": f"{shape.height}x{shape.width}", "data.channels": shape.channels}
        return images | {f"train.{key}": getattr(recipe, key) for key in STRUCTURE}

    theirs, ours = structure(model.recipe, model.profile.shape), structure(recipe, shape)
    return [(name, value, ours[name]) for name, value in theirs.items() if value != ours[name]]

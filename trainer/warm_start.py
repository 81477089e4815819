"""Starts the networks from an earlier model: one of the same images, which is continued, or one of other images."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tf_keras

from wgan.runtime import events, files
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.job import STATE_FILE, WEIGHTS_FILE, Job, TrainingSummary, TrainingTask
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer import checkpoints, optimizers
from wgan.trainer.networks import build as networks
from wgan.trainer.networks.blocks import CLASS_LAYER
from wgan.trainer.state import Arrays, State, by_position, values


class MisfitError(Exception):
    """Stored weights do not fit the networks. Its text says why."""


class Continued(NamedTuple):
    steps: int  # The steps of the training line so far.
    has_encoder: bool  # Whether the earlier encoder was kept. A new one must be aligned with the generator.


def continue_from(folder: str, earlier: TrainingSummary, job: Job, state: State) -> Continued:
    """Loads a model of the same images, so that training goes on as if it had never stopped.

    It takes the whole training state if the folder has one, and else the exported weights with new optimizers.
    """
    has_state = files.exists(files.join(folder, STATE_FILE))
    arrays, position = checkpoints.read(files.join(folder, STATE_FILE if has_state else WEIGHTS_FILE))
    groups = {"generator", "critic", "average"}
    if has_state and optimizers.have_same_slots(earlier.recipe, job.recipe):
        groups |= {"generator_optimizer", "critic_optimizer"}
    else:
        cause = "the optimizer changed" if has_state else "only the weights of that model were kept"
        events.note(f"The optimizers start anew, because {cause}.")
    fits = state.encoder and np.shape(arrays.get("encoder/0", ())) == state.encoder.components.shape
    if fits and earlier.images == job.images:  # Other images have other principal components.
        groups.add("encoder")
    arrays = {name: array for name, array in arrays.items() if _group(name) in groups}
    same_backbone = _have_same_backbone(earlier.recipe, job.recipe)
    if _has_critics(arrays) and not same_backbone:
        events.note("The backbone changed, so its critics start anew. The generator goes on from where it was.")
    arrays = _with_all_critics(arrays, state, same_backbone)
    _assign(arrays, state, earlier.profile.classes, job.profile.classes)
    return Continued(position.step if has_state else earlier.total_steps, "encoder" in map(_group, arrays))


def transfer_from(folder: str, source: TrainingSummary, state: State, task: TrainingTask) -> None:
    """Loads the weights of a model of other images, which may have other classes, or none."""
    arrays, _ = checkpoints.read(files.join(folder, WEIGHTS_FILE))
    old_classes, classes = source.profile.classes, task.profile.classes
    same_backbone = _have_same_backbone(source.recipe, task.recipe)
    try:
        if bool(old_classes) != bool(classes):
            arrays, old_classes = _with_or_without_classes(arrays, source, state, same_backbone), classes
        _assign(_with_all_critics(arrays, state, same_backbone), state, old_classes, classes)
    except MisfitError as error:
        raise SettingsError(
            f"The weights of train.start_from do not fit these networks: {error}. Use that model's networks and "
            "data.conditional, or remove train.start_from."
        ) from error


def _have_same_backbone(a: Recipe, b: Recipe) -> bool:
    return a.backbone == b.backbone and (a.backbone == "none" or a.backbone_stages == b.backbone_stages)


def _has_critics(arrays: Arrays) -> bool:
    return "critic" in map(_group, arrays)


def _with_all_critics(arrays: Arrays, state: State, same_backbone: bool) -> Arrays:
    """Takes fresh weights from `state` for the critics that are missing, or that belong to another backbone."""
    if _has_critics(arrays) and same_backbone:
        return arrays
    fresh = by_position({"critic": values(state.critics.weights)})
    if not _has_critics(arrays):  # As in a version that was copied away.
        events.note("The critics start anew, because only the root that trained that model has them.")
        return arrays | fresh
    on_pixels = list(fresh)[: len(state.critics.pixels.weights)]
    dropped = ("critic", "critic_optimizer", "encoder")
    kept = {name: array for name, array in arrays.items() if name in on_pixels or _group(name) not in dropped}
    return fresh | kept


def _assign(arrays: Arrays, state: State, old_classes: Sequence[str], classes: Sequence[str]) -> None:
    """Assigns the groups of variables that `arrays` has. Classes are matched by name, and a new one starts at the mean.

    If they do not fit, it raises MisfitError and changes nothing.
    """
    arrays, models = dict(arrays), [state.generator, *state.critics.models]
    if list(old_classes) != list(classes):
        if len(tables := _class_tables(models)) != len(models):
            raise MisfitError(f"the classes changed, and a network has no Dense layer named {CLASS_LAYER}")
        for name in state.names_following(tables):
            if len(arrays.get(name, ())) == len(old_classes):
                rows = dict(zip(old_classes, arrays[name], strict=True))
                arrays[name] = np.stack([rows.get(label, arrays[name].mean(axis=0)) for label in classes])
    groups = {"generator", "critic", *map(_group, arrays)}
    shapes = {name: tuple(variable.shape) for name, variable in state.variables().items() if _group(name) in groups}
    if {name: array.shape for name, array in arrays.items()} != shapes:
        raise MisfitError("the networks' weights have other shapes now")
    state.assign(arrays)
    if "average" not in groups:
        state.assign(by_position({"average": values(state.generator.trainable_weights)}))


def _class_tables(models: Sequence[tf_keras.Model]) -> list[tf.Variable]:
    return [part.kernel for model in models for part in model.submodules if part.name == CLASS_LAYER]


def _group(name: str) -> str:
    return name.partition("/")[0]


def _with_or_without_classes(arrays: Arrays, source: TrainingSummary, state: State, same_backbone: bool) -> Arrays:
    """Adds or drops the class tables. A new table is zero, so every class starts with the source model's images."""
    recipe, stages = source.recipe, state.critics.stages if same_backbone else None
    # The source's networks are built only to find where its class tables are among the weights.
    critics = [networks.build("critic", recipe, source.profile)]
    critics += networks.feature_critics(recipe, source.profile, stages.shapes if stages else ())
    theirs = {"generator": [networks.build("generator", recipe, source.profile)], "critic": critics}
    ours = {"generator": [state.generator], "critic": state.critics.models[: len(critics)]}
    result: Arrays = {}
    for role in ours if _has_critics(arrays) else ["generator"]:
        stored = [arrays[name] for name in _other_weights(role, theirs[role]) if name in arrays]
        wanted = _other_weights(role, ours[role])
        if len(stored) != len(wanted):
            raise MisfitError(f"the {role} has other layers with classes than without")
        weights = [weight for model in ours[role] for weight in model.weights]
        result |= by_position({role: [np.zeros_like(value) for value in values(weights)]})
        for (name, variable), array in zip(wanted.items(), stored, strict=True):
            [fresh] = values([variable])
            result[name] = _resized(array, fresh, recipe.latent_size)
    return result


def _resized(stored: np.ndarray, fresh: np.ndarray, latent_size: int) -> np.ndarray:
    """Adds or drops the rows for the class embedding, in a layer that reads the latent followed by that embedding."""
    if stored.ndim == 2 and stored.shape[1:] == fresh.shape[1:] and abs(len(stored) - len(fresh)) == latent_size:
        return np.concatenate([stored, fresh[len(stored) :]])[: len(fresh)]
    return stored


def _other_weights(role: str, models: Sequence[tf_keras.Model]) -> dict[str, tf.Variable]:
    """Returns the weights that are not class tables, by their stored names."""
    tables = _class_tables(models)
    named = by_position({role: [weight for model in models for weight in model.weights]})
    return {name: weight for name, weight in named.items() if not any(weight is table for table in tables)}

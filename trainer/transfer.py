"""Starts the networks from a model of other images, which may have other classes, or none."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
import tf_keras

from wgan.runtime import files
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.job import WEIGHTS_FILE, TrainingSummary, TrainingTask
from wgan.trainer import checkpoints, continuing
from wgan.trainer.networks import build as networks
from wgan.trainer.state import Arrays, State, by_position, values


def load(model_folder: str, source: TrainingSummary, state: State, task: TrainingTask) -> None:
    arrays, _ = checkpoints.read(files.join(model_folder, WEIGHTS_FILE))
    classes, profile = source.profile.classes, task.profile
    same_backbone = continuing.have_same_backbone(source.recipe, task.recipe)
    if bool(classes) != bool(profile.classes):
        arrays, classes = _with_or_without_classes(arrays, source, state, same_backbone), profile.classes
    if not continuing.has_critics(arrays):
        arrays = continuing.with_fresh_critics(arrays, state)
    elif not same_backbone:
        arrays = continuing.with_fresh_feature_critics(arrays, state)
    try:
        continuing.assign(arrays, state, classes, profile.classes)
    except continuing.MisfitError as error:
        raise _misfit(str(error)) from error


def _with_or_without_classes(arrays: Arrays, source: TrainingSummary, state: State, same_backbone: bool) -> Arrays:
    """Adds or drops the class tables. A new table is zero, so every class starts with the source model's images."""
    recipe, stages = source.recipe, state.critics.stages if same_backbone else None
    # The source's networks are built only to find where its class tables are among the weights.
    critics = [networks.build("critic", recipe, source.profile)]
    critics += networks.feature_critics(recipe, source.profile, stages.shapes if stages else ())
    theirs = {"generator": [networks.build("generator", recipe, source.profile)], "critic": critics}
    ours = {"generator": [state.generator], "critic": state.critics.models[: len(critics)]}
    result: Arrays = {}
    for role in ours if continuing.has_critics(arrays) else ["generator"]:
        stored = [arrays[name] for name in _other_weights(role, theirs[role]) if name in arrays]
        wanted = _other_weights(role, ours[role])
        if len(stored) != len(wanted):
            raise _misfit(f"the {role} has other layers with classes than without")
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
    tables = continuing.class_tables(models)
    named = by_position({role: [weight for model in models for weight in model.weights]})
    return {name: weight for name, weight in named.items() if not any(weight is table for table in tables)}


def _misfit(reason: str) -> SettingsError:
    return SettingsError(
        f"The weights of train.start_from do not fit these networks: {reason}. Use that model's networks and "
        "data.conditional, or remove train.start_from."
    )

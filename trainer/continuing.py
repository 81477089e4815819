"""Loads an earlier model of the same images, so that training goes on as if it had never stopped."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tf_keras

from wgan.runtime import events, files
from wgan.schemas.records.job import STATE_FILE, WEIGHTS_FILE, Job, TrainingSummary
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer import checkpoints, optimizers
from wgan.trainer.networks.blocks import CLASS_LAYER
from wgan.trainer.state import Arrays, State, by_position, values


class MisfitError(Exception):
    """Stored weights do not fit the networks. Its text says why."""


class Continued(NamedTuple):
    steps: int  # The steps of the training line so far.
    has_encoder: bool  # Whether the earlier encoder was kept. A new one must be aligned with the generator.


def load(folder: str, earlier: TrainingSummary, job: Job, state: State) -> Continued:
    """Takes the whole training state if the folder has one, and else the exported weights with new optimizers."""
    has_state = files.exists(files.join(folder, STATE_FILE))
    arrays, position = checkpoints.read(files.join(folder, STATE_FILE if has_state else WEIGHTS_FILE))
    groups = {"generator", "critic", "average"}
    if has_state and optimizers.have_same_slots(earlier.recipe, job.recipe):
        groups |= {"generator_optimizer", "critic_optimizer"}
    else:
        cause = "the optimizer changed" if has_state else "only the weights of that model were kept"
        events.note(f"The optimizers start anew, because {cause}.")
    if state.encoder and earlier.images == job.images:  # Other images have other principal components.
        groups.add("encoder")
    arrays = {name: array for name, array in arrays.items() if _group(name) in groups}
    if not has_critics(arrays):
        arrays = with_fresh_critics(arrays, state)
    elif not have_same_backbone(earlier.recipe, job.recipe):
        events.note("The backbone changed, so its critics start anew. The generator goes on from where it was.")
        arrays = with_fresh_feature_critics(arrays, state)
    assign(arrays, state, earlier.profile.classes, job.profile.classes)
    return Continued(position.step if has_state else earlier.total_steps, "encoder" in map(_group, arrays))


def have_same_backbone(a: Recipe, b: Recipe) -> bool:
    return a.backbone == b.backbone and (a.backbone == "none" or a.backbone_stages == b.backbone_stages)


def has_critics(arrays: Arrays) -> bool:
    return "critic" in map(_group, arrays)


def with_fresh_critics(arrays: Arrays, state: State) -> Arrays:
    """Completes the weights of a model that has only its generator, as a version that was copied away has."""
    events.note("The critics start anew, because only the root that trained that model has them.")
    return arrays | by_position({"critic": values(state.critics.weights)})


def with_fresh_feature_critics(arrays: Arrays, state: State) -> Arrays:
    """Replaces the weights that belong to another backbone with fresh ones from `state`. The pixel critic is kept."""
    fresh, on_pixels = by_position({"critic": values(state.critics.weights)}), len(state.critics.pixels.weights)
    kept = {
        name: array for name, array in arrays.items() if _group(name) not in ("critic", "critic_optimizer", "encoder")
    }
    return kept | fresh | {name: arrays[name] for name in list(fresh)[:on_pixels] if name in arrays}


def assign(arrays: Arrays, state: State, old_classes: Sequence[str], classes: Sequence[str]) -> None:
    """Assigns the groups of variables that `arrays` has. Classes are matched by name, and a new one starts at the mean.

    If they do not fit, it raises MisfitError and changes nothing.
    """
    arrays, networks = dict(arrays), [state.generator, *state.critics.models]
    if list(old_classes) != list(classes):
        if len(tables := class_tables(networks)) != len(networks):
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


def class_tables(networks: Sequence[tf_keras.Model]) -> list[tf.Variable]:
    return [part.kernel for model in networks for part in model.submodules if part.name == CLASS_LAYER]


def _group(name: str) -> str:
    return name.partition("/")[0]

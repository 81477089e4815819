"""Checks that all the replicas on this machine together give the same gradients as a single replica."""

import numpy as np
import tensorflow as tf
from tf_keras.optimizers import Optimizer

from wgan.runtime.errors import WganError
from wgan.schemas.records.job import DataProfile
from wgan.schemas.settings import recipes
from wgan.schemas.shape import Shape
from wgan.trainer import optimizers
from wgan.trainer.data import Batch
from wgan.trainer.devices import strategy as strategies
from wgan.trainer.state import State, values
from wgan.trainer.step import Stepper

ROWS = 4  # For each replica.
# Accelerators multiply in 8 to 11 bits. A wrong scale or repeated noise is off by 0.5 or more.
CPU_TOLERANCE, ACCELERATOR_TOLERANCE = 1e-4, 3e-2
_SHAPE = Shape(height=16, width=16, channels=3)
_PROFILE = DataProfile.assumed(_SHAPE, conditional=True, classes=2)
# With no momentum, Adam's first moment is the summed gradient. The rates are too small to move a weight.
_PROBING = {"momentum": 0, "critic_lr": 1e-20, "generator_lr": 1e-20, "width": 8, "augment": True, "mirror": True}


def all_devices() -> tf.distribute.Strategy:
    """A strategy over every accelerator, or over two logical CPUs if there is none."""
    if strategies.automatic(None) == "single" and not tf.config.list_physical_devices("GPU"):
        return strategies.create("mirrored", 2)
    return strategies.create("auto", None)


def run(strategy: tf.distribute.Strategy) -> str:
    """Returns a sentence about the result, and raises if the test fails."""
    devices, replicas = strategies.summary(strategy), strategy.num_replicas_in_sync
    recipe = recipes.resolve("fast", {**_PROBING, "batch_size": ROWS * replicas})
    together = _gradients(strategy, recipe)
    if not all(np.isfinite(each).all() and each.any() for each in together):
        raise WganError(f"Self-test failed on {devices}: the gradients are zero or not finite. Do not train here.")
    if replicas == 1:
        return f"Self-test on {devices}: a step gives finite gradients. There is one replica, so none to compare."
    alone = _gradients(strategies.one_device_of(strategy), recipe)
    error = np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(together, alone, strict=True)])
    tolerance = CPU_TOLERANCE if strategies.device_type(strategy) == "CPU" else ACCELERATOR_TOLERANCE
    finding = f"the gradients differ from one replica's by {error:.1e} of their norm (limit {tolerance:.0e})"
    if not error <= tolerance:
        raise WganError(f"Self-test failed on {devices}: {finding}. Train on one device, and report this.")
    return f"Self-test passed on {devices}: {finding}."


def _gradients(strategy: tf.distribute.Strategy, recipe: recipes.Recipe) -> list[np.ndarray]:
    """The gradients of the critic and of the generator in one real step."""
    images = np.random.default_rng(0).uniform(-1, 1, (recipe.batch_size, *_SHAPE.dims)).astype(np.float32)
    batch: Batch = images, np.arange(recipe.batch_size, dtype=np.int32) % 2

    def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
        rows, own = context.get_per_replica_batch_size(recipe.batch_size), len(images) // context.num_input_pipelines
        examples = tf.data.Dataset.from_tensor_slices(batch).skip(own * context.input_pipeline_id).take(own)
        return examples.repeat().batch(rows, drop_remainder=True)

    with strategy.scope():
        state = State.fresh(recipe, _PROFILE, 0)
    stepper = Stepper(strategy, state, recipe, _PROFILE.class_shares, 0)
    stepper.run(iter(strategy.distribute_datasets_from_function(for_worker)), tf.constant(0), tf.constant(1))
    return [_momentum(state.critic_optimizer, state.critics), _momentum(state.generator_optimizer, state.generator)]


def _momentum(optimizer: Optimizer, model: optimizers.Trainable) -> np.ndarray:
    slots = [optimizers.slots(optimizer, index)[0] for index in range(len(model.trainable_weights))]
    return np.concatenate([array.ravel() for array in values(slots)])

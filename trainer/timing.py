"""How long a training step takes on this machine."""

import time

import tensorflow as tf

from wgan.schemas.job import DataProfile
from wgan.schemas.recipes import Recipe
from wgan.trainer import strategy as strategies
from wgan.trainer.state import State
from wgan.trainer.step import Stepper

SECONDS = 2.0


def seconds_per_step(recipe: Recipe, profile: DataProfile) -> float:
    """Of the real step, on blank images."""
    strategy = strategies.create("auto", None)
    rows = recipe.batch_size // strategy.num_replicas_in_sync
    blank = tf.zeros([rows, *profile.shape.dims]), tf.zeros([rows], tf.int32)
    batches = iter(strategy.distribute_datasets_from_function(lambda _: tf.data.Dataset.from_tensors(blank).repeat()))
    with strategy.scope():
        stepper = Stepper(strategy, State.fresh(recipe, profile, 0), recipe, profile.class_shares, 0)

    def timed(steps: int) -> float:
        began = time.monotonic()
        stepper.run(batches, tf.constant(0), tf.constant(steps)).sums.numpy()
        return (time.monotonic() - began) / steps

    timed(2)  # The first call compiles.
    return timed(max(1, int(SECONDS / timed(2))))

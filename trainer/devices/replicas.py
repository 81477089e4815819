"""What a replica must do differently from a lone device. docs/replicas.md gives the reasoning."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import tensorflow as tf


def share_of_mean(per_example: tf.Tensor, global_batch: int) -> tf.Tensor:
    """This replica's part of the mean over the global batch: the only place where anything is averaged.

    Optimizers sum gradients over replicas, and the step sums logged values, so both come out as true means.
    """
    return tf.reduce_sum(per_example) / global_batch


def every_nth(stride: int, global_batch: int) -> tuple[slice, tf.Tensor]:
    """Selects every `stride`-th image of the global batch. Returns this replica's rows, and their weights in a mean.

    All replicas need the same shapes. If the stride does not divide their rows, every row is computed, and the
    unselected rows get a weight of 0.
    """
    context = tf.distribute.get_replica_context()
    rows, weight = global_batch // context.num_replicas_in_sync, global_batch / math.ceil(global_batch / stride)
    if rows % stride == 0:
        return slice(None, None, stride), tf.constant(weight)
    places = rows * context.replica_id_in_sync_group + tf.range(rows)
    return slice(None), weight * tf.cast(places % stride == 0, tf.float32)


def update_each(
    variables: Sequence[tf.Variable], change: Callable[..., object], *others: Sequence[tf.Variable]
) -> None:
    """From inside a replica, call `change(variable, *its others)` once on every copy of every variable."""

    def merged(strategy: tf.distribute.Strategy) -> None:
        for variable, *arguments in zip(variables, *others, strict=True):
            strategy.extended.update(variable, change, args=tuple(arguments))

    tf.distribute.get_replica_context().merge_call(merged)


class Purpose(IntEnum):
    """Separate streams of random numbers."""

    CRITIC_LATENT = 0
    CRITIC_MIX = 1
    CRITIC_MIRROR = 2
    CRITIC_AUGMENT = 3
    GENERATOR_LATENT = 5
    GENERATOR_LABEL = 6
    GENERATOR_AUGMENT = 7


@dataclass(frozen=True)
class Noise:
    """Random numbers that depend only on seed, purpose, update number and place in the global batch.

    Every replica draws the whole batch's numbers and keeps its own rows.
    """

    seed: int
    update: tf.Tensor
    global_batch: int

    def normal(self, purpose: Purpose, *shape: int) -> tf.Tensor:
        return self._own_rows(tf.random.stateless_normal, purpose, shape)

    def uniform(self, purpose: Purpose, *shape: int) -> tf.Tensor:
        return self._own_rows(tf.random.stateless_uniform, purpose, shape)

    def _own_rows(self, draw: Callable[..., tf.Tensor], purpose: Purpose, shape: tuple[int, ...]) -> tf.Tensor:
        context = tf.distribute.get_replica_context()
        stream = (self.seed * 16 + purpose) % 2**31  # TPUs take 32-bit seeds.
        numbers = draw([self.global_batch, *shape], seed=tf.stack([stream, self.update]))
        replicas = context.num_replicas_in_sync
        by_replica = tf.reshape(numbers, [replicas, self.global_batch // replicas, *shape])
        return tf.gather(by_replica, context.replica_id_in_sync_group)

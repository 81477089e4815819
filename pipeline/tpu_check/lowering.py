"""One replica's training step as an XLA program, with the sums across replicas that TPUStrategy would add."""

from collections.abc import Callable
from typing import Any

from wgan.schemas.records.job import DataProfile, Weights
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer.data import Batch
from wgan.trainer.state import State
from wgan.trainer.step import Stepper

# isort: split
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.python.distribute import distribute_lib, one_device_strategy


class _OneOfMany(one_device_strategy.OneDeviceExtended):
    """One CPU that traces a step as if it were one of `replicas` TPU cores."""

    def __init__(self, strategy: tf.distribute.Strategy, replicas: int) -> None:
        super().__init__(strategy, "/CPU:0")
        self._replicas = replicas

    @property
    def _num_replicas_in_sync(self) -> int:
        return self._replicas

    def _reduce_to(self, reduce_op: tf.distribute.ReduceOp, value: tf.Tensor, *_: Any, **__: Any) -> tf.Tensor:
        if self._replicas == 1:
            return value
        total = gen_xla_ops.xla_all_reduce(value, [list(range(self._replicas))], "Add", "CrossReplica")
        return total if reduce_op == tf.distribute.ReduceOp.SUM else total / self._replicas


class _Strategy(distribute_lib.Strategy):
    def __init__(self, replicas: int) -> None:
        super().__init__(_OneOfMany(self, replicas))


def step_as_hlo(recipe: Recipe, profile: DataProfile, backbone: Weights | None, replicas: int) -> bytes:
    """Returns the HLO of a critic update plus a generator update, which is the largest program of a step."""
    strategy, rows = _Strategy(replicas), recipe.batch_size // replicas
    with strategy.scope():
        stepper = Stepper(strategy, State.fresh(recipe, profile, 0, backbone), recipe, profile.class_shares, 0)

    def step(batch: Batch, number: tf.Tensor) -> tf.Tensor:
        return strategy.run(stepper.both_updates, (batch, number, number))

    batch = tf.zeros([rows, *profile.shape.dims]), tf.zeros([rows], tf.int32)
    hlo, _ = lowered(step, batch, tf.constant(0))
    return hlo


def lowered(function: Callable[..., Any], *arguments: Any) -> tuple[bytes, Any]:
    """Returns a function's HLO, and its concrete function, which lists the variables that the HLO also takes."""
    compiled = tf.function(function, jit_compile=True, autograph=False)
    hlo = bytes(compiled.experimental_get_compiler_ir(*arguments)(stage="hlo_serialized"))
    return hlo, compiled.get_concrete_function(*arguments)

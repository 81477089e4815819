"""The optimizers. Nothing else uses the private parts of Keras's, and test_optimizers.py fails if those change."""

from typing import TypeAlias

import tensorflow as tf
import tf_keras

from wgan.schemas.settings.recipes import Recipe
from wgan.trainer.critics import Critics

Trainable: TypeAlias = tf_keras.Model | Critics
# Adam answers a sudden large gradient with up to ten times its usual step. The patch critic then overshoots, which
# makes the next gradient larger still.
MAX_SURGE = 3.0


class _FusedAdam(tf_keras.optimizers.Adam):
    """Adam (Kingma and Ba 2015) in one pass over each weight. Keras's ten passes are a tenth of a step on a CPU."""

    max_surge: float | None = None  # A gradient is cut to this many times the length that its weight's have had lately.

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable) -> None:
        index, count = self._index_dict[self._var_key(variable)], tf.cast(self.iterations + 1, tf.float32)
        if self.max_surge:
            usual = tf.sqrt(
                tf.math.divide_no_nan(tf.reduce_sum(self._velocities[index]), 1 - self.beta_2 ** (count - 1))
            )
            gradient = tf.where(usual > 0, tf.clip_by_norm(gradient, self.max_surge * usual), gradient)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
            beta1_power=self.beta_1**count,
            beta2_power=self.beta_2**count,
            lr=self.learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=tf.convert_to_tensor(gradient),
        )


def build(recipe: Recipe, rate: float, model: Trainable) -> tf_keras.optimizers.Optimizer:
    # The default epsilon would swamp a clipped critic's tiny gradients. RMSprop adds it inside the root.
    if recipe.optimizer == "adam":
        optimizer = _FusedAdam(rate, recipe.momentum, recipe.beta2, epsilon=1e-8, jit_compile=False)
        if isinstance(model, Critics) and recipe.critic in ("photo", "residual"):
            optimizer.max_surge = MAX_SURGE
    else:
        optimizer = tf_keras.optimizers.RMSprop(rate, recipe.beta2, recipe.momentum, epsilon=1e-16, jit_compile=False)
    optimizer.build(model.trainable_weights)
    return optimizer


def slots(optimizer: tf_keras.optimizers.Optimizer, index: int) -> list[tf.Variable]:
    """The moving averages that an optimizer keeps for the trainable weight with this index, the momentum first."""
    return [each[index] for each in (optimizer._momentums, optimizer._velocities) if each]


def have_same_slots(a: Recipe, b: Recipe) -> bool:
    """RMSprop keeps a momentum only if it uses one."""
    return a.optimizer == b.optimizer and (a.optimizer == "adam" or bool(a.momentum) == bool(b.momentum))

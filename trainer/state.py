"""All that training changes: both networks, their optimizers, and the generator's moving average."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import tensorflow as tf
import tf_keras

from wgan.runtime.errors import WganError
from wgan.schemas.records.job import DataProfile, Split, Weights
from wgan.schemas.settings.recipes import Precision, Recipe
from wgan.trainer import optimizers
from wgan.trainer.critics import Critics
from wgan.trainer.encoder import Encoder
from wgan.trainer.networks import build as networks

T = TypeVar("T")
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class State:
    generator: tf_keras.Model
    critics: Critics
    generator_optimizer: tf_keras.optimizers.Optimizer
    critic_optimizer: tf_keras.optimizers.Optimizer
    average: list[tf.Variable]  # The moving average of the generator's trainable weights.
    encoder: Encoder | None = None  # For a recipe with reconstruction.

    @classmethod
    def around(cls, generator: tf_keras.Model, critic: tf_keras.Model | Critics, recipe: Recipe) -> "State":
        """Optimizers and an average for any pair of networks. Call it in the strategy's scope."""
        average = [tf.Variable(value, trainable=False) for value in values(generator.trainable_weights)]
        critics = critic if isinstance(critic, Critics) else Critics(critic)
        generator_optimizer = optimizers.build(recipe, recipe.generator_lr, generator)
        critic_optimizer = optimizers.build(recipe, recipe.critic_lr, critics)
        return cls(generator, critics, generator_optimizer, critic_optimizer, average)

    @classmethod
    def fresh(
        cls,
        recipe: Recipe,
        profile: DataProfile,
        seed: int,
        backbone: Weights | None = None,
        train: Split | None = None,
    ) -> "State":
        """The recipe's networks, with starting weights that depend on the seed alone.

        The backbone's features are standardised, and the encoder is fitted, on the first images of `train`.
        """
        tf_keras.utils.set_random_seed(seed % 2**31)
        with _policy(recipe.precision):
            generator = networks.build("generator", recipe, profile)
            critics = Critics.build(recipe, profile, backbone, train)
        encoder = Encoder.build(recipe, profile, critics, train) if recipe.reconstruction else None
        return replace(cls.around(generator, critics, recipe), encoder=encoder)

    def variables(self) -> dict[str, tf.Variable]:
        groups = {
            "generator": self.generator.weights,
            "critic": self.critics.weights,
            "average": self.average,
            "generator_optimizer": self.generator_optimizer.variables,
            "critic_optimizer": self.critic_optimizer.variables,
            "encoder": self.encoder.weights if self.encoder else [],
        }
        return by_position(groups)

    def names_following(self, weights: Sequence[tf.Variable]) -> list[str]:
        """The names of these weights, of their moving averages, and of the optimizers' slots for them."""
        ids = {id(weight) for weight in weights}
        found = list(weights)
        for index, weight in enumerate(self.generator.trainable_weights):
            if id(weight) in ids:
                found += [self.average[index], *optimizers.slots(self.generator_optimizer, index)]
        for index, weight in enumerate(self.critics.trainable_weights):
            if id(weight) in ids:
                found += optimizers.slots(self.critic_optimizer, index)
        return [name for name, variable in self.variables().items() if any(variable is each for each in found)]

    def arrays(self) -> Arrays:
        variables = self.variables()
        return dict(zip(variables, values(list(variables.values())), strict=True))

    def assign(self, arrays: Mapping[str, np.ndarray]) -> None:
        variables = self.variables()
        for name, array in sorted(arrays.items()):  # Workers must assign in the same order.
            if name not in variables or variables[name].shape != array.shape:
                raise WganError(f"The stored weights ({name}, {array.shape}) do not fit these networks.")
            variables[name].assign(array)


def by_position(groups: Mapping[str, Sequence[T]]) -> dict[str, T]:
    """Names weights as "critic/3". Keras's own names depend on what else the process has built."""
    return {f"{name}/{index}": item for name, group in groups.items() for index, item in enumerate(group)}


def values(variables: Sequence[tf.Variable]) -> list[np.ndarray]:
    """Each variable's first local copy. Unlike reading the variable, this never waits for other workers."""
    return [np.asarray(getattr(variable, "values", [variable])[0].numpy()) for variable in variables]


@contextlib.contextmanager
def _policy(precision: Precision) -> Iterator[None]:
    before = tf_keras.mixed_precision.global_policy()
    tf_keras.mixed_precision.set_global_policy("mixed_bfloat16" if precision == "bfloat16" else "float32")
    try:
        yield
    finally:
        tf_keras.mixed_precision.set_global_policy(before)

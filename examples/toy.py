"""The product's own training step, on points in the plane in place of images."""

from collections.abc import Callable

import numpy as np

from wgan.schemas.settings.recipes import Recipe
from wgan.trainer.data import without_autotuning
from wgan.trainer.state import State
from wgan.trainer.step import METRICS, Stepper

# isort: split
import tensorflow as tf
import tf_keras
from tf_keras import layers


def dense_network(inputs: int, outputs: int, hidden: int = 64) -> tf_keras.Model:
    point, label = layers.Input([inputs]), layers.Input([1])
    x = point
    for _ in range(3):
        x = layers.LeakyReLU(0.2)(layers.Dense(hidden)(x))
    return tf_keras.Model([point, label], layers.Dense(outputs)(x))


def trainer(state: State, recipe: Recipe, points: np.ndarray) -> Callable[[], dict[str, float]]:
    """A function that trains for the recipe's steps, and returns the means over the last tenth."""
    dataset = tf.data.Dataset.from_tensor_slices((points.astype(np.float32), np.zeros(len(points), np.int32)))
    batches = iter(without_autotuning(dataset.batch(recipe.batch_size, drop_remainder=True).cache().repeat()))
    stepper = Stepper(tf.distribute.get_strategy(), state, recipe, (), seed=0)

    def train() -> dict[str, float]:
        most, last = tf.constant(recipe.steps * 9 // 10), tf.constant(recipe.steps)
        stepper.run(batches, tf.constant(0), most)
        means = stepper.run(batches, most, last).sums.numpy() / int(last - most)
        return dict(zip(METRICS, map(float, means), strict=True))

    return train

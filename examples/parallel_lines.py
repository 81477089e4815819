"""Example 1 of Arjovsky et al. 2017: real points on the line x = 0, generated ones on x = d.

The Wasserstein distance is |d|, while the Jensen-Shannon divergence is log 2 for every d but 0. So a critic tells
the generator which way to move, and a fully trained sigmoid discriminator does not.

    python examples/parallel_lines.py [OUT.png]
"""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import toy

from wgan.schemas.settings.recipes import Recipe
from wgan.trainer.state import State

# isort: split
import tensorflow as tf
import tf_keras
from matplotlib.figure import Figure
from tf_keras import layers

# The generator's rate is too small to move it, so that only the critic learns.
RECIPE = Recipe(steps=600, batch_size=128, latent_size=1, generator_lr=1e-20, critic_lr=1e-3, lr_decay=0.5)
DISTANCES = (0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0)


class Reading(NamedTuple):
    distance: float
    estimate: float
    critic_gradient: float  # Of the generator's loss, with respect to d.
    divergence: float
    sigmoid_gradient: float


def optimum(distance: float) -> float:
    """A critic of slope a gains a * d and pays weight * (a - 1)^2, which is best at a = 1 + d / (2 * weight)."""
    return distance * (1 + distance / (2 * RECIPE.penalty_weight))


def line_generator() -> tf_keras.Model:
    """(d, a uniform height), where d is the only weight."""
    latent, label = layers.Input([1]), layers.Input([1])
    height = (1 + tf.math.erf(latent / np.sqrt(2))) / 2
    offset = layers.Dense(1, use_bias=False)(tf.ones_like(latent))
    return tf_keras.Model([latent, label], layers.Concatenate()([offset, height]))


def measure(distances: Sequence[float]) -> list[Reading]:
    tf_keras.utils.set_random_seed(0)
    real = np.stack([np.zeros(4096), np.random.default_rng(0).random(4096)], axis=1).astype(np.float32)
    state = State.around(line_generator(), toy.dense_network(2, 1), RECIPE)
    untrained, train = state.arrays(), toy.trainer(state, RECIPE, real)
    discriminator = Discriminator(real[:256])
    readings = []
    for distance in distances:
        state.assign(untrained | {"generator/0": np.full((1, 1), distance, np.float32)})
        estimate = train()["wasserstein"]
        offset = tf.constant(distance)
        with tf.GradientTape() as tape:
            tape.watch(offset)
            loss = -tf.reduce_mean(state.critics.pixels([moved(real, offset), tf.ones([len(real), 1])]))
        readings.append(Reading(distance, estimate, float(tape.gradient(loss, offset)), *discriminator.read(offset)))
    return readings


def moved(real: np.ndarray, offset: tf.Tensor) -> tf.Tensor:
    return real + tf.stack([offset, 0.0])


class Discriminator:
    """The original GAN's, with the critic's architecture."""

    def __init__(self, real: np.ndarray) -> None:
        self.real, self.model, self.optimizer = real, toy.dense_network(2, 1), tf_keras.optimizers.Adam(3e-3)
        self.optimizer.build(self.model.trainable_weights)
        self.untrained = [(variable, variable.numpy()) for variable in self.model.weights + self.optimizer.variables]

    def read(self, offset: tf.Tensor) -> tuple[float, float]:
        """Train it fully. Returns its bound on the Jensen-Shannon divergence, and the generator's gradient."""
        for variable, value in self.untrained:
            variable.assign(value)
        for _ in range(RECIPE.steps):
            loss = self.update(offset)
        with tf.GradientTape() as tape:
            tape.watch(offset)
            minimax_loss = -tf.reduce_mean(tf.nn.softplus(self.logits(moved(self.real, offset))))
        return float(np.log(2) - loss / 2), float(tape.gradient(minimax_loss, offset))

    def logits(self, points: tf.Tensor) -> tf.Tensor:
        return self.model([points, tf.ones([len(self.real), 1])])

    @tf.function(autograph=False)
    def update(self, offset: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            fake = moved(self.real, offset)
            loss = tf.reduce_mean(tf.nn.softplus(-self.logits(self.real)) + tf.nn.softplus(self.logits(fake)))
        self.optimizer.minimize(loss, self.model.trainable_weights, tape)
        return loss


def plot(readings: Sequence[Reading], path: str) -> None:
    distances, estimates, critic_gradients, divergences, sigmoid_gradients = zip(*readings, strict=True)
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(distances, distances, "k--", label="true Wasserstein distance")
    left.plot(distances, [optimum(distance) for distance in distances], "C0", label="optimum under the penalty")
    left.plot(distances, estimates, "C0o", label="critic's estimate")
    left.plot(distances[1:], [np.log(2)] * (len(distances) - 1), "C3", label="Jensen-Shannon divergence")
    left.plot(distances, divergences, "C3o", label="discriminator's estimate")
    right.plot(distances[1:], critic_gradients[1:], "C0o-", label="under the critic")
    right.plot(distances[1:], sigmoid_gradients[1:], "C3o-", label="under the sigmoid discriminator")
    for axes, title in ((left, "Distance"), (right, "The generator's gradient")):
        axes.set(title=title, xlabel="d")
        axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    results = measure(DISTANCES)
    for result in results:
        print(f"d {result.distance:.2f}: estimate {result.estimate:.3f}, optimum {optimum(result.distance):.3f}")
    plot(results, sys.argv[1] if len(sys.argv) > 1 else "parallel-lines.png")

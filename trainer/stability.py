"""How training stays stable: a ceiling on the learning rates, and a test for a blow-up."""

import math

import tensorflow as tf
import tf_keras

from wgan.runtime.errors import WganError
from wgan.schemas.settings import registry
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer.networks.blocks import CLASS_LAYER
from wgan.trainer.state import State

MAX_MOVE = 9.0  # The recipes' own rates and widths give 7.8 to 8.8, and training blew up at 16.
GRACE_STEPS = 100  # A critic that is new, or new to these images, can start with any loss.


class DivergedError(WganError):
    """A critic's loss blew up, or a value stopped being finite."""

    def __init__(self, step: int, advice: str = "Run again for a new seed.") -> None:
        super().__init__(f"Training diverged at step {step}: a loss blew up, or a value was not finite. {advice}")
        self.step = step


def rate_scale(recipe: Recipe, state: State, blow_ups: int = 0) -> float:
    """The factor of both learning rates, at most 1, that keeps rate * summed fan-in within MAX_MOVE in every network.

    Adam and RMSProp move each weight by about the rate, so a layer's output moves by about the rate times its fan-in,
    and the layers' moves add up. Both rates get the same factor, since a generator that outruns its critic collapses.
    The user's own networks do not count, since they may scale their weights themselves.

    Each blow-up that the run has had halves the factor.
    """
    moves = [recipe.critic_lr * summed_fan_in(critic) for critic in state.critics.features]
    if recipe.critic in registry.NETWORKS:
        moves.append(recipe.critic_lr * summed_fan_in(state.critics.pixels))
    if recipe.generator in registry.NETWORKS:
        moves.append(recipe.generator_lr * summed_fan_in(state.generator))
    return MAX_MOVE / max([MAX_MOVE, *moves]) / 2**blow_ups


def summed_fan_in(network: tf_keras.Model) -> int:
    """The weights for each output channel, summed over the layers. A class table has only one active input."""
    layers = [layer for layer in network.layers if hasattr(layer, "kernel") and layer.name != CLASS_LAYER]
    return sum(layer.kernel.shape.num_elements() // layer.output_shape[-1] for layer in layers)


def has_blown_up(recipe: Recipe, critic_losses: tf.Tensor, steps_of_run: tf.Tensor) -> tf.Tensor:
    """Whether any critic's loss is a hundred times too high.

    A critic that ignored its input would have a loss of at most the penalty's weight, and a healthy one has less.
    Without a penalty, the loss has no scale.
    """
    is_bounded = recipe.has_penalty and recipe.penalty_weight > 0
    limit = 100 * max(recipe.penalty_weight, 10) if is_bounded else math.inf
    return (steps_of_run >= GRACE_STEPS) & (tf.reduce_max(critic_losses) > limit)

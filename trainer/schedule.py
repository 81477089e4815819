"""What depends on the step number. Steps count generator updates from 0, and nothing follows the clock."""

import tensorflow as tf

from wgan.schemas.settings.recipes import Recipe

BOOSTED_FIRST = 25
BOOSTED_EVERY = 500
AVERAGE_POWER = 12


def critic_updates_before(recipe: Recipe, step: int | tf.Tensor) -> tf.Tensor:
    """How many critic updates, and so how many real batches, precede a step."""
    boosted = tf.minimum(step, BOOSTED_FIRST) + tf.maximum(step - 1, 0) // BOOSTED_EVERY
    return step * recipe.critic_steps + boosted * max(recipe.critic_boost - recipe.critic_steps, 0)


def rate_factor(recipe: Recipe, step: tf.Tensor) -> tf.Tensor:
    """1, then a straight line toward 0 over the last `lr_decay` of the run."""
    left = tf.cast(recipe.steps - step, tf.float32)
    return tf.minimum(1.0, left / max(recipe.lr_decay * recipe.steps, 1.0))


def continuing_factor(recipe: Recipe, earlier_steps: int) -> float:
    """The run's share of all its model's steps. At the full rates, a short run undoes what long ones have learnt."""
    return max(recipe.lr_floor, recipe.steps / (recipe.steps + earlier_steps))


def warm_up_factor(recipe: Recipe, step: tf.Tensor) -> tf.Tensor:
    """For the generator, which at its full rate would outrun a new critic and collapse."""
    return tf.minimum(1.0, tf.cast(step + 1, tf.float32) / max(min(recipe.warm_up, recipe.steps / 5), 1.0))


def average_decay(step: tf.Tensor) -> tf.Tensor:
    """The power-function average of Karras et al. 2024: its window grows with the run, so any length suits it."""
    return (1 - 1 / tf.cast(step + 1, tf.float32)) ** AVERAGE_POWER

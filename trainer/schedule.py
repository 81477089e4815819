"""Learning rates and the like, by step. Steps count generator updates from 0, and nothing follows the clock."""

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
    """Linear decay at the end of the run, min(1, (steps - step) / (lr_decay * steps)), times `width_factor`."""
    left = tf.cast(recipe.steps - step, tf.float32)
    return width_factor(recipe) * tf.minimum(1.0, left / max(recipe.lr_decay * recipe.steps, 1.0))


def width_factor(recipe: Recipe) -> float:
    """sqrt(lr_width / width), as with the equalised learning rate of Karras et al. 2018.

    Weights start at about 1 / sqrt(width), so this keeps each update the same size relative to them.
    """
    return (recipe.lr_width / recipe.width) ** 0.5 if recipe.lr_width else 1.0


def continuing_factor(recipe: Recipe, earlier_steps: int) -> float:
    """Scales the rates of a continued model: max(steps, full_rate_steps) / (steps + earlier steps), from lr_floor to 1.

    At the full rates, a short run would undo what long ones have learnt. A young model has more to learn than to lose.
    """
    share = max(recipe.steps, recipe.full_rate_steps) / (recipe.steps + earlier_steps)
    return min(1.0, max(recipe.lr_floor, share))


def warm_up_factor(recipe: Recipe, step: tf.Tensor) -> tf.Tensor:
    """Linear warm-up (Goyal et al. 2017): min(1, (step + 1) / min(warm_up, steps / 5)).

    It applies to the generator, which at its full rate would outrun a new critic and collapse.
    """
    return tf.minimum(1.0, tf.cast(step + 1, tf.float32) / max(min(recipe.warm_up, recipe.steps / 5), 1.0))


def average_decay(step: tf.Tensor) -> tf.Tensor:
    """The power-function average of Karras et al. 2024: decay = (1 - 1 / (step + 1))^12.

    Its window grows with the run, so it suits runs of any length.
    """
    return (1 - 1 / tf.cast(step + 1, tf.float32)) ** AVERAGE_POWER

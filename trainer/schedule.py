"""Learning rates and the like, by step. Steps count the training line's generator updates, over all its runs."""

import tensorflow as tf

from wgan.schemas.settings.recipes import Recipe

BOOSTED_FIRST = 25
BOOSTED_EVERY = 500
AVERAGE_POWER = 12
MAX_AVERAGE_DECAY = 0.999


def critic_updates_before(recipe: Recipe, step: int | tf.Tensor) -> tf.Tensor:
    """How many critic updates, and so how many real batches, precede a step."""
    boosted = tf.minimum(step, BOOSTED_FIRST) + tf.maximum(step - 1, 0) // BOOSTED_EVERY
    return step * recipe.critic_steps + boosted * max(recipe.critic_boost - recipe.critic_steps, 0)


def rate_factor(recipe: Recipe, steps_of_run: tf.Tensor) -> tf.Tensor:
    """Linear decay at the end of a run: min(1, (steps - steps_of_run) / (lr_decay * steps))."""
    left = tf.cast(recipe.steps - steps_of_run, tf.float32)
    return tf.minimum(1.0, left / max(recipe.lr_decay * recipe.steps, 1.0))


def steps_before_decay(recipe: Recipe) -> int:
    """Returns how many of a run's steps extend the training line. The rest only go into this run's candidate."""
    return recipe.steps - int(recipe.lr_decay * recipe.steps)


def warm_up_factor(recipe: Recipe, step: tf.Tensor) -> tf.Tensor:
    """Linear warm-up (Goyal et al. 2017): min(1, (step + 1) / warm_up). A training line has only one.

    It applies to the generator, which at its full rate would outrun a new critic and collapse.
    """
    return tf.minimum(1.0, tf.cast(step + 1, tf.float32) / max(recipe.warm_up, 1))


def average_decay(step: tf.Tensor) -> tf.Tensor:
    """The power-function average of Karras et al. 2024, with a cap: decay = min((1 - 1 / (step + 1))^12, 0.999).

    Its window is about a twelfth of the steps so far, and at most 1,000 steps. Without the cap, a late run would be
    only a small part of its own candidate, and a class that it added would stay unlearnt.
    """
    return tf.minimum((1 - 1 / tf.cast(step + 1, tf.float32)) ** AVERAGE_POWER, MAX_AVERAGE_DECAY)

"""The two updates, and the compiled loop that runs many of them per call from the host."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import tensorflow as tf
import tf_keras

from wgan.schemas.recipes import Recipe
from wgan.trainer import augment, losses, schedule
from wgan.trainer.replicas import Noise, Purpose, share_of_mean, update_each
from wgan.trainer.state import State

T = TypeVar("T")
Batch = tuple[tf.Tensor, tf.Tensor]  # Float32 images in [-1, 1], and int32 classes.
METRICS = ("critic_loss", "wasserstein", "penalty", "gradient_norm", "generator_loss")
NEVER = 2**31 - 1


class Totals(NamedTuple):
    sums: tf.Tensor  # For each of METRICS, the sum over steps of its mean over that step's global batches.
    first_bad_step: tf.Tensor  # The first with a value that is not finite, or NEVER.


def draw_classes(shares: Sequence[float], numbers: tf.Tensor) -> tf.Tensor:
    """The class [N] that each uniform number falls in."""
    edges = tf.cumsum(tf.constant(shares or [1.0], tf.float32))[:-1]
    return tf.reduce_sum(tf.cast(numbers[:, None] >= edges, tf.int32), axis=1)


def repeat(body: Callable[[tf.Tensor, T], T], first: tf.Tensor, last: tf.Tensor, start: T) -> T:
    """A loop in the graph: `carried = body(index, carried)`, strictly in order."""
    _, result = tf.while_loop(
        lambda index, _: index < last,
        lambda index, carried: (index + 1, body(index, carried)),
        (first, start),
        parallel_iterations=1,
    )
    return result


@dataclass(frozen=True, eq=False)
class Stepper:
    strategy: tf.distribute.Strategy
    state: State
    recipe: Recipe
    class_shares: Sequence[float]
    seed: int

    # AutoGraph would rewrite all of Keras's optimizer code too, which takes ten times as long as tracing.
    @tf.function(autograph=False)
    def run(self, batches: Iterator[Batch], first: tf.Tensor, last: tf.Tensor) -> Totals:
        """Steps `first` up to `last`. The loops stay outside strategy.run, where replicas could not synchronise."""

        def one_step(step: tf.Tensor, totals: Totals) -> Totals:
            def one_update(update: tf.Tensor, sums: tf.Tensor) -> tf.Tensor:
                return sums + self._summed(self.strategy.run(self.critic_update, (next(batches), step, update)))

            begin = schedule.critic_updates_before(self.recipe, step)
            end = schedule.critic_updates_before(self.recipe, step + 1)
            critic = repeat(one_update, begin, end, tf.zeros([len(losses.CriticTerms._fields)]))
            generator = self._summed(self.strategy.run(self.generator_update, (step,)))
            means = tf.concat([critic / tf.cast(end - begin, tf.float32), [generator]], axis=0)
            bad_step = tf.where(tf.reduce_all(tf.math.is_finite(means)), NEVER, step)
            return Totals(totals.sums + means, tf.minimum(totals.first_bad_step, bad_step))

        return repeat(one_step, first, last, Totals(tf.zeros([len(METRICS)]), tf.constant(NEVER)))

    def critic_update(self, batch: Batch, step: tf.Tensor, update: tf.Tensor) -> tf.Tensor:
        """On one replica. Returns its share of the mean of each of CriticTerms."""
        recipe, state = self.recipe, self.state
        noise = Noise(self.seed, update, recipe.batch_size)
        real, classes = batch
        if recipe.mirror:
            real = augment.mirror(real, noise.uniform(Purpose.CRITIC_MIRROR))
        # Each fake takes its real partner's class, so that the point between them has one too.
        label = self._one_hot(classes)
        fake = state.generator([noise.normal(Purpose.CRITIC_LATENT, recipe.latent_size), label], training=True)
        real = self._augmented(real, noise, Purpose.CRITIC_AUGMENT_REAL)
        fake = self._augmented(fake, noise, Purpose.CRITIC_AUGMENT_FAKE)
        with tf.GradientTape() as tape:
            terms = losses.critic_terms(recipe, self._critic(label), real, fake, noise.uniform(Purpose.CRITIC_MIX))
            shares = losses.CriticTerms(*(share_of_mean(term, recipe.batch_size) for term in terms))
        self._descend(tape, shares.loss, state.critic, state.critic_optimizer, recipe.critic_lr, step)
        if recipe.loss == "wgan-clip":
            update_each(
                state.critic.trainable_weights, lambda w: w.assign(tf.clip_by_value(w, -recipe.clip, recipe.clip))
            )
        return tf.stack(shares)

    def generator_update(self, step: tf.Tensor) -> tf.Tensor:
        """On one replica. Returns its share of the mean loss."""
        recipe, state = self.recipe, self.state
        noise = Noise(self.seed, step, recipe.batch_size)
        label = self._one_hot(draw_classes(self.class_shares, noise.uniform(Purpose.GENERATOR_LABEL)))
        with tf.GradientTape() as tape:
            fake = state.generator([noise.normal(Purpose.GENERATOR_LATENT, recipe.latent_size), label], training=True)
            fake = self._augmented(fake, noise, Purpose.GENERATOR_AUGMENT)
            loss = share_of_mean(losses.generator_loss(self._critic(label), fake), recipe.batch_size)
        self._descend(tape, loss, state.generator, state.generator_optimizer, recipe.generator_lr, step)

        def follow(average: tf.Variable, weight: tf.Variable) -> object:
            return average.assign(weight + schedule.average_decay(step) * (average - weight))

        update_each(state.average, follow, state.generator.trainable_weights)
        return loss

    def _descend(
        self,
        tape: tf.GradientTape,
        loss: tf.Tensor,
        model: tf_keras.Model,
        optimizer: tf_keras.optimizers.Optimizer,
        rate: float,
        step: tf.Tensor,
    ) -> None:
        update_each([optimizer.learning_rate], lambda r: r.assign(rate * schedule.rate_factor(self.recipe, step)))
        weights = model.trainable_weights
        with tape:
            loss += tf.nn.scale_regularization_loss(sum(model.losses, tf.constant(0.0)))
        gradients = tape.gradient(loss, weights, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        optimizer.apply_gradients(zip(gradients, weights, strict=True))

    def _critic(self, label: tf.Tensor) -> losses.Critic:
        return lambda images: self.state.critic([images, label], training=True)[:, 0]

    def _one_hot(self, classes: tf.Tensor) -> tf.Tensor:
        return tf.one_hot(classes, max(1, len(self.class_shares)))

    def _augmented(self, images: tf.Tensor, noise: Noise, purpose: Purpose) -> tf.Tensor:
        if not self.recipe.augment:
            return images
        return augment.augment(images, noise.uniform(purpose, augment.NUMBERS_PER_IMAGE))

    def _summed(self, per_replica: object) -> tf.Tensor:
        return self.strategy.reduce(tf.distribute.ReduceOp.SUM, per_replica, axis=None)

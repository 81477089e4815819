"""The two updates, and the compiled loop that runs many of them per call from the host."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import tensorflow as tf
import tf_keras
from tf_keras.optimizers import Optimizer

from wgan.schemas.settings.recipes import Recipe
from wgan.trainer import image_ops, losses, schedule, stability
from wgan.trainer.data import Batch, draw_classes, one_hot
from wgan.trainer.devices.replicas import Noise, Purpose, every_nth, share_of_mean, update_each
from wgan.trainer.encoder import describe
from wgan.trainer.optimizers import Trainable
from wgan.trainer.state import State

T = TypeVar("T")
METRICS = ("critic_loss", "wasserstein", "penalty", "gradient_norm", "generator_loss")
NEVER = 2**31 - 1


class Totals(NamedTuple):
    by_critic: tf.Tensor  # [critics, METRICS]: the sum over steps of each mean over that step's global batches.
    first_bad_step: tf.Tensor  # The first that blew up or had a value that is not finite, or NEVER.

    @property
    def sums(self) -> tf.Tensor:
        """For each of METRICS, the mean over the critics."""
        return tf.reduce_mean(self.by_critic, axis=0)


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
    """Runs training steps. A step is `critic_steps` updates of the critic, then one of the generator."""

    strategy: tf.distribute.Strategy
    state: State
    recipe: Recipe
    class_shares: Sequence[float]
    seed: int
    earlier_steps: int = 0  # The steps of the training line before this run.
    blow_ups: int = 0  # How many this run has had.

    @property
    def _loss(self) -> losses.WassersteinLoss:
        return losses.for_recipe(self.recipe)

    # AutoGraph would rewrite all of Keras's optimizer code too, which takes ten times as long as tracing.
    @tf.function(autograph=False)
    def run(self, batches: Iterator[Batch], first: tf.Tensor, last: tf.Tensor) -> Totals:
        """Steps `first` up to `last`. The loops stay outside strategy.run, where replicas could not synchronise."""
        zeros = tf.zeros([len(self.state.critics.models), len(METRICS)])

        def one_step(step: tf.Tensor, totals: Totals) -> Totals:
            def one_update(update: tf.Tensor, sums: tf.Tensor) -> tf.Tensor:
                return sums + self._summed(self.strategy.run(self.critic_update, (next(batches), step, update)))

            begin = schedule.critic_updates_before(self.recipe, step)
            end = schedule.critic_updates_before(self.recipe, step + 1)
            earlier = zeros[:, :-1]
            if max(self.recipe.critic_steps, self.recipe.critic_boost) > 1:
                earlier = repeat(one_update, begin, end - 1, earlier)
            sums = self._summed(self.strategy.run(self.both_updates, (next(batches), step, end - 1)))
            means = tf.concat([(earlier + sums[:, :-1]) / tf.cast(end - begin, tf.float32), sums[:, -1:]], axis=1)
            blown_up = stability.has_blown_up(self.recipe, means[:, 0], step - self.earlier_steps)
            bad_step = tf.where(tf.reduce_all(tf.math.is_finite(means)) & ~blown_up, NEVER, step)
            return Totals(totals.by_critic + means, tf.minimum(totals.first_bad_step, bad_step))

        return repeat(one_step, first, last, Totals(zeros, tf.constant(NEVER)))

    def critic_update(self, batch: Batch, step: tf.Tensor, update: tf.Tensor) -> tf.Tensor:
        """Updates the critics on one replica. Returns, for each, this replica's share of METRICS but the last."""
        noise = Noise(self.seed, update, self.recipe.batch_size)
        reals, latents = self._reals_and_latents(batch, noise)
        fakes = self._fakes(latents, batch[1], noise, Purpose.CRITIC_AUGMENT)
        return self._update_critic(reals, fakes, batch[1], noise, step)

    def both_updates(self, batch: Batch, step: tf.Tensor, update: tf.Tensor) -> tf.Tensor:
        """On one replica: a step's last critic update, then the generator's. Returns its share [critics, METRICS]."""
        recipe, state = self.recipe, self.state
        noise, classes = Noise(self.seed, update, recipe.batch_size), batch[1]
        reals, latents = self._reals_and_latents(batch, noise)
        with tf.GradientTape() as tape:
            # Each generated image has the class and the shift of a real one, so that the two can be mixed and compared.
            fakes = partners = self._fakes(latents, classes, noise, Purpose.CRITIC_AUGMENT)
        shares = self._update_critic(reals, fakes, classes, noise, step)
        with tape:
            if not recipe.reuse_fakes:
                noise = Noise(self.seed, step, recipe.batch_size)
                classes = draw_classes(self.class_shares, noise.uniform(Purpose.GENERATOR_LABEL))
                latents = noise.normal(Purpose.GENERATOR_LATENT, recipe.latent_size)
                fakes = self._fakes(latents, classes, noise, Purpose.GENERATOR_AUGMENT)
            on_pixels, *on_features = (
                self._mean(self._loss.generator(self._scores(critic, fake, classes)))
                for critic, fake in zip(state.critics.models, fakes, strict=True)
            )
            loss = recipe.pixel_weight * on_pixels + sum(on_features)
            if recipe.reconstruction:
                distances = state.critics.distances(reals, partners)
                loss += recipe.reconstruction * share_of_mean(distances, recipe.batch_size)
        rate = recipe.generator_lr * schedule.warm_up_factor(recipe, step) * self._rate_factor(step)
        self._apply_gradients(tape, loss, state.generator, state.generator_optimizer, rate)

        def follow(average: tf.Variable, weight: tf.Variable) -> object:
            return average.assign(weight + schedule.average_decay(step) * (average - weight))

        update_each(state.average, follow, state.generator.trainable_weights)
        return tf.concat([shares, tf.fill([len(state.critics.models), 1], loss)], axis=1)

    def _rate_factor(self, step: tf.Tensor) -> tf.Tensor:
        scale = stability.rate_scale(self.recipe, self.state, self.blow_ups)
        return scale * schedule.rate_factor(self.recipe, step - self.earlier_steps)

    def _update_critic(
        self, reals: list[tf.Tensor], fakes: list[tf.Tensor], classes: tf.Tensor, noise: Noise, step: tf.Tensor
    ) -> tf.Tensor:
        recipe, critics = self.recipe, self.state.critics
        with tf.GradientTape() as tape:
            each_critic = zip(critics.models, reals, fakes, strict=True)
            metrics = [self._critic_metrics(critic, (real, classes), fake, noise) for critic, real, fake in each_critic]
            loss = sum(each[0] for each in metrics)
        rate = recipe.critic_lr * self._rate_factor(step)
        self._apply_gradients(tape, loss, critics, self.state.critic_optimizer, rate)
        self._loss.constrain(critics.trainable_weights)
        return tf.convert_to_tensor(metrics)

    def _critic_metrics(self, critic: tf_keras.Model, batch: Batch, fake: tf.Tensor, noise: Noise) -> list[tf.Tensor]:
        """This replica's share of one critic's loss, Wasserstein estimate, unweighted penalty and gradient norm."""
        recipe, (real, classes) = self.recipe, batch
        on_real, on_fake = self._scores(critic, real, classes), self._scores(critic, fake, classes)
        loss, estimate = self._mean(self._loss.critic(on_real, on_fake)), self._mean(on_real - on_fake)
        if not recipe.has_penalty:
            return [loss, estimate, tf.constant(0.0), tf.constant(0.0)]
        rows, weights = every_nth(recipe.penalty_stride, recipe.batch_size)
        points = losses.mix(real[rows], fake[rows], noise.uniform(Purpose.CRITIC_MIX)[rows])
        norm = losses.gradient_norm(lambda x: tf.reduce_mean(self._scores(critic, x, classes[rows]), axis=1), points)
        penalty = share_of_mean(weights * self._loss.penalty(norm), recipe.batch_size)
        norm = share_of_mean(weights * norm, recipe.batch_size)
        return [loss + recipe.penalty_weight * penalty, estimate, penalty, norm]

    def _reals_and_latents(self, batch: Batch, noise: Noise) -> tuple[list[tf.Tensor], tf.Tensor]:
        """What each critic is shown of the real images, and a latent for each image's generated partner."""
        (images, classes), encoder = batch, self.state.encoder
        if self.recipe.mirror:
            images = image_ops.mirror(images, noise.uniform(Purpose.CRITIC_MIRROR))
        reals = self._critics_inputs(images, noise, Purpose.CRITIC_AUGMENT)
        latents = noise.normal(Purpose.CRITIC_LATENT, self.recipe.latent_size)
        return reals, encoder.latents(describe(images, reals[1:]), classes, latents) if encoder else latents

    def _fakes(self, latents: tf.Tensor, classes: tf.Tensor, noise: Noise, for_augment: Purpose) -> list[tf.Tensor]:
        images = self.state.generator([latents, one_hot(self.class_shares, classes)], training=True)
        return self._critics_inputs(images, noise, for_augment)

    def _critics_inputs(self, images: tf.Tensor, noise: Noise, purpose: Purpose) -> list[tf.Tensor]:
        if self.recipe.augment:
            images = image_ops.shift(images, noise.uniform(purpose, 2))
        return self.state.critics.inputs(images)

    def _scores(self, critic: tf_keras.Model, inputs: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        return critic([inputs, one_hot(self.class_shares, classes)], training=True)

    def _mean(self, per_patch: tf.Tensor) -> tf.Tensor:
        """This replica's share of the mean of values [N, P] over the global batch."""
        return share_of_mean(tf.reduce_mean(per_patch, axis=1), self.recipe.batch_size)

    def _apply_gradients(
        self, tape: tf.GradientTape, loss: tf.Tensor, model: Trainable, optimizer: Optimizer, rate: tf.Tensor
    ) -> None:
        update_each([optimizer.learning_rate], lambda r: r.assign(rate))
        weights = model.trainable_weights
        with tape:
            loss += tf.nn.scale_regularization_loss(sum(model.losses, tf.constant(0.0)))
        gradients = tape.gradient(loss, weights, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        optimizer.apply_gradients(zip(gradients, weights, strict=True))

    def _summed(self, per_replica: object) -> tf.Tensor:
        return self.strategy.reduce(tf.distribute.ReduceOp.SUM, per_replica, axis=None)

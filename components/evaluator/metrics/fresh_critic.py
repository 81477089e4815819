"""Compares two generators with new critics, trained alike for each. A model's own critic has a scale of its own."""

import math

import numpy as np
import tensorflow as tf

from wgan.schemas.records.verdict import Estimate
from wgan.trainer.data import scaled
from wgan.trainer.losses import terms
from wgan.trainer.step import repeat

ROUNDS = 4
UPDATES = 300
BATCH = 64
HIDDEN = 64
RATE = 1e-3
MOST_IMAGES = 5000
PENALTY_WEIGHT = 10.0
DRIFT = 5e-4


def gain(real: np.ndarray, candidate: np.ndarray, champion: np.ndarray) -> Estimate:
    """The champion's Wasserstein distance less the candidate's, for uint8 images from the same seeds.

    Each round trains on one half of the images and reads on the other; the next round exchanges the halves. The
    error adds the noise of that reading to the spread between rounds.
    """
    flat = [
        scaled(images[:MOST_IMAGES].reshape(min(len(images), MOST_IMAGES), -1))
        for images in (real, candidate, champion)
    ]
    gains, variances = [], []
    for round_number in range(ROUNDS):
        taught, read = round_number % 2, 1 - round_number % 2
        (new_real, new_fake), (old_real, old_fake) = (
            _normalised_scores(
                flat[0][taught::2], fake[taught::2], flat[0][read::2], fake[read::2], tf.constant(round_number)
            )
            for fake in flat[1:]
        )
        on_real, on_fake = (old_real - new_real).numpy(), (old_fake - new_fake).numpy()
        gains.append(on_real.mean() - on_fake.mean())
        variances.append(on_real.var(ddof=1) / len(on_real) + on_fake.var(ddof=1) / len(on_fake))
    return Estimate(value=np.mean(gains), error=math.sqrt(np.mean(variances) + np.var(gains, ddof=1)))


@tf.function(autograph=False, reduce_retracing=True)
def _normalised_scores(
    real: tf.Tensor, fake: tf.Tensor, unseen_real: tf.Tensor, unseen_fake: tf.Tensor, seed: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Trains a small dense critic with RMSProp, and scores the unseen images in units of its gradient norm."""

    def key(stream: int, update: tf.Tensor | int = 0) -> tf.Tensor:
        return tf.stack([seed * 8 + stream, update])

    def critic(weights: list[tf.Tensor]) -> terms.Critic:
        def score(x: tf.Tensor) -> tf.Tensor:
            x = tf.nn.leaky_relu(x @ weights[0] + weights[1])
            return (tf.nn.leaky_relu(x @ weights[2] + weights[3]) @ weights[4])[:, 0]

        return score

    def batch(images: tf.Tensor, stream: int, update: tf.Tensor) -> tf.Tensor:
        return tf.gather(
            images, tf.random.stateless_uniform([BATCH], key(stream, update), 0, tf.shape(images)[0], tf.int32)
        )

    def descend(
        update: tf.Tensor, state: tuple[list[tf.Tensor], list[tf.Tensor]]
    ) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
        weights, squares = state
        with tf.GradientTape() as tape:
            tape.watch(weights)
            share = tf.random.stateless_uniform([BATCH], key(2, update))
            score, reals, fakes = critic(weights), batch(real, 0, update), batch(fake, 1, update)
            penalty = terms.penalty(terms.gradient_norm(score, terms.mix(reals, fakes, share)), one_sided=True)
            loss = tf.reduce_mean(terms.critic_loss(score(reals), score(fakes), DRIFT) + PENALTY_WEIGHT * penalty)
        gradients = tape.gradient(loss, weights)
        squares = [0.9 * square + 0.1 * tf.square(g) for square, g in zip(squares, gradients, strict=True)]
        rate = RATE * (1 - tf.cast(update, tf.float32) / UPDATES)
        return [
            w - rate * g * tf.math.rsqrt(s + 1e-12) for w, g, s in zip(weights, gradients, squares, strict=True)
        ], squares

    def kernel(layer: int, inputs: tf.Tensor | int, outputs: int) -> tf.Tensor:
        return tf.random.stateless_normal([inputs, outputs], key(3, layer)) * tf.math.rsqrt(tf.cast(inputs, tf.float32))

    start = [
        kernel(0, tf.shape(real)[1], HIDDEN),
        tf.zeros(HIDDEN),
        kernel(1, HIDDEN, HIDDEN),
        tf.zeros(HIDDEN),
        kernel(2, HIDDEN, 1),
    ]
    weights, _ = repeat(descend, tf.constant(0), tf.constant(UPDATES), (start, [tf.zeros_like(w) for w in start]))
    trained = critic(weights)
    norm = tf.reduce_mean(terms.gradient_norm(trained, tf.concat([unseen_real, unseen_fake], axis=0)))
    return trained(unseen_real) / norm, trained(unseen_fake) / norm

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

_State = tuple[list[tf.Tensor], list[tf.Tensor]]  # The weights, and RMSProp's mean squared gradients.


def gain(real: np.ndarray, candidate: np.ndarray, champion: np.ndarray) -> Estimate:
    """Returns W(real, champion) - W(real, candidate), for uint8 images from the same seeds.

    W = (mean f(real) - mean f(generated)) / mean |grad f|, for a new critic f: an independent critic (Danihelka et al.
    2017), trained with the one-sided gradient penalty (Petzka et al. 2018). Each round trains on one half of the
    images and tests on the other, and the next swaps them. The error adds the test noise to the spread between rounds.
    """
    first = (images[:MOST_IMAGES] for images in (real, candidate, champion))
    reals, *fakes = (scaled(images.reshape(len(images), -1)) for images in first)
    gains, variances = [], []
    for round_number in range(ROUNDS):
        train, test = slice(round_number % 2, None, 2), slice(1 - round_number % 2, None, 2)
        (new_real, new_fake), (old_real, old_fake) = (
            _normalised_scores(reals[train], fake[train], reals[test], fake[test], tf.constant(round_number))
            for fake in fakes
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
        rows = tf.random.stateless_uniform([BATCH], key(stream, update), 0, tf.shape(images)[0], tf.int32)
        return tf.gather(images, rows)

    def descend(update: tf.Tensor, state: _State) -> _State:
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
        updates = [rate * g * tf.math.rsqrt(s + 1e-12) for g, s in zip(gradients, squares, strict=True)]
        return [w - change for w, change in zip(weights, updates, strict=True)], squares

    def kernel(layer: int, inputs: tf.Tensor | int, outputs: int) -> tf.Tensor:
        return tf.random.stateless_normal([inputs, outputs], key(3, layer)) * tf.math.rsqrt(tf.cast(inputs, tf.float32))

    bias = tf.zeros(HIDDEN)
    start = [kernel(0, tf.shape(real)[1], HIDDEN), bias, kernel(1, HIDDEN, HIDDEN), bias, kernel(2, HIDDEN, 1)]
    weights, _ = repeat(descend, tf.constant(0), tf.constant(UPDATES), (start, [tf.zeros_like(w) for w in start]))
    trained = critic(weights)
    norm = tf.reduce_mean(terms.gradient_norm(trained, tf.concat([unseen_real, unseen_fake], axis=0)))
    return trained(unseen_real) / norm, trained(unseen_fake) / norm

"""A training from scratch that runs in this process, without checkpoints, and can be scored along the way."""

import numpy as np
import tensorflow as tf
import tf_keras

from wgan.pipeline.experiments.trial_data import TrialData
from wgan.runtime import events
from wgan.schemas.records.experiments import Histogram
from wgan.schemas.records.job import TrainingTask
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer import data
from wgan.trainer.bursts import Bursts
from wgan.trainer.devices import strategy as strategies
from wgan.trainer.image_ops import quantised
from wgan.trainer.snapshot import Snapshot
from wgan.trainer.state import State

STATISTICS_BATCHES = 20
BINS = 60


class TrialRun:
    def __init__(self, trial_data: TrialData, recipe: Recipe, seed: int, name: str) -> None:
        strategies.require_even_batch(recipe.batch_size, trial_data.strategy.num_replicas_in_sync)
        self.trial_data, self.recipe, self._name = trial_data, recipe, name
        with trial_data.strategy.scope():
            self._state = State.fresh(recipe, trial_data.profile, seed, trial_data.backbone(recipe), trial_data.train)
        task = TrainingTask(recipe=recipe, profile=trial_data.profile, train=trial_data.train, seed=seed)
        self.bursts = Bursts(trial_data.strategy, self._state, task)
        self._snapshot = Snapshot(recipe, trial_data.profile, trial_data.backbone(recipe), trial_data.train)

    def advance(self, share: float) -> dict[str, float]:
        """Trains up to a share of the recipe's steps. Returns the means of the step's metrics on the way."""
        bursts, steps = self.bursts, self.recipe.steps
        while bursts.step < (goal := round(share * steps)):
            bursts.run_one(goal)
            left = (steps - bursts.step) * bursts.seconds_per_step if bursts.step > 1 else 0  # The first step is slow.
            events.progress(self._name, bursts.step, steps, left)
        return bursts.take_means()

    def snapshot(self, averaged: bool = True) -> Snapshot:
        self._snapshot.take(self._state, STATISTICS_BATCHES, averaged)
        return self._snapshot

    def images(self, count: int) -> np.ndarray:
        """uint8 images of the averaged generator, which a run would export. All trials use the same latents."""
        _, batches = self.snapshot().sample(count)
        return np.concatenate([quantised(images) for images in batches])

    def layer_statistics(self) -> tuple[dict[str, Histogram], dict[str, tuple[float, ...]]]:
        """Returns, by network, how its weights are spread, and how much gradient reaches each of its kernels.

        That is the norm of the Wasserstein estimate's gradient, without any penalty.
        """
        snapshot = self.snapshot(averaged=False)
        kernels = {"critic": _kernels(snapshot.critics.pixels), "generator": _kernels(snapshot.generator)}
        batch = data.sample(self.trial_data.train, self.trial_data.profile, 64)
        assert batch is not None
        real, classes = batch
        latent = tf.random.stateless_normal([len(classes), self.recipe.latent_size], [-5, 0])
        with tf.GradientTape() as tape:
            fake = snapshot.generate(latent, classes)
            estimate = tf.reduce_mean(snapshot.score(real, classes) - snapshot.score(fake, classes))
        gradients = tape.gradient(estimate, kernels, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        norms = {name: tuple(float(tf.norm(each)) for each in found) for name, found in gradients.items()}
        return {name: _histogram(each) for name, each in kernels.items()}, norms


def _kernels(model: tf_keras.Model) -> list[tf.Variable]:
    return [weight for weight in model.trainable_weights if weight.shape.rank > 1] or model.trainable_weights


def _histogram(kernels: list[tf.Variable]) -> Histogram:
    values = np.concatenate([kernel.numpy().ravel() for kernel in kernels])
    reach = max(float(np.quantile(np.abs(values), 0.999)), 1e-12)
    counts, edges = np.histogram(values.astype(float).clip(-reach, reach), BINS, (-reach, reach))
    return Histogram(edges=tuple(edges), shares=tuple(counts / len(values)))

"""One training run from scratch in this process, with no checkpoints, that can be looked at as it goes."""

import time

import numpy as np
import tensorflow as tf

from wgan.components.evaluator.models import batch_size
from wgan.pipeline.experiments.trial_data import TrialData
from wgan.schemas.records.job import Job
from wgan.schemas.settings.recipes import Recipe
from wgan.schemas.support import events
from wgan.trainer import data
from wgan.trainer.devices import strategy as strategies
from wgan.trainer.loop import BURST_SECONDS
from wgan.trainer.snapshot import Snapshot, quantised
from wgan.trainer.state import State
from wgan.trainer.step import METRICS, Stepper, draw_classes

STATISTICS_BATCHES = 20


class TrialRun:
    def __init__(self, trial_data: TrialData, recipe: Recipe, seed: int, name: str) -> None:
        strategies.require_even_batch(recipe.batch_size, trial_data.strategy.num_replicas_in_sync)
        self.trial_data, self.recipe, self._name = trial_data, recipe, name
        with trial_data.strategy.scope():
            self._state = State.fresh(recipe, trial_data.profile, seed)
        splits = {"train": trial_data.train, "held_out": trial_data.train}
        job = Job(recipe=recipe, profile=trial_data.profile, work_folder="", model_folder="", seed=seed, **splits)
        self._batches = data.distributed_batches(trial_data.strategy, job, 0)
        self._stepper = Stepper(trial_data.strategy, self._state, recipe, trial_data.profile.class_shares, seed)
        self._snapshot = Snapshot(recipe, trial_data.profile)
        self.step, self.seconds = 0, 0.0
        self._stepper.burst(self._batches, 0, 0)  # Compiling is no part of the time.

    def advance(self, share: float) -> dict[str, float]:
        """Train up to a share of the recipe's steps. Returns the means of the step's metrics on the way."""
        goal, first, sums = round(share * self.recipe.steps), self.step, np.zeros(len(METRICS))
        while self.step < goal:
            burst = int(BURST_SECONDS * self.step / self.seconds) if self.step else 1
            last, began = min(goal, self.step + max(1, burst)), time.monotonic()
            sums += self._stepper.burst(self._batches, self.step, last)
            self.step, self.seconds = last, self.seconds + time.monotonic() - began
            left = self.seconds * (self.recipe.steps / last - 1) if last > 1 else 0  # The first step is always slow.
            events.progress(self._name, last, self.recipe.steps, left)
        return dict(zip(METRICS, map(float, sums / max(1, self.step - first)), strict=True))

    def snapshot(self, averaged: bool = True) -> Snapshot:
        self._snapshot.take(self._state, STATISTICS_BATCHES, averaged)
        return self._snapshot

    def images(self, count: int) -> np.ndarray:
        """uint8, of the average that a run would export, and from the same latents in every practice."""
        snapshot, size = self.snapshot(), batch_size(self.trial_data.profile.shape)
        latents = tf.random.stateless_normal([count, self.recipe.latent_size], [-4, 0])
        classes = draw_classes(self.trial_data.profile.class_shares, tf.random.stateless_uniform([count], [-4, 1]))
        parts = (snapshot.generate(latents[at : at + size], classes[at : at + size]) for at in range(0, count, size))
        return np.concatenate([quantised(part) for part in parts])

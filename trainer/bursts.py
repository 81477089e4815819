"""Runs training steps in bursts: many steps per call from the host, which logs and checks for signals in between."""

import time

import numpy as np
import tensorflow as tf

from wgan.schemas.records.job import TrainingTask
from wgan.trainer import batches, schedule
from wgan.trainer.stability import DivergedError
from wgan.trainer.state import State
from wgan.trainer.step import METRICS, NEVER, Stepper, Totals

BURST_SECONDS = 2.0  # Long enough to hide the host's overhead, and short enough to answer a signal.


class Bursts:
    def __init__(
        self,
        strategy: tf.distribute.Strategy,
        state: State,
        task: TrainingTask,
        step: int = 0,
        seconds: float = 0.0,
        earlier_steps: int = 0,
        blow_ups: int = 0,
    ) -> None:
        """`step` and `seconds` are this run's progress so far. `earlier_steps` counts the steps of earlier runs."""
        self.step, self.seconds = step, seconds
        self.length = 1  # The steps of the next burst.
        self.seconds_per_step = 0.0  # Measured on the last burst.
        self._recipe, self._earlier_steps = task.recipe, earlier_steps
        shares = task.profile.training_shares
        self._stepper = Stepper(strategy, state, task.recipe, shares, task.seed, earlier_steps, blow_ups)
        self._batches = batches.distributed(strategy, task, self.batches_before(step))
        self._sums, self._summed_steps = np.zeros((len(state.critics.models), len(METRICS))), 0
        self._run(0)  # Tracing is not training time.

    def batches_before(self, step: int) -> int:
        """How many real batches the training line has read before a step of this run."""
        return int(schedule.critic_updates_before(self._recipe, self._earlier_steps + step))

    def run_one(self, goal: int) -> dict[str, float]:
        """Runs one burst, which stops at step `goal` at the latest. Returns the means of its metrics."""
        count, began = min(self.length, goal - self.step), time.monotonic()
        totals = self._run(count)
        if int(totals.first_bad_step) != NEVER:
            raise DivergedError(int(totals.first_bad_step) - self._earlier_steps + 1)
        self.seconds_per_step = (time.monotonic() - began) / count
        self.step += count
        self.seconds += count * self.seconds_per_step
        self.length = max(1, int(BURST_SECONDS / self.seconds_per_step))
        self._sums += totals.by_critic.numpy()
        self._summed_steps += count
        return self._named(totals.by_critic.numpy() / count)

    def take_means(self) -> dict[str, float]:
        """The means of the metrics over the steps since the last call. Empty if there were none."""
        means = self._named(self._sums / self._summed_steps) if self._summed_steps else {}
        self._sums, self._summed_steps = np.zeros_like(self._sums), 0
        return means

    def _run(self, count: int) -> Totals:
        first = self._earlier_steps + self.step
        return self._stepper.run(self._batches, tf.constant(first), tf.constant(first + count))

    def _named(self, by_critic: np.ndarray) -> dict[str, float]:
        """The means over the critics. If there are several, each one's loss and slope follow under its name."""
        named = dict(zip(METRICS, map(float, by_critic.mean(axis=0)), strict=True))
        for stage, values in enumerate(by_critic if len(by_critic) > 1 else ()):
            critic = f"stage{stage}" if stage else "pixels"
            for name in ("critic_loss", "gradient_norm"):
                named[f"{name}/{critic}"] = float(values[METRICS.index(name)])
        unused = () if self._recipe.has_penalty else ("penalty", "gradient_norm")
        return {name: value for name, value in named.items() if not name.startswith(unused)}

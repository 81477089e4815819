"""The host's side of training: start or resume, run steps in bursts, log, checkpoint, export."""

import math
import threading
import time

import numpy as np
import tensorflow as tf

from wgan.schemas.records.job import CHECKPOINTS_FOLDER, TRAINING_FILE, Job, TrainingSummary
from wgan.schemas.settings.recipes import Recipe
from wgan.schemas.support import custom_code, events, files
from wgan.schemas.support.errors import WganError
from wgan.trainer import checkpoints, data, export, schedule
from wgan.trainer.checkpoints import Position
from wgan.trainer.devices import strategy as strategies
from wgan.trainer.monitor import Monitor
from wgan.trainer.snapshot import Snapshot
from wgan.trainer.state import Arrays, State
from wgan.trainer.step import METRICS, DivergedError, Stepper

BURST_SECONDS = 2.0  # Long enough to hide the host's share, short enough to answer a signal.
ROWS_PER_RUN = 100
ROWS_PER_PROBE = 5
LEAST_STEPS_PER_ROW = 10
MOST_SECONDS_PER_ROW = 600.0


class StoppedError(WganError):
    """A signal ended the job, after a checkpoint."""


class Loop:
    """One job on one worker. Setting `stop`, on any worker, ends it with a checkpoint."""

    def __init__(self, job: Job, strategy: tf.distribute.Strategy, stop: threading.Event) -> None:
        strategies.require_even_batch(job.recipe.batch_size, strategy.num_replicas_in_sync)
        self._job, self._strategy, self._stop = job, strategy, stop
        self._chief, self._poll = strategies.is_chief(strategy), strategies.Poll(strategy)
        self._checkpoints = files.join(job.work_folder, CHECKPOINTS_FOLDER)
        self._earlier = TrainingSummary.read(files.join(job.start_from, TRAINING_FILE)) if job.start_from else None
        custom_code.add_to_path(job.code_folder)
        with strategy.scope():
            self.state = State.fresh(job.recipe, job.profile, job.seed)
        self._position = self._start()
        self._snapshot = Snapshot(job.recipe, job.profile)
        self._monitor = Monitor(job, self._snapshot, self._position.step) if self._chief else None
        self._steps_per_row = max(LEAST_STEPS_PER_ROW, job.recipe.steps // ROWS_PER_RUN)

    def run(self) -> None:
        events.note(f"Training on {strategies.summary(self._strategy)}.")
        self._advance()
        self._save()
        step, seconds = self._position.step, self._position.seconds
        if step < self._job.recipe.steps:
            events.note(f"Stopped at step {step} of {self._job.recipe.steps}: train.minutes is up.")
        if self._monitor:
            training = TrainingSummary(
                recipe=self._job.recipe,
                profile=self._job.profile,
                steps=step,
                total_steps=step + (self._earlier.total_steps if self._earlier else 0),
                seconds=seconds,
                devices=strategies.summary(self._strategy),
                alarms=tuple(self._monitor.alarms.values()),
            )
            export.export(self._job.model_folder, self.state, self._snapshot, training)

    def _start(self) -> Position:
        job = self._job
        if job.start_from and self._earlier:
            classes = self._earlier.profile.classes, job.profile.classes
            if obstacle := checkpoints.warm_start(job.start_from, self.state, *classes):
                events.note(f"Training from scratch after all: {obstacle}.")
                self._earlier = None
        position = checkpoints.restore(self._checkpoints, self.state)
        if position is not None:
            events.note(f"Resuming from the checkpoint of step {position.step}.")
        position = position or Position()
        latest, negated_earliest = self._poll.highest([position.step, -position.step])
        if latest != -negated_earliest:
            raise WganError(f"The workers found different checkpoints: all of them must share {job.work_folder}.")
        return position

    def _slowed_recipe(self) -> Recipe:
        recipe, earlier = self._job.recipe, self._earlier.total_steps if self._earlier else 0
        factor = schedule.continuing_factor(recipe, earlier)
        if factor < 1:
            events.note(f"After {earlier:,} earlier steps, the learning rates are at {factor:.0%} (train.lr_floor).")
        return recipe.model_copy(
            update={"generator_lr": factor * recipe.generator_lr, "critic_lr": factor * recipe.critic_lr}
        )

    def _advance(self) -> None:
        job, steps, resumed_at = self._job, self._job.recipe.steps, self._position.step
        stepper = Stepper(self._strategy, self.state, self._slowed_recipe(), job.profile.class_shares, job.seed)
        batches = data.distributed_batches(self._strategy, job, self._batches_before(resumed_at))
        allowed = 60 * job.minutes if job.minutes else math.inf
        row_start, sums, saved_at, burst = self._position, np.zeros(len(METRICS)), time.monotonic(), 1
        while self._position.step < steps:
            first, seconds = self._position.step, self._position.seconds
            stopped, out_of_time, burst = self._poll.highest([self._stop.is_set(), seconds >= allowed, burst])
            if stopped:
                self._save()
                raise StoppedError(f"Training was stopped at step {first}. The same command continues from there.")
            if out_of_time:
                self._log(row_start, sums, probe=True)
                return
            last = min(first + burst, steps, (first // self._steps_per_row + 1) * self._steps_per_row)
            began = time.monotonic()
            totals = stepper.burst(batches, first, last)
            took = time.monotonic() - began
            self._position = Position(step=last, seconds=seconds + took)
            sums += totals
            pace = took / (last - first)
            burst = max(1, int(BURST_SECONDS / pace))
            estimate = float(totals[METRICS.index("wasserstein")]) / (last - first)
            left = min((steps - last) * pace, max(0.0, allowed - self._position.seconds))
            # The first burst includes compiling, so it tells nothing of the time left.
            events.progress(f"Wasserstein {estimate:.3g}", last, steps, left if first > resumed_at else 0)
            # A run that train.minutes will end may never reach a hundredth of its steps.
            overdue = self._position.seconds - row_start.seconds >= min(MOST_SECONDS_PER_ROW, allowed / 10)
            if last % self._steps_per_row == 0 or last == steps or overdue:
                self._log(
                    row_start, sums, overdue or last == steps or last % (ROWS_PER_PROBE * self._steps_per_row) == 0
                )
                row_start, sums = self._position, np.zeros(len(METRICS))
            if time.monotonic() - saved_at >= 60 * job.checkpoint_minutes:
                self._save()
                saved_at = time.monotonic()

    def _log(self, since: Position, sums: np.ndarray, probe: bool) -> None:
        now, recipe = self._position, self._job.recipe
        if self._monitor is None or now.step == since.step:
            return
        row = dict(zip(METRICS, map(float, sums / (now.step - since.step)), strict=True))
        if recipe.loss == "wgan-clip":
            del row["penalty"], row["gradient_norm"]
        images = (self._batches_before(now.step) - self._batches_before(since.step)) * recipe.batch_size
        row |= {"seconds": now.seconds, "images_per_second": images / (now.seconds - since.seconds)}
        self._monitor.record(now.step, row, self.state if probe else None)

    def _save(self) -> None:
        if self._chief:
            checkpoints.save(self._checkpoints, self._finite_arrays(), self._position)

    def _finite_arrays(self) -> Arrays:
        """The last update can spoil the weights without any loss having shown it yet."""
        arrays = self.state.arrays()
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise DivergedError(self._position.step)
        return arrays

    def _batches_before(self, step: int) -> int:
        return int(schedule.critic_updates_before(self._job.recipe, step))

"""The host's side of training: start or resume, run steps in bursts, log, checkpoint, export."""

import contextlib
import math
import threading
import time
from collections import deque

import numpy as np
import tensorflow as tf

from wgan.runtime import custom_code, events, files
from wgan.runtime.errors import WganError
from wgan.schemas.records.job import CHECKPOINTS_FOLDER, STATE_FILE, TRAINING_FILE, Job, TrainingSummary
from wgan.trainer import checkpoints, encoder, export, schedule, stability, warm_start
from wgan.trainer.bursts import Bursts
from wgan.trainer.checkpoints import Position
from wgan.trainer.devices import strategy as strategies
from wgan.trainer.monitor import Monitor
from wgan.trainer.snapshot import Snapshot
from wgan.trainer.stability import DivergedError
from wgan.trainer.state import Arrays, State, by_position, values

ROWS_PER_RUN = 100
ROWS_PER_PROBE = 10  # A probe takes as long as 25 steps.
MIN_STEPS_PER_ROW = 10
MAX_SECONDS_PER_ROW = 600.0
ALIGNMENT_IMAGES = 512
STATISTICS_BATCHES = 4
MAX_BLOW_UPS = 3
MAX_STEPS_PER_COPY = 500  # Of the state, to go back to after a blow-up.


class StoppedError(WganError):
    """A signal ended the job, after a checkpoint."""


class CollapsedError(WganError):
    """The generator collapsed, so the rest of the run would be wasted."""


class Loop:
    """One job on one worker. Setting `stop`, on any worker, ends it with a checkpoint."""

    def __init__(self, job: Job, strategy: tf.distribute.Strategy, stop: threading.Event) -> None:
        strategies.require_even_batch(job.recipe.batch_size, strategy.num_replicas_in_sync)
        self._job, self._strategy, self._stop = job, strategy, stop
        self._chief = strategies.is_chief(strategy)
        self._checkpoints = files.join(job.work_folder, CHECKPOINTS_FOLDER)
        custom_code.add_to_path(job.code_folder)
        with strategy.scope():
            self.state = State.fresh(job.recipe, job.profile, job.seed, job.backbone, job.train)
        with strategies.beside(strategy):
            self._snapshot = Snapshot(job.recipe, job.profile, job.backbone, job.train)
        self._earlier_steps = self._load_earlier_model()
        self._position = self._resume()
        with strategies.beside(strategy):
            self._monitor = Monitor(job, self._snapshot, self._position.step) if self._chief else None
        self._steps_per_row = max(MIN_STEPS_PER_ROW, job.recipe.steps // ROWS_PER_RUN)
        self._steps_per_probe = self._steps_per_row * ROWS_PER_PROBE
        self._steps_per_copy = min(self._steps_per_row, MAX_STEPS_PER_COPY)
        # The last two copies of the state. The later one may already be on its way to a blow-up.
        self._recent = deque([(self._position.step, self.state.arrays())], maxlen=2)

    def run(self) -> None:
        events.note(f"Training on {strategies.summary(self._strategy)}.")
        try:
            self._train()
        except (DivergedError, CollapsedError):
            if self._monitor:
                self._monitor.flush()  # The last rows of the log show what went wrong.
            raise
        step, seconds = self._position.step, self._position.seconds
        if self._monitor:
            with strategies.beside(self._strategy):
                self._monitor.probe_at_end(step, self.state)
        self._save()
        if step <= schedule.steps_before_decay(self._job.recipe):
            self._save_state()
        if step < self._job.recipe.steps:
            events.note(f"Stopped at step {step} of {self._job.recipe.steps}: train.minutes is up.")
        if self._monitor:
            training = TrainingSummary(
                recipe=self._job.recipe,
                profile=self._job.profile,
                steps=step,
                total_steps=self._earlier_steps + step,
                seconds=seconds,
                devices=strategies.summary(self._strategy),
                alarms=(*self._job.alarms, *self._blow_up_alarms(), *self._monitor.alarms.values()),
                critic=self._monitor.critic,
                images=self._job.images,
                branch=self._job.branch,
                state_digest=files.sha256(files.join(self._job.work_folder, STATE_FILE)),
            )
            with strategies.beside(self._strategy):
                export.export(self._job.model_folder, self._job.work_folder, self.state, self._snapshot, training)

    def _load_earlier_model(self) -> int:
        """Loads the model to start from, if there is one. Returns the steps that the training line has had."""
        job = self._job
        if job.start_from is None:
            return 0
        earlier = TrainingSummary.read(files.join(job.start_from, TRAINING_FILE))
        if job.transfer:
            warm_start.transfer_from(job.start_from, earlier, self.state, job)
            self._align_encoder()
            return 0
        try:
            continued = warm_start.continue_from(job.start_from, earlier, job, self.state)
        except warm_start.MisfitError as error:
            events.note(f"Training from scratch after all: {error}.")
            return 0
        if not continued.has_encoder:
            self._align_encoder()
        return continued.steps

    def _resume(self) -> Position:
        """Loads this run's checkpoint, if it has one. Returns where the run stands."""
        job = self._job
        position = checkpoints.restore(self._checkpoints, self.state)
        if position is not None:
            events.note(f"Resuming from the checkpoint of step {position.step}.")
        position = position or Position()
        latest, negated_earliest = strategies.highest_of_workers(self._strategy, [position.step, -position.step])
        if latest != -negated_earliest:
            raise WganError(f"The workers found different checkpoints: all of them must share {job.work_folder}.")
        return position

    def _align_encoder(self) -> None:
        """Makes the new encoder agree with the generator that was just loaded."""
        if self.state.encoder:
            with strategies.beside(self._strategy):
                self._snapshot.take(self.state, STATISTICS_BATCHES)
                latents, images = self._snapshot.sample(ALIGNMENT_IMAGES)
                rotated = encoder.aligned(values(self.state.encoder.weights), self._snapshot.critics, latents, images)
            self.state.assign(by_position({"encoder": rotated}))

    def _train(self) -> None:
        job, steps, start = self._job, self._job.recipe.steps, self._position
        bursts = self._start_bursts()
        decay_start = schedule.steps_before_decay(job.recipe)
        allowed = 60 * job.minutes if job.minutes else math.inf
        row_start, saved_at = start, time.monotonic()
        while (first := bursts.step) < steps:
            collapsed = bool(self._monitor and self._monitor.has_collapsed)
            votes = [self._stop.is_set(), bursts.seconds >= allowed, collapsed, bursts.length]
            stopped, out_of_time, has_collapsed, bursts.length = strategies.highest_of_workers(self._strategy, votes)
            if has_collapsed:
                advice = self._monitor.alarms["collapse"] if self._monitor else "The first worker's output says more."
                raise CollapsedError(f"Training collapsed, so it ended at step {first} of {steps}. {advice}")
            if first == decay_start:
                self._save_state()
            if stopped:
                self._save()
                raise StoppedError(f"Training was stopped at step {first}. The same command continues from there.")
            if out_of_time:
                self._log(row_start, bursts, probe=True)
                return
            try:
                means = self._advance(bursts, decay_start if first < decay_start else steps)
            except DivergedError as error:
                self._go_back(error)
                bursts, row_start = self._start_bursts(), self._position
                continue
            last = bursts.step
            left = min((steps - last) * bursts.seconds_per_step, max(0.0, allowed - bursts.seconds))
            # The first burst is always slow, so it is not used to estimate the time left.
            events.progress(f"Wasserstein {means['wasserstein']:.3g}", last, steps, left if first > start.step else 0)
            # A run that train.minutes will end may never reach a hundredth of its steps.
            overdue = bursts.seconds - row_start.seconds >= min(MAX_SECONDS_PER_ROW, allowed / 10)
            if last % self._steps_per_row == 0 or last == steps or overdue:
                probe = overdue or last == steps or last % self._steps_per_probe == 0
                self._log(row_start, bursts, probe)
                row_start = self._position
            if time.monotonic() - saved_at >= 60 * job.checkpoint_minutes:
                with contextlib.suppress(DivergedError):  # The next burst finds that too, on every worker.
                    self._save()
                saved_at = time.monotonic()

    def _advance(self, bursts: Bursts, end: int) -> dict[str, float]:
        """Runs one burst, up to the next row of the log or copy of the state at most. Returns its means."""
        row, copy = ((bursts.step // steps + 1) * steps for steps in (self._steps_per_row, self._steps_per_copy))
        means = bursts.run_one(min(row, copy, end))
        self._position = self._position.model_copy(update={"step": bursts.step, "seconds": bursts.seconds})
        if bursts.step in (copy, end):
            self._recent.append((bursts.step, self._finite_arrays()))
        return means

    def _rates(self) -> str:
        """The learning rates that are in use, as settings."""
        recipe = self._job.recipe
        scale = stability.rate_scale(recipe, self.state, self._position.blow_ups)
        generator, critic = scale * recipe.generator_lr, scale * recipe.critic_lr
        return f"train.generator_lr: {generator:.2g} and train.critic_lr: {critic:.2g}"

    def _start_bursts(self) -> Bursts:
        at = self._position
        if stability.rate_scale(self._job.recipe, self.state, at.blow_ups) < 1:
            events.note(f"To keep these networks stable, training uses {self._rates()}.")
        return Bursts(self._strategy, self.state, self._job, at.step, at.seconds, self._earlier_steps, at.blow_ups)

    def _go_back(self, error: DivergedError) -> None:
        """Returns to a state from before a blow-up, unless the run has had too many. All workers see the same one."""
        if self._position.blow_ups == MAX_BLOW_UPS:
            raise DivergedError(error.step, f"Run again for a new seed, or try less than {self._rates()}.") from error
        if len(self._recent) > 1:
            self._recent.pop()
        [(step, arrays)] = self._recent
        events.warn(f"Training blew up at step {error.step}. It goes back to step {step}, and halves its rates.")
        self.state.assign(arrays)
        self._position = Position(step=step, seconds=self._position.seconds, blow_ups=self._position.blow_ups + 1)
        if self._monitor:
            self._monitor.forget_after(step)
        self._save()

    def _blow_up_alarms(self) -> list[str]:
        if not self._position.blow_ups:
            return []
        return [
            f"Training blew up, went back, and finished at 1/{2**self._position.blow_ups} of its learning rates. "
            f"If later runs do too, set {self._rates()}."
        ]

    def _log(self, since: Position, bursts: Bursts, probe: bool) -> None:
        now, recipe, means = self._position, self._job.recipe, bursts.take_means()
        if self._monitor is None or not means:
            return
        batches = bursts.batches_before(now.step) - bursts.batches_before(since.step)
        rate = batches * recipe.batch_size / (now.seconds - since.seconds)
        row = means | {"seconds": now.seconds, "images_per_second": rate}
        with strategies.beside(self._strategy):
            self._monitor.record(now.step, row, self.state if probe else None)

    def _save(self) -> None:
        if self._monitor:  # Only the chief has one.
            self._monitor.flush()  # A run that resumes from this checkpoint logs only the later steps.
            checkpoints.save(self._checkpoints, self._finite_arrays(), self._position)

    def _save_state(self) -> None:
        """Writes the state that the next run extends."""
        if self._chief:
            position = Position(step=self._earlier_steps + self._position.step)
            checkpoints.write(files.join(self._job.work_folder, STATE_FILE), self._finite_arrays(), position)

    def _finite_arrays(self) -> Arrays:
        """Returns the arrays, or raises if any is not finite. An update can spoil them before a loss shows it."""
        arrays = self.state.arrays()
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise DivergedError(self._position.step)
        return arrays

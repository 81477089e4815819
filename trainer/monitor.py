"""The training log, TensorBoard's events, sample sheets, and the probes behind them."""

import json
import math
import os
import time
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wgan.runtime import events, files
from wgan.schemas.records.job import LOG_FILE, SAMPLES_FOLDER, Job, log_rows
from wgan.schemas.records.verdict import CriticScores, Estimate
from wgan.trainer import alarms, bitmaps, data
from wgan.trainer.image_ops import quantised
from wgan.trainer.snapshot import Snapshot
from wgan.trainer.state import State
from wgan.trainer.step import NEVER

PROBE_IMAGES = 512
PROBE_IMAGES_WITH_BACKBONE = 128
PROBE_PIXELS = 1 << 21  # Large images are probed in smaller numbers.
PROBE_STATISTICS_BATCHES = 4
SHEET_IMAGES = 64
BUCKET_FLUSH_SECONDS = 10.0  # The devices wait during each upload.
MIN_REWRITE_SECONDS = 1.0  # Cloud Storage takes one write a second to an object.


class _Probed(NamedTuple):
    """Real images as the critics see them, so that they pass through the backbone only once."""

    inputs: list[tf.Tensor]
    classes: tf.Tensor


class Monitor:
    def __init__(self, job: Job, snapshot: Snapshot, resumed_at: int) -> None:
        self._job, self._snapshot = job, snapshot
        self._log = files.join(job.work_folder, LOG_FILE)
        # What was logged after the checkpoint is about to happen again.
        self._rows = [row for row in log_rows(job.work_folder) if row["step"] <= resumed_at]
        streamed = os.environ.get("AIP_TENSORBOARD_LOG_DIR") if job.machine else None  # Set by Vertex.
        board = streamed or files.join(job.work_folder, "tensorboard")
        self._board = tf.summary.create_file_writer(board, max_queue=NEVER, flush_millis=NEVER)  # Only `flush` writes.
        self._unwritten_sheets: dict[int, np.ndarray] = {}
        self._in_bucket = files.is_remote(job.work_folder)
        self._flushed_at, self._flushed_rows = time.monotonic(), len(self._rows)
        shape = job.profile.shape
        count = min(PROBE_IMAGES, max(SHEET_IMAGES, PROBE_PIXELS // (shape.height * shape.width)))
        count = count if job.backbone is None else min(count, PROBE_IMAGES_WITH_BACKBONE)
        train, unseen = (data.sample(split, job.profile, count) for split in (job.train, job.held_out))
        self._real_spread = max(_spread(train[0]), 1e-6) if train else 1.0
        self._train, self._unseen = (
            _Probed(snapshot.inputs(each[0]), each[1]) if each else None for each in (train, unseen)
        )
        self._announced: set[str] = set()

    @property
    def alarms(self) -> dict[str, str]:
        return alarms.raised(self._job.recipe, self._rows)

    @property
    def has_collapsed(self) -> bool:
        return alarms.has_collapsed(self._rows)

    @property
    def critic(self) -> CriticScores | None:
        """What the gate checks of the critics. The log leaves out a value that is not finite, so that is NaN here."""
        if self._train is None or self._unseen is None:
            return None
        last = defaultdict(lambda: math.nan, self._rows[-1])
        return CriticScores(
            wasserstein=Estimate(value=last["wasserstein_unseen"], error=last["unseen_error"]),
            gap=Estimate(value=last["wasserstein_train"] - last["wasserstein_unseen"], error=last["gap_error"]),
            gradient_norm=last["gradient_norm_unseen"],
            penalised=self._job.recipe.has_penalty,
        )

    def probe_at_end(self, step: int, state: State) -> None:
        """Adds a probe to the last row. It lacks one if the time was up just after an ordinary row."""
        if self._rows and self._rows[-1]["step"] == step:
            if "gradient_norm_unseen" in self._rows[-1]:
                return
            row = self._rows.pop()
        else:
            row = {}
        self._flushed_rows = min(self._flushed_rows, len(self._rows))
        self.record(step, row, state)

    def record(self, step: int, row: dict[str, float], probed: State | None) -> None:
        """Log a row of training means; with a state, also probe it and draw a sheet."""
        if probed is not None:
            row = row | self._probe(probed)
            self._unwritten_sheets[step] = self._draw_sheet(probed, step)
        self._rows.append({"step": step, **{name: value for name, value in row.items() if math.isfinite(value)}})
        if not self._in_bucket or time.monotonic() - self._flushed_at >= BUCKET_FLUSH_SECONDS:
            self.flush()
        for name, sentence in self.alarms.items():
            if name not in self._announced:
                self._announced.add(name)
                events.warn(f"Step {step}: {sentence}")

    def forget_after(self, step: int) -> None:
        """Drops what was logged after a step that the run goes back to."""
        self.flush()
        for row in self._rows:
            if row["step"] > step:
                files.remove(self._sheet_path(int(row["step"])))
        self._rows = [row for row in self._rows if row["step"] <= step]
        self._write_log()

    def flush(self) -> None:
        """Writes the rows that are not in the log and in TensorBoard's file yet."""
        if self._flushed_rows == len(self._rows):
            return
        with self._board.as_default():  # Leaving this block writes the file.
            for row in self._rows[self._flushed_rows :]:
                for name in sorted(row.keys() - {"step"}):
                    tf.summary.scalar(name, row[name], int(row["step"]))
            for step, sheet in self._unwritten_sheets.items():
                tf.summary.image("samples", sheet[None], step)
        self._unwritten_sheets.clear()
        self._write_log()

    def _write_log(self) -> None:
        if self._in_bucket:
            time.sleep(max(0.0, self._flushed_at + MIN_REWRITE_SECONDS - time.monotonic()))
        # Objects on gs:// cannot be appended to, and the log has a bounded number of rows.
        files.write(self._log, "".join(json.dumps(logged) + "\n" for logged in self._rows).encode())
        self._flushed_at, self._flushed_rows = time.monotonic(), len(self._rows)

    def _probe(self, state: State) -> dict[str, float]:
        """Measures the Wasserstein estimate and the diversity, with the current generator and not its average."""
        if self._train is None:
            return {}
        self._snapshot.take(state, PROBE_STATISTICS_BATCHES, averaged=False)
        train, _, fake = self._estimates(self._train)
        row = {"wasserstein_train": train.mean(), "diversity": _spread(fake) / self._real_spread}
        if self._unseen is not None:
            unseen, slopes, _ = self._estimates(self._unseen)
            row["wasserstein_unseen"], row["gradient_norm_unseen"] = unseen.mean(), slopes.mean()
            row["unseen_error"] = math.sqrt(unseen.var(ddof=1) / len(unseen))
            row["gap_error"] = math.sqrt(train.var(ddof=1) / len(train) + row["unseen_error"] ** 2)
        return {name: float(value) for name, value in row.items()}

    def _estimates(self, real: _Probed) -> tuple[np.ndarray, np.ndarray, tf.Tensor]:
        fake = self._snapshot.generate(self._latent(len(real.classes)), real.classes)
        differences, slopes = self._snapshot.estimates(real.inputs, self._snapshot.inputs(fake), real.classes)
        return differences.numpy(), slopes.numpy(), fake

    def _draw_sheet(self, state: State, step: int) -> np.ndarray:
        self._snapshot.take(state, PROBE_STATISTICS_BATCHES)
        classes = tf.range(SHEET_IMAGES) // 8 % max(1, len(self._job.profile.classes))
        sheet = bitmaps.sheet(quantised(self._snapshot.generate(self._latent(SHEET_IMAGES), classes)).numpy())
        files.write(self._sheet_path(step), bitmaps.png(sheet))
        return sheet

    def _sheet_path(self, step: int) -> str:
        return files.join(self._job.work_folder, SAMPLES_FOLDER, f"step-{step:09d}.png")

    def _latent(self, count: int) -> tf.Tensor:
        return tf.random.stateless_normal([count, self._job.recipe.latent_size], [-3, 0])


def _spread(images: tf.Tensor) -> float:
    """The mean distance from each image to its nearest neighbour. It also detects a collapse onto a few images."""
    flat = images.numpy().reshape(len(images), -1).astype(np.float64)
    products = flat @ flat.T
    squared = np.diag(products)[:, None] + np.diag(products) - 2 * products
    np.fill_diagonal(squared, np.inf)
    return float(np.sqrt(squared.min(axis=1).clip(0)).mean())

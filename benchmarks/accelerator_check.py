"""Checks on a CPU that the accelerator benchmark trains as the trainer does, also when it is stopped and resumed.

python benchmarks/accelerator_check.py PHOTOS.zip PYTHON_WITH_JAX [SETTING ...]

Both start from the same weights and see the same batches. The trainer runs on TensorFlow's own kernels, but is given
XLA's random numbers, since the two draw different ones from a seed.

The learning rates are small. At the recipe's own, the trainer's second gradient already changes by a fifth when the
photos are made brighter by a millionth, and no limit could tell rounding from a fault.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import accelerator
import accelerator_lowering
import accelerator_run
import numpy as np
import photo_set

from wgan.schemas.records.job import TrainingTask
from wgan.trainer import data
from wgan.trainer.image_ops import quantised
from wgan.trainer.snapshot import STATISTICS_BATCH, Snapshot
from wgan.trainer.state import Arrays, State
from wgan.trainer.step import METRICS, Stepper

# isort: split
import tensorflow as tf

STEPS, PHOTOS = 3, 256
SMALL = ["data.size=64", "train.width=16", "train.batch_size=8", "train.backbone_size=96", "train.precision=float32"]
SMALL_RATES = ["train.generator_lr=1e-6", "train.critic_lr=1e-6"]
ROLES = ("generator", "critic")
MAX_ERROR = 0.02
# Adam moves a weight by its full rate however small the gradient, so there a rounded sign counts in full.
MAX_WEIGHTS_ERROR = 0.1


class Outcome(NamedTuple):
    state: Arrays
    metrics: np.ndarray  # Of each step.
    images: np.ndarray  # Of the average at the end, read back from a sheet.


def through_jax(task: TrainingTask, state: State, folder: Path, python: str) -> Outcome:
    """Runs the packed script twice, since it stops after the first step when it is given no time."""
    plan = {"seconds": 1e9, "stages": STEPS, "photos": "photos.jpg", "keep_state": True}
    accelerator_lowering.lower(task, state, STATISTICS_BATCH, folder / "contenders/check", whole=True, **plan)
    accelerator.pack(folder)
    send = folder / "send"
    for minutes, expected in (("0", accelerator_run.UNFINISHED), ("30", 0)):
        command = [python, send / "accelerator_run.py", send, "--minutes", minutes]
        if subprocess.run(command, env=os.environ | {"JAX_PLATFORMS": "cpu"}, check=False).returncode != expected:
            raise SystemExit(f"With --minutes {minutes}, the script did not exit with {expected}.")
    stages = json.loads((send / "results/check.json").read_text())["stages"]
    metrics = np.array([[stage["metrics"][name] for name in METRICS] for stage in stages])
    images = accelerator_run.read_sheet(send / "results" / stages[-1]["sheet"], stages[-1]["shape"])
    return Outcome(dict(np.load(send / "contenders/check/saved.npz")), metrics, images)


def through_tensorflow(task: TrainingTask, state: State, photos: tf.Tensor, sheet: Path) -> Outcome:
    recipe, strategy = task.recipe, tf.distribute.get_strategy()
    order = accelerator_run.batch_order(len(photos), [accelerator_lowering.ORDER_ROWS, recipe.batch_size], task.seed)
    batches = iter(tf.data.Dataset.from_tensor_slices(order).map(lambda rows: (tf.gather(photos, rows), 0 * rows)))
    stepper, snapshot = Stepper(strategy, state, recipe, (), task.seed), Snapshot(recipe, task.profile, task.backbone)
    draws = {
        name: tf.function(getattr(tf.random, name), jit_compile=True, autograph=False)
        for name in ("stateless_normal", "stateless_uniform")
    }
    with mock.patch.multiple(tf.random, **draws):
        metrics = [stepper.run(batches, tf.constant(step), tf.constant(step + 1)).sums for step in range(STEPS)]
        snapshot.take(state, accelerator_lowering.STATISTICS_BATCHES)
        images = quantised(next(snapshot.sample(STATISTICS_BATCH)[1])).numpy()
    accelerator_run.write_sheet(images, sheet)
    return Outcome(state.arrays(), np.array(metrics), accelerator_run.read_sheet(sheet, images.shape))


def differences(found: Outcome, expected: Outcome, before: Arrays) -> list[tuple[str, float, float]]:
    """Each relative difference, with its name and its limit."""

    def relative(a: np.ndarray, b: np.ndarray) -> float:
        return float(np.linalg.norm(a - b) / np.linalg.norm(b))

    def in_change(group: str) -> float:
        names = [name for name in before if name.startswith(f"{group}/") and before[name].ndim > 1]
        a, b = (np.concatenate([(each.state[n] - before[n]).ravel() for n in names]) for each in (found, expected))
        return relative(a, b)

    mean_image = expected.images.mean(axis=0)
    return [
        ("the steps' losses", relative(found.metrics, expected.metrics), MAX_ERROR),
        *((f"Adam's moments for the {role}", in_change(f"{role}_optimizer"), MAX_ERROR) for role in ROLES),
        *((f"the change in the {role}'s kernels", in_change(role), MAX_WEIGHTS_ERROR) for role in (*ROLES, "average")),
        ("the images", relative(found.images - mean_image, expected.images - mean_image), MAX_ERROR),
    ]


def main(archive: Path, python: str, changes: list[str]) -> int:
    settings = photo_set.settings(*accelerator.CHOICES, *SMALL, *SMALL_RATES, f"train.steps={STEPS}", *changes)
    training = photo_set.read(archive, settings.data.shape.dims[:2])[0].part(slice(PHOTOS))
    with tempfile.TemporaryDirectory() as scratch:
        folder, task = Path(scratch), photo_set.task(training, settings, scratch)
        accelerator_run.write_sheet(training.images, folder / "photos.jpg")
        photos = accelerator_run.read_sheet(folder / "photos.jpg", [task.train.count, *task.profile.shape.dims])
        state = State.fresh(task.recipe, task.profile, task.seed, task.backbone, task.train)
        before, benchmark = state.arrays(), through_jax(task, state, folder, python)
        trainer = through_tensorflow(task, state, data.scaled(photos), folder / "sheet.jpg")
    found = differences(benchmark, trainer, before)
    for name, error, limit in found:
        print(f"Difference in {name}: {error:.2g}, of at most {limit}")
    return int(not all(error <= limit for _, error, limit in found))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))

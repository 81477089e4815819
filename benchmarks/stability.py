"""The worst loss of each critic in a training of `photo`, step by step, and without going back after a blow-up.

python benchmarks/stability.py PHOTOS.zip STEPS [KEY=VALUE ...] [--no-ceiling]

It trains on 800 of the photos. With --no-ceiling the learning rates are used as they are given.
"""

import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import photo_set
import tensorflow as tf

from wgan.trainer import batches, stability
from wgan.trainer.devices import strategy
from wgan.trainer.state import State
from wgan.trainer.step import Stepper

PHOTOS = 800
STEPS_PER_LINE = 50


def main(archive: str, steps: str, *changes: str) -> None:
    if "--no-ceiling" in changes:
        stability.MAX_MOVE = 1e9
    settings = photo_set.settings(*(change for change in changes if "=" in change))
    photos, _ = photo_set.read(Path(archive), settings.data.shape.dims[:2])
    devices, losses = strategy.create("auto", None), []
    with tempfile.TemporaryDirectory() as scratch:
        task = photo_set.task(photos.part(slice(PHOTOS)), settings, scratch)
        state = State.fresh(task.recipe, task.profile, task.seed, task.backbone, task.train)
        stepper = Stepper(devices, state, task.recipe, task.profile.training_shares, task.seed)
        real = batches.distributed(devices, task, 0)
        scale = stability.rate_scale(task.recipe, state)
        print(f"The rates are multiplied by {scale:.2f}. The pixel critic comes first.")
        for step in range(int(steps)):
            losses.append(stepper.run(real, tf.constant(step), tf.constant(step + 1)).by_critic[:, 0].numpy())
            if (step + 1) % STEPS_PER_LINE == 0 or math.isnan(losses[-1].sum()):
                worst = np.max(losses[-STEPS_PER_LINE:], axis=0)
                print(f"Up to step {step + 1}:", *(f"{loss:.3g}" for loss in worst), flush=True)
    print(f"The worst loss is {np.max(losses):.3g}, and a usual one has a size of {np.median(np.abs(losses)):.2g}.")


if __name__ == "__main__":
    main(*sys.argv[1:])

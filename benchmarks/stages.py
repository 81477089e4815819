"""Trains one model, and exports it at stages on the way. The exports stay in the user's cache."""

import os
from collections.abc import Sequence

from wgan.runtime import files
from wgan.runtime.values import digest
from wgan.schemas.records.job import TrainingSummary, TrainingTask
from wgan.trainer import export
from wgan.trainer.bursts import Bursts
from wgan.trainer.devices import strategy
from wgan.trainer.exported import ExportedModel
from wgan.trainer.snapshot import Snapshot
from wgan.trainer.state import State

LAST_STEPS = 50


def trained(task: TrainingTask, stops: Sequence[int], cache: str) -> list[tuple[ExportedModel, float]]:
    """The model after each of these numbers of steps, with the critic's estimate over the steps just before it."""
    folders = {steps: f"{cache}/{digest(task.recipe)[:12]}-{steps}" for steps in stops}
    if not all(os.path.exists(f"{folder}/estimate") for folder in folders.values()):
        _train(task, folders)
    return [(ExportedModel(folder), float(files.read(f"{folder}/estimate"))) for folder in folders.values()]


def _train(task: TrainingTask, folders: dict[int, str]) -> None:
    recipe, profile, devices = task.recipe, task.profile, strategy.create("single", None)
    with devices.scope():
        state = State.fresh(recipe, profile, task.seed, task.backbone, task.train)
    bursts, snapshot = Bursts(devices, state, task), Snapshot(recipe, profile, task.backbone, task.train)

    def train_until(step: int) -> dict[str, float]:
        while bursts.step < step:
            bursts.run_one(step)
        return bursts.take_means()

    for steps, folder in folders.items():
        train_until(steps - LAST_STEPS)
        estimate = train_until(steps)["wasserstein"]
        summary = TrainingSummary(
            recipe=recipe, profile=profile, steps=steps, total_steps=steps, seconds=bursts.seconds, devices=""
        )
        export.export(folder, folder, state, snapshot, summary)
        files.write(f"{folder}/estimate", str(estimate).encode())

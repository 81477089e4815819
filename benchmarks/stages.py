"""Trains one model, and exports it at equal stages on the way. The exports stay in the user's cache."""

import os

from wgan.schemas.base import digest
from wgan.schemas.records.job import TrainingSummary, TrainingTask
from wgan.schemas.support import files
from wgan.trainer import export
from wgan.trainer.bursts import Bursts
from wgan.trainer.devices import strategy
from wgan.trainer.exported import ExportedModel
from wgan.trainer.snapshot import Snapshot
from wgan.trainer.state import State

LAST_STEPS = 50


def trained(task: TrainingTask, count: int, cache: str) -> list[tuple[ExportedModel, float]]:
    """Each stage's model, with the critic's estimate over the steps just before it."""
    folders = [f"{cache}/{digest(task.recipe)[:12]}-{stage}" for stage in range(1, count + 1)]
    if not os.path.exists(f"{folders[-1]}/estimate"):
        _train(task, folders)
    return [(ExportedModel(folder), float(files.read(f"{folder}/estimate"))) for folder in folders]


def _train(task: TrainingTask, folders: list[str]) -> None:
    recipe, profile, devices = task.recipe, task.profile, strategy.create("single", None)
    with devices.scope():
        state = State.fresh(recipe, profile, task.seed, task.backbone, task.train)
    bursts, snapshot = Bursts(devices, state, task), Snapshot(recipe, profile, task.backbone, task.train)

    def train_until(step: int) -> dict[str, float]:
        while bursts.step < step:
            bursts.run_one(step)
        return bursts.take_means()

    for stage, folder in enumerate(folders, 1):
        steps = stage * recipe.steps // len(folders)
        train_until(steps - LAST_STEPS)
        estimate = train_until(steps)["wasserstein"]
        summary = TrainingSummary(
            recipe=recipe, profile=profile, steps=steps, total_steps=steps, seconds=bursts.seconds, devices=""
        )
        export.export(folder, state, snapshot, summary)
        files.write(f"{folder}/estimate", str(estimate).encode())

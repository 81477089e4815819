"""Fashion-MNIST and models trained on it, kept in the user's cache so that the benchmarks share them."""

import os
from functools import cached_property

import numpy as np

from wgan.components.evaluator.models import ExportedModel
from wgan.components.example_gen import collection, examples, packs
from wgan.components.example_gen.sources import listing
from wgan.schemas.base import digest
from wgan.schemas.records.job import DataProfile, Job, Split, TrainingSummary
from wgan.schemas.settings.recipes import Recipe
from wgan.schemas.settings.sections import DataSettings, EvaluateSettings
from wgan.schemas.support import code, downloads, files
from wgan.trainer import data, export
from wgan.trainer.backbones import weights
from wgan.trainer.backbones.extractor import Extractor
from wgan.trainer.devices import strategy
from wgan.trainer.snapshot import Snapshot
from wgan.trainer.state import State
from wgan.trainer.step import METRICS, Stepper

# isort: split
import tensorflow as tf

FOLDER = downloads.cache_path("benchmarks", code.version())
SETTINGS = DataSettings(source=("sample:fashion-mnist",))
SHAPE = SETTINGS.shape
EVALUATE = EvaluateSettings(features="resnet18")
# The models that the losses and the gate are measured on, whatever `fast` is tuned to.
FIXED = Recipe(steps=3000, drift=5e-4, generator_lr=3e-3, critic_lr=1.5e-3, lr_decay=0.5)
FIXED_CLIPPED = Recipe(loss="wgan-clip", optimizer="rmsprop", critic_lr=2e-4, critic_steps=3, lr_decay=0.5)
STAGES = 6
LAST_STEPS = 50


class Fashion:
    """The default run's split. `unseen` is its held-out images, then the 10,000 test images."""

    def __init__(self) -> None:
        self._found, test = (
            collection.gather(listing.list_collection(each), each, FOLDER)
            for each in (SETTINGS, DataSettings(source=("sample:fashion-mnist-test",)))
        )
        self.train = packs.read_pixels(self._found.folder, self._found.train, SHAPE)
        self.test = packs.read_pixels(test.folder, test.used, SHAPE)
        self.unseen = np.concatenate([packs.read_pixels(self._found.folder, self._found.held_out, SHAPE), self.test])
        pixels = packs.scaled(self.train)
        self.profile = DataProfile(shape=SHAPE, mean=(pixels.mean(),), deviation=(pixels.std(),))
        self.extract = Extractor(weights.fetch(EVALUATE))

    @cached_property
    def examples(self) -> Split:
        folder = f"{FOLDER}/examples"
        examples.write({folder: self._found.train}, self._found.folder, SHAPE, None)
        return examples.split(folder, len(self.train))

    def stages(self, recipe: Recipe) -> list[tuple[ExportedModel, float]]:
        """One run, exported at each sixth of its steps, with the critic's estimate over the steps just before."""
        folders = [f"{FOLDER}/{digest(recipe)[:12]}-{stage}" for stage in range(1, STAGES + 1)]
        if not os.path.exists(f"{folders[-1]}/estimate"):
            self._train(recipe, folders)
        return [(ExportedModel(folder), float(files.read(f"{folder}/estimate"))) for folder in folders]

    def _train(self, recipe: Recipe, folders: list[str]) -> None:
        profile = self.profile
        job = Job(
            recipe=recipe,
            profile=profile,
            train=self.examples,
            held_out=self.examples,
            work_folder="",
            model_folder="",
        )
        devices = strategy.create("single", None)
        with devices.scope():
            state = State.fresh(recipe, profile, job.seed)
        stepper, batches = Stepper(devices, state, recipe, (), job.seed), data.distributed_batches(devices, job, 0)
        snapshot, length = Snapshot(recipe, profile), recipe.steps // STAGES
        for stage, folder in enumerate(folders):
            first, late, last = map(
                tf.constant, (stage * length, (stage + 1) * length - LAST_STEPS, (stage + 1) * length)
            )
            stepper.run(batches, first, late)
            estimate = float(stepper.run(batches, late, last).sums[METRICS.index("wasserstein")]) / LAST_STEPS
            training = TrainingSummary(
                recipe=recipe, profile=profile, steps=int(last), total_steps=int(last), seconds=0, devices=""
            )
            export.export(folder, state, snapshot, training)
            files.write(f"{folder}/estimate", str(estimate).encode())


def images(model: ExportedModel, count: int) -> np.ndarray:
    return np.concatenate([model.images(seeds, []) for seeds in np.array_split(np.arange(count), -(-count // 500))])

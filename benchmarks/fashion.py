"""Fashion-MNIST and models trained on it, kept in the user's cache so that the benchmarks share them."""

from collections import Counter
from functools import cached_property

import numpy as np
import stages

from wgan.components.images import gathering, listing
from wgan.components.images.decode import packs
from wgan.components.training import profiling
from wgan.runtime import code, files
from wgan.schemas.records.job import DataProfile, Split, TrainingTask
from wgan.schemas.settings.complete import CompleteData
from wgan.schemas.settings.recipes import Recipe
from wgan.schemas.settings.sections import EvaluateSettings
from wgan.trainer.backbones import weights
from wgan.trainer.backbones.extractor import Extractor
from wgan.trainer.exported import ExportedModel

FOLDER = files.cache_path("benchmarks", code.VERSION)
SETTINGS = CompleteData(source=("sample:fashion-mnist",), size=(28, 28), channels=1)
SHAPE = SETTINGS.shape
EVALUATE = EvaluateSettings(features="resnet18")
# The models that the losses are measured on, whatever `fast` is tuned to.
FIXED = Recipe(steps=3000, drift=5e-4, generator_lr=3e-3, critic_lr=1.5e-3, lr_decay=0.5)
FIXED_CLIPPED = Recipe(loss="wgan-clip", optimizer="rmsprop", critic_lr=2e-4, critic_steps=3, lr_decay=0.5)
STAGES = 6


class Fashion:
    """The default run's split. `unseen` is its held-out images, then the 10,000 test images."""

    def __init__(self) -> None:
        self._found, test = (
            gathering.gather(listing.list_collection(each), each, FOLDER)
            for each in (SETTINGS, SETTINGS.model_copy(update={"source": ("sample:fashion-mnist-test",)}))
        )
        self.train = packs.read_pixels(self._found.folder, self._found.train, SHAPE)
        self.test = packs.read_pixels(test.folder, test.used, SHAPE)
        self.unseen = np.concatenate([packs.read_pixels(self._found.folder, self._found.held_out, SHAPE), self.test])
        pixels = packs.scaled(self.train)
        self.profile = DataProfile(shape=SHAPE, mean=(pixels.mean(),), deviation=(pixels.std(),))
        counts = Counter(row.label for row in self._found.train)
        shares = {name: counts[name] / len(self.train) for name in sorted(counts)}
        classes = {"classes": tuple(shares), "class_shares": tuple(shares.values())}
        self.conditional_profile = self.profile.model_copy(update=classes)
        self.extract = Extractor(weights.fetch(EVALUATE))

    @cached_property
    def examples(self) -> Split:
        return profiling.for_job(self._found.train, self._found.folder, SETTINGS, f"{FOLDER}/examples")[0]

    def stages(self, recipe: Recipe) -> list[tuple[ExportedModel, float]]:
        """One run, exported at each sixth of its steps, with the critic's estimate over the steps just before."""
        stops = [stage * recipe.steps // STAGES for stage in range(1, STAGES + 1)]
        return stages.trained(TrainingTask(recipe=recipe, profile=self.profile, train=self.examples), stops, FOLDER)


def images(model: ExportedModel, count: int) -> np.ndarray:
    return np.concatenate([model.images(seeds, []) for seeds in np.array_split(np.arange(count), -(-count // 500))])

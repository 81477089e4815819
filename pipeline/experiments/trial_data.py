"""The images that experiments train and score on. The gate's held-out images are never used."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import tensorflow as tf

from wgan.components.gate.metrics.distances import FeatureComparison, FeatureSet
from wgan.components.images import split
from wgan.components.images.decode import packs
from wgan.components.images.manifest import Manifest, Row
from wgan.components.images.split_history import SplitHistory
from wgan.components.store import collection, lock
from wgan.components.store.root import Root
from wgan.components.store.state import RootState
from wgan.components.training import profiling
from wgan.runtime import events, files
from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.values import digest
from wgan.schemas.records.job import DataProfile, Split, Weights
from wgan.schemas.records.verdict import MIN_HELD_OUT
from wgan.schemas.settings.complete import CompleteData, CompleteSettings, CompleteTrain
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer.backbones import weights
from wgan.trainer.backbones.extractor import Extractor
from wgan.trainer.devices import strategy as strategies

SHARE = 0.1
MIN_SCORED, MAX_SCORED = 50, 2000


@dataclass(frozen=True)
class TrialData:
    key: str  # A hash of the images and the feature network.
    strategy: tf.distribute.Strategy
    profile: DataProfile
    train: Split
    extract: Extractor
    real: FeatureSet
    backbones: tuple[Weights, ...] = ()  # The backbones of the recipes that are tried.

    def backbone(self, recipe: Recipe) -> Weights | None:
        return next((each for each in self.backbones if each.network == recipe.backbone), None)

    def score(self, images: np.ndarray) -> float:
        """The Frechet distance of uint8 images."""
        return float(FeatureComparison(self.real, FeatureSet(self.extract(images))).frechet)


@contextlib.contextmanager
def prepare_trial_data(settings: CompleteSettings, *trained: CompleteTrain) -> Iterator[TrialData]:
    """Reads the images, and the weights that `trained` needs. Other experiments are locked out, so timings are fair."""
    root, data = Root(settings.root), settings.data
    if files.is_remote(root.path):
        raise SettingsError(f"root is {root.path}, but experiments run on this machine: set it to a local folder.")
    name = settings.train.strategy
    if (strategies.automatic(settings.train.replicas) if name == "auto" else name) == "multi-worker":
        raise SettingsError("Experiments run on one machine: unset TF_CONFIG, or set train.strategy to mirrored.")
    with lock.held(Root(root.experiments)), tempfile.TemporaryDirectory() as scratch:
        strategy = strategies.create(name, settings.train.replicas)
        extract = Extractor(weights.fetch(settings.evaluate))
        backbones = tuple(filter(None, map(weights.fetch_backbone, trained)))
        for warning in {warning for each in trained for warning in settings.evaluate.warnings(each.resolved)}:
            events.warn(warning)
        if any(each.start_from for each in trained):
            events.warn("Experiments train from scratch, so train.start_from has no effect here.")
        split_history, _ = collection.foreseen(RootState.read(settings), settings)
        found = collection.of_root(settings, split_history)
        scored, train = _split_for_scoring(found, data)
        events.note(f"Training on {len(train):,} of the training images, and scoring against {len(scored):,} others.")
        examples, profile = profiling.for_job(train, found.folder, data, scratch)
        real = FeatureSet(extract(packs.read_pixels(found.folder, scored, data.shape)))
        images = [(row.key, row.label if data.conditional else "") for row in (*scored, *train)]
        key = digest(images, len(scored), data.shape, extract.name, strategies.summary(strategy))
        yield TrialData(key, strategy, profile, examples, extract, real, backbones)


def _split_for_scoring(found: Manifest, data: CompleteData) -> tuple[list[Row], list[Row]]:
    """Returns the images to score against, and those to train on. Twins and groups stay together, as in a run."""
    rows = [replace(row, is_test=False) for row in found.train]
    count = min(MAX_SCORED, max(MIN_SCORED, round(SHARE * len(rows))))
    if len(rows) < 2 * count:
        raise WganError(f"An experiment needs {2 * count} training images, and there are {len(rows)}: add some.")
    thumbnails, groups = packs.read_thumbnails(found.folder, rows), split.groups(rows, data)
    sides = split.assign(rows, thumbnails, groups, count / len(rows), SplitHistory(), salt="experiments")
    scored = list(compress(rows, sides.held_out & (sides.twin == -1)))
    train = list(compress(rows, ~sides.held_out))
    if min(len(scored), len(train)) < MIN_HELD_OUT:
        raise WganError(
            f"The training images are in too few groups to split again: {len(scored):,} would be scored, and "
            f"{len(train):,} trained on. An experiment needs {MIN_HELD_OUT} on each side: add images of other groups."
        )
    return scored[:MAX_SCORED], train

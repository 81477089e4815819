"""The real images that a model's own are compared with: those of the root that trained it."""

import contextlib
import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wgan.components.gate import image_streams
from wgan.components.gate.image_streams import FeatureCache
from wgan.components.gate.metrics import copying
from wgan.components.gate.metrics.classifiers import Labelled
from wgan.components.images import similarity, split
from wgan.components.images.manifest import Row
from wgan.components.images.split_history import SplitHistory
from wgan.components.store import choosing, collection, history, origin, upgrade
from wgan.components.store.root import Root
from wgan.runtime import events, files
from wgan.runtime.errors import WganError, describe, explain
from wgan.schemas.records.job import SEEN_IMAGES_FILE
from wgan.schemas.records.runs import CARD_FILE, Card
from wgan.schemas.settings.sections import Settings
from wgan.trainer import quiet
from wgan.trainer.exported import ExportedModel

MAX_WITH_FEATURES = 5000  # Of the training images, and of the held-out ones.


class NoRealImagesError(WganError):
    """A model's training images are out of reach. The message is a sentence that says why."""


class OtherRootError(NoRealImagesError):
    """The model was trained somewhere else."""


class _Run(NamedTuple):
    id: str
    images: int  # How many it trained on.
    fit: str | None = None


class RootImages:
    """Reads the root's images when it is made. Their features are computed only if they are asked for."""

    def __init__(self, settings: Settings | None, model: ExportedModel) -> None:
        settings, self._run = _origin(settings, model.folder)
        try:
            filled = choosing.complete(settings)
            # After --reset, the root may read its images at another shape than this model's.
            shape = {
                "size": model.shape.dims[:2],
                "channels": model.shape.channels,
                "fit": self._run.fit or filled.data.fit,
            }
            self._settings = filled.model_copy(update={"data": filled.data.model_copy(update=shape)})
            self._found = collection.of_root(self._settings)
        except (WganError, OSError, ModuleNotFoundError) as error:
            cause = f"{describe(error)}." if isinstance(error, OSError) else explain(error)
            raise NoRealImagesError(f"Its training images cannot be read: {cause}") from error
        self._model = model

    @cached_property
    def missing(self) -> int:
        """How many of the images that the model's run trained on are not among today's. A twin is no substitute."""
        root = Root(self._settings.root)
        hashes = split.hashes_of(self._found.train)
        if own := origin.run_files(root, self._run.id, SEEN_IMAGES_FILE):
            return max(0, self._run.images - int(SplitHistory.read(own[0]).train.knows(hashes).sum()))
        # The root's record does not tell this model's images from later ones, so every image that has gone counts.
        trained = SplitHistory.read(root.split_history).train
        deleted = math.ceil(len(trained.near_hashes) / similarity.NEAR_HASHES)
        return max(0, max(self._run.images, len(trained.thumbnails) + deleted) - int(trained.knows(hashes).sum()))

    def are_copied(self, small: np.ndarray) -> np.ndarray:
        """Says which images are near copies of a training image, by the gate's test. They come from `smaller`."""
        found = copying.neighbours(small, self._small_training_images())
        near = copying.WIDEST_LIMIT.copies(found)
        return self._limit.copies(found) if near.any() else near  # The collection's own limit takes another search.

    def features(self, images: np.ndarray) -> np.ndarray:
        return self._cache.features(images)[1]

    @cached_property
    def train(self) -> Labelled:
        return self._embedded("training", self._found.train)

    @cached_property
    def held_out(self) -> Labelled:
        return self._embedded("held-out", self._found.held_out)

    @cached_property
    def _cache(self) -> FeatureCache:
        """It is only read. Features that were stored here would outlive the deletion of their images."""
        quiet.import_tensorflow()
        from wgan.components.gate import evaluation

        extractor = evaluation.load_extractor(self._settings.evaluate)
        return FeatureCache(extractor, files.join(Root(self._settings.root).features, extractor.name))

    @cached_property
    def _limit(self) -> copying.Limit:
        held_out = self._found.held_out[: copying.REFERENCES]
        own = self._found.train[: copying.REFERENCES - len(held_out)]
        small = np.concatenate([image_streams.smaller(images) for images, _ in self._read([*own, *held_out])])
        found = copying.neighbours(small, self._small_training_images(), len(own))
        return copying.Limit.of(found.part(slice(len(own))), found.part(slice(len(own), None)))

    def _read(self, images: Sequence[Row]) -> Iterator[image_streams.PixelBatch]:
        return image_streams.packed(self._found.folder, images, self._model.shape)

    def _small_training_images(self) -> Iterator[np.ndarray]:
        return image_streams.copy_targets(self._read(self._found.train), len(self._found.train))

    def _embedded(self, name: str, images: Sequence[Row]) -> Labelled:
        classes = set(self._model.classes)
        images = [image for image in images if not classes or image.label in classes]
        labels = [image.label if classes else "" for image in images]
        if len(rows := rows_within(labels, MAX_WITH_FEATURES)) < len(images):
            events.note(f"Only {len(rows):,} of the {len(images):,} {name} images are used. Small classes stay whole.")
        features: list[np.ndarray] = []
        for pixels, _ in self._read([images[row] for row in rows]):
            features.extend(self.features(pixels))
            events.progress(f"Features of {name} images", len(features), len(rows), 0)
        return Labelled(np.array(features), np.array(labels, str)[rows])


def rows_within(labels: Sequence[str], total: int) -> list[int]:
    """Chooses up to `total` rows by cutting the largest classes to one size. Every class keeps at least one row."""
    counts = np.array(list(Counter(labels).values()))
    limit = max((size for size in range(1, total + 1) if np.minimum(counts, size).sum() <= total), default=1)
    taken: Counter[str] = Counter()
    rows = []
    for row, label in enumerate(labels):
        taken[label] += 1
        if taken[label] <= limit:
            rows.append(row)
    return rows


def _origin(settings: Settings | None, folder: str) -> tuple[Settings, _Run]:
    """Returns the settings of the root that made a model, and its run. Another root's are those that the run stored."""
    if settings and (run := _run_of(Root(settings.root), folder)):
        return settings, run
    folder = folder if files.is_remote(folder) else os.path.abspath(folder)
    for root in origin.likely_roots(folder, Card.read_if_valid(files.join(folder, CARD_FILE))):
        with contextlib.suppress(PermissionError):  # The root and its images are someone else's.
            if (run := _run_of(root, folder)) and (stored := upgrade.run_settings(root, run.id)):
                return stored, run
    raise OtherRootError(
        "Its training images are not known here: run this with the pipeline.yaml of the root that trained it."
    )


def _run_of(root: Root, folder: str) -> _Run | None:
    """Returns the root's run that made a model. One without a card is a candidate, if it lies among the artifacts."""
    if card := Card.read_if_valid(files.join(folder, CARD_FILE)):
        return _Run(card.run_id, card.data.train, card.fit) if origin.is_own(root, card) else None
    place = Path(folder).resolve()
    if not place.is_relative_to(Path(root.artifacts).resolve()):
        return None
    for record in history.newest_first(root):
        if record.model and record.data and Path(origin.place_now(root, record, record.model)).resolve() == place:
            return _Run(record.run_id, record.data.train)
    raise NoRealImagesError(f"Its training images are not known, since {root.history} has no record of its run.")

"""A zip of JPEGs in a folder for each class, split as all the benchmarks on photos split it."""

import io
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import stages
from PIL import Image, ImageOps

from wgan.components.images import gathering, listing
from wgan.components.training import profiling
from wgan.pipeline import load_settings
from wgan.runtime import code, files
from wgan.schemas.records.job import TrainingTask
from wgan.schemas.settings.complete import CompleteSettings
from wgan.trainer.backbones import weights
from wgan.trainer.exported import ExportedModel

UNSEEN = 768
STEPS = 5280  # Of the model that the gate is measured on, and of twelve scheduled runs together.
# What `wgan init` chooses for photos on a CPU, at a square size.
CHOICES = [
    "data.size=64",
    "data.channels=3",
    "train.recipe=photo",
    "train.mirror=true",
    "evaluate.features=dinov2",
    "evaluate.samples=2000",
]


class Photos(NamedTuple):
    images: np.ndarray
    labels: np.ndarray

    def part(self, rows: slice | np.ndarray) -> "Photos":
        return Photos(self.images[rows], self.labels[rows])


def settings(*overrides: str) -> CompleteSettings:
    return CompleteSettings.of(load_settings(None, ["data.source=unused", *CHOICES, *overrides], default_file=False))


def read(archive: Path, size: tuple[int, int] = (64, 64)) -> tuple[Photos, Photos]:
    """Returns the training photos and the unseen ones: cropped, shrunk and shuffled."""
    with zipfile.ZipFile(archive) as photos:
        names = sorted(name for name in photos.namelist() if name.lower().endswith((".jpg", ".jpeg")))
        opened = (Image.open(io.BytesIO(photos.read(name))).convert("RGB") for name in names)
        images = np.stack([ImageOps.fit(image, size[::-1], Image.Resampling.LANCZOS) for image in opened])
    found = Photos(images, np.array([Path(name).parent.name for name in names]))
    order = np.random.default_rng(0).permutation(len(names))
    return found.part(order[UNSEEN:]), found.part(order[:UNSEEN])


def task(photos: Photos, chosen: CompleteSettings, scratch: str) -> TrainingTask:
    """Reads all of `photos` as a run would, into examples in the folder `scratch`."""
    np.savez(source := f"{scratch}/train.npz", **photos._asdict())
    data = chosen.data.model_copy(update={"source": (source,), "holdout": 0})
    found = gathering.gather(listing.list_collection(data), data, scratch)
    train, profile = profiling.for_job(found.train, found.folder, data, scratch)
    return TrainingTask(
        recipe=chosen.train.resolved,
        profile=profile,
        train=train,
        seed=chosen.train.seed,
        backbone=weights.fetch_backbone(chosen.train),
    )


def one_long_run(archive: Path) -> list[ExportedModel]:
    """A conditional model of all the training photos: after a tenth of STEPS, after a third, and after all of them."""
    cache = files.cache_path("benchmarks", code.VERSION, archive.stem)
    with tempfile.TemporaryDirectory() as scratch:
        chosen = settings("data.conditional=true", f"train.steps={STEPS}")
        found = stages.trained(task(read(archive)[0], chosen, scratch), [STEPS // 10, STEPS // 3, STEPS], cache)
    return [model for model, _ in found]

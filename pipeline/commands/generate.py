"""Images from a served model, written in bounded memory."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wgan.pipeline.commands import outputs
from wgan.pipeline.commands.evaluate import find_model
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import SettingsError
from wgan.trainer import sheets

MOST_SHEET_PIXELS = 100_000_000
MOST_IMAGES = 10**7


def generate(
    settings: Settings | None,
    out: str | os.PathLike[str],
    *,
    count: int = 64,
    seed: int = 0,
    label: str | None = None,
    model: str | os.PathLike[str] | int | None = None,
) -> str:
    """Write the images of seeds `seed` and up to a folder, a .npy or a .png sheet. Returns the model's folder.

    `model` is a version's number or a model's folder; by default, the served one. A folder needs no settings.
    """
    if not 1 <= count <= MOST_IMAGES:
        raise SettingsError(f"--count is {count}: ask for 1 to {MOST_IMAGES:,} images.")
    if not 0 <= seed <= 2**63 - 1 - count:
        raise SettingsError(f"--seed is {seed}: use a number from 0 to 2^63, less the count.")
    suffix = Path(out).suffix.lower()
    if suffix in (".jpg", ".jpeg", ".npz", ".gif", ".zip", ".webp"):
        raise SettingsError(f"--out cannot be a {suffix} file: name a folder, a .npy or a .png.")
    target = (outputs.file if suffix in (".png", ".npy") else outputs.folder)(out, settings)
    folder = find_model(settings, model)
    # Imported late, so that wrong arguments are reported without waiting for TensorFlow.
    from wgan.components.evaluator import image_streams, models

    exported = models.ExportedModel(folder)
    if label is not None and label not in exported.classes:
        labels = ", ".join(exported.classes)
        has = f"its labels are {labels}" if exported.classes else "it was trained without data.conditional"
        raise SettingsError(f"The model has no label {label}: {has}.")
    if suffix == ".png" and count * math.prod(exported.shape.dims[:2]) > MOST_SHEET_PIXELS:
        raise SettingsError(f"A sheet of {count:,} images is too large to open: write a folder or a .npy.")

    def batches() -> Iterator[np.ndarray]:
        done, labels = 0, np.broadcast_to(np.array(label or ""), count)
        for images, _ in image_streams.generated(exported, seed + np.arange(count), labels, exported.shape):
            yield images
            done += len(images)
            events.progress("Images", done, count, 0)

    if suffix == ".png":
        files.write(target, sheets.png(sheets.sheet(np.concatenate(list(batches())))))
    elif suffix == ".npy":
        with files.writing(target) as stream:
            header = {"descr": "|u1", "fortran_order": False, "shape": (count, *exported.shape.dims)}
            np.lib.format.write_array_header_1_0(stream, header)
            for images in batches():
                stream.write(images.tobytes())
    else:
        for number, image in enumerate((image for images in batches() for image in images), seed):
            files.write(files.join(target, f"{number:08d}.png"), sheets.png(image))
    return exported.folder

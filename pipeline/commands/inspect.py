"""What ExampleGen would take from a source, without TFX and without touching the root."""

import io
import os
import re
import tempfile
from pathlib import Path

import numpy as np

from wgan.components.example_gen import collection, packs
from wgan.components.example_gen.collection import Collection
from wgan.components.example_gen.sources import listing
from wgan.components.store.root import Root
from wgan.pipeline.commands import outputs
from wgan.schemas.records.ingest import IngestReport
from wgan.schemas.records.job import Shape
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import files
from wgan.schemas.support.errors import SettingsError
from wgan.trainer import sheets

SHEET_IMAGES = 256


def inspect(settings: Settings, out: str | os.PathLike[str] | None = None) -> IngestReport:
    """Reads the sources as a run would, and returns what was used and skipped.

    `out` is a .png for a sheet of the first images, or a .npz for all `images`, `paths`, `labels` and `splits`.
    """
    suffix = Path(out).suffix.lower() if out is not None else None
    if suffix not in (None, ".npz", ".png"):
        raise SettingsError(f"--out is {out}: name a .npz or a .png file.")
    data, target = settings.data, None if out is None else outputs.file(out, settings)
    entries = listing.list_collection(data, None, Root(settings.root).own_folders(settings.destination))
    with tempfile.TemporaryDirectory() as cache:
        found = collection.gather(entries, data, cache)
        if target is not None:
            files.write(target, (_npz if suffix == ".npz" else _sheet)(found, data.shape))
    return found.ingest_report


def _sheet(found: Collection, shape: Shape) -> bytes:
    return sheets.png(sheets.sheet(packs.read_pixels(found.folder, found.used[:SHEET_IMAGES], shape)))


def _npz(found: Collection, shape: Shape) -> bytes:
    pictures = sorted(found.used, key=lambda picture: _natural(picture.path))
    sides = {
        picture.key: name for name, side in (("train", found.train), ("held-out", found.held_out)) for picture in side
    }
    buffer = io.BytesIO()
    np.savez(
        buffer,
        images=packs.read_pixels(found.folder, pictures, shape),
        paths=[picture.path for picture in pictures],
        labels=[picture.label or "" for picture in pictures],
        splits=[sides.get(picture.key, "near-duplicate") for picture in pictures],
    )
    return buffer.getvalue()


def _natural(path: str) -> tuple[str, int]:
    """A sort key: by path, and within an array or a table by row number."""
    row = re.fullmatch(r"(.*)(?:\[(\d+)\]| line (\d+))", path, re.DOTALL)
    return (row[1], int(row[2] or row[3])) if row else (path, 0)

"""What ExampleGen would take from a source, without TFX and without changing the root."""

import math
import os
import re
import tempfile
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import IO

import numpy as np

from wgan.components.images import gathering
from wgan.components.images.decode import packs, pixel_cache
from wgan.components.images.manifest import Manifest
from wgan.components.images.select import fitting
from wgan.components.store import choosing, collection
from wgan.components.store.state import RootState
from wgan.pipeline import outputs
from wgan.pipeline.generation import image_file
from wgan.runtime import events, files
from wgan.runtime.access import Readers
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.ingest import IngestReport
from wgan.schemas.settings.sections import Settings
from wgan.schemas.shape import Shape
from wgan.trainer import bitmaps

SHEET_IMAGES = 256
SHEET_CLASSES, ROW_IMAGES = 100, 16
BLOCK_BYTES = 64 << 20


def inspect(settings: Settings, out: str | os.PathLike[str] | None = None, *, as_new: bool = False) -> IngestReport:
    """Reads the images as a run would, and reports which are used and which are skipped. The root is not changed.

    Args:
        settings: The settings, from `load_settings`.
        out: A file to write as well. A .png gets a sheet, with a row for each class. A .npz gets all the images, as the
            arrays `images`, `paths`, `labels` and `splits`.
        as_new: Read the images as a new root would, ignoring the choices and the split that this root has recorded.

    Returns:
        A report with the counts `found`, `used`, `train` and `held_out`, the number of images for each of the `labels`,
        and the `skipped` files with their reasons.

    Raises:
        SettingsError: The source is missing or can be read in several ways, or `out` may not be written.
        WganError: The source is damaged, or holds no image that can be read.

    Example:
        report = pipeline.inspect(pipeline.load_settings(), "sheet.png")
        for file in report.skipped:
            print(file.path, file.reason)
    """
    suffix = Path(out).suffix.lower() if out is not None else None
    if suffix not in (None, ".npz", ".png"):
        raise SettingsError(f"--out is {out}: name a .npz or a .png file.")
    target = None if out is None else outputs.file(out, settings)
    state = RootState.read(settings)
    layout = choosing.for_next_run(state, settings, afresh=as_new)
    reading, settings = choosing.reading_lines(layout, settings), choosing.apply(layout, settings)
    root, data = state.root, settings.data
    entries = collection.list_files(settings, read_only=True)
    split_history, classes = (None, None) if as_new else collection.foreseen(state, settings, entries)

    def read(use_roots_cache: bool) -> IngestReport:
        with tempfile.TemporaryDirectory() as cache:
            if use_roots_cache:
                pixel_cache.borrow(root.cache, cache, data)
            found = gathering.gather(entries, data, cache, split_history, keep_pixels=target is not None)
            fitting.require(found.readable, data, classes)
            if target:
                with files.writing(target, Readers.of(entry.path for entry in entries).file_mode(target)) as stream:
                    (_write_npz if suffix == ".npz" else _write_sheet)(stream, found, data.shape)
        return found.ingest_report.model_copy(update={"reading": tuple(reading)})

    try:
        return read(use_roots_cache=True)
    except (packs.DamagedPackError, OSError):  # The cache may also be someone else's, or a run may be pruning it.
        return read(use_roots_cache=False)


def _write_sheet(stream: IO[bytes], found: Manifest, shape: Shape) -> None:
    """With classes, each has a row beside its name."""
    by_class = defaultdict(list)
    for row in found.used:
        by_class[row.label].append(row)
    if len(by_class) == 1:
        stream.write(bitmaps.png(bitmaps.sheet(packs.read_pixels(found.folder, found.used[:SHEET_IMAGES], shape))))
        return
    shown = sorted(by_class)[:SHEET_CLASSES]
    if len(by_class) > SHEET_CLASSES:
        events.note(f"The sheet shows the first {SHEET_CLASSES} of {len(by_class):,} classes.")
    cells = np.full((len(shown), ROW_IMAGES, *shape.dims), 255, np.uint8)
    for place, label in enumerate(shown):
        rows = by_class[label][:ROW_IMAGES]
        cells[place, : len(rows)] = packs.read_pixels(found.folder, rows, shape)
    captions = [f"{label or 'No label'} ({len(by_class[label]):,})" for label in shown]
    stream.write(bitmaps.png(image_file.captioned(cells.reshape(-1, *shape.dims), captions)))


def _write_npz(stream: IO[bytes], found: Manifest, shape: Shape) -> None:
    rows = sorted(found.used, key=lambda row: _natural(row.path))
    columns: dict[str, list[str]] = {
        "paths": [row.path for row in rows],
        "labels": [row.label for row in rows],
        "splits": [row.side for row in rows],
    }
    block = max(1, BLOCK_BYTES // math.prod(shape.dims))
    # As np.savez writes it, but without all the pixels in memory.
    with zipfile.ZipFile(stream, "w") as archive:
        with archive.open("images.npy", "w", force_zip64=True) as member:
            parts = (rows[start : start + block] for start in range(0, len(rows), block))
            batches = (packs.read_pixels(found.folder, part, shape) for part in parts)
            image_file.write_array(member, batches, (len(rows), *shape.dims), "|u1")
        for name, values in columns.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values)


def _natural(path: str) -> tuple[str, int]:
    """A sort key: by path, and within an array or a table by row number."""
    row = re.fullmatch(r"(.*)(?:\[(\d+)\]|(?: line |#)(\d+))", path, re.DOTALL)
    return (row[1], int(row[2] or row[3])) if row else (path, 0)

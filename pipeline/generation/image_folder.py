"""Adds generated images to a folder as PNG files, and never replaces a file that is there."""

import contextlib
import io
import itertools
import os
import posixpath
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from PIL import Image

from wgan.pipeline import outputs
from wgan.pipeline.generation import data_card, labelled_folder
from wgan.pipeline.generation.labelled_folder import Row
from wgan.runtime import events, files
from wgan.runtime.errors import SettingsError
from wgan.trainer import sheets, transparency

Draw = Callable[[Sequence[Row]], Iterable[np.ndarray]]  # Gives the image of each row, in their order.


def write(folder: str, wanted: Sequence[Row], draw: Draw, card: str | None) -> None:
    """Writes the images that are missing. If another file has the name of one, nothing at all is written.

    `card` describes the images of a labelled folder, which also gets a table. It is None for a plain folder.
    """
    labelled = card is not None
    with files.sole_writer(folder, events.note):
        if not labelled and (table := labelled_folder.other_table(folder)):
            raise SettingsError(
                f"{table} would have no rows for these images: name another folder, or use --per-class."
            )
        earlier = labelled_folder.read_rows(folder) if labelled else []
        present = _present(folder, (row.file_name for row in (*earlier, *wanted)))
        found = [row for row in wanted if row.file_name in present]
        for row, image in zip(found, draw(found), strict=True):
            if not _shows(path := files.join(folder, row.file_name), image):
                raise outputs.in_the_way(path)
        missing = [row for row in wanted if row.file_name not in present]
        if card is None:
            for row, image in zip(missing, draw(missing), strict=True):
                files.write(files.join(folder, row.file_name), sheets.png(image))
            return
        rows: dict[str, Row] = {}
        for row in itertools.chain((row for row in earlier if row.file_name in present), found):
            rows.setdefault(row.file_name, row)
        with labelled_folder.adding(folder, list(rows.values()), missing) as add:
            for row, image in zip(missing, draw(missing), strict=True):
                add(row, sheets.png(image))
        data_card.add(folder, card)


def _present(folder: str, names: Iterable[str]) -> set[str]:
    """Returns the names that are taken. It lists their folders, since in a bucket each look takes a request."""
    names = set(names)
    if not files.is_remote(folder):
        return {name for name in names if os.path.lexists(files.join(folder, name))}
    parents = set(map(posixpath.dirname, names))
    return names & {files.join(parent, name) for parent in parents for name in files.names(files.join(folder, parent))}


def _shows(path: str, image: np.ndarray) -> bool:
    """Whether a file is this image already. A seed's image may differ by one level from batch to batch."""
    with contextlib.suppress(OSError, ValueError), Image.open(io.BytesIO(files.read(path)), formats=["PNG"]) as file:
        if file.size == (image.shape[1], image.shape[0]):
            stored = np.atleast_3d(np.asarray(file, int))
            return stored.shape == image.shape and transparency.levels_apart(stored, image) <= 1
    return False

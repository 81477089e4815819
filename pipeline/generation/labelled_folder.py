"""A folder of LABEL/SEED.png with a metadata.csv, as Hugging Face's `imagefolder` loader reads it."""

import csv
import hashlib
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from wgan.components.example_gen.sources import names
from wgan.schemas.support import files
from wgan.schemas.support.errors import SettingsError
from wgan.trainer import sheets

METADATA_FILE = "metadata.csv"
COLUMNS = ["file_name", "label", "seed", "version"]
_PLAIN = re.compile(r"[^\W_]([\w .,'&()-]{0,48}[\w)])?")
# Hugging Face takes a folder with one of these words for a split, and then reads nothing else.
_SPLIT = re.compile(r"(?<![a-z])(train(ing)?|val(id(ation)?)?|dev|test(ing)?|eval(uation)?)(?![a-z])", re.IGNORECASE)
_RESERVED = re.compile(r"(metadata|readme)\..*|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def file_name(seed: int) -> str:
    return f"{seed:08d}.png"


def folder_names(classes: Sequence[str]) -> dict[str, str]:
    """Returns each label's folder: the label itself, if it is safe as a name, or else its letters and a hash."""
    alike = Counter(label.casefold() for label in classes)  # Some disks ignore case.

    def name(label: str) -> str:
        is_special = _SPLIT.search(label) or _RESERVED.fullmatch(label) or names.is_clutter(label)
        if _PLAIN.fullmatch(label) and not is_special and alike[label.casefold()] == 1:
            return label
        letters = "".join(re.findall(r"[a-zA-Z]", label))[:40] or "label"
        return f"{letters}+{hashlib.sha256(label.encode()).hexdigest()[:12]}"

    return {label: name(label) for label in classes}


def write(
    target: str, batches: Iterable[tuple[str, np.ndarray, np.ndarray]], classes: Sequence[str], version: int | None
) -> None:
    """Writes batches of (label, seeds, images). The rows of files from an earlier call are kept."""
    folders, path = folder_names(classes), files.join(target, METADATA_FILE)
    rows = _earlier_rows(path, target)
    try:
        for label, seeds, images in batches:
            for seed, image in zip(seeds.tolist(), images, strict=True):
                name = f"{folders[label]}/{file_name(seed)}"
                files.write(files.join(target, name), sheets.png(image))
                rows[name] = (label, seed, version)
    finally:  # After an interrupt too, the table describes the files that are there.
        if rows:
            text = io.StringIO()
            table = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
            table.writerows([COLUMNS, *((name, *row) for name, row in rows.items())])
            files.write(path, text.getvalue().encode())


def _earlier_rows(path: str, target: str) -> dict[str, tuple[object, ...]]:
    if not files.exists(path):
        return {}
    try:
        header, *rows = csv.reader(io.StringIO(files.read(path).decode("utf-8-sig"), newline=""))
    except (ValueError, csv.Error):
        header, rows = [], []
    if header != COLUMNS:
        raise SettingsError(f"{path} is not a table that wgan wrote, and would be replaced: name another folder.")
    kept = (row for row in rows if len(row) == len(COLUMNS) and files.exists(files.join(target, row[0])))
    return {name: (label, *(int(cell) if cell.isdecimal() else cell for cell in rest)) for name, label, *rest in kept}

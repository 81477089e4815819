"""Adds generated images to a folder as PNG files, and never replaces a file that is there.

A labelled folder holds LABEL/SEED.png, a table and a data card, as Hugging Face's `imagefolder` loader reads them. The
table is JSON Lines, in which a label is exact for every reader. A spreadsheet would run a CSV's =1+1.
"""

import contextlib
import hashlib
import io
import json
import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from wgan.components.images import names
from wgan.components.store import model_card
from wgan.pipeline import outputs
from wgan.pipeline.generation.screening import Screened
from wgan.runtime import events, files
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.runs import Card
from wgan.trainer import bitmaps

METADATA_FILE = "metadata.jsonl"
TABLES = (METADATA_FILE, "metadata.csv", "metadata.parquet")  # Hugging Face's loader takes only one of them.
_PLAIN = re.compile(r"[^\W_]([\w .,'&()-]{0,48}[\w)])?")
# Hugging Face takes a folder with one of these words for a split, and then reads nothing else.
_SPLIT = re.compile(r"(?<![a-z])(train(ing)?|val(id(ation)?)?|dev|test(ing)?|eval(uation)?)(?![a-z])", re.IGNORECASE)
_RESERVED = re.compile(r"(metadata|readme)\..*|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)

DATA_CARD_FILE = "README.md"
_CARD_HEADING = "# Generated images"
_CARD_OPENING = f"""{_CARD_HEADING}

A Wasserstein GAN made these images, with wgan-pipeline. None of them is a photograph or a record of anything real.
`metadata.jsonl` gives each file's label, seed and model version. A label is the class that the model was asked for, and
no person has checked it.

## Limits

- The images repeat the biases of the model's training images, and have less variety.
- Test whatever is trained on them against real images.
- The test for copies compares whole images, shrunk to 32 pixels a side. It does not find a copied face, logo or text
  within an image, and it is no proof of privacy.
- The terms under which the training images may be used can also bind these.
"""


class Row(NamedTuple):
    file_name: str
    label: str
    seed: int
    version: int | None

    def line(self) -> bytes:
        return json.dumps(self._asdict()).encode() + b"\n"


Draw = Callable[[Sequence[Row]], Iterable[np.ndarray]]  # Gives the image of each row, in their order.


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


def card_section(card: Card | None, screened: Screened, truncation: float) -> str:
    """Describes the images of one call, for whoever is handed them. It holds no path and no real image."""
    groups = screened.groups
    seeds = [int(each[end]) for each in groups.values() for end in (0, -1)]
    source = f"version {card.version}" if card else "a model that was not pushed"
    labels = [model_card.literal(label) for label in list(groups)[: model_card.MAX_CLASSES]]
    if len(groups) > len(labels):
        labels.append("and more")
    lines = [
        f"{screened.images // len(groups):,} images of each class: {', '.join(labels)}.",
        f"Their seeds lie between {min(seeds)} and {max(seeds)}, and their truncation is {truncation:g}.",
        screened.sentence(),
        *(model_card.in_brief(card) if card else []),
    ]
    return f"\n## {screened.images:,} images from {source}\n\n" + "".join(f"- {line}\n" for line in lines)


def write(folder: str, wanted: Sequence[Row], draw: Draw, section: str | None) -> None:
    """Writes the images that are missing. If another file has the name of one, nothing at all is written.

    `section` is for the data card of a labelled folder, which also gets a table. It is None for a plain folder.
    """
    with files.sole_writer(folder, events.note):
        earlier = _earlier_rows(folder, labelled=section is not None)
        present = _present(folder, {row.file_name for row in (*earlier, *wanted)})
        found = [row for row in wanted if row.file_name in present]
        for row, image in zip(found, draw(found), strict=True):
            if not _shows(path := files.join(folder, row.file_name), image):
                raise outputs.in_the_way(path)
        missing = [row for row in wanted if row.file_name not in present]
        new = ((row, bitmaps.png(image)) for row, image in zip(missing, draw(missing), strict=True))
        if section is None:
            for row, content in new:
                files.write(files.join(folder, row.file_name), content)
            return
        rows: dict[str, Row] = {}
        for row in (*earlier, *found):
            if row.file_name in present:
                rows.setdefault(row.file_name, row)
        _write_with_rows(folder, list(rows.values()), missing, new)
        _add_to_card(folder, section)


def _earlier_rows(folder: str, labelled: bool) -> list[Row]:
    """Returns the rows that earlier calls wrote. Raises if the folder has a table that this call cannot add to."""
    own = files.join(folder, METADATA_FILE)
    tables = [path for name in TABLES if files.exists(path := files.join(folder, name))]
    if not tables:
        return []
    if not labelled:
        raise SettingsError(
            f"{tables[0]} would have no rows for these images: name another folder, or use --per-class."
        )
    refusal = "is not a table that this command writes, and a folder can have only one: name another folder."
    if others := [path for path in tables if path != own]:
        raise SettingsError(f"{others[0]} {refusal}")
    try:
        rows = [Row(**json.loads(line)) for line in files.read(own).decode("utf-8-sig").split("\n") if line.strip()]
    except (ValueError, TypeError, RecursionError) as error:
        raise SettingsError(f"{own} {refusal}") from error
    if not all(isinstance(row.file_name, str) for row in rows):
        raise SettingsError(f"{own} {refusal}")
    return rows


def _present(folder: str, wanted: set[str]) -> set[str]:
    """Returns the names that are taken. It lists their folders, since in a bucket each look takes a request."""
    if not files.is_remote(folder):
        return {name for name in wanted if os.path.lexists(files.join(folder, name))}
    parents = set(map(posixpath.dirname, wanted))
    return wanted & {files.join(parent, name) for parent in parents for name in files.names(files.join(folder, parent))}


def _shows(path: str, image: np.ndarray) -> bool:
    """Whether a file is this image already. A seed's image may differ by one level from batch to batch."""
    with contextlib.suppress(OSError, ValueError), Image.open(io.BytesIO(files.read(path)), formats=["PNG"]) as file:
        if file.size == (image.shape[1], image.shape[0]):
            stored = np.atleast_3d(np.asarray(file, int))
            return stored.shape == image.shape and bitmaps.levels_apart(stored, image) <= 1
    return False


def _write_with_rows(folder: str, rows: list[Row], planned: list[Row], new: Iterator[tuple[Row, bytes]]) -> None:
    """Writes the `planned` images, whose files come from `new`. `rows` are those of the images that are there.

    A row is stored before its image appears, so that even after a kill no image is without its label.
    """
    path, is_local = files.join(folder, METADATA_FILE), not files.is_remote(folder)

    def store(table: list[Row]) -> None:
        if table:
            files.write(path, b"".join(row.line() for row in table))
        else:
            files.remove(path)

    store(rows if is_local else rows + planned)  # An object in a bucket cannot be added to.
    done = 0
    try:
        for row, content in new:
            with files.writing(files.join(folder, row.file_name)) as image:
                image.write(content)
                if is_local:
                    image.flush()
                    os.fsync(image.fileno())  # The slow part comes first, so that the image follows its row at once.
                    with open(path, "ab") as table:
                        table.write(row.line())
            done += 1
    finally:
        if done < len(planned):
            if files.exists(files.join(folder, planned[done].file_name)):  # It appeared just before the stop.
                done += 1
            store(rows + planned[:done])


def _add_to_card(folder: str, section: str) -> None:
    """Adds a section to the folder's card. Nothing that is there is lost, so the user may edit the card."""
    path = files.join(folder, DATA_CARD_FILE)
    present = files.read(path) if files.exists(path) else _CARD_OPENING.encode()
    if _CARD_HEADING.encode() not in present:
        events.warn(f"No data card was written, because {path} is another file: move it, and run this again.")
    elif section.encode() not in present:
        files.write(path, present + section.encode())

"""The names and the table of a folder of LABEL/SEED.png, as Hugging Face's `imagefolder` loader reads it.

The table is JSON Lines, in which a label is exact for every reader. A spreadsheet would run a CSV's =1+1.
"""

import contextlib
import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from wgan.components.images import names
from wgan.runtime import files
from wgan.runtime.errors import SettingsError

METADATA_FILE = "metadata.jsonl"
TABLES = (METADATA_FILE, "metadata.csv", "metadata.parquet")  # Hugging Face's loader takes only one of them.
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


class Row(NamedTuple):
    file_name: str
    label: str
    seed: int
    version: int | None

    def line(self) -> bytes:
        return json.dumps(self._asdict()).encode() + b"\n"


def other_table(folder: str, besides: str = "") -> str | None:
    paths = (files.join(folder, name) for name in TABLES if name != besides)
    return next(filter(files.exists, paths), None)


def read_rows(folder: str) -> list[Row]:
    """Returns the rows that earlier calls wrote. Raises if the folder has a table of any other kind."""
    path = files.join(folder, METADATA_FILE)
    refusal = "is not a table that this command writes, and a folder can have only one: name another folder."
    if other := other_table(folder, besides=METADATA_FILE):
        raise SettingsError(f"{other} {refusal}")
    try:
        lines = files.read(path).decode("utf-8-sig").split("\n") if files.exists(path) else []
        rows = [Row(**json.loads(line)) for line in lines if line.strip()]
    except (ValueError, TypeError, RecursionError) as error:
        raise SettingsError(f"{path} {refusal}") from error
    if not all(isinstance(row.file_name, str) for row in rows):
        raise SettingsError(f"{path} {refusal}")
    return rows


@contextlib.contextmanager
def adding(folder: str, rows: Sequence[Row], planned: Sequence[Row]) -> Iterator[Callable[[Row, bytes], None]]:
    """Yields a function that writes one of the `planned` images. `rows` are those of the images that are there.

    A row is stored before its image appears, so that even after a kill no image is without its label.
    """
    path, is_local, written = files.join(folder, METADATA_FILE), not files.is_remote(folder), list(rows)

    def store(table: Sequence[Row]) -> None:
        if table:
            files.write(path, b"".join(row.line() for row in table))
        else:
            files.remove(path)

    def add(row: Row, content: bytes) -> None:
        with files.writing(files.join(folder, row.file_name)) as image:
            image.write(content)
            if is_local:
                image.flush()
                os.fsync(image.fileno())  # The slow part comes first, so that the image follows its row at once.
                with open(path, "ab") as table:
                    table.write(row.line())
        written.append(row)

    store(rows if is_local else [*rows, *planned])  # An object in a bucket cannot be added to.
    try:
        yield add
    finally:
        if len(written) < len(rows) + len(planned):
            stopped_at = planned[len(written) - len(rows)]
            store([*written, stopped_at] if files.exists(files.join(folder, stopped_at.file_name)) else written)

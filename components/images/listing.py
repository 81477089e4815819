"""Lists and fingerprints a collection's files without decoding any."""

import gzip
import hashlib
import json
import os
import posixpath
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wgan.components.images import names, samples, storage
from wgan.components.images.hashing import Hasher
from wgan.components.images.readers import kinds, path_table
from wgan.components.images.readers.base import Source
from wgan.schemas import files
from wgan.schemas.errors import SettingsError, WganError, describe
from wgan.schemas.settings import DataSettings


class Entry(NamedTuple):
    path: str
    source: str  # As the settings give it.
    label: str = ""
    size: int = 0
    digest: str = ""  # Of the content.
    stamp: str = ""
    named: bool = False  # Whether it is the source itself.
    held_out: bool = False  # Whether it comes from the data.holdout source.
    labels_path: str = ""
    labels_digest: str = ""
    problem: str = ""  # Why it cannot be read at all.

    @property
    def key(self) -> str:
        """Entries with the same key decode to the same records."""
        return f"{self.digest}:{self.labels_digest}:{self.named:d}{names.claims_picture(self.path):d}"


def list_collection(
    settings: DataSettings, hashes_path: str | None = None, leave_out: Sequence[str] = ()
) -> list[Entry]:
    """`hashes_path` remembers hashes between runs. `leave_out` is our own folders, which may lie inside a source."""
    hasher = Hasher(hashes_path)
    entries: list[Entry] = []
    for held_out, sources in ((False, settings.source), (True, settings.holdout_sources)):
        for source in sources:
            others = [*leave_out, *(() if held_out else settings.holdout_sources)]
            try:
                found = _list_source(source, settings, hasher, frozenset(map(storage.real_path, others)))
            except (OSError, *kinds.DAMAGE) as error:
                raise WganError(f"Cannot read {source} ({describe(error)}).") from error
            if not found:
                raise SettingsError(f"{source} holds no files: check that the path is right and its disk is mounted.")
            # In [cats/, dogs/], each folder is a class.
            is_class = len(sources) > 1 and found[0].path.startswith(f"{source}/")
            default = names.tidy_label(posixpath.basename(source)) if is_class else ""
            entries += [entry._replace(label=entry.label or default, held_out=held_out) for entry in found]
    hasher.save()
    return entries


def fingerprint(entries: Iterable[Entry], settings: DataSettings) -> str:
    """Changes with anything that changes the examples. A file's name counts only through its label and group."""
    lines = sorted(
        ascii((entry.key, entry.held_out, settings.conditional and entry.label, settings.group and entry.path))
        for entry in entries
    )
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:32]


def write(entries: Iterable[Entry], path: str) -> None:
    with files.writing(path) as stream, gzip.open(stream, "wt", compresslevel=1) as lines:
        lines.writelines(json.dumps(entry) + "\n" for entry in entries)


def read(path: str) -> list[Entry]:
    return [Entry(*json.loads(line)) for line in gzip.decompress(files.read(path)).splitlines()]


def _list_source(source: str, settings: DataSettings, hasher: Hasher, leave_out: frozenset[str]) -> list[Entry]:
    path = samples.locate(source)
    if (itself := storage.stat_file(path)) is not None:
        with kinds.opened(path) as (stream, head):
            listed = path_table.read(Source(path, stream, settings)) if kinds.is_table(head) else None
        if listed is None:
            return [entry._replace(named=True) for entry in _entries(source, [(itself, "")], hasher)]
        return _entries(source, [(_listed_file(path, row), row.label or "") for row in listed], hasher)
    if not files.is_remote(path) and not os.path.isdir(path):
        raise SettingsError(f"{source} does not exist: check the path, and that its disk is mounted.")
    found = storage.walk(path, leave_out)
    return _entries(source, [(file, names.folder_label(file.path[len(path) :].lstrip("/"))) for file in found], hasher)


def _listed_file(table: str, row: path_table.Listed) -> storage.Found:
    found = storage.stat_file(row.path) if row.path else None
    return found or storage.Found(
        row.path or f"{table} line {row.line}", problem=f"listed on line {row.line}, but missing"
    )


def _entries(source: str, labelled: list[tuple[storage.Found, str]], hasher: Hasher) -> list[Entry]:
    entries = []
    for (file, label), (digest, problem) in zip(labelled, hasher.all([file for file, _ in labelled]), strict=True):
        entry = Entry(file.path, source, label, file.size, digest, file.stamp, problem=problem)
        if (beside := _labels_beside(file.path)) is not None:
            entry = entry._replace(labels_path=beside.path, labels_digest=hasher.one(beside)[0])
        entries.append(entry)
    return entries


def _labels_beside(path: str) -> storage.Found | None:
    folder, name = posixpath.split(path)
    guesses = [] if names.claims_picture(name) else names.label_names(name)
    return next(filter(None, (storage.stat_file(posixpath.join(folder, guess)) for guess in guesses)), None)

"""Lists and fingerprints a collection's files without decoding any."""

import gzip
import hashlib
import json
import posixpath
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

from wgan.components.example_gen.readers import kinds, path_table
from wgan.components.example_gen.readers.base import Source
from wgan.components.example_gen.sources import builtin_datasets, names
from wgan.components.example_gen.sources.hashing import Hasher
from wgan.schemas.settings.sections import DataSettings
from wgan.schemas.support import files
from wgan.schemas.support.errors import SettingsError, WganError, describe

LookUp = Callable[[str], files.FileInfo | None]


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
    """Lists and hashes every source, except the folders in `leave_out`. `hashes_path` keeps hashes between runs."""
    hasher = Hasher(hashes_path)
    entries: list[Entry] = []
    for held_out, sources in ((False, settings.source), (True, settings.holdout_sources)):
        for source in sources:
            others = [*leave_out, *(() if held_out else settings.holdout_sources)]
            found = _list_source(source, settings, hasher, others)
            if not found:
                raise SettingsError(f"{source} holds no files: check that the path is right and its disk is mounted.")
            # In [cats/, dogs/], each folder is a class.
            is_class = len(sources) > 1 and found[0].path.startswith(f"{source}/")
            default = names.tidy_label(posixpath.basename(source)) if is_class else ""
            entries += [entry._replace(label=entry.label or default, held_out=held_out) for entry in found]
    hasher.save()
    return entries


def fingerprint(entries: Iterable[Entry], settings: DataSettings) -> str:
    """Hashes all that decides the examples. A file's name counts only through its label and group."""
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


def first_files(source: str, settings: DataSettings, leave_out: Sequence[str], count: int) -> list[Entry]:
    """Returns the first files of a source, without hashes."""
    return _list_source(source, settings, None, leave_out, count)


def _list_source(
    source: str, settings: DataSettings, hasher: Hasher | None, leave_out: Sequence[str], most: int | None = None
) -> list[Entry]:
    try:
        path = builtin_datasets.locate(source)
        if (itself := files.stat_file(path)) is None:
            files.require_source(path)
            found = {file.path: file for file in islice(files.scan(path, names.is_clutter, leave_out), most)}
            labels = (sys.intern(names.folder_label(name[len(path) :].lstrip("/"))) for name in found)
            return _entries(source, list(zip(found.values(), labels, strict=True)), hasher, found.get)
        with kinds.opened(path) as (stream, head):
            listed = path_table.read(Source(path, stream, settings)) if kinds.is_table(head) else None
        if listed is None:
            return [entry._replace(named=True) for entry in _entries(source, [(itself, "")], hasher, files.stat_file)]
        with ThreadPoolExecutor(16) as pool:  # In a bucket, each file takes a request.
            labelled = list(pool.map(lambda row: (_listed_file(path, row), row.label or ""), islice(listed, most)))
        return _entries(source, labelled, hasher, files.stat_file)
    except (OSError, *kinds.DAMAGE) as error:
        raise WganError(f"Cannot read {source} ({describe(error)}).") from error


def _listed_file(table: str, row: path_table.ListedFile) -> files.FileInfo:
    found = files.stat_file(row.path) if row.path else None
    problem = f"listed on line {row.line}, but missing"
    return found or files.FileInfo(row.path or f"{table} line {row.line}", problem=problem)


def _entries(
    source: str, labelled: list[tuple[files.FileInfo, str]], hasher: Hasher | None, look_up: LookUp
) -> list[Entry]:
    entries, found = [], [file for file, _ in labelled]
    digests = hasher.all(found) if hasher else (("", file.problem) for file in found)
    for (file, label), (digest, problem) in zip(labelled, digests, strict=True):
        entry = Entry(file.path, source, label, file.size, digest, file.stamp, problem=problem)
        if (beside := _labels_beside(file.path, look_up)) is not None:
            entry = entry._replace(labels_path=beside.path, labels_digest=hasher.one(beside)[0] if hasher else "")
        entries.append(entry)
    return entries


def _labels_beside(path: str, look_up: LookUp) -> files.FileInfo | None:
    folder, name = posixpath.split(path)
    guesses = [] if names.claims_picture(name) else names.label_names(name)
    return next(filter(None, (look_up(posixpath.join(folder, guess)) for guess in guesses)), None)

"""Lists and fingerprints a collection's files, and decodes no picture. A run with nothing to do does only this."""

import contextlib
import gzip
import hashlib
import itertools
import json
import posixpath
import re
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, TYPE_CHECKING, NamedTuple

from wgan.components.images import builtin_datasets, names, split_names
from wgan.components.images.formats import signatures
from wgan.runtime import files
from wgan.runtime.errors import SettingsError, WganError, describe
from wgan.runtime.text import excerpt
from wgan.runtime.values import digest
from wgan.schemas.settings.sections import DataSettings

if TYPE_CHECKING:
    from wgan.components.images.objects import Found

LEFT_OUT = "data.include or data.exclude leaves it out"
# A file system's clock is coarse: a file this fresh could change again and keep its stamp.
SETTLING_SECONDS = 2
LookUp = Callable[[str], files.FileInfo | None]


class Entry(NamedTuple):
    """One listed file. Runs store these fields by position, so a new one goes last and has a default."""

    path: str
    source: str  # As the settings give it.
    label: str = ""  # From the list that names it.
    size: int = 0
    digest: str = ""  # Of the content.
    stamp: str = ""
    named: bool = False  # Whether it is the source itself.
    held_out: bool = False  # Whether it comes from the data.holdout source.
    labels_path: str = ""
    labels_digest: str = ""
    problem: str = ""  # Why it cannot be read at all.
    below: str = ""  # Its path from the source, or from the list that names it.
    inside: str = ""  # For an archive, the folder inside it that the source names, such as "/train".
    labels_from: str = ""  # The list's column of labels.
    unused: str = ""  # Why the list gave no labels, or which boxes have no picture. Only one entry has this.
    by_id: bool = False  # Whether a list names it with no suffix.
    outside: bool = False  # Whether it is an index above the source.
    top: str = ""  # With several sources, the folders that tell this source from the others. They may be classes.
    split: str = ""  # `split` and `group` come from the list that names the file.
    group: str = ""
    spare: str = ""  # The list's only other column, if it was not taken for the labels. Only its first entry has this.
    objects: str = ""  # The boxes of its pictures, as JSON, if the settings need them.

    @property
    def parts(self) -> names.Parts:
        return tuple(filter(None, self.below.split("/")))

    @property
    def key(self) -> str:
        """The cache key. Entries with the same key decode to the same records, so it includes the kind of file name."""
        name = posixpath.basename(self.path).lower()
        kind = name if name in names.INDEXES else names.suffix(name)
        if names.claims_image(name):
            kind = "picture"  # Stored fingerprints and cached results hold this word.
        return f"{self.digest}:{self.labels_digest}:{self.named:d}{kind}{self.objects and digest(self.objects)}"

    def takes(self, name: str, settings: DataSettings) -> bool:
        """Whether its record of that name belongs to the source, and not to another folder of the archive."""
        if not name.startswith("/"):
            return True
        held_out = () if self.held_out else settings.holdout_sources
        elsewhere = (f"{source}/" for source in held_out if source.startswith(f"{self.path}/"))
        return name.startswith(f"{self.inside}/") and not (self.path + name).startswith(tuple(elsewhere))


class Hasher:
    """Hashes a file again only when its stamp has changed."""

    def __init__(self, path: str | None) -> None:
        self._path = path
        self._known: dict[str, str] = {}
        self._seen: dict[str, str] = {}
        self._settled_before = time.time_ns() - SETTLING_SECONDS * 10**9
        with contextlib.suppress(OSError, ValueError, TypeError, EOFError, zlib.error):  # It is a cache.
            if path and files.exists(path):
                self._known = dict(json.loads(gzip.decompress(files.read(path))))

    def all(self, found: list[files.FileInfo]) -> Iterator[tuple[str, str]]:
        chunks = (found[start : start + 64] for start in range(0, len(found), 64))
        with ThreadPoolExecutor() as pool:
            for results in pool.map(lambda chunk: [self.one(file) for file in chunk], chunks):
                yield from results

    def one(self, file: files.FileInfo) -> tuple[str, str]:
        """Returns the file's digest, and why it cannot be read if it cannot."""
        if file.problem or file.stamp_is_checksum:
            return file.stamp, file.problem
        key = f"{file.stamp}:{file.path}"
        try:
            found = self._known.get(key) or files.sha256(file.path)
        except OSError as error:
            return "", f"it cannot be opened ({error.strerror})"
        if file.changed_ns < self._settled_before:
            self._seen[key] = found
        return found, ""

    def remembered(self, key: str, compute: Callable[[], str]) -> str:
        """Returns what an earlier listing computed under this key, or else computes it."""
        self._seen[key] = self._known.get(key) or compute()
        return self._seen[key]

    def save(self) -> None:
        if self._path and self._seen != self._known:
            files.write(self._path, gzip.compress(json.dumps(self._seen).encode(), 1))


def list_collection(
    settings: DataSettings, hashes_path: str | None = None, leave_out: Sequence[str] = (), *, save: bool = True
) -> list[Entry]:
    """Lists and hashes every source, except the folders in `leave_out`.

    `hashes_path` keeps hashes between runs. Without `save`, it is only read.
    """
    hasher = Hasher(hashes_path)
    entries = _list_sources(settings, hasher, leave_out)
    if save:
        hasher.save()
    return entries


def list_names(settings: DataSettings, leave_out: Sequence[str]) -> list[Entry]:
    """Lists without hashes."""
    return _list_sources(settings, None, leave_out)


def _list_sources(settings: DataSettings, hasher: Hasher | None, leave_out: Sequence[str]) -> list[Entry]:
    entries: list[Entry] = []
    for side, sources in ((False, settings.source), (True, settings.holdout_sources)):
        for source in sources:
            others = [*leave_out, *(() if side else settings.holdout_sources)]
            found = _list_source(source, settings, hasher, others)
            if not found:
                raise SettingsError(f"{source} holds no files: check that the path is right and its disk is mounted.")
            # In [cats/, dogs/], each folder is a class.
            is_folder = len(sources) > 1 and (found[0].inside or found[0].path.startswith(f"{source}/"))
            levels = zip(*(posixpath.dirname(each).split("/") for each in sources), strict=False)
            shared = sum(1 for _ in itertools.takewhile(lambda level: len(set(level)) == 1, levels))
            top = "".join(f"{name}/" for name in source.split("/")[shared:] if is_folder)
            entries += [entry._replace(top=top, held_out=side) for entry in found]
    return _with_objects(entries, settings, hasher) if settings.needs_boxes else entries


def find_objects(entries: Sequence[Entry], settings: DataSettings, hasher: Hasher | None = None) -> "Found":
    from wgan.components.images import objects  # It imports numpy, which no other listing needs.

    # Several sources may lead into one archive.
    readable = {entry.path: entry for entry in entries if entry.problem in ("", LEFT_OUT)}.values()
    listed = [objects.File(each.path, each.parts, each.digest, _is_left_out(each.below, settings)) for each in readable]
    return objects.find(listed, settings, hasher.remembered if hasher else None)


def _with_objects(entries: list[Entry], settings: DataSettings, hasher: Hasher | None) -> list[Entry]:
    """Gives each file the boxes of its pictures, and leaves the masks out."""
    found = find_objects(entries, settings, hasher)
    if not found.kinds and (settings.regions == "objects" or settings.conditional):
        unpaired = f" No picture was found for {found.unpaired[0]}." if found.unpaired else ""
        raise SettingsError(
            f"No picture in {settings.source[0]} has an object marked in it.{unpaired} data.source must hold both the "
            "pictures and their boxes, in COCO's, YOLO's or Pascal VOC's format, or masks that data.masks names."
        )
    remarks = [f"{len(found.unpaired):,} sets of boxes have no picture, such as {each}" for each in found.unpaired[:1]]
    with_objects = []
    for entry in entries:
        if boxes := found.by_file.get(entry.path):
            entry = entry._replace(objects=json.dumps(boxes), unused=remarks.pop() if remarks else entry.unused)
        with_objects.append(entry._replace(problem=LEFT_OUT) if names.is_mask(entry.parts, settings) else entry)
    return with_objects


def fingerprint(entries: Sequence[Entry], settings: DataSettings) -> str:
    """Hashes all that decides the examples. A file's name counts only through its label, its side and its group."""
    indexed = any(names.is_index(entry.path) for entry in entries)

    def name(entry: Entry) -> tuple[object, ...]:
        place = entry.below if indexed or not names.claims_image(entry.path) else posixpath.dirname(entry.below)
        return (
            settings.conditional and (entry.label, entry.top + place),
            settings.test_split and (entry.split, place, names.matches(entry.parts, settings.test_split)),
            ((settings.group or settings.label_pattern) and entry.path)
            or (settings.group_column and (entry.group, place)),
        )

    lines = sorted(
        ascii((each.key, each.inside, each.held_out, name(each))) for each in entries if each.problem != LEFT_OUT
    )
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:32]


def were_withdrawn(first: Sequence[Entry], second: Sequence[Entry], now: Sequence[Entry]) -> bool:
    """Whether files that were new in the second listing have been removed or changed since.

    An archive, array or index changes whenever images are added, so one that has grown does not count.
    """

    def identity(entry: Entry) -> tuple[str, ...]:
        return entry.top + entry.below, entry.key, entry.label

    not_withdrawn = set(map(identity, (*first, *now)))
    sizes = {entry.path: entry.size for entry in now if not names.claims_image(entry.path)}
    return any(identity(entry) not in not_withdrawn and sizes.get(entry.path, 0) <= entry.size for entry in second)


def write(entries: Iterable[Entry], path: str) -> None:
    with files.writing(path) as stream, gzip.open(stream, "wt", compresslevel=1) as lines:
        lines.writelines(json.dumps(entry) + "\n" for entry in entries)


def read(path: str) -> list[Entry]:
    return [Entry(*json.loads(line)) for line in gzip.decompress(files.read(path)).splitlines()]


def require_source(source: str) -> None:
    if files.is_remote(source) or not _archive_of(source):
        files.require_source(source)


def _archive_of(source: str) -> files.FileInfo | None:
    """Returns the file that a source such as set.zip/train leads into."""
    above = (source[:end] for end, character in enumerate(source) if character == "/")
    # In a bucket, each lookup is a request, so only likely paths are tried. The bucket's own name may have dots.
    likely = (path for path in above if not files.is_remote(source) or re.fullmatch(r"\w+://.+/[^/]+\.\w+", path))
    return next(filter(None, map(files.stat_file, likely)), None)


def _list_source(source: str, settings: DataSettings, hasher: Hasher | None, leave_out: Sequence[str]) -> list[Entry]:
    try:
        path = builtin_datasets.locate(source)
        if itself := files.stat_file(path):
            return _list_file(source, itself, settings, hasher, leave_out)
        if archive := _archive_of(path):
            [entry] = _entries(source, [archive], hasher, files.stat_file)
            return [entry._replace(inside=path[len(archive.path) :])]
        files.require_source(path)
        found = {file.path: file for file in files.scan(path, names.is_clutter, leave_out)}
        entries = _entries_below(path, source, list(found.values()), settings, hasher, found.get)
        above = _entries(source, _indexes_above(path), hasher, found.get) if entries else []
        return entries + [entry._replace(outside=True) for entry in above]
    except signatures.DAMAGE as error:
        raise WganError(f"Cannot read {source} ({excerpt(describe(error), 300)}).") from error


def _indexes_above(folder: str) -> list[files.FileInfo]:
    """Finds index files one or two levels above a folder with a name like images/, train/ or test/."""
    parent, name = posixpath.split(folder)
    if not (split_names.could_be_split(name) or names.is_wrapper(name)):
        return []
    places = [parent, posixpath.dirname(parent)] if names.is_wrapper(posixpath.basename(parent)) else [parent]
    paths = [posixpath.join(place, index) for place in places if place != "gs:" for index in names.INDEXES]
    return list(filter(None, map(files.stat_file, paths)))


def _list_file(
    source: str,
    file: files.FileInfo,
    settings: DataSettings,
    hasher: Hasher | None,
    leave_out: Sequence[str],
) -> list[Entry]:
    """Lists a source that is one file: the file itself, or those that it lists."""
    with signatures.opened(file.path) as (stream, head):
        if signatures.is_table(file.path, head):
            entries = _list_table(source, file.path, stream, settings, hasher, leave_out)
            if entries is not None:
                return entries
    return [entry._replace(named=True) for entry in _entries(source, [file], hasher, files.stat_file)]


def _list_table(
    source: str, path: str, stream: IO[bytes], settings: DataSettings, hasher: Hasher | None, leave_out: Sequence[str]
) -> list[Entry] | None:
    """Returns None if the table is no list of files."""
    from wgan.components.images.formats import base, path_table  # They import numpy, which no other listing needs.

    def look_up(row: path_table.ListedFile) -> files.FileInfo:
        found = files.stat_file(row.path) if row.path else None
        problem = f"listed on line {row.line}, but missing"
        return found or files.FileInfo(row.path or f"{path} line {row.line}", problem=problem)

    if (listed := path_table.read(base.Source(path, stream, settings), leave_out)) is None:
        return None
    with ThreadPoolExecutor(16) as pool:  # In a bucket, each file takes a request.
        found = list(pool.map(look_up, listed.rows))
    entries = _entries_below(posixpath.dirname(path), source, found, settings, hasher, files.stat_file)
    entries = [
        entry._replace(label=label, split=split, group=group, labels_from=listed.labels_from, by_id=listed.by_id)
        for entry, (label, split, group) in zip(entries, (each.row for each in listed.rows), strict=True)
    ]
    spare = listed.spare[0] if len(listed.spare) == 1 else ""
    return [entry._replace(unused=listed.unused, spare=spare) for entry in entries[:1]] + entries[1:]


def _entries_below(
    folder: str, source: str, found: list[files.FileInfo], data: DataSettings, hasher: Hasher | None, look_up: LookUp
) -> list[Entry]:
    """A file that the patterns leave out is never opened. An archive may still hold what data.include asks for."""
    below = [file.path.removeprefix(folder).lstrip("/") for file in found]
    taken = []
    for file, path in zip(found, below, strict=True):
        is_needed_mask = data.regions == "objects" and names.is_mask(tuple(path.split("/")), data)
        is_read = is_needed_mask or not _is_left_out(path, data)
        taken.append(file if is_read else files.FileInfo(file.path, problem=LEFT_OUT))
    return [
        entry._replace(below=path) for entry, path in zip(_entries(source, taken, hasher, look_up), below, strict=True)
    ]


def _is_left_out(below: str, data: DataSettings) -> bool:
    parts = tuple(below.split("/")) if below else ()
    return names.leaves_out(parts, data) if names.claims_image(below) else names.matches(parts, data.exclude)


def _entries(source: str, found: list[files.FileInfo], hasher: Hasher | None, look_up: LookUp) -> list[Entry]:
    entries = []
    digests = hasher.all(found) if hasher else (("", file.problem) for file in found)
    for file, (found_digest, problem) in zip(found, digests, strict=True):
        entry = Entry(file.path, source, "", file.size, found_digest, file.stamp, problem=problem)
        if (beside := _labels_beside(file.path, look_up)) is not None:
            entry = entry._replace(labels_path=beside.path, labels_digest=hasher.one(beside)[0] if hasher else "")
        entries.append(entry)
    return entries


def _labels_beside(path: str, look_up: LookUp) -> files.FileInfo | None:
    folder, name = posixpath.split(path)
    guesses = [] if names.claims_image(name) else names.label_names(name)
    return next(filter(None, (look_up(posixpath.join(folder, guess)) for guess in guesses)), None)

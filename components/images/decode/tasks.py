"""From records to decoded rows, and one Beam worker's share of that, which it writes as packs and their results."""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from wgan.components.images import objects
from wgan.components.images.decode import decoding, packs
from wgan.components.images.decode.decoding import FLAT_LEVELS, Decoded
from wgan.components.images.decode.packs import PackWriter
from wgan.components.images.formats import records, signatures
from wgan.components.images.formats.base import Annotation, Index, NoImagesError, Record
from wgan.components.images.formats.boxes import Objects
from wgan.components.images.formats.content import Content, UnreadableError
from wgan.components.images.listing import Entry, Hasher
from wgan.components.images.manifest import Row, Trace
from wgan.runtime import files
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.settings.complete import CompleteData
from wgan.schemas.settings.sections import DataSettings, Regions
from wgan.schemas.shape import Shape

NO_FILE = Entry("", "")  # Results are cached by content, so their rows belong to no file until a listing claims them.
NO_OBJECT = "no object is marked in it. To train on crops of such pictures, name their class in data.empty_label"
MIN_FILES = 3  # When just two files come out alike, they are usually an image and its smaller copy.
NEARLY_ALL = 0.9
_ADVICE = {
    "range": "Their values fill little of their range: set data.range to the values of black and white",
    "background": "They have transparency, and may be the same colour as the background: set data.background",
    "pages": "Only their first pages are read: set data.pages to all",
    "fit": "They may differ only in what is cropped away: set data.fit to pad, or change data.size",
    "size": "They may differ only in fine detail or in hue: raise data.size or data.channels",
}


def load(row: Row, record: Record) -> Content | None:
    """Returns a record's image, not yet decoded. If it has none, skips the row and returns None."""
    try:
        return record.load()
    except (UnreadableError, NoImagesError) as error:
        row.skip(str(error), bad=isinstance(error, UnreadableError))
        return None
    except signatures.DAMAGE as error:
        raise records.damaged(row.entry.path, error) from error


def decode(
    row: Row, content: Content | None, shape: Shape | None, options: decoding.Options, regions: Regions = "whole"
) -> Iterator[tuple[Row, Decoded | None]]:
    """Yields the rows that one record gives, each with its pixels, or with None if it is skipped.

    A record with one image has `row` itself filled in. One with several, such as pages, gives a copy for each.
    """
    cut: Objects | tuple[int, int] | None = regions if isinstance(regions, tuple) else None
    if content is not None and regions == "objects" and not (cut := objects.by_member(row.entry.objects).get(row.name)):
        row.skip(NO_OBJECT, bad=False)
    if content is None or row.skipped:
        yield row, None
        return
    for page, region, decoded in decoding.decode_all(content, shape, options, cut):
        yield _filled(replace(row, name=row.name + page, region=region) if page or region else row, decoded)


def decode_objects(
    rows: Sequence[Row], content: Content, shape: Shape | None, options: decoding.Options
) -> Iterator[tuple[Row, Decoded | None]]:
    """Like `decode`, for the rows of only some of one record's objects."""
    found = objects.by_member(rows[0].entry.objects)[rows[0].name]
    wanted = found._replace(boxes=[found.boxes[int(row.region[1:]) - 1] for row in rows])
    for page, region, decoded in decoding.decode_all(content, shape, options, wanted):
        for row in [rows[int(region[1:]) - 1]] if region else rows:
            yield _filled(replace(row, name=row.name + page), decoded)


def _filled(row: Row, decoded: Decoded | Exception) -> tuple[Row, Decoded | None]:
    if isinstance(decoded, Exception):
        row.skip(str(decoded), bad=isinstance(decoded, UnreadableError))
        return row, None
    row.key, row.trace = packs.short_hash(decoded.pixels.tobytes()), decoded.trace
    row.source_height, row.source_width = decoded.source_height, decoded.source_width
    return row, decoded


class Task(NamedTuple):
    """Every `stripes`-th record of a file, starting at number `stripe`. This works even for files that cannot seek."""

    entry: Entry
    stripe: int = 0
    stripes: int = 1


class TaskGroup(NamedTuple):
    name: str
    tasks: list[Task]


@dataclass
class Result:
    """What one task decoded. A result with a `problem` or an `error` is not reused: the next run may fare better."""

    key: str
    stripe: int = 0
    stripes: int = 1
    images: list[Row] = field(default_factory=list)
    skipped: list[Row] = field(default_factory=list)
    indexes: list[Index] = field(default_factory=list)
    labels_from: str = ""
    problem: str = ""  # Skips the file.
    error: str = ""  # Fails the run.
    exit_status: int = 1


def run(group: TaskGroup, data: CompleteData, folder: str, keep_pixels: bool) -> None:
    writer = PackWriter(folder, keep_pixels)
    results = [_run_task(task, data, writer) for task in group.tasks]
    writer.flush()
    write_results(files.join(folder, f"{group.name}.json"), results)


def write_results(path: str, results: list[Result]) -> None:
    """The keys, and the order of a row's cells, are those of code.DECODING_VERSION."""
    stored = []
    for result in results:
        fields = dict(vars(result))
        fields["pictures"] = list(map(_cells, fields.pop("images")))
        fields["skipped"] = list(map(_skipped_cells, result.skipped))
        stored.append(fields)
    files.write(path, json.dumps(stored).encode())


def read_results(path: str) -> list[Result]:
    results = []
    for fields in json.loads(files.read(path)):
        fields["images"] = [_row(cells, fields["labels_from"]) for cells in fields.pop("pictures")]
        fields["skipped"] = [_skipped(*cells) for cells in fields["skipped"]]
        fields["indexes"] = [Index(*cells) for cells in fields["indexes"]]
        results.append(Result(**fields))
    return results


def _cells(row: Row) -> tuple[object, ...]:
    decoded = (row.key, row.origin, row.source_height, row.source_width, row.trace, row.pack, row.slot)
    return (row.name, row.own.label, *decoded, row.region or False, row.own.split, row.own.group)


def _row(cells: list[Any], labels_from: str) -> Row:
    name, label, key, origin, height, width, trace, pack, slot, region, split, group = cells
    own = Annotation(label or "", split, group)
    return Row(NO_FILE, name, 0, own, labels_from, key, origin, height, width, Trace(*trace), pack, slot, region or "")


def _skipped_cells(row: Row) -> tuple[object, ...]:
    cells = (row.name, row.skipped, row.bad)
    return (*cells, row.region) if row.region else cells


def _skipped(name: str, reason: str, bad: bool, region: str = "") -> Row:
    return Row(NO_FILE, name, region=region, skipped=reason, bad=bad)


def _run_task(task: Task, data: CompleteData, writer: PackWriter) -> Result:
    entry = task.entry
    try:
        result = _decode_stripe(task, data, writer)
    except MemoryError:
        result = Result(
            entry.key, error=f"Memory ran out while reading {entry.path}: shrink or split it, or remove it."
        )
    if _is_as_listed(entry):
        return result
    # What was read must not be cached under the hash of what was listed.
    if len({row.name for row in result.images}) > 1 or result.error:
        return Result(entry.key, error=f"{entry.path} changed during the run: run again.")
    return Result(entry.key, problem="it was changed or removed during the run")


def _decode_stripe(task: Task, data: CompleteData, writer: PackWriter) -> Result:
    entry, shape, options = task.entry, data.shape, decoding.Options.of(data)
    result = Result(entry.key, task.stripe, task.stripes)
    numbered = enumerate(records.read(entry.path, data, entry.labels_path, entry.named))
    own = itertools.islice(numbered, task.stripe, None, task.stripes)
    while True:
        # Only reading is guarded: a failure to write a pack, as on a full disk, is not the file's fault.
        try:
            number, record = next(own, (0, None))
            if record is None:
                return result
            if isinstance(record, Index):
                result.indexes.append(record)
                continue
            content = load(row := Row.of(entry, number, record), record)
        except NoImagesError as error:
            return Result(entry.key, skipped=[Row(entry, skipped=str(error))])
        except records.RemovedError:
            return Result(entry.key, problem="it was removed during the run")
        except WganError as error:
            return Result(entry.key, error=str(error), exit_status=error.exit_status)
        if content is not None and record.labels_from:
            result.labels_from = record.labels_from
        for part, decoded in decode(row, content, shape, options, data.regions):
            if decoded:
                writer.add(part, decoded)
                result.images.append(part)
            else:
                result.skipped.append(part)


def _is_as_listed(entry: Entry) -> bool:
    def holds(path: str, stamp: str, digest: str) -> bool:
        now = files.stat_file(path)
        return now is not None and (now.stamp == stamp or Hasher(None).one(now)[0] == digest)

    labels_hold = not entry.labels_path or holds(entry.labels_path, "", entry.labels_digest)
    return labels_hold and holds(entry.path, entry.stamp, entry.digest)


def check_for_lost_content(images: Iterable[Row], settings: DataSettings) -> list[str]:
    """Raises if decoding made too many images blank or identical, and returns warnings if it did so to a few."""
    distinct = {(row.trace.checksum, row.key): row for row in images}.values()
    alike = Counter(row.key for row in distinct)
    lost = defaultdict(list)
    for row in distinct:
        if row.trace.emptied or alike[row.key] >= MIN_FILES:
            lost[row.trace.suspect].append(row)
    # A few dark images are normal. If nearly all are dark, their values are probably small numbers, as in a mask.
    dark = [row for row in distinct if row.trace.spread > 0 and row.trace.brightest < FLAT_LEVELS]
    if len(dark) > NEARLY_ALL * len(distinct):
        lost = defaultdict(list, range=dark)
    count = sum(map(len, lost.values()))
    if count >= MIN_FILES:
        suspect, rows = max(lost.items(), key=lambda pair: len(pair[1]))
        text = f"{count:,} of {len(distinct):,} distinct images come out blank or identical, such as {rows[0].path}"
        if count > settings.max_collapsed_share * len(distinct):
            raise SettingsError(f"{text}. {_ADVICE[suspect]}. If that is right, raise data.max_collapsed_share.")
        return [f"{text}. {_ADVICE[suspect]}."]
    dim = [row for row in distinct if row.trace.suspect == "range" and row.trace.brightest < 128]
    if settings.range is None and len(dim) > NEARLY_ALL * len(distinct):
        return [f"{len(dim):,} images come out dark, such as {dim[0].path}. {_ADVICE['range']}."]
    return []

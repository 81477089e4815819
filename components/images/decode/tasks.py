"""From records to decoded rows, and one Beam worker's share of that, which it writes as packs and their results."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from wgan.components.images.decode import decoding, packs
from wgan.components.images.decode.decoding import Decoded
from wgan.components.images.decode.packs import PackWriter
from wgan.components.images.formats import records, signatures
from wgan.components.images.formats.base import Annotation, Index, NoImagesError, Record
from wgan.components.images.formats.content import Content, UnreadableError
from wgan.components.images.listing import Entry, Hasher
from wgan.components.images.manifest import Row, Trace
from wgan.runtime import files
from wgan.runtime.errors import WganError
from wgan.schemas.settings.complete import CompleteData
from wgan.schemas.shape import Shape

NO_FILE = Entry("", "")  # Results are cached by content, so their rows belong to no file until a listing claims them.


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
    row: Row, content: Content | None, shape: Shape | None, options: decoding.Options
) -> Iterator[tuple[Row, Decoded | None]]:
    """Yields the rows that one record gives, each with its pixels, or with None if it is skipped.

    A record with one image has `row` itself filled in. One with several, such as pages, gives a copy for each.
    """
    if content is None:
        yield row, None
        return
    for suffix, decoded in decoding.decode_pages(content, shape, options):
        part = replace(row, name=row.name + suffix) if suffix else row
        if isinstance(decoded, UnreadableError):
            part.skip(str(decoded), bad=True)
            yield part, None
        else:
            part.key, part.trace = packs.short_hash(decoded.pixels.tobytes()), decoded.trace
            part.source_height, part.source_width = decoded.source_height, decoded.source_width
            yield part, decoded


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
        fields["skipped"] = [(row.name, row.skipped, row.bad) for row in result.skipped]
        stored.append(fields)
    files.write(path, json.dumps(stored).encode())


def read_results(path: str) -> list[Result]:
    results = []
    for fields in json.loads(files.read(path)):
        fields["images"] = [_row(cells, fields["labels_from"]) for cells in fields.pop("pictures")]
        fields["skipped"] = [Row(NO_FILE, name, skipped=reason, bad=bad) for name, reason, bad in fields["skipped"]]
        fields["indexes"] = [Index(*cells) for cells in fields["indexes"]]
        results.append(Result(**fields))
    return results


def _cells(row: Row) -> tuple[object, ...]:
    decoded = (row.key, row.origin, row.source_height, row.source_width, row.trace, row.pack, row.slot)
    return (row.name, row.own.label, *decoded, False, row.own.split, row.own.group)


def _row(cells: list[Any], labels_from: str) -> Row:
    name, label, key, origin, height, width, trace, pack, slot, _, split, group = cells
    own = Annotation(label or "", split, group)
    return Row(NO_FILE, name, 0, own, labels_from, key, origin, height, width, Trace(*trace), pack, slot)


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
    if len(result.images) > 1 or result.error:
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
        for part, decoded in decode(row, content, shape, options):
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

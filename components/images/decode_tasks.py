"""One Beam worker's share of the decoding. It writes packs, and an index of what became of each record."""

import itertools
import json
import operator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from wgan.components.images import decoding
from wgan.components.images.content import UnreadableError
from wgan.components.images.decoding import Trace
from wgan.components.images.packs import PackedImage, PackWriter
from wgan.components.images.readers import kinds
from wgan.components.images.readers.base import Index, NoImagesError
from wgan.components.images.sources.hashing import Hasher
from wgan.components.images.sources.listing import Entry
from wgan.runtime import files
from wgan.runtime.errors import WganError
from wgan.schemas.settings.complete import CompleteData


class Task(NamedTuple):
    """Every `stripes`-th record of a file, starting at number `stripe`. This works even for files that cannot seek."""

    entry: Entry
    stripe: int = 0
    stripes: int = 1


class TaskGroup(NamedTuple):
    name: str
    tasks: list[Task]


@dataclass
class TaskResult:
    """What one task decoded. A result with a `problem` or an `error` is not reused: the next run may fare better."""

    key: str
    stripe: int
    stripes: int
    pictures: list[PackedImage] = field(default_factory=list)
    skipped: list[tuple[str, str, bool]] = field(default_factory=list)  # Name, reason, and whether it is bad.
    indexes: list[Index] = field(default_factory=list)
    labels_from: str = ""
    problem: str = ""  # Skips the file.
    error: str = ""  # Fails the run.
    exit_status: int = 1


def decode(group: TaskGroup, settings: CompleteData, folder: str, keep_pixels: bool) -> None:
    writer = PackWriter(folder, keep_pixels)
    results = [_decode_task(task, settings, writer) for task in group.tasks]
    writer.flush()
    write_index(files.join(folder, f"{group.name}.json"), results)


def write_index(path: str, results: list[TaskResult]) -> None:
    as_row = operator.attrgetter(*PackedImage.__slots__)
    rows = [{**vars(result), "pictures": list(map(as_row, result.pictures))} for result in results]
    files.write(path, json.dumps(rows).encode())


def read_index(path: str) -> list[TaskResult]:
    results = [TaskResult(**row) for row in json.loads(files.read(path))]
    for result in results:
        result.pictures = [PackedImage(*row) for row in cast(list[Any], result.pictures)]
        result.indexes = [Index(*row) for row in result.indexes]
        for picture in result.pictures:
            picture.trace = Trace(*picture.trace)
    return results


def _decode_task(task: Task, settings: CompleteData, writer: PackWriter) -> TaskResult:
    try:
        result = _decode_records(task, settings, writer)
    except MemoryError:
        advice = "shrink or split it, or remove it"
        result = TaskResult(task.entry.key, 0, 1, error=f"Memory ran out while reading {task.entry.path}: {advice}.")
    if _is_as_listed(task.entry):
        return result
    # What was read must not be cached under the hash of what was listed.
    if len(result.pictures) > 1 or result.error:
        return TaskResult(task.entry.key, 0, 1, error=f"{task.entry.path} changed during the run: run again.")
    return TaskResult(task.entry.key, 0, 1, problem="it was changed or removed during the run")


def _decode_records(task: Task, settings: CompleteData, writer: PackWriter) -> TaskResult:
    entry, shape, options = task.entry, settings.shape, decoding.Options.of(settings)
    result = TaskResult(entry.key, task.stripe, task.stripes)
    records = kinds.records(entry.path, settings, entry.labels_path, entry.named)
    own = itertools.islice(records, task.stripe, None, task.stripes)
    while True:
        # Only reading is guarded: a failure to write a pack, as on a full disk, is not the file's fault.
        try:
            if (record := next(own, None)) is None:
                return result
            if isinstance(record, Index):
                result.indexes.append(record)
                continue
            try:
                content = record.load()
            except (UnreadableError, NoImagesError) as error:
                result.skipped.append((record.name, str(error), isinstance(error, UnreadableError)))
                continue
        except NoImagesError as error:
            return TaskResult(entry.key, 0, 1, skipped=[("", str(error), False)])
        except WganError as error:
            return TaskResult(entry.key, 0, 1, error=str(error), exit_status=error.exit_status)
        except FileNotFoundError:
            return TaskResult(entry.key, 0, 1, problem="it was removed during the run")
        except (OSError, *kinds.DAMAGE) as error:
            return TaskResult(entry.key, 0, 1, error=kinds.damaged(entry.path, error))
        result.labels_from = record.labels_from or result.labels_from
        for page, decoded in decoding.decode_pages(content, shape, options):
            if isinstance(decoded, UnreadableError):
                result.skipped.append((record.name + page, str(decoded), True))
            else:
                result.pictures.append(picture := writer.add(record.name + page, record.label, decoded))
                picture.split, picture.group = record.split, record.group


def _is_as_listed(entry: Entry) -> bool:
    def holds(path: str, stamp: str, digest: str) -> bool:
        now = files.stat_file(path)
        return now is not None and (now.stamp == stamp or Hasher(None).one(now)[0] == digest)

    labels_hold = not entry.labels_path or holds(entry.labels_path, "", entry.labels_digest)
    return labels_hold and holds(entry.path, entry.stamp, entry.digest)

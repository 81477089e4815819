"""Decodes, in Beam workers, the files of a listing that no earlier run has decoded."""

import contextlib
import functools
import math
import posixpath
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import PIL

from wgan.components.images import beam_workers, decode_tasks, decoding, packs
from wgan.components.images.beam_workers import MakePipeline
from wgan.components.images.decode_tasks import Task, TaskGroup, TaskResult
from wgan.components.images.names import claims_picture
from wgan.components.images.sources.listing import Entry
from wgan.components.store import sweeping
from wgan.runtime import code, files, processes
from wgan.runtime.errors import WganError, with_status
from wgan.runtime.values import digest
from wgan.schemas.settings import machines
from wgan.schemas.settings.complete import CompleteData
from wgan.schemas.shape import Shape

STRIPE_BYTES = 16 << 20
REMOTE_WORKERS = 16
# Rough costs on one core. They only balance the groups, and decide whether more processes are worth starting.
SECONDS_PER_FILE = 3e-4
SECONDS_PER_BYTE = 1 / 80e6
SECONDS_PER_CONTAINER_BYTE = 1 / 8e6  # An array or an archive may hold very many small images.
PROCESS_START_SECONDS = 3.0
GROUP_SECONDS = 20.0

Results = dict[str, list[TaskResult]]  # By each entry's key: one result for each stripe of its file.


def cache_folder(cache: str, settings: CompleteData) -> str:
    """Returns the folder for pixels decoded with these settings, by this version of decoding."""
    columns = ("column", "label_column", "split_column", "group_column")
    reading = settings.model_dump(include={"size", "layout", *columns, *decoding.Options._fields})
    key = digest(settings.shape, reading, code.DECODING_VERSION, PIL.__version__)
    return files.join(cache, "pixels", key[:16])


def ingest(
    entries: Sequence[Entry], settings: CompleteData, folder: str, make_pipeline: MakePipeline | None, keep_pixels: bool
) -> Results:
    """Returns the results for each entry's key. Without `make_pipeline`, Beam runs on this machine's cores."""
    wanted = {entry.key: entry for entry in entries if not entry.problem}
    results = _cached(folder, set(wanted))
    missing = [entry for key, entry in wanted.items() if key not in results]
    if not missing:
        return results
    worth_processes = sum(_seconds(Task(entry)) for entry in missing) > 2 * PROCESS_START_SECONDS
    workers = REMOTE_WORKERS if make_pipeline else machines.cores() if worth_processes else 1
    work = list(_task_groups(missing, workers))
    pipeline = make_pipeline() if make_pipeline else beam_workers.local_pipeline(min(workers, len(work)))
    decode: Callable[..., None] = decode_tasks.decode
    if workers > 1 and not make_pipeline:
        # Beam's own worker processes are not used, because Beam waits for ever if one dies or its path has a space.
        decode = functools.partial(processes.call, "read images", decode)
    beam_workers.run_each(pipeline, "Decode", decode, work, settings, folder, keep_pixels)
    for group in work:
        for result in decode_tasks.read_index(files.join(folder, f"{group.name}.json")):
            if result.error:
                raise with_status(result.error, result.exit_status)
            _add(results.setdefault(result.key, []), result)
    return results


def prune(folder: str, entries: Sequence[Entry], shape: Shape) -> None:
    """Removes the pixels of every file that is not among `entries`, and those decoded with other settings or code."""
    wanted, needed = {entry.key for entry in entries}, set()
    for name, index in _indexes(folder, files.names(folder)):
        usable = [result for result in index if _is_usable(result, wanted)]
        images = [image for result in usable for image in result.pictures]
        if usable and len(usable) < len(index):
            gone = {image.pack for result in index if not _is_usable(result, wanted) for image in result.pictures}
            try:
                packs.repack(folder, [image for image in images if image.pack in gone], shape)
                decode_tasks.write_index(files.join(folder, name), usable)
            # For example, the disk is full. The whole group is removed, and decoded again later.
            except (OSError, WganError):
                continue
        if usable:
            needed |= {name.removesuffix(".json"), *(image.pack for image in images)}
    for name in files.names(folder):
        if name.partition(".")[0] not in needed:
            files.remove(files.join(folder, name))
    for other in sweeping.pixel_folders(posixpath.dirname(folder)):
        if other != folder:
            sweeping.Sweeper().remove(other)


def _indexes(folder: str, names: Iterable[str]) -> Iterator[tuple[str, list[TaskResult]]]:
    for name in sorted(name for name in names if name.endswith(".json")):
        with contextlib.suppress(ValueError, TypeError, KeyError):  # Its files are decoded again.
            yield name, decode_tasks.read_index(files.join(folder, name))


def _is_usable(result: TaskResult, wanted: set[str]) -> bool:
    return result.key in wanted and not (result.problem or result.error)


def _add(stripes: list[TaskResult], result: TaskResult) -> None:
    """Adds to a file's results. A result for the whole file, which any stripe may report, replaces the rest."""
    if result.stripes == 1:
        stripes[:] = [result]
    elif not stripes or stripes[0].stripes > 1:
        stripes.append(result)


def _cached(folder: str, wanted: set[str]) -> Results:
    present = set(files.names(folder))
    stripes: dict[tuple[str, int], dict[int, TaskResult]] = defaultdict(dict)
    for _, index in _indexes(folder, present):
        for result in index:
            stored = all(packs.is_present(present, pack) for pack in {p.pack for p in result.pictures})
            if stored and _is_usable(result, wanted):
                stripes[result.key, result.stripes][result.stripe] = result
    return {key: list(parts.values()) for (key, count), parts in stripes.items() if len(parts) == count}


def _task_groups(entries: Sequence[Entry], workers: int) -> Iterator[TaskGroup]:
    """Yields groups of about equal cost, the same number for each worker, since the local runner deals them in turn."""
    tasks = []
    for entry in entries:
        stripes = max(1, min(workers, math.ceil(entry.size / STRIPE_BYTES)))
        tasks += [Task(entry, stripe, stripes) for stripe in range(stripes)]
    tasks.sort(key=_seconds, reverse=True)
    count = workers * math.ceil(sum(map(_seconds, tasks)) / (workers * GROUP_SECONDS))
    for first in range(min(count, len(tasks))):
        yield TaskGroup(uuid.uuid4().hex[:16], tasks[first::count])


def _seconds(task: Task) -> float:
    rate = SECONDS_PER_BYTE if claims_picture(task.entry.path) else SECONDS_PER_CONTAINER_BYTE
    return SECONDS_PER_FILE + task.entry.size / task.stripes * rate

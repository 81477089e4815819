"""Decodes, in Beam workers, the files of a listing that no earlier run has decoded."""

import contextlib
import functools
import math
import os
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import PIL

from wgan.components.images import beam_workers, names
from wgan.components.images.beam_workers import MakePipeline
from wgan.components.images.decode import decoding, packs, tasks
from wgan.components.images.decode.tasks import NO_FILE, Result, Task, TaskGroup
from wgan.components.images.listing import Entry
from wgan.components.images.manifest import Manifest, Row
from wgan.runtime import code, files, processes
from wgan.runtime.errors import WganError, with_status
from wgan.runtime.values import digest
from wgan.schemas.settings import machines
from wgan.schemas.settings.complete import CompleteData
from wgan.schemas.shape import Shape

SIDES_FILE = "sides.npz"  # The last run's split. It holds no name and nothing of an image.
STRIPE_BYTES = 16 << 20
REMOTE_WORKERS = 16
# Rough costs on one core. They only balance the groups, and decide whether more processes are worth starting.
SECONDS_PER_FILE = 3e-4
SECONDS_PER_BYTE = 1 / 80e6
SECONDS_PER_CONTAINER_BYTE = 1 / 8e6  # An array or an archive may hold very many small images.
PROCESS_START_SECONDS = 3.0
GROUP_SECONDS = 20.0

Results = dict[str, list[Result]]  # By each entry's key: one result for each stripe of its file.


def folder_for(cache: str, data: CompleteData) -> str:
    """Returns the folder for pixels decoded with these settings, by this version of decoding."""
    columns = ("column", "label_column", "split_column", "group_column")
    reading = data.model_dump(include={"size", "layout", *columns, *decoding.Options._fields})
    reading |= data.model_dump(include={"regions"}, exclude_defaults=True)
    key = digest(data.shape, reading, code.DECODING_VERSION, PIL.__version__)
    return files.join(cache, "pixels", key[:16])


def decoded(
    entries: Sequence[Entry], data: CompleteData, folder: str, make_pipeline: MakePipeline | None, keep_pixels: bool
) -> Manifest:
    """Returns a decoded row for all that the files hold. Without `make_pipeline`, Beam runs on this machine's cores."""
    readable = [(entry.key, entry) for entry in entries if not entry.problem]
    wanted = dict(readable)
    results = _cached(folder, set(wanted))
    if missing := [entry for key, entry in wanted.items() if key not in results]:
        results |= _decode(missing, data, folder, make_pipeline, keep_pixels)

    rows, indexes, missed = [], [], set()
    for key, entry in readable:
        for result in results[key]:
            if result.problem:
                rows.append(Row(entry, skipped=result.problem, bad=True))
                missed.add(key)
            indexes += [(entry, index) for index in result.indexes]
            for row in (*result.skipped, *result.images):
                own = row if row.entry is NO_FILE else replace(row)  # Several files may have the same content.
                own.entry = entry
                rows.append(own)
    return Manifest(entries, rows, indexes, folder=folder, missed=tuple(sorted(missed)))


def borrow(cache: str, scratch: str, data: CompleteData) -> None:
    """Links what a local cache holds into the cache `scratch`, which can then be changed without changing the first."""
    if files.is_remote(cache):
        return
    source, target = os.path.abspath(folder_for(cache, data)), folder_for(scratch, data)
    files.make_folder(target)
    for name in files.names(source):
        os.symlink(files.join(source, name), files.join(target, name))


def prune(folder: str, entries: Sequence[Entry], shape: Shape) -> None:
    """Removes the pixels of every file that is not among `entries`."""
    wanted, needed = {entry.key for entry in entries}, set()
    for name, results in _stored(folder, files.names(folder)):
        usable = [result for result in results if _is_usable(result, wanted)]
        images = [row for result in usable for row in result.images]
        if usable and len(usable) < len(results):
            gone = {row.pack for result in results if not _is_usable(result, wanted) for row in result.images}
            try:
                packs.repack(folder, [row for row in images if row.pack in gone], shape)
                tasks.write_results(files.join(folder, name), usable)
            # For example, the disk is full. The whole group is removed, and decoded again later.
            except (OSError, WganError):
                continue
        if usable:
            needed |= {name.removesuffix(".json"), *(row.pack for row in images)}
    for name in files.names(folder):
        if name.partition(".")[0] not in needed and name != SIDES_FILE:
            files.remove(files.join(folder, name))


def _decode(
    entries: Sequence[Entry], data: CompleteData, folder: str, make_pipeline: MakePipeline | None, keep_pixels: bool
) -> Results:
    run: Callable[..., None] = tasks.run
    if make_pipeline:
        work, pipeline = list(_task_groups(entries, REMOTE_WORKERS)), make_pipeline()
    else:
        is_worth_processes = sum(_seconds(Task(entry)) for entry in entries) > 2 * PROCESS_START_SECONDS
        workers = machines.cores() if is_worth_processes else 1
        work = list(_task_groups(entries, workers))
        pipeline = beam_workers.local_pipeline(min(workers, len(work)))
        if workers > 1:
            # Beam's own worker processes are not used, because Beam waits for ever if one dies or its path has a space.
            run = functools.partial(processes.call, "read images", run)
    beam_workers.run_each(pipeline, "Decode", run, work, data, folder, keep_pixels)
    results: Results = {}
    for group in work:
        for result in tasks.read_results(files.join(folder, f"{group.name}.json")):
            if result.error:
                raise with_status(result.error, result.exit_status)
            _add(results.setdefault(result.key, []), result)
    return results


def _stored(folder: str, listed: Iterable[str]) -> Iterator[tuple[str, list[Result]]]:
    for name in sorted(name for name in listed if name.endswith(".json")):
        with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError):  # Its files are decoded again.
            yield name, tasks.read_results(files.join(folder, name))


def _is_usable(result: Result, wanted: set[str]) -> bool:
    return result.key in wanted and not (result.problem or result.error)


def _add(stripes: list[Result], result: Result) -> None:
    """Adds to a file's results. A result for the whole file, which any stripe may report, replaces the rest."""
    if result.stripes == 1:
        stripes[:] = [result]
    elif not stripes or stripes[0].stripes > 1:
        stripes.append(result)


def _cached(folder: str, wanted: set[str]) -> Results:
    present = set(files.names(folder))
    stripes: dict[tuple[str, int], dict[int, Result]] = defaultdict(dict)
    for _, results in _stored(folder, present):
        for result in results:
            has_pixels = all(packs.is_present(present, pack) for pack in {row.pack for row in result.images})
            if has_pixels and _is_usable(result, wanted):
                stripes[result.key, result.stripes][result.stripe] = result
    return {key: list(parts.values()) for (key, count), parts in stripes.items() if len(parts) == count}


def _task_groups(entries: Sequence[Entry], workers: int) -> Iterator[TaskGroup]:
    """Yields groups of about equal cost, the same number for each worker, since the local runner deals them in turn."""
    work = []
    for entry in entries:
        stripes = max(1, min(workers, math.ceil(entry.size / STRIPE_BYTES)))
        work += [Task(entry, stripe, stripes) for stripe in range(stripes)]
    work.sort(key=_seconds, reverse=True)
    count = workers * math.ceil(sum(map(_seconds, work)) / (workers * GROUP_SECONDS))
    for first in range(min(count, len(work))):
        yield TaskGroup(uuid.uuid4().hex[:16], work[first::count])


def _seconds(task: Task) -> float:
    rate = SECONDS_PER_BYTE if names.claims_image(task.entry.path) else SECONDS_PER_CONTAINER_BYTE
    boxes = task.entry.objects.count("]")  # Each costs about as much as a small file.
    return SECONDS_PER_FILE + (task.entry.size * rate + boxes * SECONDS_PER_FILE) / task.stripes

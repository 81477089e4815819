"""Decides whether a run extends the training line from its head, or takes it back to the served version."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wgan.components.images.sources import listing
from wgan.components.images.sources.listing import Entry
from wgan.components.store import line, origin, starting, versions
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.runtime import events, files
from wgan.schemas.records.runs import LineEnd, RunRecord, WarmStart
from wgan.schemas.settings.complete import CompleteSettings


class Continuation(NamedTuple):
    start: WarmStart | None = None  # None if a new line starts.
    abandoned: str | None = None  # If the line goes back, the id of the last run whose training is given up.


def choose(settings: CompleteSettings, champion: ServedVersion | None, entries: Sequence[Entry]) -> Continuation:
    """Decides where training starts. `entries` are the files that the run will read."""
    if not settings.train.warm_start:
        return Continuation()
    root, abandoned = Root(settings.root), None
    head = next(line.ends(root), None)
    if head and (cause := _cause_to_go_back(root, *head, champion, entries)):
        place = f"to version {champion.version.number}" if champion else "to its beginning"
        events.note(f"Training goes back {place}, with a new seed, because {cause}.")
        abandoned, head = head[0].run_id, None
    misfit = None
    for option in _options(root, head, champion):
        misfit = starting.obstacle(option.folder, settings.train, settings.data.shape, settings.data.conditional)
        if misfit is None:
            return Continuation(option, abandoned)
    if misfit:
        starting.note_fresh_start(settings.train, misfit)
    return Continuation(None, abandoned)


def _cause_to_go_back(
    root: Root, head: RunRecord, end: LineEnd, champion: ServedVersion | None, entries: Sequence[Entry]
) -> str | None:
    if not line.left_serving(head, champion):
        return "of the rollback" if champion and champion.card.restores else "the served model has changed"
    if end.condition == "unsound":
        return f"the model of run {head.run_id} was not sound"
    # A line that started from scratch is worse because it has trained less, not because of its images.
    is_spoilt = end.condition == "worse" and end.parent_version is not None
    if is_spoilt and champion and _new_files_were_withdrawn(root, head, champion, entries):
        return f"the model of run {head.run_id} was worse, and files that were new to it have been removed or changed"
    return None


def _new_files_were_withdrawn(root: Root, head: RunRecord, champion: ServedVersion, entries: Sequence[Entry]) -> bool:
    served = _files_read(root, RunRecord.read_if_valid(root.record(champion.card.run_id)))
    return bool(served) and listing.were_withdrawn(served, _files_read(root, head), entries)


def _files_read(root: Root, record: RunRecord | None) -> list[Entry]:
    if record is None or record.line is None or record.line.listing is None:
        return []
    path = origin.place_now(root, record, record.line.listing)
    return listing.read(path) if files.exists(path) else []


def _options(root: Root, head: tuple[RunRecord, LineEnd] | None, champion: ServedVersion | None) -> Iterator[WarmStart]:
    if head and head[0].outcome == "kept":  # A pushed head is the served version.
        record, end = head
        if record.model and _is_whole(root, record, folder := origin.place_now(root, record, record.model)):
            yield WarmStart(
                folder=folder,
                digest=str(record.model_digest),
                name=f"the candidate of run {record.run_id}",
                state=line.whole_state(root, record.run_id, folder),
                version=end.parent_version,
            )
        else:
            events.warn(f"The candidate of run {record.run_id} is damaged or gone, so it is not continued.")
    if champion:  # Its files were checked against its digest when it was found.
        number = champion.version.number
        state = line.whole_state(root, champion.card.run_id, champion.folder)
        if state is None and line.state_digest(champion.folder):
            events.warn(f"The training state of version {number} is damaged or gone, so only its weights are taken.")
        digest = champion.version.digest
        yield WarmStart(folder=champion.folder, digest=digest, name=f"version {number}", state=state, version=number)


def _is_whole(root: Root, record: RunRecord, folder: str) -> bool:
    if versions.model_digest(folder) != record.model_digest:
        return False
    return not line.state_digest(folder) or line.whole_state(root, record.run_id, folder) is not None

"""Keeps a root and its destination from growing. Call it with the root's lock held."""

import itertools
import os
from dataclasses import dataclass, field

from wgan.components.store import attempts, history, lock, sweeping, versions
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.schemas.base import Frozen
from wgan.schemas.records.runs import CARD_FILE, Card, RunRecord
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import WganError, describe

# ML Metadata cannot delete rows, so a store past this size is set aside, in place of the one set aside before.
METADATA_BYTES = 32 << 20


class CleanResult(Frozen):
    freed_bytes: int
    removed: tuple[str, ...]
    dry_run: bool


@dataclass
class _Bin:
    dry_run: bool
    freed: dict[str, int] = field(default_factory=dict)

    def sweep(self, folder: str, pattern: str) -> None:
        self.freed[folder] = self.freed.get(folder, 0) + sweeping.sweep(folder, pattern, dry_run=self.dry_run)

    def remove(self, path: str) -> None:
        self.freed[path] = sweeping.remove(path, self.dry_run)


def after_run(settings: Settings) -> None:
    """A run's outcome stands whether or not this works."""
    try:
        apply(settings)
    except (WganError, OSError) as error:
        events.warn(f"Old files were not removed: {describe(error)}")


def apply(settings: Settings, *, cache: bool = False, dry_run: bool = False) -> CleanResult:
    root, trash = Root(settings.root), _Bin(dry_run)
    try:
        with lock.for_push(root):
            champion = versions.champion(settings.destination)
            kept_cards = _old_versions(settings, trash)
    except WganError as error:  # Any of them may be needed to mend it.
        events.warn(f"Old versions and runs are all kept for now. {error}")
    else:
        _old_runs(root, settings, champion, {card.run_id for card in kept_cards}, trash)
    for folder in attempts.newest_first(root)[settings.keep.runs :]:
        trash.sweep(folder, sweeping.WORK)
    if cache:
        trash.sweep(root.cache, sweeping.CACHE)
    if not files.is_remote(root.path):
        _leftovers(root, trash)
    removed = tuple(path for path, size in trash.freed.items() if size)
    return CleanResult(freed_bytes=sum(trash.freed.values()), removed=removed, dry_run=dry_run)


def _old_versions(settings: Settings, trash: _Bin) -> list[Card]:
    """Keeps the newest that a rollback could serve, and whatever lies between them."""
    destination, cards = settings.destination, versions.cards(settings.destination)
    withdrawn = versions.withdrawn_numbers(destination, cards)
    # A model that a rollback has copied counts once, under its highest number.
    usable = {card.digest: number for number, card in sorted(cards.items()) if number not in withdrawn}
    count = settings.keep.versions
    oldest = sorted(usable.values())[-count] if len(usable) >= count else 0
    for number in versions.numbers(destination):
        folder = files.join(destination, str(number))
        if number < oldest and files.exists(files.join(folder, CARD_FILE)):
            trash.sweep(folder, sweeping.MODEL)
    return [card for number, card in cards.items() if number >= oldest]


def _old_runs(
    root: Root, settings: Settings, champion: ServedVersion | None, of_versions: set[str], trash: _Bin
) -> None:
    records, count = list(history.newest_first(root)), settings.keep.runs
    scored = [record for record in records if record.metrics]
    failed = [record for record in records if record.outcome == "failed"]
    waiting = itertools.islice(history.waiting_candidates(root, champion), 1) if champion else ()
    whole = {record.run_id for record in (*records[:count], *scored[:count], *failed[:1], *waiting)}
    latest = next((record for record in records if record.outcome != "unchanged"), None)
    for place, record in enumerate(records):
        folder = _artifacts(root, record)
        if record.run_id in whole:
            if folder and record is not latest:  # Their pixels are in the cache, which all runs share.
                trash.sweep(folder, sweeping.EXAMPLES)
            continue
        gone = {"artifacts": None, "model": None, "log": None}
        gone |= {} if record.run_id in of_versions else {"report": None, "samples": None}
        if any(getattr(record, name) for name in gone):
            if folder:
                trash.sweep(folder, sweeping.ARTIFACTS)
            pages = [root.report(record.run_id), root.samples(record.run_id)] if "report" in gone else []
            for path in (root.log(record.run_id), *pages):
                trash.remove(path)
            if not trash.dry_run:
                history.write(root, record.model_copy(update=gone))
        if place >= settings.keep.records and record.run_id not in of_versions and not trash.dry_run:
            history.remove(root, record.run_id)


def _artifacts(root: Root, record: RunRecord) -> str | None:
    """Only ever a folder under this root, though the record may come from a root that was moved or copied."""
    if record.artifacts is None:
        return None
    if record.job is None:
        return files.join(root.artifacts, record.run_id)
    return record.artifacts if record.artifacts.startswith(f"{root.artifacts}/") else None


def _leftovers(root: Root, trash: _Bin) -> None:
    """What killed runs were in the middle of writing, and a metadata store that has grown large."""
    with lock.for_push(root):
        ours = tuple(f".{os.path.basename(path)}." for path in (root.split_history, root.accepted, root.hold))
        for name in files.names(root.path):
            if name.startswith(ours) and name.endswith(".partial"):
                trash.remove(files.join(root.path, name))
    for folder in (root.history, root.cache, root.training, root.reports):
        trash.sweep(folder, sweeping.PARTIAL)
    settled = not files.exists(f"{root.metadata}-journal")
    if not trash.dry_run and settled and files.exists(root.metadata) and files.size(root.metadata) > METADATA_BYTES:
        os.replace(root.metadata, root.earlier_metadata)

"""Notices a part of a root or of its destination that should be there, so that it is not taken for one that never was.

A disk that is not mounted looks like a first run, which would choose everything anew and push almost any model.
"""

import posixpath

from wgan.components.store import history, line, origin, versions
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.runtime import files
from wgan.runtime.errors import WganError
from wgan.schemas import migrations
from wgan.schemas.records.runs import RunRecord


def served(root: Root, destination: str) -> ServedVersion | None:
    """Returns the served version. Raises if the runs' records name a later one."""
    champion, expected = versions.champion(destination), history.last_served(root)
    if champion is None and expected:
        raise WganError(
            f"Version {expected} was being served, but {destination} holds no model to compare a new one with. "
            "Mount its disk, or bring the versions there, or pass --reset to start afresh."
        )
    if champion and champion.version.number < expected:
        raise WganError(
            f"Version {expected} was being served, but it is gone from {destination}. Restore it, or go back to "
            f"version {champion.version.number} with `wgan rollback {champion.version.number}`."
        )
    return champion


def require_choices_and_split(root: Root, destination: str) -> None:
    """Raises if the root has made a model, but lacks the record of how it reads its images or how it splits them."""
    lacking = [path for path in (root.layout, root.split_history) if not files.exists(path)]
    if not lacking:
        return
    runs = {each.run_id: each.code_version for each in history.newest_first(root) if each.has_model}
    runs |= {card.run_id: card.code_version for card in versions.cards(destination).values() if card.root_id == root.id}
    if not runs or not migrations.keeps_choices(runs[max(runs)]):
        return
    copies = origin.run_files(root, max(runs), posixpath.basename(lacking[0]))
    way_out = f"restore it, or copy {copies[0]} there" if copies else "restore it, or mount the root's disk"
    raise WganError(
        f"This root has made a model, but {lacking[0]} is missing: {way_out}. If it is gone for good, pass --reset. "
        f"That trains from scratch, or with train.start_from set to {destination}, from the served generator."
    )


def require_line(root: Root, champion: ServedVersion | None) -> None:
    """Raises if all the files of the run that training would go on from are missing."""
    run, end = next(line.ends(root), (None, None))
    if not (run and end and end.condition != "unsound" and line.left_serving(run, champion)):
        run = RunRecord.read_if_valid(root.record(champion.card.run_id)) if champion else None
    if run and run.model and run.artifacts and not files.is_folder(folder := origin.place_now(root, run, run.model)):
        raise WganError(
            f"Training goes on from run {run.run_id}, but {folder} is missing: restore it, or mount its disk. If it "
            "is gone for good, run once with --force, which goes on from what is left."
        )

"""Whether anything has changed since the last run. Importing this imports neither TFX nor TensorFlow."""

from wgan.components.example_gen.sources import listing
from wgan.components.store import history, privacy, versions
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.schemas.base import digest
from wgan.schemas.records.runs import Fingerprints, RunRecord
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import code, files

UNCHANGED = "The data, settings and code are those of the last run. --force trains regardless."
# The train settings that say where and how training runs, and do not change its result.
_OPERATIONAL = {"code_folder", "backbone_weights", "checkpoint_minutes", "python", "strategy", "replicas"}


def list_files(settings: Settings) -> tuple[list[listing.Entry], Fingerprints]:
    root = Root(settings.root)
    entries = listing.list_collection(settings.data, root.hashes, root.own_folders(settings.destination))
    privacy.protect(root, (entry.path for entry in entries))
    return entries, fingerprints(settings, listing.fingerprint(entries, settings.data))


def nothing_changed(settings: Settings, run_id: str, champion: ServedVersion | None) -> bool:
    """The files are listed only if all else is as it was."""
    root = Root(settings.root)
    if (last := last_attempt(root, besides=run_id)) is None or last.fingerprints is None:
        return False
    if why_run(last, fingerprints(settings, last.fingerprints.data), champion, files.exists(root.hold)):
        return False
    return list_files(settings)[1] == last.fingerprints


def finish_unchanged(root: Root, run_id: str, champion: ServedVersion | None) -> RunRecord:
    last = last_attempt(root, besides=run_id)
    same = {"report": last.report, "fingerprints": last.fingerprints} if last else {}
    return history.finish(root, run_id, "unchanged", UNCHANGED, **same, **versions.record_fields(champion))


def fingerprints(settings: Settings, data: str) -> Fingerprints:
    """Hashes the code, and those settings that affect a model or its verdict. `data` is the files' hash."""
    chosen = settings.model_dump(
        include={"data", "train", "evaluate"},
        exclude={"data": {"source"}, "train": _OPERATIONAL},
        exclude_defaults=True,
    )
    if settings.data.holdout_sources:
        chosen["data"]["holdout"] = "a source"
    own = settings.train.own_sources()
    return Fingerprints(data=data, settings=digest(chosen, settings.data.shape), code=code.fingerprint(own))


def last_attempt(root: Root, besides: str = "") -> RunRecord | None:
    """Returns the last run that had something to do."""
    earlier = (record for record in history.newest_first(root) if record.run_id != besides)
    return next((record for record in earlier if record.outcome != "unchanged"), None)


def why_run(
    last: RunRecord | None, now: Fingerprints, champion: ServedVersion | None, on_hold: bool = False
) -> str | None:
    """Returns the reason to train, or None if nothing has changed since the last run."""
    if last is None:
        return "this is the first run"
    if last.outcome == "failed" or last.fingerprints is None:
        return "the last run did not finish"
    rolled_back = champion and champion.card.restores and champion.version.number > (last.version or 0)
    if not rolled_back and last.served_digest != (champion.version.digest if champion else None):
        return "the served model is not the one that the last run left"
    if last.held and not on_hold:
        return "the hold was released"
    changed = [name for name, value in now if value != getattr(last.fingerprints, name)]
    return f"the {' and the '.join(changed)} changed" if changed else None

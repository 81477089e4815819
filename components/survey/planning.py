"""Whether a run has anything to do, and where its training starts."""

from collections.abc import Iterator

from wgan.components.store import history, versions
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.schemas.base import digest
from wgan.schemas.records.job import TRAINING_FILE, WEIGHTS_FILE, TrainingSummary, why_not_continue
from wgan.schemas.records.runs import Fingerprints, RunRecord, WarmStart
from wgan.schemas.settings.sections import DataSettings, Settings, TrainSettings
from wgan.schemas.support import code, events, files
from wgan.schemas.support.errors import SettingsError, WganError

# The train settings that say where and how training runs, and do not change its result.
_OPERATIONAL = {"code_folder", "checkpoint_minutes", "strategy", "replicas"}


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


def require_served(root: Root, champion: ServedVersion | None, destination: str) -> None:
    """Raises if the served model has vanished. That would look like a first run, which pushes almost any model."""
    informative = (record for record in history.newest_first(root) if record.version or record.outcome != "failed")
    if champion is None and (last := next(informative, None)) and last.version:
        raise WganError(
            f"Version {last.version} was being served, but {destination} holds no model to compare a new one with. "
            "Mount its disk, or bring the versions there, or pass --reset to start afresh."
        )


def champion_competes(champion: ServedVersion | None, settings: Settings, reset: bool) -> bool:
    """Returns whether the candidate must beat the champion. Raises if the size or fit changed without --reset."""
    if champion is None:
        return False
    card, data = champion.card, settings.data
    if not reset and (card.shape, card.fit) != (data.shape, data.fit):
        raise SettingsError(
            f"The served model makes {card.shape} images ({card.fit}), but the settings ask for {data.shape} "
            f"({data.fit}). Change them back, or pass --reset to start afresh; the old versions are kept."
        )
    return card.shape == data.shape


def caller_warnings(champion: ServedVersion | None, data: DataSettings) -> list[str]:
    """Returns how a push would break the programs that call the served model."""
    if champion is None or bool(champion.card.settings.get("data", {}).get("conditional")) == data.conditional:
        return []
    change = "must then send a `label`" if data.conditional else "can then send no `label`"
    return [f"data.conditional changed. If this run pushes, callers of the served model {change}."]


def start(root: Root, settings: Settings, champion: ServedVersion | None, champion_copy: str) -> WarmStart | None:
    """Returns the model to continue from: the latest waiting candidate, so small gains add up, or the champion."""
    if champion is None or not settings.train.warm_start:
        return None
    for name, option in _warm_starts(root, champion, champion_copy):
        reason = why_no_warm_start(option.folder, settings.train, settings.data)
        if reason is None:
            events.note(f"Continuing from {name}.")
            return option
    events.note(f"Training from scratch: {reason}.")
    return None


def _warm_starts(root: Root, champion: ServedVersion, champion_copy: str) -> Iterator[tuple[str, WarmStart]]:
    for record in history.waiting_candidates(root, champion):
        option = WarmStart(folder=str(record.model), digest=versions.model_digest(str(record.model)))
        if record.model_digest in (None, option.digest):
            yield f"the candidate of run {record.run_id}, which was not worse than the served model", option
        else:
            events.warn(f"The candidate of run {record.run_id} is damaged or gone, so it is not continued.")
    # The champion's files were checked against this digest when it was found.
    yield f"version {champion.version.number}", WarmStart(folder=champion_copy, digest=champion.version.digest)


def why_no_warm_start(folder: str, train: TrainSettings, data: DataSettings) -> str | None:
    """Returns why training cannot continue from an exported model, or None if it can."""
    if not all(files.exists(files.join(folder, name)) for name in (TRAINING_FILE, WEIGHTS_FILE)):
        return "the training state is gone"
    earlier = TrainingSummary.read(files.join(folder, TRAINING_FILE))
    return why_not_continue(earlier, train.resolved, data.shape, data.conditional)

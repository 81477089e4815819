"""Plans a run: whether it has anything to do, whether it can succeed, and where its training starts."""

import posixpath
from collections.abc import Iterator

from wgan.components.example_gen.sources import listing
from wgan.components.store import history, versions
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.components.trainer import start_from
from wgan.schemas.base import digest
from wgan.schemas.records.job import TRAINING_FILE, WEIGHTS_FILE, DataProfile, TrainingSummary, why_not_continue
from wgan.schemas.records.runs import Fingerprints, Plan, RunFlags, RunRecord, RunSummary, WarmStart
from wgan.schemas.settings.sections import DataSettings, Settings, TrainSettings
from wgan.schemas.support import code, events, files
from wgan.schemas.support.errors import SettingsError, WganError
from wgan.trainer.backbones import weights
from wgan.trainer.networks import checks as network_checks

UNCHANGED = "The data, settings and code are those of the last run. --force trains regardless."
# The train settings that say where and how training runs, and do not change its result.
_OPERATIONAL = {"code_folder", "backbone_weights", "checkpoint_minutes", "python", "strategy", "replicas"}


def prepare_run(
    settings: Settings, flags: RunFlags, run_id: str, champion: ServedVersion | None, copy: str, listing_path: str
) -> Plan | None:
    """Copies the champion to `copy`, lists the input files in `listing_path`, and returns the plan.

    What is needed of train.start_from is copied beside the list.
    If nothing has changed since the last run, it completes this run's record and returns None.
    """
    root = Root(settings.root)
    if not flags.reset:
        require_served(root, champion, settings.destination)
    competes = champion_competes(champion, settings, flags.reset)
    entries = listing.list_collection(settings.data, root.hashes, root.own_folders(settings.destination))
    now = fingerprints(settings, listing.fingerprint(entries, settings.data))
    last = last_attempt(root, besides=run_id)
    reason = why_run(last, now, champion, files.exists(root.hold))
    reason = "--reset was given" if flags.reset else reason or ("--force was given" if flags.force else None)
    if reason is None:
        report, served = last.report if last else None, versions.record_fields(champion)
        history.finish(root, run_id, "unchanged", UNCHANGED, report=report, fingerprints=now, **served)
        return None

    events.note(f"Running because {reason}.")
    _check_before_training(settings, champion)
    if champion is not None:
        files.copy_folder(champion.folder, copy)
    listing.write(entries, listing_path)
    continued = None if flags.reset else start(root, settings, champion, copy)
    beside = files.join(posixpath.dirname(listing_path), start_from.FOLDER)
    earlier = [record for record in history.newest_first(root) if record.run_id != run_id]
    attempts = [record for record in reversed(earlier) if record.outcome != "unchanged"]
    return Plan(
        run_id=run_id,
        fingerprints=now,
        champion=champion.version if champion else None,
        champion_competes=competes,
        request=flags,
        start=continued or start_from.prepare(settings.train, settings.data, beside),
        highest_version=max((record.version or 0 for record in earlier), default=0),
        earlier_runs=tuple(RunSummary(run_id=run.run_id, outcome=run.outcome, metrics=run.metrics) for run in attempts),
    )


def _check_before_training(settings: Settings, champion: ServedVersion | None) -> None:
    profile = DataProfile.assumed(settings.data.shape, settings.data.conditional)
    warnings = settings.warnings() + caller_warnings(champion, settings.data)
    for warning in warnings + network_checks.check_networks(settings.train.resolved, profile, settings.trains_on_tpu):
        events.warn(warning)
    weights.fetch(settings.evaluate)
    weights.fetch_backbone(settings.train)
    files.require_writable(settings.destination, "push.destination")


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
    events.note(f"{'Not continuing' if settings.train.start_from else 'Training from scratch'}: {reason}.")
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

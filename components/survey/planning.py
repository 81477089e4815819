"""Plans a run: whether it has anything to do, whether it can succeed, and where its training starts."""

import posixpath
from collections.abc import Iterator

from wgan.components import upgrade
from wgan.components.example_gen.sources import listing
from wgan.components.store import history, versions
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.components.survey import changes
from wgan.components.trainer import start_from
from wgan.schemas.records.job import TRAINING_FILE, WEIGHTS_FILE, DataProfile, TrainingSummary, why_not_continue
from wgan.schemas.records.runs import Plan, RunFlags, RunSummary, WarmStart
from wgan.schemas.settings.sections import DataSettings, Settings, TrainSettings
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import SettingsError, WganError
from wgan.trainer.backbones import weights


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
    entries, now = changes.list_files(settings)
    upgrade.apply(settings, champion, flags)
    reason = changes.why_run(changes.last_attempt(root, besides=run_id), now, champion, files.exists(root.hold))
    reason = "--reset was given" if flags.reset else reason or ("--force was given" if flags.force else None)
    if reason is None:
        changes.finish_unchanged(root, run_id, champion)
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
        flags=flags,
        start=continued or start_from.prepare(settings.train, settings.data, beside),
        highest_version=max((record.version or 0 for record in earlier), default=0),
        earlier_runs=tuple(RunSummary(run_id=run.run_id, outcome=run.outcome, metrics=run.metrics) for run in attempts),
    )


def _check_before_training(settings: Settings, champion: ServedVersion | None) -> None:
    from wgan.trainer import network_checks

    profile = DataProfile.assumed(settings.data.shape, settings.data.conditional)
    warnings = settings.warnings() + caller_warnings(champion, settings.data)
    for warning in warnings + network_checks.check_networks(settings.train.resolved, profile, settings.trains_on_tpu):
        events.warn(warning)
    weights.fetch(settings.evaluate)
    weights.fetch_backbone(settings.train)
    files.require_writable(settings.destination, "push.destination")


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
    if champion is None or bool(champion.card.data_stats.classes) == data.conditional:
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
        if record.model_digest == option.digest:
            yield f"the candidate of run {record.run_id}, which was not worse than the served model overall", option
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

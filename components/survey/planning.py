"""Plans a run that has something to do: whether it can succeed, and where its training starts."""

from wgan.components import upgrade
from wgan.components.layout import filling
from wgan.components.layout.deciding import Reading
from wgan.components.store import history, line
from wgan.components.survey import continuing
from wgan.components.survey.changes import Changes, fingerprints
from wgan.components.survey.continuing import Continuation
from wgan.components.trainer import starting
from wgan.schemas.records.job import DataProfile
from wgan.schemas.records.runs import Plan, RunSummary
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import WganError
from wgan.trainer.backbones import weights


def plan_run(changes: Changes) -> Plan:
    """Raises, before any image is read, if the run could not train, score or push, or would be wasted."""
    settings, champion, root = changes.settings, changes.champion, changes.root
    now = fingerprints(settings, changes.data_fingerprint)
    upgrade.apply(settings, champion)
    if not (changes.flags.force or changes.flags.reset) and (problem := line.obstacle(root, champion, now)):
        raise WganError(problem)
    events.note(f"Running because {changes.reason_to_train}.")
    if chosen := filling.sentence(changes.given, settings):
        events.note(chosen)
    for sentence in filling.reading_lines(changes.layout, changes.given):
        events.note(sentence)
    _check_before_training(settings)
    flags = changes.flags.model_copy(update={"accept_data": changes.flags.accept_data or _only_drops_masks(changes)})
    changes.layout.write(root.layout)
    continued = Continuation() if changes.flags.reset else continuing.choose(settings, champion, changes.entries)
    earlier = [record for record in history.newest_first(root) if record.run_id != changes.run_id]
    attempts = [record for record in reversed(earlier) if record.outcome != "unchanged"]
    return Plan(
        run_id=changes.run_id,
        fingerprints=now,
        champion=champion.version if champion else None,
        champion_competes=changes.champion_competes,
        flags=flags,
        start=continued.start or starting.from_other_model(settings.train, settings.data.shape),
        abandoned=continued.abandoned,
        highest_version=history.highest_version(earlier),
        earlier_runs=tuple(RunSummary(run_id=run.run_id, outcome=run.outcome, metrics=run.metrics) for run in attempts),
    )


def _only_drops_masks(changes: Changes) -> bool:
    """Whether the images changed only because an upgrade now leaves out masks. The guard accepts that change.

    The guard must still stop the run if files are missing as well, as when a disk is not mounted.
    """
    before, settings = filling.kept(changes.given), changes.settings
    if not (changes.champion and before and not before.has_reading and "data.exclude" in changes.layout.values):
        return False
    with_masks = Reading(filling.apply(before, changes.given).data, changes.root.own_folders(settings.destination))
    return len(with_masks.items) >= (1 - settings.guard.max_shrink) * changes.champion.card.data_stats.count


def _check_before_training(settings: Settings) -> None:
    from wgan.trainer import network_checks

    profile = DataProfile.assumed(settings.data.shape, settings.data.conditional)
    warnings = network_checks.check_networks(settings.train.resolved, profile, settings.trains_on_tpu)
    for warning in settings.warnings() + warnings:
        events.warn(warning)
    weights.fetch(settings.evaluate)
    weights.fetch_backbone(settings.train)
    files.require_writable(settings.destination, "push.destination")

"""Plans a run that has something to do: whether it can succeed, and where its training starts."""

from wgan.components.store import choosing, continuing, dropped_masks, history, line, missing, starting
from wgan.components.store.changes import Changes, fingerprints
from wgan.components.store.continuing import Continuation
from wgan.runtime import events, files
from wgan.runtime.errors import WganError
from wgan.schemas.records.job import DataProfile
from wgan.schemas.records.runs import Plan, RunSummary
from wgan.schemas.settings.complete import CompleteSettings
from wgan.trainer.backbones import weights


def plan_run(changes: Changes) -> Plan:
    """Raises, before any image is read, if the run could not train, score or push, or would be wasted."""
    settings, champion, root = changes.settings, changes.champion, changes.root
    now = fingerprints(settings, changes.data_fingerprint)
    flags = changes.flags
    if not (flags.force or flags.reset):
        if problem := line.obstacle(root, champion, now):
            raise WganError(problem)
        if settings.train.warm_start:
            missing.require_line(root, champion)
    events.note(f"Running because {changes.reason_to_train}.")
    if chosen := choosing.sentence(changes.given, settings):
        events.note(chosen)
    for sentence in choosing.reading_lines(changes.layout, changes.given):
        events.note(sentence)
    _check_before_training(settings)
    if champion and not flags.reset and dropped_masks.is_only_change(changes.given, changes.layout, champion.card):
        flags = flags.model_copy(update={"accept_data": True})
    continued = Continuation() if flags.reset else continuing.choose(settings, champion, changes.entries)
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


def _check_before_training(settings: CompleteSettings) -> None:
    from wgan.trainer import network_checks

    profile = DataProfile.assumed(settings.data.shape, settings.data.conditional)
    warnings = network_checks.check_networks(settings.train.resolved, profile, settings.trains_on_tpu)
    for warning in settings.warnings() + warnings:
        events.warn(warning)
    weights.fetch(settings.evaluate)
    weights.fetch_backbone(settings.train)
    files.require_writable(settings.destination, "push.destination")

"""Survey's work: plans a run, and checks what could otherwise fail only after training."""

from wgan.components.example_gen.sources import listing
from wgan.components.store import history, versions
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.components.survey import planning
from wgan.schemas.records.job import DataProfile
from wgan.schemas.records.runs import Plan, RunFlags, RunSummary
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events, files
from wgan.trainer.backbones import weights
from wgan.trainer.networks import checks as network_checks

UNCHANGED = "The data, settings and code are those of the last run. --force trains regardless."


def prepare_run(
    settings: Settings, flags: RunFlags, run_id: str, champion: ServedVersion | None, copy: str, listing_path: str
) -> Plan | None:
    """Copies the champion to `copy`, lists the input files in `listing_path`, and returns the plan.

    If nothing has changed since the last run, it completes this run's record and returns None.
    """
    root = Root(settings.root)
    if not flags.reset:
        planning.require_served(root, champion, settings.destination)
    competes = planning.champion_competes(champion, settings, flags.reset)
    entries = listing.list_collection(settings.data, root.hashes, root.own_folders(settings.destination))
    fingerprints = planning.fingerprints(settings, listing.fingerprint(entries, settings.data))
    last = planning.last_attempt(root, besides=run_id)
    reason = planning.why_run(last, fingerprints, champion, files.exists(root.hold))
    reason = "--reset was given" if flags.reset else reason or ("--force was given" if flags.force else None)
    if reason is None:
        report, served = last.report if last else None, versions.record_fields(champion)
        history.finish(root, run_id, "unchanged", UNCHANGED, report=report, fingerprints=fingerprints, **served)
        return None

    events.note(f"Running because {reason}.")
    _check_before_training(settings, champion)
    if champion is not None:
        files.copy_folder(champion.folder, copy)
    listing.write(entries, listing_path)
    earlier = [record for record in history.newest_first(root) if record.run_id != run_id]
    attempts = [record for record in reversed(earlier) if record.outcome != "unchanged"]
    return Plan(
        run_id=run_id,
        fingerprints=fingerprints,
        champion=champion.version if champion else None,
        champion_competes=competes,
        request=flags,
        start=None if flags.reset else planning.start(root, settings, champion, copy),
        highest_version=max((record.version or 0 for record in earlier), default=0),
        earlier_runs=tuple(RunSummary(run_id=run.run_id, outcome=run.outcome, metrics=run.metrics) for run in attempts),
    )


def _check_before_training(settings: Settings, champion: ServedVersion | None) -> None:
    profile = DataProfile.assumed(settings.data.shape, settings.data.conditional)
    warnings = settings.train.warnings() + planning.caller_warnings(champion, settings.data)
    for warning in warnings + network_checks.check_networks(settings.train.resolved, profile):
        events.warn(warning)
    weights.fetch(settings.evaluate)
    files.require_writable(settings.destination, "push.destination")

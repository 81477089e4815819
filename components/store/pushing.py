"""Acts on the gate's verdict: pushes the candidate, or keeps the served model."""

from typing import NamedTuple

from wgan.components.gate import checks, summary
from wgan.components.store import lock, versions
from wgan.components.store.root import Root
from wgan.components.store.state import RootState
from wgan.runtime import code, files
from wgan.runtime.errors import WganError
from wgan.schemas.records.ingest import DataStats, DataSummary
from wgan.schemas.records.job import TRAINING_FILE, TrainingSummary
from wgan.schemas.records.runs import Card, LineEnd, Metrics, Plan, RunRecord
from wgan.schemas.records.verdict import Verdict
from wgan.schemas.settings.complete import CompleteSettings

HELD = "The candidate passed the gate, but pushes are on hold: `wgan rollback --release` allows them again."
WITHDRAWN = "The candidate has the very weights that a rollback withdrew."


class Candidate(NamedTuple):
    folder: str
    scored_digest: str  # The hash of its files when the Evaluator scored them.
    verdict: Verdict
    data: DataSummary
    data_stats: DataStats


def push_or_keep(candidate: Candidate, settings: CompleteSettings, plan: Plan) -> RunRecord:
    """Pushes a blessed candidate, unless its weights were withdrawn or there is a hold. Returns the run's result."""
    root, verdict = Root(settings.root), candidate.verdict
    end = _line_end(candidate, settings, plan)
    with lock.for_push(root):
        state = RootState.read(settings)
        served = state.served(may_be_gone=True)
        if (served.version if served else None) != plan.champion:
            raise WganError(
                "The served model changed during this run, so the run's verdict no longer holds: run again."
            )
        withdrawn = verdict.blessed and versions.is_withdrawn(candidate.folder, served.card if served else None)
        held = verdict.blessed and not withdrawn and state.on_hold
        pushing = verdict.blessed and not (withdrawn or held)
        if pushing:
            if versions.model_digest(candidate.folder) != candidate.scored_digest:
                problem = f"The files in {candidate.folder} changed after they were scored"
                raise WganError(f"{problem}, so they are not pushed: run again.")
            card = _card(candidate, settings, plan, state, end.parent_version)
            served = versions.publish(candidate.folder, card, settings.destination)
            candidate.data_stats.write(root.accepted)
    return RunRecord(
        run_id=plan.run_id,
        outcome="pushed" if pushing else "kept",
        reason=WITHDRAWN if withdrawn else HELD if held else verdict.reason,
        model=candidate.folder,
        model_digest=candidate.scored_digest,
        metrics=Metrics.of(verdict.scores),
        assessment=tuple(summary.assessment(verdict.scores)),
        fingerprints=plan.fingerprints,
        data=candidate.data,
        line=end,
        failed_checks=verdict.failed_checks,
        held=held,
        **versions.record_fields(served),
    )


def _line_end(candidate: Candidate, settings: CompleteSettings, plan: Plan) -> LineEnd:
    training = TrainingSummary.read(files.join(candidate.folder, TRAINING_FILE))
    return LineEnd(
        condition=checks.condition(candidate.verdict.failed_checks, training.total_steps),
        parent_version=plan.start.version if plan.start and training.total_steps > training.steps else None,
        listing=plan.listing,
        signature=settings.data.signature,
    )


def _card(
    candidate: Candidate,
    settings: CompleteSettings,
    plan: Plan,
    state: RootState,
    parent: int | None,
) -> Card:
    training = TrainingSummary.read(files.join(candidate.folder, TRAINING_FILE))
    return Card(
        version=versions.next_number(settings.destination, state.highest_version),
        parent_version=parent,
        run_id=plan.run_id,
        root_id=state.root.id,
        digest=candidate.scored_digest,
        code_version=code.VERSION,
        fingerprints=plan.fingerprints,
        shape=training.profile.shape,
        fit=settings.data.fit,
        data=candidate.data,
        settings=settings.describing_model(),
        scores=candidate.verdict.scores,
        data_stats=candidate.data_stats,
        withdrawn=state.champion.card.withdrawn if state.champion else (),
    )

"""What a run sets out to do, what it leaves in its record, and the card of a pushed model."""

from datetime import datetime, timezone
from typing import Any, Literal

from pydantic import Field

from wgan.schemas.account import Summary
from wgan.schemas.base import Frozen, Stored
from wgan.schemas.job import Shape
from wgan.schemas.verdict import Number, Scores

CARD_FILE = "assets.extra/card.json"

Outcome = Literal["pushed", "kept", "unchanged", "failed"]


def new_run_id() -> str:
    """The time in UTC, so that ids sort in the order of their runs."""
    return datetime.now(timezone.utc).strftime("%Y%m%d-%H%M%S-%f")


class Fingerprints(Frozen):
    data: str
    settings: str
    code: str


class Version(Frozen):
    """A served model. The digest covers all its files but the card."""

    number: int
    digest: str


class Start(Frozen):
    """The exported model that training continues from."""

    folder: str
    digest: str


class Plan(Stored):
    """Survey's findings, which every later step reads."""

    run_id: str
    fingerprints: Fingerprints
    champion: Version | None
    champion_competes: bool
    reset: bool = False
    start: Start | None


class Metrics(Frozen):
    """The headline scores. `features` says which Frechet distance `fid` is."""

    features: str
    fid: Number
    kid: Number
    wasserstein: Number
    real_count: int
    generated_count: int
    champion_fid: Number | None = None

    @classmethod
    def of(cls, scores: Scores) -> "Metrics":
        return cls(
            features=scores.features,
            fid=scores.candidate.fid,
            kid=scores.candidate.kid.value,
            wasserstein=scores.critic.wasserstein.value,
            real_count=scores.candidate.real_count,
            generated_count=scores.candidate.generated_count,
            champion_fid=scores.comparison.champion.fid if scores.comparison else None,
        )


class RunRecord(Stored):
    """The result of a run. `version` and `served` are what is served after it; `model` is its candidate."""

    run_id: str
    outcome: Outcome
    reason: str
    version: int | None = None
    served: str | None = None
    served_digest: str | None = None
    model: str | None = None
    report: str | None = None
    samples: str | None = None
    log: str | None = None
    metrics: Metrics | None = None
    seconds: dict[str, float] = Field(default_factory=dict)
    fingerprints: Fingerprints | None = None
    small_gain_only: bool = False
    failed_step: str | None = None
    exit_status: int = 0


class Card(Stored):
    version: int
    parent_version: int | None
    run_id: str
    digest: str
    code_version: str
    fingerprints: Fingerprints
    shape: Shape
    fit: str
    data: Summary
    settings: dict[str, Any]  # As they were, so that a card outlives changes to the settings' models.
    scores: Scores

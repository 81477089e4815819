"""A run's plan, its record, and the card of a pushed model."""

import math
from datetime import datetime, timezone
from typing import Any, Literal

from pydantic import Field

from wgan.runtime.values import Frozen
from wgan.schemas.records.ingest import DataStats, DataSummary
from wgan.schemas.records.stored import Stored
from wgan.schemas.records.verdict import Number, Scores
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.operation import RunOutcome
from wgan.schemas.settings.vertex import VertexSettings
from wgan.schemas.shape import Shape

CARD_FILE = "assets.extra/card.json"
READABLE_CARD_FILE = "assets.extra/README.md"
PLAN_FILE, LAYOUT_FILE = "plan.json", "layout.json"  # In a plan.
EMPTY = "empty"  # Marks an output artifact as empty, because a step cannot leave an output out.
_RUN_ID = "%Y%m%d-%H%M%S-%f"


def new_run_id() -> str:
    """Returns the time in UTC, so that ids sort in the order of their runs."""
    return datetime.now(timezone.utc).strftime(_RUN_ID)


def start_time(run_id: str) -> datetime:
    return datetime.strptime(run_id, _RUN_ID).replace(tzinfo=timezone.utc)


class Fingerprints(Frozen):
    data: str
    settings: str
    code: str


class Version(Frozen):
    """A served model. The digest covers all its files but the card."""

    number: int
    digest: str


class ModelRef(Stored):
    """An exported model, by its place and its digest. Steps pass this to each other, and do not copy the model."""

    folder: str
    digest: str
    name: str = ""  # For messages, such as "version 3".
    transfer: bool = False  # It is train.start_from, and not an earlier model of the same images.
    state: str | None = None  # The file of its training state. If None, a new line starts from the model's weights.
    version: int | None = None  # The served version that this model is, or descends from.


# "worse": the candidate is worse than the served model, by more than noise. "unsound": its scores are not finite, it
# has collapsed, or it copies training images.
Condition = Literal["sound", "worse", "unsound"]


class LineEnd(Frozen):
    """Where a run left the training line."""

    condition: Condition
    parent_version: int | None = None  # The served version that the line last passed through.
    listing: str | None = None  # The list of the files that the run read.
    signature: str | None = None  # What callers of its model depend on, as `CompleteData.signature` has it.


class Layout(Stored):
    """What a root's first run chose for the settings that were left out."""

    format_version: int = 2
    values: dict[str, Any] = Field(default_factory=dict)  # By setting, such as "data.size".
    reasons: dict[str, str] = Field(default_factory=dict)
    has_reading: bool = False  # False if the choices come from a served model, and not from the images.
    accelerated: bool | None = None  # Whether that run trained on an accelerator. It decides the feature network.
    scores_on_gpu: bool = False
    offers: tuple[str, ...] = ()  # Other readings that the user may prefer. They are shown until there is a model.
    # The time of a training step, under a hash of the recipe and the machine that it was measured with.
    step_seconds: dict[str, float] = Field(default_factory=dict)


class RunFlags(Frozen):
    """The command-line flags of one run."""

    force: bool = False
    reset: bool = False
    accept_data: bool = False
    self_test: bool = False


class VertexJobContext(Frozen):
    """Where a Vertex training job runs, and which run it belongs to."""

    vertex: VertexSettings
    name: str
    run_id: str
    flags: RunFlags
    owns_root: bool = True  # If false, other pipelines may have jobs in the root, which must be left alone.


class Metrics(Frozen):
    """The headline scores. `features` says which Frechet distance `fid` is."""

    features: str
    fid: Number
    kid: Number
    wasserstein: Number
    real_count: int
    generated_count: int
    champion_fid: Number | None = None
    precision: Number | None = None
    recall: Number | None = None

    @classmethod
    def of(cls, scores: Scores) -> "Metrics":
        return cls(
            features=scores.features,
            fid=scores.candidate.fid,
            kid=scores.candidate.kid.value,
            wasserstein=scores.critic.wasserstein.value if scores.critic else math.nan,
            real_count=scores.candidate.real_count,
            generated_count=scores.candidate.generated_count,
            champion_fid=scores.comparison.champion.fid if scores.comparison else None,
            precision=scores.candidate.precision,
            recall=scores.candidate.recall,
        )

    def finite(self) -> dict[str, Any]:
        """Returns the scores without any that is missing or not finite, which Vertex's metadata cannot hold."""
        return {name: value for name, value in self.model_dump().items() if value is not None}


class RunRecord(Stored):
    """The result of a run. `version` and `served` are what is served after it; `model` is its candidate.

    It is first written when the run starts, as failed and not `finished`, so that a killed run leaves one too.
    """

    format_version: int = 3
    run_id: str
    outcome: RunOutcome
    reason: str
    version: int | None = None
    served: str | None = None
    served_digest: str | None = None
    model: str | None = None
    model_digest: str | None = None
    report: str | None = None
    samples: str | None = None
    log: str | None = None
    metrics: Metrics | None = None
    assessment: tuple[str, ...] = ()  # Sentences on how good the candidate is.
    seconds: dict[str, float] = Field(default_factory=dict)
    fingerprints: Fingerprints | None = None
    line: LineEnd | None = None  # None if training did not finish.
    failed_checks: tuple[str, ...] = ()  # The names of the gate's checks that refused the candidate.
    held: bool = False  # Blessed, but not pushed because of a hold.
    finished: bool = True
    ended: str | None = None  # When the run ended, written like a run id.
    data: DataSummary | None = None
    code_version: str | None = None
    artifacts: str | None = None  # Like the other paths, None once retention has removed it.
    job: str | None = None  # On Vertex, the pipeline job.
    failed_step: str | None = None
    exit_status: int = 0

    @property
    def has_model(self) -> bool:
        return self.outcome in ("pushed", "kept")


class RunSummary(Frozen):
    """What a report shows of an earlier run."""

    run_id: str
    outcome: RunOutcome
    metrics: Metrics | None = None


class Plan(Stored):
    """What a run that trains is to do. Survey writes it, and our later steps read it."""

    format_version: int = 4
    run_id: str
    reason: str = ""  # Why it trains, such as "the data changed".
    # The complete settings, as plain values, so that a later release with other settings can read the file.
    settings: dict[str, Any] = Field(default_factory=dict)
    fingerprints: Fingerprints
    flags: RunFlags = RunFlags()
    champion: Version | None
    champion_competes: bool  # False if its images have another shape, after --reset.
    start: ModelRef | None
    abandoned: str | None = None  # If the training line goes back, the last run whose training is given up.
    keeps_split: bool = False  # Whether the images and the split of earlier runs bind this one.
    known_classes: tuple[str, ...] | None = None  # Those of earlier runs, whose folders must not have moved.
    listing: str | None = None  # The list of the files that this run reads.
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    earlier_runs: tuple[RunSummary, ...] = ()  # Oldest first, without the unchanged ones.

    def complete_settings(self) -> CompleteSettings:
        return CompleteSettings.model_validate(self.settings)


class Card(Stored):
    """The model card, stored with each pushed version. It is served, so it holds no path and no account."""

    format_version: int = 4
    version: int
    parent_version: int | None
    run_id: str
    root_id: str  # A hash of the path of the root that trained it.
    digest: str
    code_version: str
    fingerprints: Fingerprints
    shape: Shape
    fit: str
    data: DataSummary
    # The settings that describe the model, as plain values, so that later releases can read them.
    settings: dict[str, Any]
    scores: Scores
    data_stats: DataStats  # Statistics of the images that it was trained on, for the guard.
    restores: int | None = None  # After a rollback: the version that this is a copy of.
    withdrawn: tuple[str, ...] = ()  # The weights, by SHA-256, that rollbacks have withdrawn so far.


class Hold(Stored):
    """While this file is in the root, nothing is pushed."""

    since: str

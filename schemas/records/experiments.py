"""The results of `wgan tune` and `wgan compare`. Both commands also resume from these files."""

from typing import Literal

from pydantic import Field

from wgan.runtime.values import Frozen
from wgan.schemas.records.stored import Stored
from wgan.schemas.settings.recipes import Recipe

Values = dict[str, int | float]  # By setting, such as "train.critic_lr".


class Trial(Frozen):
    """`scores` are taken at equal shares of the steps; `score` is the last of a complete trial."""

    number: int
    settings: Values
    state: Literal["complete", "pruned", "diverged"]
    steps: int
    scores: tuple[float, ...]
    score: float | None


class Confirmation(Frozen):
    """The starting settings and those of a trial, trained again from another seed. None means diverged."""

    trial: int
    start: float | None
    best: float | None


class Tuning(Stored):
    """A search. `best` holds the starting settings, which trial 0 used, unless a better trial was confirmed."""

    features: str
    generated_count: int
    real_count: int
    trial_seconds: float
    # The time of a step with one critic update, and the time that each further update adds.
    step_seconds: tuple[float, float]
    seconds: float = 0.0
    trials: tuple[Trial, ...] = ()
    confirmation: Confirmation | None = None
    retried: int = 0  # The last trial that was trained again, whether or not it kept its lead.
    best: Values = Field(default_factory=dict)


class Budget(Stored):
    """The number of steps that fit in a contender's time."""

    steps: int


class Point(Frozen):
    """`measures` holds `score`, and the means of the step's metrics since the point before."""

    step: int
    seconds: float
    measures: dict[str, float]


class Histogram(Frozen):
    edges: tuple[float, ...]
    shares: tuple[float, ...]


class TrainingCurve(Stored):
    """One contender's training from one seed. If it diverged, it ends early, with no weights or gradient norms."""

    seed: int
    points: tuple[Point, ...]
    diverged: bool = False
    weights: dict[str, Histogram] = Field(default_factory=dict)  # By network.
    gradient_norms: dict[str, tuple[float, ...]] = Field(default_factory=dict)  # By network, for each kernel.


class Contender(Frozen):
    """`mean` and `spread`, the standard deviation, are over the final scores of the seeds that did not diverge."""

    name: str
    recipe: Recipe
    scores: tuple[float | None, ...]
    mean: float | None
    spread: float | None
    seconds: float


class ComparisonResult(Frozen):
    features: str
    generated_count: int
    real_count: int
    contenders: tuple[Contender, ...]
    conclusion: str
    page: str = ""
    csv: str = ""

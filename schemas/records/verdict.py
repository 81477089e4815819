"""The scores of a candidate, and the gate's verdict on them. docs/gate.md defines each."""

import math
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PlainSerializer

from wgan.runtime.values import Frozen
from wgan.schemas.records.stored import Stored
from wgan.schemas.settings.registry import BACKBONES

VERDICT_FILE, REPORT_FILE, SAMPLES_FILE = "verdict.json", "report.html", "samples.png"  # In a blessing.
MIN_HELD_OUT = 10  # With fewer images, no model can be judged.

# JSON has no NaN, so a score that is missing or not finite is NaN in memory and null in files.
Number = Annotated[
    float,
    Field(allow_inf_nan=True),
    BeforeValidator(lambda value: math.nan if value is None else value),
    PlainSerializer(lambda value: value if math.isfinite(value) else None),
]


class Estimate(Frozen):
    value: Number
    error: Number  # The standard error.

    def __str__(self) -> str:
        return f"{self.value:.3g} \u00b1 {self.error:.2g}"


class Distances(Frozen):
    """The metrics between real and generated features."""

    real_count: int
    generated_count: int
    fid: Number
    kid: Estimate
    precision: Number
    recall: Number
    coverage: Number


class ModelScores(Distances):
    diversity: Number
    copying: Number
    copying_error: Number


class CriticScores(Frozen):
    """The candidate's own critics in the last probe of its training, as the log has them."""

    wasserstein: Estimate  # On held-out images.
    gap: Estimate  # How much higher it is on training images.
    gradient_norm: Number  # Each critic's slope on its own input, between held-out and generated images.
    penalised: bool | None = None  # Whether the loss holds that slope near 1. Only a stored verdict may not say.


class ClassScores(Frozen):
    """One class's generated images against as many of its training images. The shares are of the real images' own."""

    count: int
    diversity: Number  # As in ModelScores.
    unlikeness: Number  # One minus the correlation between two images' pixels.
    copying: Estimate
    pictures: int  # The different ones among the `count` training images.

    @property
    def variety(self) -> float:
        return min(self.diversity, self.unlikeness)


class BaselineFid(Frozen):
    """The Frechet distances of the candidate and of other images, `count` of each: its bias depends on the count."""

    count: int
    candidate_fid: Number
    fid: Number


class Accuracies(Frozen):
    """Shares from 0 to 1.

    `real`, `generated` and `both` are accuracies on unseen real images. Each is named after the images that its
    classifier was fitted to.
    """

    noise: Number  # The largest possible standard error of `real` - `agreement`, with this many images.
    agreement: Estimate  # How often the classifier fitted to real images agrees with a generated image's label.
    real: Estimate
    generated: Estimate | None  # None, like `both`, if no image is held out.
    both: Estimate | None


class ClassifierScores(Frozen):
    real_count: int  # The training images that the classifiers were fitted to.
    overall: Accuracies  # The mean over the classes.
    by_class: dict[str, Accuracies]

    @property
    def chance(self) -> float:
        return 1 / len(self.by_class)


class DetailGaps(Frozen):
    """How far each model's amount of fine detail is from the real images', in decibels."""

    candidate: Number
    champion: Number


class Spreads(Frozen):
    """The variance of a pixel between images, on a scale from -1 to 1."""

    real: Number
    candidate: Number
    champion: Number


class Comparison(Frozen):
    """The candidate against the champion, on the classes that both have. A positive gain favours the candidate."""

    candidate_fid: Number
    champion: ModelScores
    real_variance: Number = 0.0  # The total variance of the held-out features, in the units of the Frechet distance.
    kid_gain: Estimate
    coverage_gain: Estimate
    fresh_critic_gain: Estimate
    detail_gaps: DetailGaps | None = None  # Every evaluation gives this and the next, but a stored one may lack them.
    spreads: Spreads | None = None
    class_gains: dict[str, Estimate] = Field(default_factory=dict)
    champion_class_kids: dict[str, Number] = Field(default_factory=dict)
    added_classes: tuple[str, ...] = ()
    lost_classes: tuple[str, ...] = ()
    learnt_classes: tuple[str, ...] = ()  # The added ones whose generated images match their class.
    without_labels: bool = False  # Too few classes are left in common, so all images were compared.

    @property
    def has_new_classes(self) -> bool:
        """Whether the champion's classes are out of date. A class that was only renamed does not count."""
        return self.without_labels or (bool(self.learnt_classes) and not self.lost_classes)


class TrueFid(Frozen):
    """Inception's FID, beside a distance in other features. The last three are on the classes that both models have."""

    fid: Number
    candidate_fid: Number | None = None
    champion_fid: Number | None = None
    kid_gain: Estimate | None = None  # In Inception's features. It tells whether the two FIDs differ beyond noise.


class Scores(Frozen):
    features: str
    held_out: int
    candidate: ModelScores
    true_fid: TrueFid | None = None
    critic: CriticScores | None  # None if the training recorded none.
    floor: BaselineFid | None = None  # The score of real training images. Only a stored verdict or card may lack it.
    classes: tuple[str, ...] = ()  # The candidate's classes.
    classifiers: ClassifierScores | None = None  # With two classes or more.
    by_class: dict[str, ClassScores] = Field(default_factory=dict)  # Of the classes that are large enough.
    champion_version: int | None = None  # None unless a champion competes.
    trivial: BaselineFid | None = None  # Only if no champion competes.
    comparison: Comparison | None = None  # Only if a champion competes, and enough images are held out.


Group = Literal["sound", "no worse", "better"]


class Check(Frozen):
    name: str
    group: Group | None = None  # Only a stored verdict may lack it.
    passed: bool
    numbers: dict[str, Number]
    sentence: str


class Verdict(Stored):
    format_version: int = 4
    blessed: bool
    reason: str
    checks: tuple[Check, ...]
    # A sentence for each check that was skipped because the images were too few or too alike.
    not_checked: tuple[str, ...] = ()
    scores: Scores

    @property
    def failed_checks(self) -> tuple[str, ...]:
        return tuple(check.name for check in self.checks if not check.passed)


def distance_name(features: str) -> str:
    """Returns what the Frechet distance is called with this feature network, such as FID."""
    return BACKBONES[features].distance if features in BACKBONES else f"FD-{features}"

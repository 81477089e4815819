"""The rule of each check, as a pure function of the scores. The table in checks.py says what follows from each."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from wgan.runtime.text import figure
from wgan.schemas.records.verdict import (
    MIN_HELD_OUT,
    Accuracies,
    ClassifierScores,
    Comparison,
    Estimate,
    Scores,
    distance_name,
)
from wgan.schemas.settings.sections import EvaluateSettings

# The one-sided chance of mistaking noise for a gain. It is small because weekly runs take that chance 52 times a year.
GAIN_SIGNIFICANCE = 0.002
LOSS_SIGNIFICANCE = 0.025  # The same for a loss, where a mistake only delays a push.
# If the Frechet distance rises by this share of the real features' variance, it is a loss, however large the errors
# are.
LARGE_LOSS = 0.05
# From one checkpoint to the next, a model gets a little worse in some respect. These losses are too small to count.
SMALL_CLASS_LOSS = 0.25  # As a share of the champion's KID on that class.
SMALL_PIXEL_LOSS = 0.005  # By the fresh critic. A colour cast of 6 levels loses about as much.
SMALL_GAIN = 0.05  # As a share of the champion's KID. A push changes every seed's image, so it must be worth that.
MIN_SPREAD = 0.85  # Checkpoints of one run differ by a few percent, and latents truncated to 0.8 give 0.73.
MIN_GRADIENT_NORM = 1e-9
MAX_GRADIENT_NORM = 10.0  # A penalty pulls it towards 1, and the trainer's alarm sounds from 2.
MAX_GAP = 0.9  # The share of the critic's estimate on training images that may be missing on unseen ones, within 2 SE.
GAP_ERRORS = 3.5  # A good model's estimate is near 0 on both, so the gap itself must be beyond doubt.
MIN_DIVERSITY = 0.3
COPYING_ERRORS = 3.5
MAX_DETAIL_LOSS = 3.0  # In decibels. Checkpoints of one run differ by about 1, and a blur of 0.6 pixels loses about 9.
# A noisy champion can have the right detail and spread by chance. So those two checks also pass if the candidate's KID
# is below this share of the champion's.
FAR_BETTER = 0.5
# How many standard errors a label agreement must lie above chance. With 0, a class that is drawn at random would pass
# half of the time. With 2, sound models fail early in their training.
ABOVE_CHANCE = 1.0
CLEARLY_ABOVE_CHANCE = 4.0  # It is high because each of many classes is tested.
MAX_NAMES = 10


class Case(NamedTuple):
    """Everything that the gate decides on."""

    scores: Scores
    limits: EvaluateSettings
    may_lose_classes: bool


class Finding:
    """What a rule found. The verdict stores its `numbers`. Those and its `phrases` fill in the check's sentence."""

    def __init__(self, passed: bool, numbers: dict[str, float], **phrases: object) -> None:
        self.passed, self.numbers, self.phrases = passed, numbers, phrases


Rule = Callable[[Case], Finding | None]  # It returns None where it does not apply.


def _with_champion(rule: Callable[[Case, Comparison], Finding | None]) -> Rule:
    """Makes a rule that applies only where the candidate was compared with a champion."""
    return lambda case: rule(case, case.scores.comparison) if case.scores.comparison else None


def finite(case: Case) -> Finding:
    def broken(value: Any, name: str) -> Iterator[str]:
        if isinstance(value, float) and not math.isfinite(value):
            yield name
        elif isinstance(value, dict) or hasattr(value, "model_dump"):
            for key, inner in dict(value).items():
                yield from broken(inner, f"{name}.{key}".lstrip("."))

    names = list(broken(case.scores, ""))
    if case.scores.champion_version is None and case.scores.trivial is None:
        names.append("trivial")
    return Finding(not names, {"missing": len(names)}, names=listed(names))


def critic_slope(case: Case) -> Finding | None:
    if (critic := case.scores.critic) is None:
        return None
    is_dead = critic.gradient_norm <= MIN_GRADIENT_NORM
    is_steep = critic.penalised and critic.gradient_norm > MAX_GRADIENT_NORM
    fault = "is dead: it gives every image the same score" if is_dead else "is too steep for its penalty"
    return Finding(not (is_dead or is_steep), {"gradient_norm": critic.gradient_norm}, fault=fault)


def critic_unseen(case: Case) -> Finding | None:
    if (critic := case.scores.critic) is None:
        return None
    unseen, gap = critic.wasserstein, critic.gap
    train = unseen.value + gap.value
    vanishes = gap.value > GAP_ERRORS * gap.error and gap.value - 2 * gap.error > MAX_GAP * train > 0
    return Finding(not vanishes, {"unseen": unseen.value, "train": train, "gap_error": gap.error}, estimate=unseen)


def max_wasserstein(case: Case) -> Finding | None:
    critic = case.scores.critic
    return _within(abs(critic.wasserstein.value), case.limits.max_wasserstein) if critic else None


def max_fid(case: Case) -> Finding | None:
    return _within(case.scores.candidate.fid, case.limits.max_fid)


def no_collapse(case: Case) -> Finding:
    diversity = case.scores.candidate.diversity
    numbers = {"diversity": diversity, "least": MIN_DIVERSITY}
    return Finding(diversity >= MIN_DIVERSITY, numbers, variety=f"{diversity:.0%}")


def class_variety(case: Case) -> Finding | None:
    by_class = case.scores.by_class
    if len(by_class) < 2 or not no_collapse(case).passed:
        return None
    low = [f"{label} ({each.diversity:.0%})" for label, each in by_class.items() if each.diversity < MIN_DIVERSITY]
    least = min(each.diversity for each in by_class.values())
    return Finding(not low, {"classes": len(by_class), "diversity": least, "least": MIN_DIVERSITY}, names=listed(low))


def no_copying(case: Case) -> Finding:
    scores = case.scores
    overall = Estimate(value=scores.candidate.copying, error=scores.candidate.copying_error)
    copied = {label: each.copying for label, each in scores.by_class.items() if _copies(each.copying)}
    shares = [f"{share.value:.0%} of its images of {label}" for label, share in copied.items()]
    if _copies(overall) or not copied:
        shares.insert(0, f"{max(0.0, overall.value):.1%} \u00b1 {overall.error:.1%} of its images")
    numbers = {"copying": overall.value, "error": overall.error, "most": COPYING_ERRORS * overall.error}
    return Finding(not (copied or _copies(overall)), numbers | {"classes": len(copied)}, excess=listed(shares))


def labels(case: Case) -> Finding | None:
    """Judges each class that can be judged, and all of them together, which also works for many small classes."""
    if (found := case.scores.classifiers) is None:
        return None
    judged = [(label, shares, ABOVE_CHANCE) for label, shares in judged_classes(found).items()]
    if can_judge_overall(found):
        judged.insert(0, ("all classes together", found.overall, CLEARLY_ABOVE_CHANCE))
    if not judged:
        return None
    failed = [
        f"{name} ({_agreement(shares)})"
        for name, shares, errors in judged
        if shares.agreement.value <= _bar(found, shares, errors)
    ]
    numbers = {"overall": found.overall.agreement.value, "failed": len(failed)}
    return Finding(
        not failed, numbers, names=listed(failed), agreement=_agreement(found.overall), chance=_chance(found)
    )


def enough_held_out(case: Case) -> Finding | None:
    scores = case.scores
    if scores.champion_version is None:
        return None
    enough = scores.comparison is not None and scores.held_out >= MIN_HELD_OUT
    return Finding(enough, {"held_out": scores.held_out, "least": MIN_HELD_OUT})


@_with_champion
def classes_kept(case: Case, comparison: Comparison) -> Finding | None:
    lost = comparison.lost_classes
    return Finding(case.may_lose_classes, {"lost": len(lost)}, names=listed(lost)) if lost else None


@_with_champion
def no_loss(case: Case, comparison: Comparison) -> Finding:
    ours, theirs = comparison.candidate_fid, comparison.champion.fid
    kid = _within_noise(comparison.kid_gain, LOSS_SIGNIFICANCE, comparison)
    passed = kid.passed and ours - theirs <= LARGE_LOSS * comparison.real_variance
    if (true := case.scores.true_fid) and true.kid_gain and (true.candidate_fid or 0) > (true.champion_fid or 0):
        passed &= _within_noise(true.kid_gain, LOSS_SIGNIFICANCE, comparison).passed
    return Finding(passed, kid.numbers | {"candidate": ours, "champion": theirs}, **_distances(case, comparison))


@_with_champion
def fresh_critic(_: Case, comparison: Comparison) -> Finding:
    return _within_noise(comparison.fresh_critic_gain, LOSS_SIGNIFICANCE, comparison, SMALL_PIXEL_LOSS)


@_with_champion
def coverage(_: Case, comparison: Comparison) -> Finding:
    return _within_noise(comparison.coverage_gain, LOSS_SIGNIFICANCE, comparison)


@_with_champion
def sharpness(_: Case, comparison: Comparison) -> Finding:
    gaps = comparison.detail_gaps
    assert gaps, "Every evaluation measures the detail."
    return Finding(gaps.candidate <= gaps.champion + MAX_DETAIL_LOSS or _is_far_better(comparison), dict(gaps))


@_with_champion
def spread(_: Case, comparison: Comparison) -> Finding:
    spreads = comparison.spreads
    assert spreads, "Every evaluation measures the spread."
    wide_enough = spreads.candidate >= MIN_SPREAD * min(spreads.champion, spreads.real)
    return Finding(wide_enough or _is_far_better(comparison), dict(spreads))


@_with_champion
def classes(_: Case, comparison: Comparison) -> Finding | None:
    if not (gains := comparison.class_gains):
        return None
    significance, kids = GAIN_SIGNIFICANCE / len(gains), comparison.champion_class_kids
    worse = [
        label
        for label, gain in gains.items()
        if not _within_noise(gain, significance, comparison, SMALL_CLASS_LOSS * kids[label]).passed
    ]
    numbers = {"classes": len(gains), "worse": len(worse), "least_gain": min(gain.value for gain in gains.values())}
    return Finding(not worse, numbers, names=listed(worse))


def beats_trivial(case: Case) -> Finding | None:
    if case.scores.champion_version is not None or (trivial := case.scores.trivial) is None:
        return None
    ours, theirs = trivial.candidate_fid, trivial.fid
    # Both are measured on fewer images than the headline score, so the sentence gives only their ratio.
    return Finding(ours < theirs, {"candidate": ours, "trivial": theirs}, share=f"{ours / (theirs or math.nan):.0%}")


@_with_champion
def kid_gain(case: Case, comparison: Comparison) -> Finding:
    """A model is better if it serves classes that the champion does not, or gains overall, or gains much in a class."""
    gain, ours, theirs = comparison.kid_gain, comparison.candidate_fid, comparison.champion.fid
    needed = max(_noise(gain, GAIN_SIGNIFICANCE, comparison), SMALL_GAIN * comparison.champion.kid.value)
    numbers = {"gain": gain.value, "error": gain.error, "needed": needed, "candidate": ours, "champion": theirs}
    phrases = _distances(case, comparison)
    if comparison.has_new_classes:
        change = "has today's classes" if comparison.without_labels else f"adds {listed(comparison.learnt_classes)}"
        return Finding(True, numbers, claim=f"{change}, and is no worse than", **phrases)
    if gain.value > needed and ours < theirs:
        return Finding(True, numbers, claim="clearly beats", **phrases)
    if names := _far_better_classes(comparison):
        return Finding(True, numbers, claim="clearly beats", **phrases | {"images": f" on {listed(names)}"})
    return Finding(False, numbers, claim="does not clearly beat" if ours < theirs else "is no better than", **phrases)


def can_judge_overall(found: ClassifierScores) -> bool:
    return _can_judge(found.overall, _bar(found, found.overall, CLEARLY_ABOVE_CHANCE))


def judged_classes(found: ClassifierScores) -> dict[str, Accuracies]:
    """Returns the classes whose real images are distinct enough for their label agreement to be judged."""
    return {label: shares for label, shares in found.by_class.items() if _can_judge(shares, found.chance)}


def unjudged_classes(scores: Scores) -> list[str]:
    judged = judged_classes(scores.classifiers) if scores.classifiers else {}
    return [label for label in scores.classes if label not in judged] if len(scores.classes) > 1 else []


def learnt_classes(found: ClassifierScores) -> set[str]:
    """Returns the classes that can be judged, and whose agreement is clearly above chance."""
    judged = judged_classes(found).items()
    return {label for label, shares in judged if shares.agreement.value > _bar(found, shares, CLEARLY_ABOVE_CHANCE)}


def listed(names: Sequence[str]) -> str:
    more = f", and {len(names) - MAX_NAMES:,} more" if len(names) > MAX_NAMES else ""
    return ", ".join(names[:MAX_NAMES]) + more


def _copies(excess: Estimate) -> bool:
    return excess.value > COPYING_ERRORS * excess.error


def _within(value: float, limit: float | None) -> Finding | None:
    return None if limit is None else Finding(value <= limit, {"value": value, "limit": limit})


def _noise(gain: Estimate, significance: float, comparison: Comparison) -> float:
    """Returns the size that a gain or loss must exceed, by Student's t. Fewer held-out images need a larger one."""
    from scipy import special  # `wgan status` reads the table of checks, and should not wait for SciPy.

    return float(special.stdtrit(comparison.champion.real_count - 1, 1 - significance)) * gain.error


def _within_noise(gain: Estimate, significance: float, comparison: Comparison, small_loss: float = 0.0) -> Finding:
    least = -max(_noise(gain, significance, comparison), small_loss)
    return Finding(gain.value >= least, {"gain": gain.value, "error": gain.error, "least": least}, estimate=gain)


def _is_far_better(comparison: Comparison) -> bool:
    """Whether the candidate's KID is below FAR_BETTER times the champion's, even at the low end of the gain's error."""
    least_gain = comparison.kid_gain.value - _noise(comparison.kid_gain, LOSS_SIGNIFICANCE, comparison)
    return least_gain > max(0.0, (1 - FAR_BETTER) * comparison.champion.kid.value)


def _far_better_classes(comparison: Comparison) -> list[str]:
    """The classes on which the candidate is far better. Pooled scores cannot see it if two labels were exchanged."""
    gains, kids = comparison.class_gains, comparison.champion_class_kids
    return [
        label
        for label, gain in gains.items()
        if gain.value - _noise(gain, GAIN_SIGNIFICANCE / len(gains), comparison) > (1 - FAR_BETTER) * abs(kids[label])
    ]


def _bar(found: ClassifierScores, shares: Accuracies, errors: float) -> float:
    """The label agreement that lies this many standard errors above chance."""
    return found.chance + errors * shares.agreement.error


def _can_judge(shares: Accuracies, bar: float) -> bool:
    """Whether real images clear the bar so well that a perfect model would hardly ever miss it."""
    return shares.real.value > bar + CLEARLY_ABOVE_CHANCE * shares.noise


def _agreement(shares: Accuracies) -> str:
    return f"{shares.agreement.value:.0%} agreement, against {shares.real.value:.0%} for real images"


def _chance(found: ClassifierScores) -> str:
    return f"{100 * found.chance:.3g}%"


def _distances(case: Case, comparison: Comparison) -> dict[str, str]:
    """Returns the phrases for both models' distances, and for the images on which they were compared."""
    if comparison.without_labels:
        images = " on the images without their labels"
    else:
        images = " on the other classes" if comparison.added_classes else ""
    name, ours, theirs = distance_name(case.scores.features), comparison.candidate_fid, comparison.champion.fid
    distances = f"{name} {figure(ours)} against {figure(theirs)}, KID gain {comparison.kid_gain}"
    if (true := case.scores.true_fid) and true.candidate_fid is not None and true.champion_fid is not None:
        distances += f", FID {figure(true.candidate_fid)} against {figure(true.champion_fid)}"
    return {"distances": distances, "images": images}

"""The gate: a pure function from scores to a verdict. CHECKS is all of it, and docs/gate.md explains each row."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from scipy import special

from wgan.components.gate import label_agreement, sentences
from wgan.schemas.records.verdict import MIN_HELD_OUT, Check, Comparison, Estimate, Group, Scores, Verdict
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
MIN_SPREAD = 0.85  # Checkpoints of one run differ by a few percent, and latents truncated to 0.8 give 0.73.
MIN_GRADIENT_NORM = 1e-9
MIN_DIVERSITY = 0.3
COPYING_ERRORS = 3.5
MAX_DETAIL_LOSS = 3.0  # In decibels. Checkpoints of one run differ by about 1, and a blur of 0.6 pixels loses about 9.
# A noisy champion can have the right detail and spread by chance. So those two checks also pass if the candidate's KID
# is below this share of the champion's.
FAR_BETTER = 0.5


class Case(NamedTuple):
    """Everything that the gate decides on."""

    scores: Scores
    limits: EvaluateSettings
    may_lose_classes: bool


class Finding(NamedTuple):
    passed: bool
    numbers: dict[str, float]
    names: tuple[str, ...] = ()  # The scores or classes that failed.


Rule = Callable[[Case], Finding | None]  # It returns None where it does not apply.


def decide(scores: Scores, limits: EvaluateSettings, may_lose_classes: bool = False) -> Verdict:
    """Blesses the candidate if it passes every check that applies."""
    case, checks = Case(scores, limits, may_lose_classes), []
    for group, name, rule in CHECKS:
        if found := rule(case):
            sentence = sentences.of_check(name, found.passed, found.numbers, found.names, scores)
            checks.append(Check(name=name, group=group, passed=found.passed, numbers=found.numbers, sentence=sentence))
        if not checks[0].passed:  # No other check means anything on scores that are not finite.
            break
    failed = [check for check in checks if not check.passed]
    return Verdict(
        blessed=not failed,
        reason=failed[0].sentence if failed else checks[-1].sentence,
        checks=tuple(checks),
        not_checked=tuple(sentences.not_checked(scores)),
        scores=scores,
    )


def errors_needed(significance: float, comparison: Comparison) -> float:
    """Returns how many standard errors a gain or loss must exceed, by Student's t. Fewer held-out images need more."""
    return float(special.stdtrit(comparison.champion.real_count - 1, 1 - significance))


def _finite(case: Case) -> Finding:
    def broken(value: Any, name: str) -> Iterator[str]:
        if isinstance(value, float) and not math.isfinite(value):
            yield name
        elif isinstance(value, dict) or hasattr(value, "model_dump"):
            for key, inner in dict(value).items():
                yield from broken(inner, f"{name}.{key}".lstrip("."))

    names = list(broken(case.scores, ""))
    if case.scores.champion_version is None and case.scores.trivial is None:
        names.append("trivial")
    return Finding(not names, {"missing": len(names)}, tuple(names))


def _critic_alive(case: Case) -> Finding | None:
    if (critic := case.scores.critic) is None:
        return None
    numbers = {"wasserstein": critic.wasserstein.value, "error": critic.wasserstein.error, "gap": critic.gap}
    return Finding(critic.gradient_norm > MIN_GRADIENT_NORM, {"gradient_norm": critic.gradient_norm, **numbers})


def _max_wasserstein(case: Case) -> Finding | None:
    critic = case.scores.critic
    return _within(abs(critic.wasserstein.value), case.limits.max_wasserstein) if critic else None


def _max_fid(case: Case) -> Finding | None:
    return _within(case.scores.candidate.fid, case.limits.max_fid)


def _within(value: float, limit: float | None) -> Finding | None:
    return None if limit is None else Finding(value <= limit, {"value": value, "limit": limit})


def _no_collapse(case: Case) -> Finding:
    diversity = case.scores.candidate.diversity
    return Finding(diversity >= MIN_DIVERSITY, {"diversity": diversity, "least": MIN_DIVERSITY})


def _no_copying(case: Case) -> Finding:
    model = case.scores.candidate
    most = COPYING_ERRORS * model.copying_error
    return Finding(model.copying <= most, {"copying": model.copying, "error": model.copying_error, "most": most})


def _labels_used(case: Case) -> Finding | None:
    found = case.scores.classifiers
    if found is None or not label_agreement.can_judge_overall(found):
        return None
    agreement, least = found.overall.agreement, label_agreement.clearly_above_chance(found, found.overall)
    return Finding(agreement.value > least, {**dict(agreement), "least": least})


def _labels(case: Case) -> Finding | None:
    found = case.scores.classifiers
    if found is None or not (judged := label_agreement.judged_classes(found)):
        return None
    failed = tuple(
        label for label, each in judged.items() if each.agreement.value <= label_agreement.above_chance(found, each)
    )
    return Finding(not failed, {"classes": len(judged), "failed": len(failed)}, failed)


def _enough_held_out(case: Case) -> Finding | None:
    scores = case.scores
    if scores.champion_version is None:
        return None
    enough = scores.comparison is not None and scores.held_out >= MIN_HELD_OUT
    return Finding(enough, {"held_out": scores.held_out, "least": MIN_HELD_OUT})


def _classes_kept(case: Case) -> Finding | None:
    lost = case.scores.comparison.lost_classes if case.scores.comparison else ()
    return Finding(case.may_lose_classes, {"lost": len(lost)}, lost) if lost else None


def _compared(rule: Callable[[Comparison], Finding | None]) -> Rule:
    """Makes a rule that applies only where the candidate was compared with a champion."""
    return lambda case: rule(case.scores.comparison) if case.scores.comparison else None


def _within_noise(gain: Estimate, significance: float, comparison: Comparison, small_loss: float = 0.0) -> Finding:
    least = -max(errors_needed(significance, comparison) * gain.error, small_loss)
    return Finding(gain.value >= least, {"gain": gain.value, "error": gain.error, "least": least})


@_compared
def _no_loss(comparison: Comparison) -> Finding:
    ours, theirs = comparison.candidate_fid, comparison.champion.fid
    found = _within_noise(comparison.kid_gain, LOSS_SIGNIFICANCE, comparison)
    passed = found.passed and ours - theirs <= LARGE_LOSS * comparison.real_variance
    return Finding(passed, found.numbers | {"candidate": ours, "champion": theirs})


@_compared
def _fresh_critic(comparison: Comparison) -> Finding:
    return _within_noise(comparison.fresh_critic_gain, LOSS_SIGNIFICANCE, comparison, SMALL_PIXEL_LOSS)


@_compared
def _coverage(comparison: Comparison) -> Finding:
    return _within_noise(comparison.coverage_gain, LOSS_SIGNIFICANCE, comparison)


@_compared
def _sharpness(comparison: Comparison) -> Finding | None:
    if (gaps := comparison.detail_gaps) is None:
        return None
    return Finding(gaps.candidate <= gaps.champion + MAX_DETAIL_LOSS or _is_far_better(comparison), dict(gaps))


@_compared
def _spread(comparison: Comparison) -> Finding | None:
    if (spreads := comparison.spreads) is None:
        return None
    wide_enough = spreads.candidate >= MIN_SPREAD * min(spreads.champion, spreads.real)
    return Finding(wide_enough or _is_far_better(comparison), dict(spreads))


def _is_far_better(comparison: Comparison) -> bool:
    """Whether the candidate's KID is below FAR_BETTER times the champion's, even at the low end of the gain's error."""
    gain = comparison.kid_gain
    least_gain = gain.value - errors_needed(LOSS_SIGNIFICANCE, comparison) * gain.error
    return least_gain > max(0.0, (1 - FAR_BETTER) * comparison.champion.kid.value)


@_compared
def _classes(comparison: Comparison) -> Finding | None:
    if not (gains := comparison.class_gains):
        return None
    significance, kids = GAIN_SIGNIFICANCE / len(gains), comparison.champion_class_kids
    worse = tuple(
        label
        for label, gain in gains.items()
        if not _within_noise(gain, significance, comparison, SMALL_CLASS_LOSS * kids[label]).passed
    )
    least_gain = min(gain.value for gain in gains.values())
    return Finding(not worse, {"classes": len(gains), "worse": len(worse), "least_gain": least_gain}, worse)


def _beats_trivial(case: Case) -> Finding | None:
    if case.scores.champion_version is not None or (trivial := case.scores.trivial) is None:
        return None
    return Finding(trivial.candidate_fid < trivial.fid, {"candidate": trivial.candidate_fid, "trivial": trivial.fid})


@_compared
def _new_classes(comparison: Comparison) -> Finding | None:
    """Serving the current classes counts as a gain if the champion does not serve them."""
    return Finding(True, {"learnt": len(comparison.learnt_classes)}) if comparison.has_new_classes else None


@_compared
def _lower_fid(comparison: Comparison) -> Finding | None:
    ours, theirs = comparison.candidate_fid, comparison.champion.fid
    return None if comparison.has_new_classes else Finding(ours < theirs, {"candidate": ours, "champion": theirs})


@_compared
def _kid_gain(comparison: Comparison) -> Finding | None:
    if comparison.has_new_classes:
        return None
    gain = comparison.kid_gain
    needed = errors_needed(GAIN_SIGNIFICANCE, comparison) * gain.error
    return Finding(gain.value > needed, {"gain": gain.value, "error": gain.error, "needed": needed})


CHECKS: tuple[tuple[Group, str, Rule], ...] = (
    ("sound", "finite", _finite),
    ("sound", "critic_alive", _critic_alive),
    ("sound", "max_wasserstein", _max_wasserstein),
    ("sound", "max_fid", _max_fid),
    ("sound", "no_collapse", _no_collapse),
    ("sound", "no_copying", _no_copying),
    ("sound", "labels_used", _labels_used),
    ("sound", "labels", _labels),
    ("no worse", "enough_held_out", _enough_held_out),
    ("no worse", "classes_kept", _classes_kept),
    ("no worse", "no_loss", _no_loss),
    ("no worse", "fresh_critic", _fresh_critic),
    ("no worse", "coverage", _coverage),
    ("no worse", "sharpness", _sharpness),
    ("no worse", "spread", _spread),
    ("no worse", "classes", _classes),
    ("better", "beats_trivial", _beats_trivial),
    ("better", "new_classes", _new_classes),
    ("better", "lower_fid", _lower_fid),
    ("better", "kid_gain", _kid_gain),
)

"""The gate: a table with a row for each check, and the verdict and the advice that follow from it.

docs/gate.md explains each row. `wgan status` reads the table, so it imports no numerical library.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from wgan.components.gate import rules
from wgan.runtime.text import figure
from wgan.schemas.records.runs import Condition
from wgan.schemas.records.verdict import Check, Group, Scores, Verdict, distance_name
from wgan.schemas.settings.sections import EvaluateSettings

YOUNG_STEPS = 1000  # A line with fewer steps may lack variety only because it has barely trained.


class Remedy(NamedTuple):
    """The way on from a failure that more training cannot fix."""

    options: tuple[str, ...]  # Of the next run.
    purpose: str  # What that run does.
    lasting: str | None = None  # What `wgan status` advises when the check has failed several times in a row.


class CheckRow(NamedTuple):
    """A check. Its sentences may name the rule's numbers and phrases, the `served` version and the `distance`."""

    name: str
    group: Group
    rule: rules.Rule
    passed: str
    failed: str
    line: Condition = "sound"  # What a failure makes of the training line,
    line_from_step: int = 0  # once the line has had this many steps.
    remedy: Remedy | None = None  # With none, the way on is more training.


_ADD_IMAGES = "trains again, once you have added images"

CHECKS = (
    CheckRow(
        "finite", "sound", rules.finite,
        passed="Every score is finite.",
        failed="Some scores are missing or not finite: {names}.",
        line="unsound",
    ),
    CheckRow(
        "critic_slope", "sound", rules.critic_slope,
        passed="The critic's gradient norm is {gradient_norm}, so its Wasserstein estimate means something.",
        failed="The critic {fault}. Its gradient norm is {gradient_norm}, so its Wasserstein estimate means nothing.",
        line="unsound",
    ),
    CheckRow(
        "critic_unseen", "sound", rules.critic_unseen,
        passed="The Wasserstein estimate is {estimate} on unseen images, and {train} on training images.",
        failed="The critic has memorised the training images: its Wasserstein estimate is {train} on them, and only "
        "{estimate} on unseen ones. Add images, lower train.steps, or turn on train.augment if it is off.",
        remedy=Remedy((), _ADD_IMAGES),
    ),
    CheckRow(
        "max_wasserstein", "sound", rules.max_wasserstein,
        passed="The Wasserstein estimate is {value}, within evaluate.max_wasserstein ({limit}).",
        failed="The Wasserstein estimate is {value}, over evaluate.max_wasserstein ({limit}).",
    ),
    CheckRow(
        "max_fid", "sound", rules.max_fid,
        passed="{distance} is {value}, within evaluate.max_fid ({limit}).",
        failed="{distance} is {value}, over evaluate.max_fid ({limit}).",
    ),
    CheckRow(
        "no_collapse", "sound", rules.no_collapse,
        passed="The model has not collapsed: its images have {variety} of the real images' variety.",
        failed="The model has collapsed or has barely trained: its images have {variety} of the real images' variety.",
        line="unsound",
        line_from_step=YOUNG_STEPS,
    ),
    CheckRow(
        "class_variety", "sound", rules.class_variety,
        passed="None of {classes} classes has collapsed.",
        failed="These classes have collapsed, to this share of their real images' variety: {names}.",
    ),
    CheckRow(
        "no_copying", "sound", rules.no_copying,
        passed="Near copies of whole training images are within sampling noise: {excess}.",
        failed="The model makes near copies of training images: {excess}. Add images, leave out a class that has only "
        "a few scenes, lower train.steps, or turn on train.augment if it is off.",
        line="unsound",
        remedy=Remedy((), _ADD_IMAGES),
    ),
    CheckRow(
        "labels", "sound", rules.labels,
        passed="Its images follow their labels: {agreement}. Chance is {chance}.",
        failed="Its images match their labels no better than chance in: {names}. Chance is {chance}. Try more "
        "train.steps.",
    ),
    CheckRow(
        "enough_held_out", "no worse", rules.enough_held_out,
        passed="{held_out} held-out images are enough to compare it with {served}.",
        failed="It cannot be compared with {served}: that needs {least} held-out images of classes that both have. Add "
        "images, or give data.holdout a source of its own.",
        remedy=Remedy((), _ADD_IMAGES, lasting="add images, or give data.holdout a source of its own"),
    ),
    CheckRow(
        "classes_kept", "no worse", rules.classes_kept,
        passed="It lacks {names}, which {served} serves, and that loss was accepted.",
        failed="It lacks {names}, which {served} serves. Bring those images back, or run with --force --accept-data to "
        "drop or rename a class.",
        remedy=Remedy(
            ("--force", "--accept-data"),
            "drops the lost classes, if that is meant",
            lasting="bring the lost classes back, or run once with --force --accept-data",
        ),
    ),
    CheckRow(
        "no_loss", "no worse", rules.no_loss,
        passed="It is no worse than {served}{images}: {distances}.",
        failed="It is worse than {served}{images}: {distances}.",
        line="worse",
    ),
    CheckRow(
        "fresh_critic", "no worse", rules.fresh_critic,
        passed="By a fresh critic it is no worse than {served} (gain {estimate}).",
        failed="By a fresh critic it is worse than {served} (gain {estimate}).",
    ),
    CheckRow(
        "coverage", "no worse", rules.coverage,
        passed="In covering the real images it is no worse than {served} (gain {estimate}).",
        failed="In covering the real images it is worse than {served} (gain {estimate}).",
    ),
    CheckRow(
        "sharpness", "no worse", rules.sharpness,
        passed="Blur or noise does not explain a gain over {served}: its fine detail is {candidate} dB from the real "
        "images', against {champion}.",
        failed="It is more blurred or more noisy than {served}: its fine detail is {candidate} dB from the real "
        "images', against {champion}.",
    ),
    CheckRow(
        "spread", "no worse", rules.spread,
        passed="Less variety does not explain a gain over {served}: its pixels have a variance of {candidate}, against "
        "{champion}, and {real} in real images.",
        failed="Its images vary less than those of {served}: their pixels have a variance of {candidate}, against "
        "{champion}, and {real} in real images.",
    ),
    CheckRow(
        "classes", "no worse", rules.classes,
        passed="None of {classes} classes is worse than in {served}.",
        failed="It is worse than {served} on: {names}.",
    ),
    CheckRow(
        "beats_trivial", "better", rules.beats_trivial,
        passed="It beats a trivial generator: its distance from the real images is {share} of that one's.",
        failed="It does not beat a trivial generator: its distance from the real images is {share} of that one's. Try "
        "more train.steps.",
    ),
    CheckRow(
        "kid_gain", "better", rules.kid_gain,
        passed="It {claim} {served}{images}: {distances}.",
        failed="It {claim} {served}: {distances}.",
    ),
)  # fmt: skip


def decide(scores: Scores, limits: EvaluateSettings, may_lose_classes: bool = False) -> Verdict:
    """Blesses the candidate if it passes every check that applies."""
    case, checks = rules.Case(scores, limits, may_lose_classes), []
    for row in CHECKS:
        if found := row.rule(case):
            checks.append(_check(row, found, scores))
        if not checks[0].passed:  # No other check means anything on scores that are not finite.
            break
    failed = [check for check in checks if not check.passed]
    return Verdict(
        blessed=not failed,
        reason=failed[0].sentence if failed else checks[-1].sentence,
        checks=tuple(checks),
        not_checked=tuple(_not_checked(scores)),
        scores=scores,
    )


def condition(failed_checks: Collection[str], total_steps: int) -> Condition:
    """Returns the training line's condition after a candidate that failed these checks."""
    effects = {row.line for row in CHECKS if row.name in failed_checks and total_steps >= row.line_from_step}
    if "unsound" in effects:
        return "unsound"
    return "worse" if "worse" in effects else "sound"


def remedy(failed_checks: Collection[str]) -> Remedy | None:
    """Returns the way on after these failures, or None if that is more training. The last in the table decides."""
    return next((row.remedy for row in reversed(CHECKS) if row.name in failed_checks and row.remedy), None)


def lasting_remedy(check_name: str) -> str | None:
    """Returns the advice for a check that fails run after run, or None if there is none."""
    found = remedy([check_name])
    return found.lasting if found else None


def _check(row: CheckRow, found: rules.Finding, scores: Scores) -> Check:
    figures = {name: f"{value:,}" if isinstance(value, int) else figure(value) for name, value in found.numbers.items()}
    common = {"served": f"version {scores.champion_version}", "distance": distance_name(scores.features)}
    sentence = (row.passed if found.passed else row.failed).format(**figures, **found.phrases, **common)
    return Check(name=row.name, group=row.group, passed=found.passed, numbers=found.numbers, sentence=sentence)


def _not_checked(scores: Scores) -> Iterator[str]:
    """Yields a sentence for each check that was skipped, mostly because the images were too few or too alike."""
    if scores.critic is None:
        yield "The critic and its Wasserstein estimate: the model's training did not record them."
    found = scores.classifiers
    if unchecked := rules.unjudged_classes(scores):
        yield (
            f"The labels of {len(unchecked):,} of {len(scores.classes):,} classes, whose images are too few or too "
            f"like those of the others: {rules.listed(unchecked)}. Add images, or raise evaluate.samples."
        )
    if len(scores.classes) > 1 and (unchecked := [label for label in scores.classes if label not in scores.by_class]):
        yield f"The variety and the copying of these classes, which have too few images: {rules.listed(unchecked)}."
    if found and not rules.can_judge_overall(found):
        yield "Whether it uses its labels: the real classes cannot be told apart clearly on these images."
    if (comparison := scores.comparison) and comparison.without_labels:
        yield f"Each class against version {scores.champion_version}: too few classes are left in common."
    elif comparison and len(scores.classes) > 1:
        known = {*comparison.class_gains, *comparison.added_classes}
        if unchecked := [label for label in scores.classes if label not in known]:
            yield f"These classes were not compared with version {scores.champion_version}: {rules.listed(unchecked)}."

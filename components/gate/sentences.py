"""What the report and the terminal say of each of the gate's checks. Nothing here decides anything."""

import math
from collections.abc import Iterator, Mapping, Sequence

from wgan.components.gate import label_agreement
from wgan.runtime.text import figure
from wgan.schemas.records.verdict import Accuracies, Estimate, Scores, distance_name

MAX_NAMES = 10

# For each check: its sentence if it passed, and if it failed.
_SENTENCES = {
    "finite": ("Every score is finite.", "Some scores are missing or not finite: {names}."),
    "critic_alive": (
        "The critic is alive: its Wasserstein estimate is {wasserstein_estimate}.",
        "The critic is dead: it gives every image the same score, so its estimate means nothing.",
    ),
    "max_wasserstein": (
        "The Wasserstein estimate is {value}, within evaluate.max_wasserstein ({limit}).",
        "The Wasserstein estimate is {value}, over evaluate.max_wasserstein ({limit}).",
    ),
    "max_fid": (
        "{distance} is {value}, within evaluate.max_fid ({limit}).",
        "{distance} is {value}, over evaluate.max_fid ({limit}).",
    ),
    "no_collapse": (
        "The model has not collapsed: its images have {variety} of the real images' variety.",
        "The model has collapsed or has barely trained: its images have {variety} of the real images' variety.",
    ),
    "no_copying": (
        "The model does not copy, beyond sampling noise: {excess} of its images than of real ones lie very near a "
        "training image.",
        "The model copies: {excess} of its images than of real ones lie very near a training image. Add images, or "
        "turn on train.augment.",
    ),
    "labels_used": (
        "Its images follow their labels: {agreement}. Chance is {chance}.",
        "Its images do not follow their labels: {agreement}. Chance is {chance}. Try more train.steps.",
    ),
    "labels": (
        "Each of {classes} classes matches its label better than chance.",
        "These classes match their labels no better than chance: {class_agreements}. Chance is {chance}. Try more "
        "train.steps.",
    ),
    "enough_held_out": (
        "{held_out} held-out images are enough to compare it with {served}.",
        "It cannot be compared with {served}: that needs {least} held-out images of classes that both have. Add "
        "images, or give data.holdout a source of its own.",
    ),
    "classes_kept": (
        "It lacks {names}, which {served} serves, and that loss was accepted.",
        "It lacks {names}, which {served} serves. Bring those images back, or run with --force --accept-data to "
        "drop or rename a class.",
    ),
    "no_loss": (
        "It is no worse than {served}{images}: {distances}.",
        "It is worse than {served}{images}: {distances}.",
    ),
    "fresh_critic": (
        "By a fresh critic it is no worse than {served} (gain {gain}).",
        "By a fresh critic it is worse than {served} (gain {gain}).",
    ),
    "coverage": (
        "In covering the real images it is no worse than {served} (gain {gain}).",
        "In covering the real images it is worse than {served} (gain {gain}).",
    ),
    "sharpness": (
        "Blur or noise does not explain a gain over {served}: its fine detail is {candidate} dB from the real "
        "images', against {champion}.",
        "It is more blurred or more noisy than {served}: its fine detail is {candidate} dB from the real images', "
        "against {champion}.",
    ),
    "spread": (
        "Less variety does not explain a gain over {served}: its pixels have a variance of {candidate}, against "
        "{champion}, and {real} in real images.",
        "Its images vary less than those of {served}: their pixels have a variance of {candidate}, against "
        "{champion}, and {real} in real images.",
    ),
    "classes": ("None of {classes} classes is worse than in {served}.", "It is worse than {served} on: {names}."),
    "beats_trivial": (
        "It passes every check for a first model, and beats a trivial generator: its distance from the real images is "
        "{share} of that one's.",
        "It does not beat a trivial generator: its distance from the real images is {share} of that one's. Try more "
        "train.steps.",
    ),
    "new_classes": ("It {change}, and is no worse than {served}{images}: {distances}.", ""),
    "lower_fid": (
        "It scores lower than {served}: {distance} {candidate} against {champion}.",
        "It is no better than {served}: {distance} {candidate} against {champion}.",
    ),
    "kid_gain": (
        "It beats {served} by more than sampling noise: {distances}.",
        "It does not beat {served} by more than sampling noise: {distances}.",
    ),
}


def of_check(name: str, passed: bool, numbers: Mapping[str, float], names: Sequence[str], scores: Scores) -> str:
    """`numbers` are the check's own, and `names` the scores or classes that failed it."""
    parts = {key: f"{value:,}" if isinstance(value, int) else figure(value) for key, value in numbers.items()}
    if "gain" in numbers:
        parts["gain"] = str(Estimate(value=numbers["gain"], error=numbers["error"]))
    return _SENTENCES[name][not passed].format(**parts, **_phrases(scores, names))


def not_checked(scores: Scores) -> Iterator[str]:
    """Yields a sentence for each check that was skipped, mostly because the images were too few or too alike."""
    if scores.critic is None:
        yield "The critic and its Wasserstein estimate: only the root that trained the model has its critic."
    found = scores.classifiers
    judged = label_agreement.judged_classes(found) if found else {}
    if len(scores.classes) > 1 and (unchecked := [label for label in scores.classes if label not in judged]):
        yield (
            f"The labels of {len(unchecked):,} of {len(scores.classes):,} classes, whose images are too few or too "
            f"like those of the others: {_some(unchecked)}. Add images, or raise evaluate.samples."
        )
    if found and not label_agreement.can_judge_overall(found):
        yield "Whether it uses its labels: the real classes cannot be told apart clearly on these images."
    if scores.comparison and scores.comparison.without_labels:
        yield f"Each class against version {scores.champion_version}: too few classes are left in common."


def _phrases(scores: Scores, names: Sequence[str]) -> dict[str, str]:
    model, distance = scores.candidate, distance_name(scores.features)
    phrases = {
        "names": _some(names),
        "distance": distance,
        "served": f"version {scores.champion_version}",
        "wasserstein_estimate": str(scores.critic.wasserstein) if scores.critic else "",
        "variety": f"{model.diversity:.0%}",
        "excess": f"{model.copying:.1%} \u00b1 {model.copying_error:.1%} more" if model.copying >= 5e-4 else "no more",
    }
    if scores.trivial:
        # Both are measured on fewer images than the headline score, so only their ratio is shown.
        phrases["share"] = f"{scores.trivial.candidate_fid / (scores.trivial.fid or math.nan):.0%}"
    if found := scores.classifiers:
        failed = [f"{label} ({_agreement(found.by_class[label])})" for label in names if label in found.by_class]
        phrases["class_agreements"] = _some(failed)
        phrases |= {"agreement": _agreement(found.overall), "chance": f"{100 * found.chance:.3g}%"}
    if compared := scores.comparison:
        ours, theirs = figure(compared.candidate_fid), figure(compared.champion.fid)
        phrases["distances"] = f"{distance} {ours} against {theirs}, KID gain {compared.kid_gain}"
        if compared.without_labels:
            phrases |= {"change": "has today's classes", "images": " on the images without their labels"}
        else:
            images = " on the other classes" if compared.added_classes else ""
            phrases |= {"change": f"adds {_some(compared.learnt_classes)}", "images": images}
    return phrases


def _agreement(shares: Accuracies) -> str:
    return f"{shares.agreement.value:.0%} agreement, against {shares.real.value:.0%} for real images"


def _some(names: Sequence[str]) -> str:
    more = f", and {len(names) - MAX_NAMES:,} more" if len(names) > MAX_NAMES else ""
    return ", ".join(names[:MAX_NAMES]) + more

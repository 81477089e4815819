"""Decides which classes have real images that are distinct enough for their label agreement to be judged."""

from wgan.schemas.records.verdict import Accuracies, ClassifierScores

CLEARLY = 4.0  # In standard errors. It is high because each of many classes is tested.
# In standard errors. With 0, a class that is drawn at random would pass half of the time. With 2, sound models fail
# early in their training.
ABOVE_CHANCE = 1.0


def clearly_above_chance(found: ClassifierScores, shares: Accuracies) -> float:
    return found.chance + CLEARLY * shares.agreement.error


def above_chance(found: ClassifierScores, shares: Accuracies) -> float:
    """The agreement up to which a class is no better than chance."""
    return found.chance + ABOVE_CHANCE * shares.agreement.error


def can_judge_overall(found: ClassifierScores) -> bool:
    return _can_judge(found.overall, clearly_above_chance(found, found.overall))


def judged_classes(found: ClassifierScores) -> dict[str, Accuracies]:
    return {label: each for label, each in found.by_class.items() if _can_judge(each, found.chance)}


def learnt_classes(found: ClassifierScores | None) -> set[str]:
    """Returns the classes that can be judged, and whose agreement is clearly above chance."""
    if found is None:
        return set()
    judged = judged_classes(found).items()
    return {label for label, each in judged if each.agreement.value > clearly_above_chance(found, each)}


def _can_judge(shares: Accuracies, bar: float) -> bool:
    """Whether real images clear the bar so well that a perfect model would hardly ever miss it."""
    return shares.real.value > bar + CLEARLY * shares.noise

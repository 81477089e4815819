"""Plain-language alarms, as a pure function of the training log."""

from collections.abc import Callable, Mapping, Sequence

from wgan.schemas.settings import registry
from wgan.schemas.settings.recipes import Recipe

LogRow = Mapping[str, float]

GRACE_STEPS = 200  # Early values are wild in healthy runs too.
PROBES_IN_A_ROW = 3
MIN_DIVERSITY = 0.3
RISING = 1.1  # Diversity that grows by more than this factor over those probes means slow learning, not collapse.


def raised(recipe: Recipe, rows: Sequence[LogRow]) -> dict[str, str]:
    """Returns, by name, the alarms whose condition held in each of the latest probes."""
    if not (probes := _latest_probes(rows)):
        return {}

    def always(sign: Callable[[LogRow], bool]) -> bool:
        return all(sign(row) for row in probes)

    last, alarms = probes[-1], {}
    heavier = f"Try train.penalty_weight: {max(10, 3 * recipe.penalty_weight):g}"
    healthy = registry.LOSSES[recipe.loss].gradient_norms
    if healthy and always(lambda row: row["gradient_norm"] > healthy[1]):
        alarms["steep_critic"] = (
            f"The critic's gradient norm is {last['gradient_norm']:.2g}, far above 1: the penalty is too weak for "
            f"these images. {heavier}."
        )
    if healthy and always(lambda row: row["gradient_norm"] < healthy[0]):
        alarms["flat_critic"] = (
            f"The critic's gradient norm is {last['gradient_norm']:.2g}, far below 1: it gives the generator little "
            f"to follow. {heavier}, or train.critic_lr: {recipe.critic_lr / 3:.1g}."
        )
    if always(_overfits):
        mirror = "" if recipe.mirror else ", or set train.mirror if their mirror images are as good"
        remedy = (
            f"More train.steps will gain little: add images{mirror}" if recipe.augment else "Try train.augment: true"
        )
        alarms["overfitting"] = (
            f"The critic is memorising the training images: its estimate is {last['wasserstein_train']:.3g} on them "
            f"and {last['wasserstein_unseen']:.3g} on unseen ones. {remedy}."
        )
    if always(lambda row: row["diversity"] < MIN_DIVERSITY):
        alarms["collapse"] = (
            f"The generator's images are too much alike: they have {last['diversity']:.0%} of the real images' "
            f"variety. Try train.generator_lr: {recipe.generator_lr / 3:.1g}."
            if has_collapsed(rows)
            else f"The generator learns slowly: its images have only {last['diversity']:.0%} of the real images' "
            "variety so far. Try more train.steps."
        )
    return alarms


def has_collapsed(rows: Sequence[LogRow]) -> bool:
    """Whether the diversity is low in each of the latest probes, and is not on its way up."""
    diversities = [row["diversity"] for row in _latest_probes(rows)]
    return bool(diversities) and max(diversities) < MIN_DIVERSITY and diversities[-1] <= RISING * diversities[0]


def _latest_probes(rows: Sequence[LogRow]) -> Sequence[LogRow]:
    """Returns the latest PROBES_IN_A_ROW probes, or none if there are not that many yet."""
    probes = [row for row in rows if "diversity" in row and row["step"] > GRACE_STEPS][-PROBES_IN_A_ROW:]
    return probes if len(probes) == PROBES_IN_A_ROW else ()


def _overfits(row: LogRow) -> bool:
    """Whether most of the critic's estimate vanishes on unseen images, by more than sampling noise."""
    if "wasserstein_unseen" not in row:
        return False
    gap = row["wasserstein_train"] - row["wasserstein_unseen"]
    return gap > 3 * row["gap_error"] and gap > 0.5 * abs(row["wasserstein_train"])

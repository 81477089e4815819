"""Chooses the next settings to try, with Optuna, from the trials so far."""

import math
from collections.abc import Sequence

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from wgan.schemas.records.experiments import Trial, Values
from wgan.schemas.settings.recipes import Recipe

RANDOM_TRIALS = 4
_RANGES = {"penalty_weight": (0.1, 30), "clip": (3e-3, 0.1), "generator_lr": (1e-4, 1e-2), "critic_lr": (1e-4, 1e-2)}
_MOST_CRITIC_STEPS = 5


def values_of(recipe: Recipe) -> Values:
    """A recipe's values of the settings that are searched."""
    bound = "clip" if recipe.loss == "wgan-clip" else "penalty_weight"
    return {f"train.{key}": getattr(recipe, key) for key in (bound, "generator_lr", "critic_lr", "critic_steps")}


def applied(recipe: Recipe, values: Values) -> Recipe:
    return recipe.model_copy(update={name.removeprefix("train."): value for name, value in values.items()})


class Proposal:
    """Settings to try: `forced`, or else Optuna's. The study is rebuilt each time, so that a resumed one is alike."""

    def __init__(self, start: Recipe, earlier: Sequence[Trial], seed: int, forced: Values | None = None) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        space = _space(start)
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=(seed + len(earlier)) % 2**32),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
        )
        study.add_trials([_frozen(trial, space) for trial in earlier])
        self._trial = study.ask(space)
        self.values: Values = forced or {
            name: value if isinstance(value, int) else float(f"{value:.2g}")
            for name, value in self._trial.params.items()
        }

    def is_hopeless(self, stage: int, score: float) -> bool:
        self._trial.report(score, stage)
        return bool(self._trial.should_prune())


def _space(start: Recipe) -> dict[str, BaseDistribution]:
    space: dict[str, BaseDistribution] = {"train.critic_steps": IntDistribution(1, _MOST_CRITIC_STEPS, log=True)}
    for name in values_of(start).keys() - space.keys():
        low, high = _RANGES[name.removeprefix("train.")]
        slower = 0.1 if start.loss == "wgan-clip" and name == "train.critic_lr" else 1  # As its weights are smaller.
        space[name] = FloatDistribution(low * slower, high * slower, log=True)
    return {name: space[name] for name in values_of(start)}


def _frozen(trial: Trial, space: dict[str, BaseDistribution]) -> optuna.trial.FrozenTrial:
    """Starting settings may lie outside the space: they count as the nearest inside."""
    limits = {name: (vars(each)["low"], vars(each)["high"]) for name, each in space.items()}
    inside = {name: min(max(value, limits[name][0]), limits[name][1]) for name, value in trial.settings.items()}
    return optuna.trial.create_trial(
        state=TrialState.PRUNED if trial.state == "pruned" else TrialState.COMPLETE,
        value=math.inf if trial.state == "diverged" else trial.scores[-1],
        params=inside,
        distributions=space,
        intermediate_values=dict(enumerate(trial.scores)),
    )

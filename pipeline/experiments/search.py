"""Chooses the next settings to try, with Optuna, from the trials so far."""

import math
from collections.abc import Sequence

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from wgan.schemas.records.experiments import Trial, Values
from wgan.schemas.settings import registry
from wgan.schemas.settings.recipes import Recipe

RANDOM_TRIALS = 4
_MAX_CRITIC_STEPS = 5


def values_of(recipe: Recipe) -> Values:
    """A recipe's values of the settings that are searched."""
    return {name: getattr(recipe, name.removeprefix("train.")) for name in _space(recipe)}


def applied(recipe: Recipe, values: Values) -> Recipe:
    return recipe.model_copy(update={name.removeprefix("train."): value for name, value in values.items()})


class Proposal:
    """The settings of the next trial. The study is rebuilt each time, so a resumed search goes the same way."""

    def __init__(self, start: Recipe, earlier: Sequence[Trial], seed: int, forced: Values | None = None) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        space = _space(start)
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=(seed + len(earlier)) % 2**32),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
        )
        study.add_trials([_as_optuna_trial(trial, space) for trial in earlier])
        self._trial = study.ask(space)
        self.values: Values = forced or {
            name: value if isinstance(value, int) else float(f"{value:.2g}")
            for name, value in self._trial.params.items()
        }

    def should_prune(self, stage: int, score: float) -> bool:
        self._trial.report(score, stage)
        return bool(self._trial.should_prune())


def _space(start: Recipe) -> dict[str, BaseDistribution]:
    ranges = registry.LOSSES[start.loss].search
    space = {f"train.{name}": FloatDistribution(*ranges[name], log=True) for name in ranges}
    return {**space, "train.critic_steps": IntDistribution(1, _MAX_CRITIC_STEPS, log=True)}


def _as_optuna_trial(trial: Trial, space: dict[str, BaseDistribution]) -> optuna.trial.FrozenTrial:
    """Converts a trial to Optuna's form. Values outside the search space are clipped to it."""
    limits = {name: (vars(each)["low"], vars(each)["high"]) for name, each in space.items()}
    inside = {name: min(max(value, limits[name][0]), limits[name][1]) for name, value in trial.settings.items()}
    return optuna.trial.create_trial(
        state=TrialState.PRUNED if trial.state == "pruned" else TrialState.COMPLETE,
        value=math.inf if trial.state == "diverged" else trial.scores[-1],
        params=inside,
        distributions=space,
        intermediate_values=dict(enumerate(trial.scores)),
    )

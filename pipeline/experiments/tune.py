"""`wgan tune`: short trials of equal training time, within a budget."""

import math
import time
from collections.abc import Callable
from typing import Any

from wgan.components.store import choosing
from wgan.components.store.root import Root
from wgan.pipeline.experiments import search
from wgan.pipeline.experiments.trial_data import TrialData, prepare_trial_data
from wgan.pipeline.experiments.trial_run import TrialRun
from wgan.runtime import code, events, files
from wgan.runtime.errors import SettingsError
from wgan.runtime.text import figure
from wgan.runtime.values import digest
from wgan.schemas.records.experiments import Confirmation, Trial, Tuning, Values
from wgan.schemas.settings import recipes
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.recipes import Recipe
from wgan.schemas.settings.sections import Settings
from wgan.trainer import network_checks, timing
from wgan.trainer.stability import DivergedError

STAGES = (0.4, 1.0)
MAX_SAMPLES = 1000
MIN_TRIAL_SECONDS = 10  # Limits only the default. A resumed search keeps its trial length, even with a larger budget.
TRIALS_PER_BUDGET = 25  # How many trials would fit if none were pruned and scoring took no time.


def tune(
    settings: Settings, *, minutes: float = 15, trial_seconds: float | None = None, trials: int | None = None
) -> Tuning:
    """Searches for better learning rates, critic updates and penalty weight, with short trials of equal time.

    Nothing is pushed, and the settings file is not changed. A search resumes when it is called again, and the time and
    trials that it has already used count towards the limits.

    Args:
        settings: The settings, from `load_settings`. The first trial uses their `train` section.
        minutes: The total time for the search.
        trial_seconds: The training time of each trial. By default, 1/25 of the total, and at least 10.
        trials: Stop after this many trials, even if there is time left.

    Returns:
        The search, with its `trials` and the `best` values by setting, such as "train.critic_lr". `best` has the
        starting values, unless another trial beat them with a second seed too.

    Raises:
        SettingsError: A number is not above 0, or the root is not a local folder.
        LockedError: Another experiment is using the root.
        WganError: The images or the weights cannot be read, or there are fewer than 100 training images.

    Example:
        tuning = pipeline.tune(pipeline.load_settings(), minutes=10)
        print(tuning.best)
    """
    for name, value in {"--minutes": minutes, "--trial-seconds": trial_seconds, "--trials": trials}.items():
        if value is not None and not 0 < value < math.inf:
            raise SettingsError(f"{name} is {value:g}: give a number above 0.")
    settings = choosing.complete(settings)
    began, start = time.monotonic(), settings.train.resolved
    source = code.fingerprint(settings.train.own_sources())
    with prepare_trial_data(settings, settings.train) as trial_data:
        for warning in network_checks.check_networks(start, trial_data.profile):
            events.warn(warning)
        samples = min(MAX_SAMPLES, settings.evaluate.samples)
        key = digest(trial_data.key, start, settings.train.seed, source, samples, trial_seconds)[:16]
        path = files.join(Root(settings.root).experiments, f"tune-{key}.json")
        if files.exists(path):
            tuning = Tuning.read(path)
            events.note(f"Resuming after {len(tuning.trials)} trials and {tuning.seconds / 60:.1f} minutes.")
        else:
            usual = max(MIN_TRIAL_SECONDS, 60 * minutes / TRIALS_PER_BUDGET)
            tuning = _planned(trial_data, start, samples, trial_seconds or usual)
        run = _Search(settings, trial_data, tuning, path, began)
        run.explore(60 * minutes, trials or math.inf)
        run.confirm()
        return run.tuning


def _planned(trial_data: TrialData, start: Recipe, samples: int, trial_seconds: float) -> Tuning:
    """Plans a new search. It times a step, so that all trials can be given equal time."""
    timed = [start.model_copy(update={"critic_steps": count, "critic_boost": 0}) for count in (1, 3)]
    setup = trial_data.profile, trial_data.backbone(start), trial_data.strategy
    one, three = (timing.seconds_per_step(recipe, *setup) for recipe in timed)
    return Tuning(
        features=trial_data.extract.name,
        generated_count=samples,
        real_count=len(trial_data.real),
        trial_seconds=min(trial_seconds, start.steps * (one + (start.critic_steps - 1) * (three - one) / 2)),
        step_seconds=(one, max(0.0, three - one) / 2),
    )


class _Search:
    def __init__(
        self, settings: CompleteSettings, trial_data: TrialData, tuning: Tuning, path: str, began: float
    ) -> None:
        self._train, self._start, self._trial_data = settings.train, settings.train.resolved, trial_data
        self.tuning, self._path, self._began = tuning, path, began - tuning.seconds

    def explore(self, seconds: float, most_trials: float) -> None:
        """Runs trials until the budget is used. Trial 0 has the user's settings, and trial 1 the recipe's defaults."""
        own = search.values_of(self._start)
        fixed = {"loss": self._start.loss, "width": self._start.width}
        plain = search.values_of(recipes.resolve(self._train.recipe, fixed))
        first = [own] if plain == own else [own, plain]
        longest = self.tuning.trial_seconds
        while (number := len(self.tuning.trials)) < most_trials:
            # Leave time for this trial and the two that confirm the winner.
            if number and self._spent() + 3 * longest > seconds:
                return
            forced = first[number] if number < len(first) else None
            proposal, before = search.Proposal(self._start, self.tuning.trials, self._train.seed, forced), self._spent()
            trial = self._trial(number, proposal.values, self._train.seed, None if forced else proposal.should_prune)
            longest = max(longest, self._spent() - before)
            self._record(trials=(*self.tuning.trials, trial))
            values = ", ".join(f"{name.removeprefix('train.')} {value:g}" for name, value in trial.settings.items())
            events.note(f"Trial {number}: {figure(trial.score) if trial.score else trial.state} with {values}.")

    def confirm(self) -> None:
        """Trains the best trial again from another seed, since the best of many noisy scores is partly luck."""
        trials, found = self.tuning.trials, self.tuning.confirmation
        winner = min(trials, key=lambda trial: _or_worst(trial.score))
        if winner.number == 0:
            self._record(best=winner.settings, confirmation=None)
        elif winner.number != self.tuning.retried:
            seed = (self._train.seed + 1) % 2**31
            start = found.start if found else self._trial(0, trials[0].settings, seed).score
            best = self._trial(winner.number, winner.settings, seed).score
            if found is None or _or_worst(best) < _or_worst(found.best):
                found = Confirmation(trial=winner.number, start=start, best=best)
            leads = _or_worst(found.best) < _or_worst(found.start)
            self._record(confirmation=found, best=trials[found.trial if leads else 0].settings, retried=winner.number)

    def _trial(
        self, number: int, values: Values, seed: int, should_prune: Callable[[int, float], bool] | None = None
    ) -> Trial:
        recipe, (one, further) = search.applied(self._start, values), self.tuning.step_seconds
        steps = max(len(STAGES), timing.steps_at(self.tuning.trial_seconds, recipe, one - further, further))
        trial_run = TrialRun(self._trial_data, recipe.model_copy(update={"steps": steps}), seed, f"Trial {number}")
        scores: list[float] = []
        fields: dict[str, Any] = {"number": number, "settings": values, "steps": steps}
        try:
            for stage, share in enumerate(STAGES):
                trial_run.advance(share)
                scores.append(self._trial_data.score(trial_run.images(self.tuning.generated_count)))
                if share < 1 and should_prune and should_prune(stage, scores[-1]):
                    return Trial(state="pruned", scores=tuple(scores), score=None, **fields)
        except DivergedError:
            return Trial(state="diverged", scores=tuple(scores), score=None, **fields)
        return Trial(state="complete", scores=tuple(scores), score=scores[-1], **fields)

    def _spent(self) -> float:
        return time.monotonic() - self._began

    def _record(self, **changes: Any) -> None:
        if any(getattr(self.tuning, name) != value for name, value in changes.items()):
            self.tuning = self.tuning.model_copy(update={**changes, "seconds": self._spent()})
            self.tuning.write(self._path)


def _or_worst(score: float | None) -> float:
    return math.inf if score is None else score

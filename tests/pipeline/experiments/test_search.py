import math

import jobs
import pytest

from wgan.pipeline.experiments import search
from wgan.schemas.records.experiments import Trial


def trial(number, settings, score):
    fields = {"state": "diverged", "scores": ()} if score is None else {"state": "complete", "scores": (score, score)}
    return Trial(number=number, settings=settings, steps=1, score=score, **fields)


def test_it_closes_in_on_a_known_optimum_from_outside_its_ranges():
    def score(values):
        return None if values["train.generator_lr"] > 7e-3 else abs(math.log(values["train.critic_lr"] / 2e-3))

    start, trials = jobs.recipe(penalty_weight=0, critic_lr=1e-7, critic_steps=9), []
    for number in range(40):
        values = search.Proposal(start, trials, 0, None if number else search.values_of(start)).values
        trials.append(trial(number, values, score(values)))
    late = sorted(math.inf if each.score is None else each.score for each in trials[20:])
    assert late[10] < 0.6  # Drawn blindly, the median would be above 1.1.
    assert all(isinstance(each.settings["train.critic_steps"], int) for each in trials)


@pytest.mark.parametrize(("score", "hopeless"), [(15, False), (25, True)])
def test_a_trial_behind_the_median_should_prune(score, hopeless):
    start = jobs.recipe()
    earlier = [trial(number, search.values_of(start), 10.0 * (number + 1)) for number in range(3)]
    assert search.Proposal(start, earlier, 0).should_prune(0, score) is hopeless


def test_under_clipping_it_searches_the_bound():
    assert sorted(search.Proposal(jobs.recipe(loss="wgan-clip"), [], 0).values) == [
        f"train.{name}" for name in ("clip", "critic_lr", "critic_steps", "generator_lr")
    ]

"""`wgan compare`: two sets of training settings, from scratch, on the same data and budget."""

import math
import os
import statistics
from collections.abc import Iterable, Sequence
from typing import get_args

from scipy import stats

from wgan.components.experiments import anatomy, page
from wgan.components.experiments import bench as benches
from wgan.components.experiments.practice import Practice
from wgan.components.store.root import Root
from wgan.pipeline import outputs
from wgan.schemas import code, events, files
from wgan.schemas.base import digest
from wgan.schemas.errors import SettingsError
from wgan.schemas.experiments import Budget, Compared, Contender, Course, Point
from wgan.schemas.loading import load_train_settings, override_values
from wgan.schemas.recipes import Recipe, RecipeName
from wgan.schemas.settings import Settings, TrainSettings
from wgan.trainer import data, network_checks, sheets, timing
from wgan.trainer.step import DivergedError

MINUTES = 2.0
POINTS, POINTS_PER_SCORE = 20, 5
MOST_SAMPLES = 2000
MOST_SEEDS = 100
SIGNIFICANCE = 0.05


def compare(
    settings: Settings,
    a: str | os.PathLike[str],
    b: str | os.PathLike[str],
    *,
    seeds: int = 3,
    minutes: float | None = None,
    steps: int | None = None,
    overrides: Iterable[str] = (),
    out: str | os.PathLike[str] | None = None,
) -> Compared:
    """`a` and `b` name recipes or settings files, and `overrides` apply to both. `settings` give the data."""
    names, overrides = [os.fspath(a), os.fspath(b)], list(overrides)
    _require_sensible(names, seeds, minutes, steps)
    if {"train.steps", "train.minutes"} & override_values(overrides).keys():
        raise SettingsError("Both sides get the same budget, whatever their settings say: give --steps or --minutes.")
    chosen = {name: _train_settings(name, settings, overrides) for name in names}
    sources = [code.fingerprint(each.own_sources()) for each in chosen.values()]
    recipes, samples = (
        {name: each.resolved for name, each in chosen.items()},
        min(MOST_SAMPLES, settings.evaluate.samples),
    )
    target = None if out is None else os.path.abspath(outputs.folder(out))
    with benches.prepared(settings) as bench:
        key = digest(bench.key, list(recipes.values()), sources, settings.train.seed, samples, minutes, steps)[:16]
        folder = files.join(Root(settings.root).experiments, f"compare-{key}")
        for name, recipe in recipes.items():
            for warning in chosen[name].warnings() + network_checks.vet(recipe, bench.profile):
                events.warn(f"{name}: {warning}")
        stems = {name: files.join(folder, side) for name, side in zip(names, "ab", strict=True)}
        recipes = {name: _budgeted(bench, recipes[name], stems[name], minutes or MINUTES, steps) for name in names}
        courses: dict[str, list[Course]] = {name: [] for name in names}
        # By turns, so that a change in the machine's load falls on both.
        for seed in ((settings.train.seed + number) % 2**31 for number in range(seeds)):
            for name in names:
                courses[name].append(_course(bench, recipes[name], seed, name, stems[name], samples))
        contenders = tuple(_contender(name, recipes[name], courses[name]) for name in names)
        compared = Compared(
            features=bench.extract.name,
            generated_count=samples,
            real_count=len(bench.real),
            contenders=contenders,
            conclusion=conclusion(*contenders),
            page=files.join(target or folder, "comparison.html"),
            csv=files.join(target or folder, "comparison.csv"),
        )
        drawn = {name: files.read(f"{stem}.png") for name, stem in stems.items() if files.exists(f"{stem}.png")}
        files.write(compared.page, page.html(compared, courses, drawn))
        files.write(compared.csv, page.table(courses))
        return compared


def conclusion(a: Contender, b: Contender) -> str:
    if diverged := [f"{each.name} diverged from {each.scores.count(None)}" for each in (a, b) if None in each.scores]:
        return f"{' and '.join(diverged)} of {len(a.scores)} seeds."
    better, worse = sorted((a, b), key=lambda each: each.mean or 0)
    if len(a.scores) == 1:
        return f"{better.name} scores lower, but one seed cannot tell that from chance."
    # On logarithms, since a poor model's score also varies more.
    logarithms = ([math.log(max(score or 0, 1e-12)) for score in each.scores] for each in (a, b))
    chance = stats.ttest_ind(*logarithms, equal_var=False).pvalue
    if chance < SIGNIFICANCE:
        return f"{better.name} is better than {worse.name}, by more than the seeds differ (p = {chance:.1g})."
    return f"{len(a.scores)} seeds do not tell the two apart: try more --seeds."


def _require_sensible(names: Sequence[str], seeds: int, minutes: float | None, steps: int | None) -> None:
    if names[0] == names[1]:
        raise SettingsError(f"Both sides are {names[0]}: name two different recipes or files.")
    if not 1 <= seeds <= MOST_SEEDS:
        raise SettingsError(f"--seeds is {seeds}: give 1 to {MOST_SEEDS}.")
    if minutes is not None and steps is not None:
        raise SettingsError("The budget is equal time or equal steps: give --minutes or --steps, not both.")
    for name, value, most in (("--minutes", minutes, 10**5), ("--steps", steps, 10**8)):
        if value is not None and not 0 < value <= most:
            raise SettingsError(f"{name} is {value:g}: give a number above 0, and at most {most:,}.")


def _train_settings(name: str, settings: Settings, overrides: list[str]) -> TrainSettings:
    if name in get_args(RecipeName):
        return load_train_settings(None, [*overrides, f"train.recipe={name}"], settings)
    if not os.path.isfile(os.path.expanduser(name)):
        raise SettingsError(f"{name} is neither a settings file nor a recipe ({', '.join(get_args(RecipeName))}).")
    return load_train_settings(os.path.expanduser(name), overrides, settings)


def _budgeted(bench: benches.Bench, recipe: Recipe, stem: str, minutes: float, steps: int | None) -> Recipe:
    """With the steps that fill the budget; for a resumed comparison, as many as before."""
    if steps is None:
        if (budget := Budget.read_if_whole(path := f"{stem}-budget.json")) is None:
            budget = Budget(steps=timing.steps_within(60 * minutes, recipe, bench.profile, bench.strategy))
            budget.write(path)
        steps = budget.steps
    return recipe.model_copy(update={"steps": steps})


def _course(bench: benches.Bench, recipe: Recipe, seed: int, name: str, stem: str, samples: int) -> Course:
    path = f"{stem}-{seed}.json"
    if course := Course.read_if_whole(path):
        return course
    practice, points = Practice(bench, recipe, seed, f"{name}, seed {seed}"), []
    try:
        for number in range(1, POINTS + 1):
            if round(number / POINTS * recipe.steps) == practice.step and number < POINTS:
                continue
            before, measures = practice.step, practice.advance(number / POINTS)
            if recipe.loss == "wgan-clip":
                del measures["penalty"], measures["gradient_norm"]
            measures = measures if practice.step > before else {}
            if number % POINTS_PER_SCORE == 0:
                measures["score"] = bench.score(practice.images(samples))
            points.append(Point(step=practice.step, seconds=practice.seconds, measures=measures))
    except DivergedError:
        course = Course(seed=seed, points=tuple(points), diverged=True)
    else:
        if not files.exists(f"{stem}.png"):
            files.write(f"{stem}.png", sheets.png(sheets.sheet(practice.images(64))))
        snapshot, batch = practice.snapshot(averaged=False), data.sample(bench.train, bench.profile, 64)
        assert batch is not None
        findings = {"weights": anatomy.histograms(snapshot), "gradient_norms": anatomy.gradient_norms(snapshot, batch)}
        course = Course.model_validate({"seed": seed, "points": points, **findings})
    course.write(path)
    events.note(f"{name}, seed {seed}: {'diverged' if course.diverged else format(_final(course), '.3g')}.")
    return course


def _final(course: Course) -> float | None:
    return None if course.diverged else course.points[-1].measures["score"]


def _contender(name: str, recipe: Recipe, courses: Sequence[Course]) -> Contender:
    scores = tuple(map(_final, courses))
    whole = [score for score in scores if score is not None]
    return Contender(
        name=name,
        recipe=recipe,
        scores=scores,
        mean=statistics.fmean(whole) if whole else None,
        spread=statistics.stdev(whole) if len(whole) > 1 else None,
        seconds=statistics.fmean(course.points[-1].seconds if course.points else 0 for course in courses),
    )

"""`wgan compare`: two sets of training settings, from scratch, on the same data and budget."""

import math
import os
import statistics
from collections.abc import Iterable, Sequence

from scipy import stats

from wgan.components.store import choosing
from wgan.components.store.root import Root
from wgan.components.store.state import RootState
from wgan.pipeline import outputs
from wgan.pipeline.experiments import page
from wgan.pipeline.experiments.trial_data import TrialData, prepare_trial_data
from wgan.pipeline.experiments.trial_run import TrialRun
from wgan.runtime import code, events, files
from wgan.runtime.access import EVERYONE, Readers
from wgan.runtime.errors import SettingsError
from wgan.runtime.text import figure, hidden
from wgan.runtime.values import digest
from wgan.schemas.records.experiments import Budget, ComparisonResult, Contender, Point, TrainingCurve
from wgan.schemas.records.runs import Layout
from wgan.schemas.settings.complete import CompleteSettings, CompleteTrain
from wgan.schemas.settings.loading import load_on_same_data, override_values
from wgan.schemas.settings.recipes import RECIPES, Recipe
from wgan.schemas.settings.sections import Settings
from wgan.trainer import bitmaps, network_checks, timing
from wgan.trainer.stability import DivergedError

MINUTES = 2.0
POINTS, POINTS_PER_SCORE = 20, 5
MAX_SAMPLES = 2000
MAX_SEEDS = 100
SIGNIFICANCE = 0.05
PAGE_FILE, CSV_FILE = "comparison.html", "comparison.csv"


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
) -> ComparisonResult:
    """Trains two recipes or settings files from scratch, on the same images and budget, and compares their scores.

    Nothing is pushed. An interrupted comparison resumes when it is called again.

    Args:
        settings: The settings, from `load_settings`. They give the images, the feature network and the root.
        a: A recipe's name, or a settings file whose `train` section is used.
        b: The recipe or settings file to compare it with.
        seeds: How many times each side is trained, from 1 to 100.
        minutes: The time for each training. By default, 2.
        steps: The number of steps for each training, instead of `minutes`.
        overrides: Settings that apply to both sides, such as ["train.width=16"].
        out: A folder for the HTML page and the CSV file. By default, they are only written in the root.

    Returns:
        A result with the `conclusion` as a sentence, each side's scores in `contenders`, and the paths `page` and
        `csv`.

    Raises:
        SettingsError: An argument is wrong, both `minutes` and `steps` are given, or the root is not a local folder.
        LockedError: Another experiment is using the root.
        WganError: The images or the weights cannot be read, or there are fewer than 100 training images.

    Example:
        result = pipeline.compare(pipeline.load_settings(), "fast", "paper-wgan-gp", minutes=1)
        print(result.conclusion)
    """
    names, overrides = [os.fspath(a), os.fspath(b)], list(overrides)
    _check_arguments(names, seeds, minutes, steps)
    if {"train.steps", "train.minutes"} & override_values(overrides).keys():
        raise SettingsError("Both sides get the same budget, whatever their settings say: give --steps or --minutes.")
    layout = choosing.for_next_run(RootState.read(settings), settings)
    settings = choosing.apply(layout, settings)
    chosen = {name: _train_settings(name, settings, layout, overrides) for name in names}
    sources = [code.fingerprint(each.own_sources()) for each in chosen.values()]
    recipes = {name: each.resolved for name, each in chosen.items()}
    samples = min(MAX_SAMPLES, settings.evaluate.samples)
    target = None if out is None else _out_folder(out, settings)
    with prepare_trial_data(settings, *chosen.values()) as trial_data:
        key = digest(trial_data.key, list(recipes.values()), sources, settings.train.seed, samples, minutes, steps)[:16]
        folder = files.join(Root(settings.root).experiments, f"compare-{key}")
        for name, recipe in recipes.items():
            for warning in chosen[name].warnings() + network_checks.check_networks(recipe, trial_data.profile):
                events.warn(f"{name}: {warning}")
        stems = {name: files.join(folder, side) for name, side in zip(names, "ab", strict=True)}
        for name in names:
            recipes[name] = _with_budget(trial_data, recipes[name], stems[name], minutes or MINUTES, steps)
        curves: dict[str, list[TrainingCurve]] = {name: [] for name in names}
        # The two sides take turns, so that a change in the machine's load affects both.
        for seed in ((settings.train.seed + number) % 2**31 for number in range(seeds)):
            for name in names:
                curves[name].append(_training_curve(trial_data, recipes[name], seed, name, stems[name], samples))
        contenders = tuple(_contender(name, recipes[name], curves[name]) for name in names)
        compared = ComparisonResult(
            features=trial_data.extract.name,
            generated_count=samples,
            real_count=len(trial_data.real),
            contenders=contenders,
            conclusion=conclusion(*contenders),
            page=files.join(target or folder, PAGE_FILE),
            csv=files.join(target or folder, CSV_FILE),
        )
        drawn = {name: files.read(f"{stem}.png") for name, stem in stems.items() if files.exists(f"{stem}.png")}
        budget = f"{steps:,} steps" if steps else f"as many steps as fit in {minutes or MINUTES:g} minutes"
        results = {PAGE_FILE: page.html(compared, curves, drawn, budget), CSV_FILE: page.table(curves)}
        for name, content in results.items():
            files.write(files.join(folder, name), content)
            if target:  # The page's samples may be copies of training images.
                readers = Readers.of([files.join(folder, name)]) if name == PAGE_FILE else EVERYONE
                files.write(path := files.join(target, name), content, readers.file_mode(path))
        return compared


def conclusion(a: Contender, b: Contender) -> str:
    if diverged := [f"{each.name} diverged from {each.scores.count(None)}" for each in (a, b) if None in each.scores]:
        return f"{' and '.join(diverged)} of {len(a.scores)} seeds."
    better, worse = sorted((a, b), key=lambda each: each.mean or 0)
    if len(a.scores) == 1:
        return f"{better.name} scores lower, but one seed cannot tell that from chance."
    # The test uses logarithms, because a poor model's score also varies more.
    logarithms = ([math.log(max(score or 0, 1e-12)) for score in each.scores] for each in (a, b))
    chance = stats.ttest_ind(*logarithms, equal_var=False).pvalue
    if chance < SIGNIFICANCE:
        return (
            f"{better.name} is better than {worse.name}, by more than the variation between seeds (p = {chance:.1g})."
        )
    return f"{len(a.scores)} seeds do not tell the two apart: try more --seeds."


def _check_arguments(names: Sequence[str], seeds: int, minutes: float | None, steps: int | None) -> None:
    if names[0] == names[1]:
        raise SettingsError(f"Both sides are {names[0]}: name two different recipes or files.")
    if not 1 <= seeds <= MAX_SEEDS:
        raise SettingsError(f"--seeds is {seeds}: give 1 to {MAX_SEEDS}.")
    if minutes is not None and steps is not None:
        raise SettingsError("The budget is equal time or equal steps: give --minutes or --steps, not both.")
    for name, value, most in (("--minutes", minutes, 10**5), ("--steps", steps, 10**8)):
        if value is not None and not 0 < value <= most:
            raise SettingsError(f"{name} is {value:g}: give a number above 0, and at most {most:,}.")


def _out_folder(out: str | os.PathLike[str], settings: Settings) -> str:
    """Checks `out`. A page or CSV file that is already there may be replaced only if the root has a copy of it."""
    target, experiments = outputs.folder(out, settings), Root(settings.root).experiments
    for name in (PAGE_FILE, CSV_FILE):
        if files.exists(path := files.join(target, name)):
            originals = (files.join(experiments, earlier, name) for earlier in files.names(experiments))
            if files.read(path) not in map(files.read, filter(files.exists, originals)):
                raise outputs.in_the_way(path)
    return files.absolute(target)


def _train_settings(name: str, settings: CompleteSettings, layout: Layout, overrides: list[str]) -> CompleteTrain:
    """A recipe is taken as it is. A file gets the root's choices, as it would in a run."""
    if name in RECIPES:
        return CompleteSettings.of(load_on_same_data(None, [*overrides, f"train.recipe={name}"], settings)).train
    if not os.path.isfile(os.path.expanduser(name)):
        raise SettingsError(f"{hidden(name)} is neither a settings file nor a recipe ({', '.join(RECIPES)}).")
    return choosing.apply(layout, load_on_same_data(os.path.expanduser(name), overrides, settings)).train


def _with_budget(trial_data: TrialData, recipe: Recipe, stem: str, minutes: float, steps: int | None) -> Recipe:
    """Returns the recipe with as many steps as fit in the budget. A resumed comparison keeps its earlier number."""
    if steps is None:
        if (budget := Budget.read_if_valid(path := f"{stem}-budget.json")) is None:
            setup = trial_data.profile, trial_data.backbone(recipe), trial_data.strategy
            budget = Budget(steps=timing.steps_within(60 * minutes, recipe, *setup))
            budget.write(path)
        steps = budget.steps
    return recipe.model_copy(update={"steps": steps})


def _training_curve(
    trial_data: TrialData, recipe: Recipe, seed: int, name: str, stem: str, samples: int
) -> TrainingCurve:
    path = f"{stem}-{seed}.json"
    if curve := TrainingCurve.read_if_valid(path):
        return curve
    trial_run, points = TrialRun(trial_data, recipe, seed, f"{name}, seed {seed}"), []
    try:
        for number in range(1, POINTS + 1):
            if round(number / POINTS * recipe.steps) == trial_run.bursts.step and number < POINTS:
                continue
            measures = trial_run.advance(number / POINTS)
            if number % POINTS_PER_SCORE == 0:
                measures["score"] = trial_data.score(trial_run.images(samples))
            points.append(Point(step=trial_run.bursts.step, seconds=trial_run.bursts.seconds, measures=measures))
    except DivergedError:
        curve = TrainingCurve(seed=seed, points=tuple(points), diverged=True)
    else:
        if not files.exists(f"{stem}.png"):
            files.write(f"{stem}.png", bitmaps.png(bitmaps.sheet(trial_run.images(64))))
        weights, norms = trial_run.layer_statistics()
        curve = TrainingCurve(seed=seed, points=tuple(points), weights=weights, gradient_norms=norms)
    curve.write(path)
    events.note(f"{name}, seed {seed}: {'diverged' if (score := _final(curve)) is None else figure(score)}.")
    return curve


def _final(curve: TrainingCurve) -> float | None:
    return None if curve.diverged else curve.points[-1].measures["score"]


def _contender(name: str, recipe: Recipe, curves: Sequence[TrainingCurve]) -> Contender:
    scores = tuple(map(_final, curves))
    whole = [score for score in scores if score is not None]
    return Contender(
        name=name,
        recipe=recipe,
        scores=scores,
        mean=statistics.fmean(whole) if whole else None,
        spread=statistics.stdev(whole) if len(whole) > 1 else None,
        seconds=statistics.fmean(curve.points[-1].seconds if curve.points else 0 for curve in curves),
    )

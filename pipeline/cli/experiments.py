"""The commands that try settings and push nothing: tune and compare."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

import wgan.pipeline as api
from wgan.pipeline.cli.formatting import distance_name, table
from wgan.pipeline.cli.options import Context, command
from wgan.runtime.text import figure

if TYPE_CHECKING:
    from wgan.schemas.records.experiments import Tuning

app = typer.Typer()


@command(app)
def tune(
    context: Context,
    minutes: Annotated[float, typer.Option(help="The total time. A resumed search counts the time already used.")] = 15,
    trial_seconds: Annotated[
        float | None, typer.Option(help="Seconds of training per trial. Default: 1/25 of the total, at least 10.")
    ] = None,
    trials: Annotated[int | None, typer.Option(help="Stop after this many, even with time left.")] = None,
) -> None:
    """Search the penalty weight, learning rates and critic updates."""
    tuning = api.tune(context.settings(), minutes=minutes, trial_seconds=trial_seconds, trials=trials)
    context.terminal.result(tuning, _of_tuning(tuning))


@command(app)
def compare(
    context: Context,
    a: Annotated[str, typer.Argument(help="A recipe's name, or a settings file.")],
    b: Annotated[str, typer.Argument(help="The recipe or settings file to compare it with.")],
    seeds: Annotated[int, typer.Option(help="Training runs for each side.")] = 3,
    minutes: Annotated[float | None, typer.Option(help="Each run's training time. Default: 2.")] = None,
    steps: Annotated[int | None, typer.Option(help="Give each run this many steps, instead of equal time.")] = None,
    out: Annotated[str | None, typer.Option(help="A folder for the page and the CSV. Default: in the root.")] = None,
) -> None:
    """Train two recipes or settings files, and compare them."""
    from wgan.schemas.settings.loading import DEFAULT_FILE

    # Without -c or a pipeline.yaml, the data comes from the first of A and B that is a file.
    path = context.config or next(filter(os.path.isfile, (DEFAULT_FILE, a, b)), None)
    overrides = context.overrides
    settings = api.load_settings(path, overrides)
    compared = api.compare(settings, a, b, seeds=seeds, minutes=minutes, steps=steps, overrides=overrides, out=out)
    rows = {
        each.name: f"{distance_name(compared.features)} {_score(each.mean)}"
        + ("" if each.spread is None else f" \u00b1 {each.spread:.2g}")
        + f" after {each.recipe.steps:,} steps in {each.seconds:.0f} s"
        for each in compared.contenders
    }
    rows |= {"Page": compared.page, "CSV": compared.csv}
    context.terminal.result(compared, [compared.conclusion, *table(rows)])


def _of_tuning(tuning: "Tuning") -> list[str]:
    start, found = tuning.trials[0], tuning.confirmation
    pruned = sum(trial.state == "pruned" for trial in tuning.trials)
    lines = [
        f"{len(tuning.trials)} trials of {tuning.trial_seconds:.0f} s, {pruned} of them cut short, in "
        f"{tuning.seconds / 60:.1f} minutes. Scores are {distance_name(tuning.features)}, "
        f"{tuning.generated_count:,} against {tuning.real_count:,} images."
    ]
    if found:
        lines += [
            f"  Your settings  {_score(start.score)}, and {_score(found.start)} from another seed",
            f"  {f'Trial {found.trial}':<13}  {_score(tuning.trials[found.trial].score)}, and {_score(found.best)}",
        ]
    if all(trial.score is None for trial in tuning.trials):
        return [*lines, "No trial finished without diverging: lower the learning rates, or search with more --minutes."]
    if tuning.best == start.settings:
        return [*lines, "Nothing did reliably better than your settings: keep them, or search with more --minutes."]
    settings = (f"  {name.removeprefix('train.')}: {value:g}" for name, value in tuning.best.items())
    return [*lines, "Put these under `train:` in your settings, in place of any that are there:", "", *settings]


def _score(score: float | None) -> str:
    return "diverged" if score is None else figure(score)

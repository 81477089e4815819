"""`wgan schedule`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

import wgan.pipeline as api
from wgan.pipeline.cli.options import Config, DryRun, Json, Overrides, Verbose, opened, settings_of

if TYPE_CHECKING:
    from wgan.pipeline.schedule.operations import Schedule

app = typer.Typer(help="Retrain on a schedule, on Vertex or on this machine.", no_args_is_help=True)
Local = Annotated[bool, typer.Option("--local", help="Use this machine's cron, and not Vertex.")]


def _print(operation: Callable[[], "Schedule"], as_json: bool, verbose: bool) -> None:
    with opened(as_json, verbose) as terminal:
        from wgan.pipeline.cli import status_summaries

        schedule = operation()
        terminal.result(schedule.model_dump(), status_summaries.of_schedule(schedule))


@app.command()
def apply(
    local: Local = False,
    dry_run: DryRun = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Create the schedule, or bring it up to date with the settings."""
    _print(lambda: api.schedule_apply(config, overrides or [], local=local, dry_run=dry_run), as_json, verbose)


@app.command()
def show(
    local: Local = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Show the next times and the last outcome."""
    _print(lambda: api.schedule_show(settings_of(config, overrides), local=local), as_json, verbose)


@app.command()
def pause(
    local: Local = False,
    dry_run: DryRun = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Start no more runs until it is resumed."""
    _print(lambda: api.schedule_pause(settings_of(config, overrides), local=local, dry_run=dry_run), as_json, verbose)


@app.command()
def resume(
    local: Local = False,
    dry_run: DryRun = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Start runs again."""
    _print(lambda: api.schedule_resume(settings_of(config, overrides), local=local, dry_run=dry_run), as_json, verbose)


@app.command()
def delete(
    local: Local = False,
    dry_run: DryRun = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Remove the schedule. Its runs and models stay."""
    _print(lambda: api.schedule_delete(settings_of(config, overrides), local=local, dry_run=dry_run), as_json, verbose)

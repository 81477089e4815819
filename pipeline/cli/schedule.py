"""The `wgan schedule` commands."""

from typing import TYPE_CHECKING, Annotated

import typer

import wgan.pipeline as api
from wgan.pipeline.cli.formatting import run_outcome, table
from wgan.pipeline.cli.options import Context, DryRun, command

if TYPE_CHECKING:
    from wgan.pipeline.commands.schedule import Schedule

app = typer.Typer(help="Retrain on a schedule, on Vertex or on this machine.", no_args_is_help=True)
Local = Annotated[bool, typer.Option("--local", help="Use this machine's cron, and not Vertex.")]


@command(app)
def apply(context: Context, local: Local = False, dry_run: DryRun = False) -> None:
    """Create the schedule, or bring it up to date with the settings."""
    _print(context, api.schedule_apply(context.config, context.overrides, local=local, dry_run=dry_run))


@command(app)
def show(context: Context, local: Local = False) -> None:
    """Show the next times and the last outcome."""
    _print(context, api.schedule_show(context.settings(), local=local))


@command(app)
def pause(context: Context, local: Local = False, dry_run: DryRun = False) -> None:
    """Start no more runs until it is resumed."""
    _print(context, api.schedule_pause(context.settings(), local=local, dry_run=dry_run))


@command(app)
def resume(context: Context, local: Local = False, dry_run: DryRun = False) -> None:
    """Start runs again."""
    _print(context, api.schedule_resume(context.settings(), local=local, dry_run=dry_run))


@command(app)
def delete(context: Context, local: Local = False, dry_run: DryRun = False) -> None:
    """Remove the schedule. Its runs and models stay."""
    _print(context, api.schedule_delete(context.settings(), local=local, dry_run=dry_run))


def _print(context: Context, schedule: "Schedule") -> None:
    if schedule.action:
        headline = f"The schedule {'would be' if schedule.dry_run else 'is'} {schedule.action}."
    else:
        headline = "There is no schedule." if schedule.state == "none" else f"The schedule is {schedule.state}."
    paused = ", paused" if schedule.state == "paused" else ""
    rows = {
        "When": schedule.cron and f"{schedule.cron} in {schedule.timezone}{paused}",
        "Next": ", ".join(schedule.next_times) or None,
        "Entry": schedule.entry,
        "Last run": run_outcome(schedule.last),
    }
    context.terminal.result(schedule, [headline, *table(rows)])

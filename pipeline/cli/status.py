"""The commands that look after a root."""

from typing import Annotated

import typer

import wgan.pipeline as api
from wgan.pipeline.cli.options import Config, DryRun, Json, OnVertex, Overrides, Verbose, opened, settings_of

app = typer.Typer()


@app.command()
def status(
    on_vertex: OnVertex = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Say what is served. Exits 1 if the last run failed or a run is overdue."""
    with opened(as_json, verbose) as terminal:
        from wgan.pipeline.cli import status_summaries

        settings = settings_of(config, overrides, on_vertex)
        found = api.status(settings)
        terminal.result(found.model_dump(), status_summaries.of_status(found, settings))
    raise typer.Exit(0 if found.ok else 1)


@app.command()
def history(
    limit: Annotated[int, typer.Option(min=1, help="How many runs to print; --json has all.")] = 20,
    on_vertex: OnVertex = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """List the runs and the versions, with their inputs and scores."""
    with opened(as_json, verbose) as terminal:
        from wgan.pipeline.cli import status_summaries

        found = api.history(settings_of(config, overrides, on_vertex))
        terminal.result(found.model_dump(), status_summaries.of_history(found, limit))


@app.command()
def rollback(
    version: Annotated[int | None, typer.Argument(help="Default: the one before the served one.")] = None,
    hold: Annotated[bool, typer.Option("--hold", help="Also block pushes, until --release.")] = False,
    release: Annotated[bool, typer.Option("--release", help="Only end a hold.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Serve a version that a rollback withdrew.")] = False,
    on_vertex: OnVertex = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Serve an earlier version again, under a new number."""
    with opened(as_json, verbose) as terminal:
        settings = settings_of(config, overrides, on_vertex)
        if release:
            if hold or force or version is not None:
                raise api.SettingsError("--release only ends a hold: give it alone.")
            was_held = api.release(settings)
            terminal.result({"released": was_held}, ["Pushes are allowed again." if was_held else "There was no hold."])
            return
        card = api.rollback(settings, version, hold=hold, force=force)
        lines = [f"Version {card.version} now serves the model of version {card.restores}."]
        lines += ["Nothing is pushed until `wgan rollback --release`."] if hold else []
        terminal.result({"version": card.version, "restores": card.restores, "held": hold}, lines)


@app.command()
def clean(
    cache: Annotated[bool, typer.Option("--cache", help="Also remove hashes, decoded pixels and features.")] = False,
    dry_run: DryRun = False,
    on_vertex: OnVertex = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Remove what the keep settings do not keep."""
    with opened(as_json, verbose) as terminal:
        cleaned = api.clean(settings_of(config, overrides, on_vertex), cache=cache, dry_run=dry_run)
        total = f"{'Would free' if dry_run else 'Freed'} {cleaned.freed_bytes / 1e6:,.1f} MB."
        terminal.result(cleaned.model_dump(), [*(cleaned.removed if dry_run else ()), total])

"""`wgan vertex`."""

from typing import Annotated

import typer

import wgan.pipeline as api
from wgan.pipeline.cli.options import (
    AcceptData,
    Config,
    DryRun,
    Force,
    Json,
    Overrides,
    Reset,
    Verbose,
    opened,
    settings_of,
)

app = typer.Typer(help="Run the pipeline on Vertex Pipelines.", no_args_is_help=True)
JobId = Annotated[str | None, typer.Argument(help="A pipeline job's id. Default: this root's latest.")]


@app.command()
def images(config: Config = None, overrides: Overrides = None, as_json: Json = False, verbose: Verbose = False) -> None:
    """Print the commands that build and push the container images."""
    with opened(as_json, verbose) as terminal:
        commands = api.vertex_images(settings_of(config, overrides))
        terminal.result({"commands": commands}, commands)


@app.command("compile")
def compile_spec(
    out: Annotated[str, typer.Option(help="A .json for the whole job, or a .yaml for its spec alone.")],
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Write the pipeline's spec, offline."""
    with opened(as_json, verbose) as terminal:
        api.vertex_compile(settings_of(config, overrides), out)
        terminal.result({"out": out}, [f"Wrote {out}."])


@app.command()
def submit(
    wait: Annotated[bool, typer.Option("--wait", help="Follow the job to its end.")] = False,
    smoke: Annotated[
        bool, typer.Option("--smoke", help="A short trial of the whole set-up, with a self-test.")
    ] = False,
    dry_run: DryRun = False,
    force: Force = False,
    reset: Reset = False,
    accept_data: AcceptData = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Start a run on Vertex."""
    with opened(as_json, verbose) as terminal:
        from wgan.pipeline.cli import status_summaries

        settings = settings_of(config, overrides)
        job = api.vertex_submit(
            settings, wait=wait, dry_run=dry_run, smoke=smoke, force=force, reset=reset, accept_data=accept_data
        )
        terminal.result(job.model_dump(), status_summaries.of_job(job))
    raise typer.Exit(int(job.failed))


@app.command()
def status(
    job: JobId = None,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Show a job's steps and outcome. Exits 1 if it failed."""
    with opened(as_json, verbose) as terminal:
        from wgan.pipeline.cli import status_summaries

        found = api.vertex_status(settings_of(config, overrides), job)
        terminal.result(found.model_dump(), status_summaries.of_job(found))
    raise typer.Exit(int(found.failed))


@app.command()
def cancel(
    job: JobId = None,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Cancel a job, and the training job that it started."""
    with opened(as_json, verbose) as terminal:
        from wgan.pipeline.cli import status_summaries

        found = api.vertex_cancel(settings_of(config, overrides), job)
        terminal.result(found.model_dump(), status_summaries.of_job(found))

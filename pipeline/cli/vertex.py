"""The `wgan vertex` commands."""

from typing import TYPE_CHECKING, Annotated

import typer

import wgan.pipeline as api
from wgan.pipeline.cli.formatting import run_lines, table
from wgan.pipeline.cli.options import AcceptData, Context, DryRun, Force, Reset, command

if TYPE_CHECKING:
    from wgan.pipeline.vertex.jobs import VertexJob

app = typer.Typer(help="Run the pipeline on Vertex Pipelines.", no_args_is_help=True)
JobId = Annotated[str | None, typer.Argument(help="A pipeline job's id. Default: this root's latest.")]
CloudBuild = Annotated[bool, typer.Option("--cloud-build", help="For Cloud Build, in place of Docker.")]


@command(app)
def setup(
    context: Context,
    cloud_build: CloudBuild = False,
    member: Annotated[
        str | None, typer.Option(metavar="user:EMAIL", help="Also give this user or group the roles for submitting.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Make what the settings need in the Google Cloud project.

    It adds the APIs, bucket, repository, account, secret and roles that are missing, through gcloud.
    """
    done = api.vertex_setup(context.config, context.overrides, cloud_build=cloud_build, member=member, dry_run=dry_run)
    added = [f"  {name}: {value}" for name, value in done.settings.items()]
    by_hand = ["Left for you:", *(f"  {text}" for text in done.by_hand)] if done.by_hand else []
    if dry_run:  # Everything but the commands is printed as a comment, so that a shell can run the output.
        remarks = (["These would be added to the settings:", *added] if added else []) + by_hand
        lines = [*done.commands, *(f"# {remark}" for remark in remarks)]
    else:
        lines = ["The project is set up." if done.commands else "The project needed no change."]
        lines += (["Added to the settings:", *added] if added else []) + by_hand
        if done.commands:
            lines.append("New roles take 2 to 7 minutes to apply. If the next command is denied, repeat it then.")
        lines.append("Next: wgan vertex images --cloud-build" if cloud_build else "Next: wgan vertex images")
    context.terminal.result(done, lines)


@command(app)
def images(
    context: Context,
    cloud_build: CloudBuild = False,
    tensorflow: Annotated[str, typer.Option(help="The TensorFlow of a TPU's image: 2.20.0 or 2.19.1.")] = "2.20.0",
) -> None:
    """Print the commands that build and push the container images."""
    commands = api.vertex_images(context.settings(), cloud_build=cloud_build, tensorflow=tensorflow)
    context.terminal.result({"commands": commands}, commands)


@command(app)
def move(context: Context, dry_run: DryRun = False) -> None:
    """Copy a local root and its images to the bucket.

    Runs on Vertex then go on from its versions, its split and its training line.
    """
    done = api.vertex_move(context.config, context.overrides, dry_run=dry_run)
    lines = [f"{'Would copy' if dry_run else 'Copied'} {done.copied:,} files, of {done.copied_bytes / 1e6:,.1f} MB."]
    lines += [f"  {name} {'would be' if dry_run else 'is now'} {value}" for name, value in done.settings.items()]
    context.terminal.result(done, lines if dry_run else [*lines, "Next: wgan vertex submit"])


@command(app, "compile")
def compile_spec(
    context: Context,
    out: Annotated[str, typer.Option(help="A .json for the whole job, or a .yaml for its spec alone.")],
) -> None:
    """Write the pipeline's spec, offline."""
    api.vertex_compile(context.settings(), out)
    context.terminal.result({"out": out}, [f"Wrote {out}."])


@command(app)
def submit(
    context: Context,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the job to its end.")] = False,
    smoke: Annotated[
        bool, typer.Option("--smoke", help="A short trial of the whole set-up, with a self-test.")
    ] = False,
    dry_run: DryRun = False,
    force: Force = False,
    reset: Reset = False,
    accept_data: AcceptData = False,
) -> int:
    """Start a run on Vertex."""
    job = api.vertex_submit(
        context.settings(), wait=wait, dry_run=dry_run, smoke=smoke, force=force, reset=reset, accept_data=accept_data
    )
    _print(context, job)
    return int(job.failed)


@command(app)
def status(context: Context, job: JobId = None) -> int:
    """Show a job's steps and outcome. Exits 1 if it failed."""
    found = api.vertex_status(context.settings(), job)
    _print(context, found)
    return int(found.failed)


@command(app)
def cancel(context: Context, job: JobId = None) -> None:
    """Cancel a job, and the training and Dataflow jobs that it started."""
    _print(context, api.vertex_cancel(context.settings(), job))


def _print(context: Context, job: "VertexJob") -> None:
    rows = {"Page": job.url, "Error": job.error, **job.steps}
    if job.request:
        rows = {
            **(job.plan or {}),
            "Artifacts": job.request["runtimeConfig"]["gcsOutputDirectory"],
            "Account": job.request.get("serviceAccount", "the project's default"),
            "Request": "--json prints it whole",
        }
    last_run = run_lines(job.run) if job.run else []
    context.terminal.result(job, [f"Job {job.job}: {job.state}.", *table(rows), *last_run])

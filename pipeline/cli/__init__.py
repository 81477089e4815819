"""The `wgan` command. Each subcommand reads its options, calls the Python API, and prints the result."""

from typing import Annotated

import typer

from wgan.pipeline.cli import experiments, maintenance, models, schedule, training, using, vertex

app = typer.Typer(
    help="Turn a collection of images into a served Wasserstein GAN, and keep it fresh.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.add_typer(training.app)
app.add_typer(using.app)
app.add_typer(models.app)
app.add_typer(experiments.app)
app.add_typer(maintenance.app)
app.add_typer(vertex.app, name="vertex")
app.add_typer(schedule.app, name="schedule")


def _print_version(wanted: bool) -> None:
    if wanted:
        import importlib.metadata

        print(importlib.metadata.version("wgan-pipeline"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    app(prog_name="wgan")

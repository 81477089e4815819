"""The `wgan` command. Each subcommand reads its options, calls the Python API, and prints the result."""

import gc
import sys
from typing import Annotated, Any

import typer
import typer.core

from wgan.pipeline.cli import experiments, maintenance, schedule, scoring, training, using, vertex
from wgan.runtime.text import hidden


class _Commands(typer.core.TyperGroup):
    def invoke(self, context: Any) -> Any:
        """The parser's errors quote the arguments, such as the address in `--set notify.webhook ADDRESS`."""
        try:
            return super().invoke(context)
        except Exception as error:
            if isinstance(message := getattr(error, "message", None), str) and hasattr(error, "exit_code"):
                error.message = hidden(message)  # type: ignore[attr-defined]
            raise


app = typer.Typer(
    cls=_Commands,
    help="Turn a collection of images into a served Wasserstein GAN, and keep it fresh.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.add_typer(training.app)
app.add_typer(using.app)
app.add_typer(scoring.app)
app.add_typer(experiments.app)
app.add_typer(maintenance.app)
app.add_typer(vertex.app, name="vertex")
app.add_typer(schedule.app, name="schedule")


def _print_version(wanted: bool) -> None:
    if wanted:
        from wgan.runtime import code

        print(code.VERSION)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    from wgan.components import tfx_patches

    tfx_patches.use_tensorflow_in_keras()  # Compiling for Vertex imports TFX in this process.


def main() -> None:
    try:
        app(prog_name="wgan")
    finally:
        gc.freeze()  # Python would otherwise scan every object for garbage as it exits.
        sys.unraisablehook = lambda _: None  # TensorFlow's destructors can fail once their modules are gone.

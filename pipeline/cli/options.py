"""What all commands share. Nothing slow is imported until one runs."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import wgan.pipeline as api

if TYPE_CHECKING:
    from wgan.pipeline.cli.terminal import Terminal
    from wgan.schemas.settings.sections import Settings

Config = Annotated[
    Path | None, typer.Option("--config", "-c", metavar="FILE", help="The settings. Default: ./pipeline.yaml.")
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting; may be repeated.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else, on standard output.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show tracebacks and the libraries' own messages.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would be done, and do nothing.")]
OnVertex = Annotated[bool, typer.Option("--vertex", help="Use vertex.root in place of root.")]
Force = Annotated[bool, typer.Option("--force", help="Train even if nothing has changed.")]
Reset = Annotated[bool, typer.Option("--reset", help="Start afresh; needed after a change of image size.")]
AcceptData = Annotated[
    bool, typer.Option("--accept-data", help="Accept a change in the images that the guard stopped.")
]


def opened(as_json: bool, verbose: bool) -> contextlib.AbstractContextManager["Terminal"]:
    from wgan.pipeline.cli import terminal

    return terminal.command(as_json, verbose)


def settings_of(config: Path | None, overrides: list[str] | None, on_vertex: bool = False) -> "Settings":
    settings = api.load_settings(config, overrides or [])
    return settings.on_vertex() if on_vertex else settings

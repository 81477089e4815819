"""The options that commands share, and the decorator that adds them. Nothing slow is imported until a command runs."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
Command = Callable[..., int | None]


@dataclass(frozen=True)
class Context:
    """A command's first argument: the open terminal, and the values of the common options."""

    terminal: "Terminal"
    config: Path | None
    overrides: list[str]
    on_vertex: bool
    verbose: bool

    def settings(self, *more_overrides: str) -> "Settings":
        """Loads the settings that --config, --set and --vertex describe."""
        settings = api.load_settings(self.config, [*self.overrides, *more_overrides])
        return settings.on_vertex() if self.on_vertex else settings


def command(app: typer.Typer, name: str | None = None, *, vertex: bool = False) -> Callable[[Command], Command]:
    """Registers a command, and adds --config, --set, --json, --verbose and, with `vertex`, --vertex to its options.

    The function takes a Context and then its own arguments. It may return an exit status.
    """

    def register(function: Command) -> Command:
        def invoke(
            on_vertex: OnVertex = False,
            config: Config = None,
            overrides: Overrides = None,
            as_json: Json = False,
            verbose: Verbose = False,
            **arguments: Any,
        ) -> None:
            from wgan.pipeline.cli.terminal import open_terminal

            with open_terminal(as_json, verbose) as terminal:
                status = function(Context(terminal, config, overrides or [], on_vertex, verbose), **arguments)
            raise typer.Exit(status or 0)

        # Typer reads the options from the signature.
        _context, *own = inspect.signature(function).parameters.values()
        on_vertex, *common, _arguments = inspect.signature(invoke).parameters.values()
        parameters = [*own, on_vertex, *common] if vertex else [*own, *common]
        invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        app.command(name or function.__name__, help=inspect.getdoc(function))(invoke)
        return function

    return register


def as_overrides(options: dict[str, object]) -> list[str]:
    """Turns options that stand for settings into overrides, leaving out those that were not given."""
    return [f"{name}={value}" for name, value in options.items() if value is not None]

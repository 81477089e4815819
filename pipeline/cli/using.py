"""The commands that use a model: generate, serve and export."""

import contextlib
import os
import re
from typing import TYPE_CHECKING, Annotated

import typer

import wgan.pipeline as api
from wgan.pipeline.cli.options import Context, command

if TYPE_CHECKING:
    from wgan.schemas.settings.sections import Settings

app = typer.Typer()
Model = Annotated[str | None, typer.Option(help="A version's number or a model's folder. Default: the served one.")]


@command(app, vertex=True)
def generate(
    context: Context,
    out: Annotated[str, typer.Option(help="A folder for PNG files, a .npy or .npz, a .png sheet, or a .gif.")],
    count: Annotated[int, typer.Option(help="How many images, or steps of --between.")] = 64,
    seed: Annotated[int, typer.Option(help="The first image's seed; the others count up from it.")] = 0,
    label: Annotated[str | None, typer.Option(help="A conditional model's class. Default: each by its share.")] = None,
    per_class: Annotated[
        int | None, typer.Option(metavar="N", help="N images of every class; a folder gets a metadata.jsonl.")
    ] = None,
    seeds: Annotated[str | None, typer.Option(metavar="3,17,42", help="The images of these seeds.")] = None,
    between: Annotated[
        tuple[int, int] | None, typer.Option(metavar="A B", help="The way from one seed's image to another's.")
    ] = None,
    model: Model = None,
) -> None:
    """Write images from the served model."""
    from wgan.pipeline.commands.generate import write
    from wgan.pipeline.generation.selection import Selection

    selection = Selection(count, seed, label, per_class, None if seeds is None else _numbers(seeds), between)
    folder, written = write(_settings(context, model), out, selection, model)
    fields = {"out": out, "count": written, "model": folder}
    context.terminal.result(fields, [f"Wrote {written:,} images from {folder} to {out}."])


@command(app, vertex=True)
def serve(
    context: Context,
    port: Annotated[int | None, typer.Option(help="0 takes a free one. Default: 8501, or AIP_HTTP_PORT.")] = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on. Default: 127.0.0.1.")] = None,
    model: Annotated[
        str | None, typer.Option(help="A version's number or a model's folder. Default: follow the served one.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also answer to this name, as a proxy's; may be repeated.")
    ] = None,
) -> None:
    """Serve images over HTTP, following pushes and rollbacks."""
    settings = _settings(context, model or os.environ.get("AIP_STORAGE_URI"))
    server = api.serve(settings, host=host, port=port, model=model, allowed_hosts=allow_host or ())
    with server, contextlib.suppress(KeyboardInterrupt):
        line = f"Serving at {server.url}. Press Ctrl-C to stop."
        context.terminal.result({"url": server.url, "version": server.version}, [line])
        server.wait()


@command(app, vertex=True)
def export(
    context: Context,
    out: Annotated[str, typer.Option(help="A .onnx or a .tflite file.")],
    model: Model = None,
) -> None:
    """Convert the served model to ONNX or TFLite."""
    result = api.export(_settings(context, model), out, model=model)
    lines = [
        f"Wrote {result.out} from {result.model}, and its labels and inputs to {result.description}.",
        f"In {result.runtime}, {result.compared} images differ from the model's by at most {result.difference}/255.",
    ]
    context.terminal.result(result, lines)


def _settings(context: Context, model: str | None) -> "Settings | None":
    try:
        return context.settings()
    except api.SettingsError:
        if context.config or not model or model.isdecimal():
            raise
        return None  # A model given by its folder needs no settings.


def _numbers(text: str) -> list[int]:
    parts = re.split(r"[,\s]+", text.strip(", "))
    if not all(re.fullmatch(r"[0-9]{1,30}", part) for part in parts):
        raise api.SettingsError(f"--seeds is {text!r:.60}: write whole numbers with commas between, such as 3,17,42.")
    return [int(part) for part in parts]

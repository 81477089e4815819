"""The commands that use a model: generate, project, usefulness, serve and export."""

import contextlib
import os
import re
import shlex
from typing import TYPE_CHECKING, Annotated

import typer

import wgan.pipeline as api
from wgan.pipeline.cli.formatting import table
from wgan.pipeline.cli.options import Context, command

if TYPE_CHECKING:
    from wgan.schemas.settings.sections import Settings

app = typer.Typer()
Model = Annotated[str | None, typer.Option(help="A version's number or a model's folder. Default: the served one.")]
Truncation = Annotated[float, typer.Option(help="From 0 to 1. Lower gives more typical images, with less variety.")]
Filter = Annotated[
    bool, typer.Option("--filter", help="Leave out images that are far from all real ones or do not match their label.")
]


def _seed(parser: typer.Context, seed: int) -> int:
    from wgan.pipeline.generation.selection import DEFAULT_SEED

    source = parser.get_parameter_source("seed")
    return DEFAULT_SEED if source and source.name == "DEFAULT" else seed


@command(app, vertex=True)
def generate(
    context: Context,
    out: Annotated[str, typer.Option(help="A folder for PNG files, a .npy or .npz, a .png sheet, or a .gif.")],
    count: Annotated[int, typer.Option(help="How many images, or steps of --between.")] = 64,
    seed: Annotated[int, typer.Option(help="The first seed; the others count up from it.", callback=_seed)] = 0,
    label: Annotated[str | None, typer.Option(help="A conditional model's class. Default: each by its share.")] = None,
    per_class: Annotated[
        int | None, typer.Option(metavar="N", help="N images of every class; a folder gets a metadata.jsonl.")
    ] = None,
    seeds: Annotated[str | None, typer.Option(metavar="3,17,42", help="The images of these seeds.")] = None,
    between: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="The way from one image to another: seeds, or latents of `wgan project`."),
    ] = None,
    truncation: Truncation = 1,
    filtered: Filter = False,
    allow_copies: Annotated[
        bool, typer.Option("--allow-copies", help="Write images even if some training images cannot be compared with.")
    ] = False,
    model: Model = None,
) -> None:
    """Write images from the served model."""
    from wgan.pipeline.commands.generate import write
    from wgan.pipeline.generation.selection import Selection

    ends = between and [int(end) if re.fullmatch(r"[+-]?[0-9]{1,30}", end.strip()) else end for end in between]
    named = None if seeds is None else _numbers(seeds)
    selection = Selection(out, count, seed, label, per_class, named, ends, truncation, filtered, allow_copies)
    written = write(_settings(context, model), selection, model)
    fields = {"out": out, "count": written.images, "model": str(written), "left_out": written.left_out}
    context.terminal.result(fields, [f"Wrote {written.images:,} images from {written} to {out}."])


@command(app, vertex=True)
def project(
    context: Context,
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Image files.")],
    out: Annotated[str, typer.Option(help="A folder for each image's latent and its nearest generated image.")],
    label: Annotated[str | None, typer.Option(help="A conditional model's class. Default: the nearest one.")] = None,
    model: Model = None,
) -> None:
    """Find the generated images nearest to real ones."""
    result = api.project(_settings(context, model), images, out, label=label, model=model)
    lines = []
    for each in result.projections:
        found_as = f", as {each.label}" if each.label else ""
        lines.append(f"{each.image}: {each.projected} differs from it by {each.error:.0f} of 255 levels{found_as}.")
    if len(result.projections) > 1:
        words = ["wgan", "generate", "--between", *(each.latent for each in result.projections[:2])]
        if model:
            words += ["--model", model]
        if context.on_vertex:
            words.append("--vertex")
        words += ["--out", "morph.gif"]
        lines.append(f"Next: `{shlex.join(words)}` goes from the first to the second.")
    context.terminal.result(result, lines)


@command(app, vertex=True)
def usefulness(context: Context, filtered: Filter = False, model: Model = None) -> None:
    """Measure whether generated images help a classifier."""
    from wgan.components.gate.metrics.usefulness import points

    result = api.usefulness(context.settings(), model=model, filter=filtered)
    real, repeated, generated = (
        f"{each.value:.1%} \u00b1 {100 * each.error:.1f}" for each in (result.real, result.repeated, result.generated)
    )
    rows = {
        f"With {result.real_count:,} real images": real,
        "With small classes repeated": repeated,
        f"With {result.generated_count:,} generated added": generated,
        "Repeated against real": points(result.repeated_minus_real),
        "Generated against real": points(result.generated_minus_real),
        "Generated against repeated": points(result.generated_minus_repeated),
    }
    heading = (
        f"Balanced accuracy of a linear classifier on {result.tested_count:,} held-out images, with standard errors:"
    )
    by_class = {
        label: f"{each.real:.0%} real, {each.repeated:.0%} repeated, {each.generated:.0%} generated: "
        f"{points(each.generated_minus_repeated)}, on {each.tested_count:,} images"
        for label, each in result.by_class.items()
    }
    each_class = "Each class, with generated against repeated:"
    context.terminal.result(result, [result.conclusion, heading, *table(rows), each_class, *table(by_class)])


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
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="ADDRESS", help="Let this site's pages call it; may be repeated.")
    ] = None,
    truncation: Truncation = 1,
) -> None:
    """Serve images over HTTP, following pushes and rollbacks."""
    settings = _settings(context, model or os.environ.get("AIP_STORAGE_URI"))
    server = api.serve(
        settings,
        host=host,
        port=port,
        model=model,
        allowed_hosts=allow_host or (),
        allowed_origins=allow_origin or (),
        truncation=truncation,
    )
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
    """A model given by its folder needs no settings. But those that are there must be right, or no copy is found."""
    from wgan.schemas.settings.loading import DEFAULT_FILE

    try:
        return context.settings()
    except api.SettingsError:
        if context.config or os.path.lexists(DEFAULT_FILE) or not model or model.isdecimal():
            raise
        return None


def _numbers(text: str) -> list[int]:
    parts = re.split(r"[,\s]+", text.strip(", "))
    if not all(re.fullmatch(r"[0-9]{1,30}", part) for part in parts):
        raise api.SettingsError(f"--seeds is {text!r:.60}: write whole numbers with commas between, such as 3,17,42.")
    return [int(part) for part in parts]

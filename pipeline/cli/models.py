"""The commands that read images, train, and look at models."""

from pathlib import Path
from typing import Annotated

import typer

import wgan.pipeline as api
from wgan.pipeline.cli.options import (
    AcceptData,
    Config,
    Force,
    Json,
    OnVertex,
    Overrides,
    Reset,
    Verbose,
    opened,
    settings_of,
)

app = typer.Typer()


def _given(overrides: list[str] | None, options: dict[str, object]) -> list[str]:
    """Options that stand for settings, as overrides."""
    return [*(overrides or []), *(f"{name}={value}" for name, value in options.items() if value is not None)]


@app.command()
def init(
    source: Annotated[str, typer.Argument(help="A folder, archive, array, table, gs:// prefix or sample:NAME.")],
    tpu: Annotated[
        str | None, typer.Option(help="Choose for this TPU, such as v5e-8, and not for this machine.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing settings file.")] = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Write a pipeline.yaml that suits the images and this machine."""
    with opened(as_json, verbose) as terminal:
        from wgan.pipeline.cli import summaries

        started = api.init(source, config or "pipeline.yaml", tpu=tpu, overrides=overrides or [], overwrite=overwrite)
        terminal.result(started.model_dump(), summaries.of_start(started))


@app.command()
def inspect(
    source: Annotated[str | None, typer.Argument(help="Default: the settings' data.source.")] = None,
    size: Annotated[str | None, typer.Option(help="A side, or HEIGHTxWIDTH.")] = None,
    channels: Annotated[int | None, typer.Option(help="1 or 3.")] = None,
    out: Annotated[str | None, typer.Option(help="A .npz for all the images, or a .png for a sheet of some.")] = None,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Show which images a run would take, and why it skips others."""
    with opened(as_json, verbose) as terminal:
        from wgan.pipeline.cli import summaries

        own_split = ["data.holdout=null"] if source else []  # The file's holdout belongs to the file's source.
        chosen = _given(overrides, {"data.source": source, "data.size": size, "data.channels": channels})
        ingest_report = api.inspect(api.load_settings(config, own_split + chosen), out)
        terminal.result(ingest_report.model_dump(), summaries.of_ingest_report(ingest_report))


@app.command()
def check(
    tpu: Annotated[str | None, typer.Option(help="Experimental: compile the training step for this TPU.")] = None,
    on_vertex: OnVertex = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Find now what would fail late in a run.

    It checks settings, data, weights, disk, devices and destination.
    """
    with opened(as_json, verbose) as terminal:
        from wgan.pipeline.cli import summaries

        try:
            settings = settings_of(config, overrides)
        except api.SettingsError as error:
            terminal.failure({"ok": False, "problems": str(error).splitlines()}, [f"Error: {error}"])
            raise SystemExit(error.exit_status) from None
        checked = api.check(settings, tpu=tpu, vertex=on_vertex)
        terminal.result(checked.model_dump(), summaries.of_check(checked))
    raise typer.Exit(0 if checked.ok else 1)


@app.command()
def run(
    force: Force = False,
    reset: Reset = False,
    accept_data: AcceptData = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Read the images, train, and push the model if it is better."""
    with opened(as_json, verbose) as terminal:
        from wgan.pipeline.cli import summaries

        record = api.run(
            settings_of(config, overrides), force=force, reset=reset, accept_data=accept_data, on_event=terminal.display
        )
        if verbose and record.log:
            print(Path(record.log).read_text(errors="replace"), file=terminal.errors)
        (terminal.failure if record.outcome == "failed" else terminal.result)(
            record.model_dump(), summaries.of_run(record)
        )
    raise typer.Exit(record.exit_status)


@app.command()
def generate(
    out: Annotated[str, typer.Option(help="A folder for PNG files, a .npy for an array, or a .png for a sheet.")],
    count: Annotated[int, typer.Option(help="How many images.")] = 64,
    seed: Annotated[int, typer.Option(help="The first image's seed; the others count up from it.")] = 0,
    label: Annotated[str | None, typer.Option(help="A conditional model's class. Default: each by its share.")] = None,
    model: Annotated[
        str | None, typer.Option(help="A version's number or a model's folder. Default: the served one.")
    ] = None,
    on_vertex: OnVertex = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Write images from the served model."""
    with opened(as_json, verbose) as terminal:
        try:
            settings = settings_of(config, overrides, on_vertex)
        except api.SettingsError:
            if config or not model or model.isdecimal():
                raise
            settings = None  # A model's folder needs none.
        folder = api.generate(settings, out, count=count, seed=seed, label=label, model=model)
        terminal.result(
            {"out": out, "count": count, "model": folder}, [f"Wrote {count:,} images from {folder} to {out}."]
        )


@app.command()
def score(
    a: Annotated[str, typer.Argument(help="Any source, such as generated images.")],
    b: Annotated[str, typer.Argument(help="Any source, taken as the real images.")],
    features: Annotated[str | None, typer.Option(help="inception, resnet18 or random. Default: the settings'.")] = None,
    samples: Annotated[int, typer.Option(help="The most images to take from each.")] = 10_000,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Compare two sources by FID, KID, precision, recall and coverage."""
    with opened(as_json, verbose) as terminal:
        from wgan.pipeline.cli import summaries

        settings = api.load_settings(config, _given(overrides, {"data.source": a, "evaluate.features": features}))
        # Each side is read by --set alone: the file's range, layout and columns describe the file's own source.
        reading = [override for override in overrides or [] if override.startswith("data.")]
        first, second = (
            api.load_settings(None, [*reading, f"data.source={side}"], default_file=False).data for side in (a, b)
        )
        result = api.score(first, second, settings.evaluate, samples=samples)
        terminal.result(result.model_dump(), summaries.of_score(result))


@app.command()
def evaluate(
    model: Annotated[str, typer.Argument(help="A model's folder, or a version's number.")],
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Give the gate's verdict on a model, without pushing it."""
    with opened(as_json, verbose) as terminal:
        from wgan.pipeline.cli import summaries

        verdict = api.evaluate(settings_of(config, overrides), model)
        terminal.result(verdict.model_dump(), summaries.of_verdict(verdict))


@app.command()
def report(
    run_id: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="A run's id, or its start. Default: the latest.")
    ] = None,
    out: Annotated[str | None, typer.Option(help="Also copy the report to this .html file.")] = None,
    browse: Annotated[bool, typer.Option("--open", help="Open it in the browser.")] = False,
    on_vertex: OnVertex = False,
    config: Config = None,
    overrides: Overrides = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Print where a run's HTML report is."""
    with opened(as_json, verbose) as terminal:
        import webbrowser

        from wgan.schemas.support import files

        if out and not out.lower().endswith((".html", ".htm")):
            raise api.SettingsError(f"--out is {out}: name a .html file.")
        path = api.report(settings_of(config, overrides, on_vertex), run_id)
        if browse and files.is_remote(out or path):
            raise api.SettingsError("A browser cannot open gs://: add --out report.html.")
        if out:
            files.copy(path, out)
        if browse and not webbrowser.open(Path(out or path).absolute().as_uri()):
            raise api.WganError(f"No browser could be started: open {out or path} yourself.")
        terminal.result({"report": out or path}, [out or path])

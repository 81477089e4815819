"""The commands that score models: score, evaluate and report."""

from pathlib import Path
from typing import Annotated

import typer

import wgan.pipeline as api
from wgan.pipeline.cli.formatting import distance_name, metric_rows, table
from wgan.pipeline.cli.options import Context, as_overrides, command

app = typer.Typer()


@command(app)
def score(
    context: Context,
    a: Annotated[str, typer.Argument(help="Any source, such as generated images.")],
    b: Annotated[str, typer.Argument(help="Any source, taken as the real images.")],
    features: Annotated[
        str | None, typer.Option(help="A feature network, such as resnet18. Default: evaluate.features.")
    ] = None,
    samples: Annotated[int, typer.Option(help="The most images to take from each.")] = 10_000,
) -> None:
    """Compare two sources by FID, KID, precision and recall."""
    settings = context.settings(*as_overrides({"data.source": a, "evaluate.features": features}))
    # The data settings in the file describe its own source, so only --set says how to read these two.
    reading = [override for override in context.overrides if override.startswith("data.")]
    sides = [api.load_settings(None, [*reading, f"data.source={side}"], default_file=False) for side in (a, b)]
    scores = api.score(sides[0].data, sides[1].data, settings.evaluate, samples=samples)
    rows = {
        distance_name(scores.features): f"{scores.fid:.4g} ({scores.counts[0]:,} against {scores.counts[1]:,} images)",
        "With endless images": f"{scores.fid_infinity:.4g}",
        "KID": f"{scores.kid:.3g} \u00b1 {scores.kid_error:.2g}",
        **{name.capitalize(): f"{getattr(scores, name):.3f}" for name in ("precision", "recall", "coverage")},
    }
    context.terminal.result(scores, table(rows))


@command(app)
def evaluate(
    context: Context, model: Annotated[str, typer.Argument(help="A model's folder, or a version's number.")]
) -> None:
    """Give the gate's verdict on a model, without pushing it."""
    from wgan.schemas.records.runs import Metrics

    verdict = api.evaluate(context.settings(), model)
    headline = f"{'blessed' if verdict.blessed else 'refused'}: {verdict.reason}"
    checks = [f"  {'passed' if check.passed else 'FAILED'}  {check.sentence}" for check in verdict.checks]
    checks += [f"  not checked  {sentence}" for sentence in verdict.not_checked]
    context.terminal.result(verdict, [headline, *checks, *table(metric_rows(Metrics.of(verdict.scores)))])


@command(app, vertex=True)
def report(
    context: Context,
    run_id: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="A run's id, its start, or a version. Default: the latest.")
    ] = None,
    out: Annotated[str | None, typer.Option(help="Also copy the report to this .html file.")] = None,
    no_real_images: Annotated[
        bool, typer.Option("--no-real-images", help="Leave real images and file names out of that copy.")
    ] = False,
    browse: Annotated[bool, typer.Option("--open", help="Open it in the browser.")] = False,
) -> None:
    """Print where a run's HTML report is."""
    import webbrowser

    from wgan.runtime import files

    path = api.report(context.settings(), run_id, out=out or None, real_images=not no_real_images)
    if browse and files.is_remote(path):
        raise api.SettingsError("A browser cannot open gs://: add --out report.html.")
    if browse and not webbrowser.open(Path(path).absolute().as_uri()):
        raise api.WganError(f"No browser could be started: open {path} yourself.")
    context.terminal.result({"report": path}, [path])

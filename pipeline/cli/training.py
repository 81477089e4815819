"""The commands that lead from images to a served model: init, inspect, check and run."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import wgan.pipeline as api
from wgan.pipeline.cli.formatting import run_lines, table
from wgan.pipeline.cli.options import AcceptData, Context, DryRun, Force, Reset, as_overrides, command
from wgan.runtime.text import excerpt

if TYPE_CHECKING:
    from wgan.pipeline.commands.init import InitResult
    from wgan.pipeline.local.run import PlanResult
    from wgan.schemas.records.ingest import IngestReport
    from wgan.schemas.settings.sections import Settings

MAX_LISTED = 10
# These settings describe the source in the file, so they do not apply to another source.
OF_ONE_SOURCE = (
    *("holdout", "include", "exclude", "test_split", "group", "regions", "masks", "empty_label"),
    *("labels", "label_level", "label_pattern", "rename_labels"),
)

app = typer.Typer()


@command(app)
def init(
    context: Context,
    source: Annotated[str, typer.Argument(help="A folder, archive, array, table, gs:// prefix or sample:NAME.")],
    tpu: Annotated[
        str | None, typer.Option(help="Choose for this TPU, such as v5e-8, and not for this machine.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing settings file.")] = False,
) -> None:
    """Write a pipeline.yaml that suits the images and this machine."""
    path = context.config or "pipeline.yaml"
    written = api.init(source, path, tpu=tpu, overrides=context.overrides, overwrite=overwrite)
    values = {name: str(each).lower() if isinstance(each, bool) else each for name, each in written.settings.items()}
    chosen = {name: f"{values[name]} ({reason})" for name, reason in written.reasons.items()}
    next_step = (
        f"A run should take about {written.minutes} min here. Next: wgan run"
        if written.minutes
        else "A TPU's time cannot be measured from here. Next: wgan vertex setup"
    )
    offers = _listed("To change one of these, run init again with --overwrite and its options", written.offers)
    headline = f"Wrote {written.path} for {written.images:,} images."
    context.terminal.result(written, [headline, *table(chosen), *_label_lines(written), *offers, next_step])


@command(app)
def inspect(
    context: Context,
    source: Annotated[str | None, typer.Argument(help="Default: data.source in the settings.")] = None,
    size: Annotated[str | None, typer.Option(help="A side, or HEIGHTxWIDTH.")] = None,
    channels: Annotated[int | None, typer.Option(help="1, 3 or 4.")] = None,
    out: Annotated[str | None, typer.Option(help="A .npz for all the images, or a .png for a sheet of some.")] = None,
) -> None:
    """Show which images a run would take, and why it skips others."""
    shape = as_overrides({"data.size": size, "data.channels": channels})
    settings = api.load_settings(context.config, context.overrides + shape + as_overrides({"data.source": source}))
    if as_new := source is not None and not _is_own_source(context, settings):
        unset = [f"data.{name}=null" for name in OF_ONE_SOURCE]
        settings = api.load_settings(context.config, [*unset, *context.overrides, *shape, f"data.source={source}"])
    report = api.inspect(settings, out, as_new=as_new)
    lists = {
        "Labels": [f"{excerpt(label)}: {count:,}" for label, count in report.labels.items()],
        "Pages left out": [f"{path}: {count:,}" for path, count in report.pages_left_out.items()],
        "Skipped": [f"{item.path}: {item.reason}" for item in report.skipped],
        "Under two labels": [f"{item.path} and {item.twin}" for item in report.label_conflicts],
        "Too like a training image to score": [f"{item.path} and {item.twin}" for item in report.near_duplicates],
    }
    lines = [report.sentence(), *_with_comments(report.reading, context.config)]
    lines += _label_lines(report) + [line for heading, items in lists.items() for line in _listed(heading, items)]
    lines += [f"Warning: {remark}" for remark in report.remarks]
    context.terminal.result(report, lines + ([f"Wrote {out}."] if out else []))


def _with_comments(reading: Sequence[str], path: Path | None) -> list[str]:
    """Gives a setting that the file holds the reason that stands beside it there, as `init` writes it."""
    from wgan.components.store.choosing import AS_WRITTEN
    from wgan.schemas.settings import loading

    comments = loading.comments(path)
    return [line.replace(AS_WRITTEN, comments.get(line.partition(" ")[0], AS_WRITTEN)) for line in reading]


def _is_own_source(context: Context, settings: "Settings") -> bool:
    try:
        return api.load_settings(context.config, context.overrides).data.source == settings.data.source
    except api.SettingsError:  # For example, the settings name no source of their own.
        return False


def _label_lines(result: "InitResult | IngestReport") -> list[str]:
    origin = [f"Labels come from {', '.join(result.labels_from)}."] if result.labels_from else ["No image has a label."]
    return origin + _listed("Not used for labels", result.unused_indexes)


def _listed(heading: str, items: Sequence[str]) -> list[str]:
    more = [f"  and {len(items) - MAX_LISTED:,} more (--json lists all)"] if len(items) > MAX_LISTED else []
    return [heading, *(f"  {item}" for item in items[:MAX_LISTED]), *more] if items else []


@command(app, vertex=True)
def check(
    context: Context,
    tpu: Annotated[str | None, typer.Option(help="Experimental: compile the training step for this TPU.")] = None,
) -> int:
    """Find now what would fail late in a run.

    It checks settings, data, weights, disk, devices and destination.
    """
    try:
        settings = api.load_settings(context.config, context.overrides)
    except api.SettingsError as error:
        context.terminal.failure({"ok": False, "problems": str(error).splitlines()}, [f"Error: {error}"])
        return error.exit_status
    checked = api.check(settings, tpu=tpu, vertex=context.on_vertex)
    lines = [f"{'ok    ' if each.ok else 'FAILED'}  {each.name:<12} {each.text}" for each in checked.checks]
    lines = [line.replace("\n", "\n" + " " * 21) for line in lines]  # Further lines of a text stay in its column.
    context.terminal.result(checked, lines + [f"Warning: {warning}" for warning in checked.warnings])
    return 0 if checked.ok else 1


@command(app)
def run(
    context: Context,
    force: Force = False,
    reset: Reset = False,
    accept_data: AcceptData = False,
    dry_run: DryRun = False,
) -> int:
    """Read the images, train, and push the model if it is better."""
    terminal = context.terminal
    if dry_run:
        planned = api.plan(context.settings(), force=force, reset=reset)
        terminal.result(planned, _plan_lines(planned))
        return 0
    record = api.run(context.settings(), force=force, reset=reset, accept_data=accept_data, on_event=terminal.display)
    if context.verbose and record.log:
        print(Path(record.log).read_text(errors="replace"), file=terminal.errors)
    show = terminal.failure if record.outcome == "failed" else terminal.result
    show(record, run_lines(record))
    return record.exit_status


def _plan_lines(planned: "PlanResult") -> list[str]:
    lines = [planned.reason, *planned.notes]
    if planned.trains:
        rival = f"version {planned.baseline}" if planned.baseline else "a trivial generator"
        lines.append(f"Training would start from {planned.start or 'scratch'}, and the model must beat {rival}.")
    rows = {
        f"{section}.{name}": None if value is None else json.dumps(value, ensure_ascii=False)
        for section in ("data", "train", "evaluate")
        for name, value in planned.settings[section].items()
    }
    return [*lines, "Settings", *table(rows)]

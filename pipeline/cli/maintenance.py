"""The commands that look after a root: status, history, rollback and clean."""

import math
from typing import TYPE_CHECKING, Annotated

import typer

import wgan.pipeline as api
from wgan.pipeline.cli.formatting import distance_name, outcome_words, run_outcome, table
from wgan.pipeline.cli.options import Context, DryRun, command
from wgan.runtime.text import figure

if TYPE_CHECKING:
    from wgan.pipeline.commands.status import History, Progress
    from wgan.schemas.records.runs import Card, Metrics, RunRecord

_SHARED_HEADINGS = ["Images", "Data", "Settings", "Code", "Score", ""]

app = typer.Typer()


@command(app, vertex=True)
def status(context: Context) -> int:
    """Say what is served. Exits 1 if the last run failed or a run is overdue."""
    settings = context.settings()
    found = api.status(settings)
    elsewhere = " here; --vertex looks at vertex.root" if settings.vertex.root and not settings.is_on_vertex else ""
    rows = {
        "Served": f"version {found.version}" if found.version else "nothing",
        "Last run": run_outcome(found.last) or f"none{elsewhere}",
        "Runs without a push": str(found.runs_without_push),
        "Running": _training(found.training) if found.running else None,
        "Latest samples": found.training.samples if found.training else None,
        "Pushes": "on hold, until `wgan rollback --release`" if found.held else None,
        "Next run": None if found.overdue else found.next_time,
    }
    problems = [f"problem: {problem}" for problem in found.problems] or ["ok"]
    context.terminal.result(found, problems + [f"warning: {warning}" for warning in found.warnings] + table(rows))
    return 0 if found.ok else 1


@command(app, vertex=True)
def history(
    context: Context, limit: Annotated[int, typer.Option(min=1, help="How many runs to print; --json has all.")] = 20
) -> None:
    """List the runs and the versions, with their inputs and scores."""
    found = api.history(context.settings())
    runs = _columns(["Run (UTC)", "Outcome", "Served"], [_run_row(run, found) for run in found.runs[:limit]])
    versions = _columns(["Version", "Run (UTC)"], [_version_row(card, found) for card in found.versions])
    context.terminal.result(found, [*(runs or ["No runs yet."]), *(["", *versions] if versions else [])])


@command(app, vertex=True)
def rollback(
    context: Context,
    version: Annotated[int | None, typer.Argument(help="The version to serve. Default: the previous one.")] = None,
    hold: Annotated[bool, typer.Option("--hold", help="Also block pushes, until --release.")] = False,
    release: Annotated[bool, typer.Option("--release", help="Only end a hold.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Serve a version that a rollback withdrew.")] = False,
) -> None:
    """Serve an earlier version again, under a new number."""
    settings, terminal = context.settings(), context.terminal
    if release:
        if hold or force or version is not None:
            raise api.SettingsError("--release only ends a hold: give it alone.")
        was_held = api.release(settings)
        terminal.result({"released": was_held}, ["Pushes are allowed again." if was_held else "There was no hold."])
        return
    card = api.rollback(settings, version, hold=hold, force=force)
    lines = [f"Version {card.version} now serves the model of version {card.restores}."]
    if hold:
        lines.append("Nothing is pushed until `wgan rollback --release`.")
    terminal.result({"version": card.version, "restores": card.restores, "held": hold}, lines)


@command(app, vertex=True)
def clean(
    context: Context,
    cache: Annotated[bool, typer.Option("--cache", help="Also remove hashes, decoded pixels and features.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Remove what the keep settings do not keep."""
    cleaned = api.clean(context.settings(), cache=cache, dry_run=dry_run)
    total = f"{'Would free' if dry_run else 'Freed'} {cleaned.freed_bytes / 1e6:,.1f} MB."
    context.terminal.result(cleaned, [*(cleaned.removed if dry_run else ()), total])


def _training(progress: "Progress | None") -> str:
    if progress is None:
        return "yes"
    if progress.step >= progress.steps or progress.seconds_left == 0:
        return "training has ended, and the model is being scored"
    left = (
        f", with about {math.ceil(progress.seconds_left / 60):,} min of training left" if progress.seconds_left else ""
    )
    return f"at step {progress.step:,} of {progress.steps:,}{left}"


def _run_row(run: "RunRecord", history: "History") -> list[str]:
    outcome = "running" if run.run_id == history.running else run.outcome
    cause = run.reason if outcome in ("failed", "kept") else ""
    note = f"{cause[:57]}..." if len(cause) > 57 else cause
    return [run.run_id, outcome_words(outcome), str(run.version or ""), *_shared_cells(run, run.metrics), note]


def _version_row(card: "Card", history: "History") -> list[str]:
    from wgan.schemas.records.runs import Metrics

    notes = {
        "served": card is history.versions[0],
        "withdrawn": card.version in history.withdrawn,
        f"restores {card.restores}": card.restores is not None,
    }
    note = ", ".join(text for text, applies in notes.items() if applies)
    return [str(card.version), card.run_id, *_shared_cells(card, Metrics.of(card.scores)), note]


def _shared_cells(entry: "RunRecord | Card", metrics: "Metrics | None") -> list[str]:
    fingerprints = [value[:7] for _, value in entry.fingerprints] if entry.fingerprints else [""] * 3
    score = f"{distance_name(metrics.features)} {figure(metrics.fid)}" if metrics else ""
    return [f"{entry.data.used:,}" if entry.data else "", *fingerprints, score]


def _columns(first_headings: list[str], rows: list[list[str]]) -> list[str]:
    """Returns the headings and the rows as aligned lines, or nothing if there are no rows."""
    cells = [first_headings + _SHARED_HEADINGS, *rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells] if rows else []

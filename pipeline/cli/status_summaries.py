"""What the commands about roots, schedules and Vertex jobs print for a person."""

from typing import TYPE_CHECKING

from wgan.pipeline.cli.summaries import of_run, table
from wgan.schemas.records.ingest import DataSummary
from wgan.schemas.records.runs import Card, Fingerprints, Metrics, RunRecord
from wgan.schemas.records.verdict import distance_name
from wgan.schemas.settings.sections import Settings

if TYPE_CHECKING:
    from wgan.pipeline.commands.status import History, Status
    from wgan.pipeline.schedule.operations import Schedule
    from wgan.pipeline.vertex.jobs import VertexJob


def of_status(status: "Status", settings: Settings) -> list[str]:
    elsewhere = " here; --vertex looks at vertex.root" if settings.vertex.root and not settings.is_on_vertex else ""
    rows = {
        "Served": f"version {status.version}" if status.version else "nothing",
        "Last run": _outcome(status.last) or f"none{elsewhere}",
        "Runs without a push": str(status.runs_without_push),
        "Running": "yes" if status.running else None,
        "Pushes": "on hold, until `wgan rollback --release`" if status.held else None,
        "Next run": None if status.overdue else status.next_time,
    }
    return [*([f"problem: {problem}" for problem in status.problems] or ["ok"]), *table(rows)]


def of_history(history: "History", limit: int) -> list[str]:
    def of_version(card: Card) -> list[str]:
        notes = {
            "served": card is history.versions[0],
            "withdrawn": card.version in history.withdrawn,
            f"restores {card.restores}": card.restores is not None,
        }
        note = ", ".join(text for text, applies in notes.items() if applies)
        return [str(card.version), card.run_id, *_inputs(card.data, card.fingerprints, Metrics.of(card.scores)), note]

    def of_record(run: RunRecord) -> list[str]:
        outcome = "running" if run.run_id == history.running else run.outcome
        cause = run.reason if outcome in ("failed", "kept") else ""
        inputs = _inputs(run.data, run.fingerprints, run.metrics)
        return [run.run_id, outcome, str(run.version or ""), *inputs, cause[:57] + "..." * (len(cause) > 57)]

    inputs = ["Images", "Data", "Settings", "Code", "Score", ""]
    runs = _columns(["Run (UTC)", "Outcome", "Served", *inputs], list(map(of_record, history.runs[:limit])))
    versions = _columns(["Version", "Run (UTC)", *inputs], list(map(of_version, history.versions)))
    return [*(runs or ["No runs yet."]), *(["", *versions] if versions else [])]


def of_schedule(schedule: "Schedule") -> list[str]:
    if schedule.action:
        headline = f"The schedule {'would be' if schedule.dry_run else 'is'} {schedule.action}."
    else:
        headline = "There is no schedule." if schedule.state == "none" else f"The schedule is {schedule.state}."
    rows = {
        "When": schedule.cron and f"{schedule.cron} in {schedule.timezone}{', paused' * (schedule.state == 'paused')}",
        "Next": ", ".join(schedule.next_times) or None,
        "Entry": schedule.entry,
        "Last run": _outcome(schedule.last),
    }
    return [headline, *table(rows)]


def of_job(job: "VertexJob") -> list[str]:
    rows = {"Page": job.url, "Error": job.error, **job.steps}
    if job.request:
        rows = {
            "Artifacts": job.request["runtimeConfig"]["gcsOutputDirectory"],
            "Account": job.request.get("serviceAccount", "the project's default"),
            "Request": "--json prints it whole",
        }
    return [f"Job {job.job}: {job.state}.", *table(rows), *(of_run(job.run) if job.run else [])]


def _outcome(run: RunRecord | None) -> str | None:
    return f"{run.run_id}, {run.outcome if run.finished else 'not finished'}" if run else None


def _inputs(data: DataSummary | None, fingerprints: Fingerprints | None, metrics: Metrics | None) -> list[str]:
    marks = [value[:7] for _, value in fingerprints] if fingerprints else [""] * 3
    score = f"{distance_name(metrics.features)} {metrics.fid:.3g}" if metrics else ""
    return [f"{data.used:,}" if data else "", *marks, score]


def _columns(heading: list[str], rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in [heading, *rows]] if rows else []

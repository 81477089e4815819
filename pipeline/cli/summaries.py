"""What each command prints for a person."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from wgan.schemas.records.ingest import IngestReport
from wgan.schemas.records.runs import Metrics, RunRecord
from wgan.schemas.records.verdict import Verdict, distance_name

if TYPE_CHECKING:
    from wgan.pipeline.commands.check import CheckResult
    from wgan.pipeline.commands.init import InitResult
    from wgan.pipeline.commands.score import Score

LISTED = 10


def of_run(record: RunRecord) -> list[str]:
    if record.outcome == "failed":
        return [f"failed: {record.reason}", *table({"Log": record.log})]
    rows = _metrics(record.metrics) if record.metrics else {}
    rows |= {
        "Served": f"version {record.version}, {record.served}" if record.version else "nothing yet",
        "Candidate": record.model if record.outcome == "kept" else None,
        "Samples": record.samples,
        "Report": record.report,
    }
    return [f"{record.outcome}: {record.reason}", *table(rows)]


def of_verdict(verdict: Verdict) -> list[str]:
    checks = [f"  {'passed' if check.passed else 'FAILED'}  {check.sentence}" for check in verdict.checks]
    return [
        f"{'blessed' if verdict.blessed else 'refused'}: {verdict.reason}",
        *checks,
        *table(_metrics(Metrics.of(verdict.scores))),
    ]


def of_check(checked: "CheckResult") -> list[str]:
    lines = [f"{'ok    ' if each.ok else 'FAILED'}  {each.name:<12} {each.text}" for each in checked.checks]
    return [*lines, *(f"Warning: {warning}" for warning in checked.warnings)]


def of_score(score: "Score") -> list[str]:
    rows = {
        distance_name(score.features): f"{score.fid:.4g} ({score.counts[0]:,} against {score.counts[1]:,} images)",
        "KID": f"{score.kid:.3g} \u00b1 {score.kid_error:.2g}",
    }
    return table(
        rows | {name.capitalize(): f"{getattr(score, name):.3f}" for name in ("precision", "recall", "coverage")}
    )


def of_ingest_report(ingest_report: IngestReport) -> list[str]:
    lists = {
        "Labels": [f"{label}: {count:,}" for label, count in ingest_report.labels.items()],
        "Skipped": [f"{item.path}: {item.reason}" for item in ingest_report.skipped],
        "Under two labels": [f"{item.path} and {item.twin}" for item in ingest_report.label_conflicts],
        "Too like a training image to score": [
            f"{item.path} and {item.twin}" for item in ingest_report.near_duplicates
        ],
    }
    lines = [ingest_report.sentence()]
    for heading, items in lists.items():
        more = [f"  and {len(items) - LISTED:,} more (--json lists all)"] if len(items) > LISTED else []
        lines += [heading, *(f"  {item}" for item in items[:LISTED]), *more] if items else []
    return lines


def of_start(started: "InitResult") -> list[str]:
    values = {name: str(each).lower() if isinstance(each, bool) else each for name, each in started.settings.items()}
    chosen = {name: f"{values[name]} ({reason})" for name, reason in started.reasons.items()}
    onward = (
        f"A run should take about {started.minutes} min here. Next: wgan run"
        if started.minutes
        else "A TPU's time cannot be measured from here. Next: the vertex settings, then wgan vertex images"
    )
    return [f"Wrote {started.path} for {started.images:,} images.", *table(chosen), onward]


def _metrics(metrics: Metrics) -> dict[str, str | None]:
    champion = "" if metrics.champion_fid is None else f"; champion {metrics.champion_fid:.3g}"
    counts = f"{metrics.generated_count:,} generated against {metrics.real_count:,} real"
    return {
        distance_name(metrics.features): f"{metrics.fid:.3g} ({counts}){champion}",
        "Wasserstein": f"{metrics.wasserstein:.3g}",
    }


def table(rows: Mapping[str, str | None]) -> list[str]:
    width = max(map(len, rows), default=0)
    return [f"  {name:<{width}}  {value}" for name, value in rows.items() if value is not None]

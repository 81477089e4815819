"""Text that several commands print. `wgan --help` imports this, so it must not import pydantic."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from wgan.runtime.text import figure

if TYPE_CHECKING:
    from wgan.schemas.records.runs import Metrics, RunRecord


def table(rows: Mapping[str, str | None]) -> list[str]:
    """Returns a line for each name and value, leaving out the values that are None."""
    width = max(map(len, rows), default=0)
    return [f"  {name:<{width}}  {value}" for name, value in rows.items() if value is not None]


def run_lines(record: "RunRecord") -> list[str]:
    from wgan.components.gate import summary

    lines = [f"{summary.headline(record)} {record.reason}"]
    if record.outcome == "failed":
        return lines + table({"Log": record.log})
    lines += record.assessment
    if step := summary.next_step(record):
        lines.append(f"Next: `{step.command}` {step.purpose}.")
    rows = metric_rows(record.metrics) if record.metrics else {}
    rows |= {
        "Served": f"version {record.version}, {record.served}" if record.version else "nothing yet",
        "Candidate": record.model if record.outcome == "kept" else None,
        "Samples": record.samples,
        "Report": record.report,
    }
    return lines + table(rows)


def run_outcome(run: "RunRecord | None") -> str | None:
    return f"{run.run_id}, {outcome_words(run.outcome) if run.finished else 'not finished'}" if run else None


def outcome_words(outcome: str) -> str:
    return "not pushed" if outcome == "kept" else outcome


def metric_rows(metrics: "Metrics") -> dict[str, str | None]:
    champion = "" if metrics.champion_fid is None else f"; champion {figure(metrics.champion_fid)}"
    counts = f"{metrics.generated_count:,} generated against {metrics.real_count:,} real"
    return {
        distance_name(metrics.features): f"{figure(metrics.fid)} ({counts}){champion}",
        "Wasserstein": None if math.isnan(metrics.wasserstein) else figure(metrics.wasserstein),
    }


def distance_name(features: str) -> str:
    from wgan.schemas.records import verdict

    return verdict.distance_name(features)

"""What a person is told first about a run: what happened, how good the model is, and what to do next.

The terminal and the report both take these from the run's record, so they always agree with it.
"""

import html
import math
from typing import NamedTuple

from wgan.components.gate import checks
from wgan.schemas.records.runs import Metrics, RunRecord

NARROW_RECALL, WIDE_RECALL = 0.1, 0.5
MIN_PRECISION = 0.5


class NextStep(NamedTuple):
    command: str
    purpose: str


def headline(record: RunRecord) -> str:
    served = f"Version {record.version} stays" if record.version else "Nothing is served yet"
    return {
        "pushed": f"Pushed as version {record.version}.",
        "kept": f"Not pushed. {served}.",
        "unchanged": f"Nothing was trained. {served}.",
        "failed": "The run failed.",
    }[record.outcome]


def nearness(metrics: Metrics) -> str | None:
    """Says how near a model is to real images, or returns None if the scores for that are missing."""
    if metrics.precision is None or metrics.recall is None or math.isnan(metrics.precision + metrics.recall):
        return None
    if metrics.recall < NARROW_RECALL:
        # Precision says nothing then: one featureless image, repeated, can lie near a real one and score 100%.
        return f"It is far from the real images: it makes very little of their variety (recall {metrics.recall:.0%})."
    quality = f"{'Most' if metrics.precision >= MIN_PRECISION else 'Under half'} of its images resemble real ones"
    variety = f"It makes {'only part' if metrics.recall < WIDE_RECALL else 'most'} of their variety"
    return f"{quality} (precision {metrics.precision:.0%}). {variety} (recall {metrics.recall:.0%})."


def next_step(record: RunRecord) -> NextStep | None:
    """A failed run has none, since its reason names the way out."""
    run, where = ("wgan vertex submit", " --vertex") if record.job else ("wgan run", "")
    if record.outcome == "failed":
        return None
    if record.held:
        return NextStep(f"wgan rollback --release{where}", "allows pushes again")
    if remedy := checks.remedy(record.failed_checks):
        return NextStep(" ".join([run, *remedy.options]), remedy.purpose)
    if record.outcome == "pushed" and not _is_weak(record.metrics):
        return NextStep(f"wgan generate --out sheet.png{where}", "shows its images")
    return NextStep(f"{run} --force", "trains it further")


def leading(report: bytes, record: RunRecord) -> bytes:
    """Returns a report whose header tells the run's outcome. The Evaluator wrote it knowing only the gate's verdict."""
    before, found, rest = report.partition(b"<header")
    if not found:
        return report
    parts = [f"<h1>{html.escape(headline(record))}</h1>", f"<p>{html.escape(record.reason)}</p>"]
    if near := record.metrics and nearness(record.metrics):
        parts.append(f"<p>{html.escape(near)}</p>")
    if step := next_step(record):
        parts.append(f"<p>Next: <code>{step.command}</code> {step.purpose}.</p>")
    header = f'<header class="{"blessed" if record.outcome == "pushed" else "refused"}">{"".join(parts)}</header>'
    return before + header.encode(errors="replace") + rest.partition(b"</header>")[2]


def _is_weak(metrics: Metrics | None) -> bool:
    if metrics is None or metrics.precision is None or metrics.recall is None:
        return False
    return metrics.precision < MIN_PRECISION or metrics.recall < NARROW_RECALL

"""A run's report: one HTML file that needs nothing else."""

from collections.abc import Mapping, Sequence

import numpy as np

from wgan.components.gate import summary
from wgan.components.gate.evaluation import Evaluation
from wgan.components.gate.report import pages
from wgan.schemas.records.ingest import IngestReport
from wgan.schemas.records.job import TrainingSummary
from wgan.schemas.records.runs import Metrics, RunSummary
from wgan.schemas.records.verdict import distance_name
from wgan.trainer import bitmaps

LISTED = 200
_CURVES = {
    "Wasserstein estimate": {
        "training batches": "wasserstein",
        "training images": "wasserstein_train",
        "unseen images": "wasserstein_unseen",
    },
    "Gradient norm": {"training batches": "gradient_norm", "unseen images": "gradient_norm_unseen"},
    "Diversity": {"": "diversity"},
}


def render(
    title: str,
    evaluation: Evaluation,
    training: TrainingSummary,
    rows: Sequence[Mapping[str, float]],
    ingest_report: IngestReport,
    earlier: Sequence[RunSummary],
    run_id: str = "",
) -> bytes:
    """Returns the page. `rows` is the training log, and `earlier` the runs before this one, oldest first."""
    verdict, shown = evaluation
    curves = {}
    for heading, keys in _CURVES.items():
        series = {label: [[(row["step"], row[key]) for row in rows if key in row]] for label, key in keys.items()}
        curves[heading] = pages.families(series, "step")
    history = _history_chart([record.metrics for record in earlier if record.metrics] + [Metrics.of(verdict.scores)])
    return pages.render(
        __package__,
        "report.html",
        title=title,
        verdict=verdict,
        scores=verdict.scores,
        run_id=run_id,
        assessment=summary.assessment(verdict.scores),
        distance=distance_name(verdict.scores.features),
        training=training,
        ingest_report=ingest_report,
        listed=LISTED,
        earlier=earlier[::-1][:20],
        distance_name=distance_name,
        real=_png(shown.real),
        champion=None if shown.champion is None else _png(shown.champion),
        candidate=_png(shown.candidate),
        class_rows={label: _png(images, len(images)) for label, images in shown.by_class.items()},
        champion_rows={label: _png(images, len(images)) for label, images in shown.champion_by_class.items()},
        pairs=[(pair, _png(np.stack([pair.generated, pair.nearest]), 2)) for pair in shown.closest],
        copy_limit=shown.copy_limit,
        curves={heading: pages.address("svg+xml", chart) for heading, chart in curves.items() if chart},
        history=history and pages.address("svg+xml", history),
    )


def _history_chart(scored: Sequence[Metrics]) -> bytes | None:
    """Draws the distance by run, for the runs that were scored with the same features as the last."""
    runs = [(number, run) for number, run in enumerate(scored, 1) if run.features == scored[-1].features]
    if len(runs) < 2:
        return None
    candidate = [(number, run.fid) for number, run in runs]
    champion = [(number, run.champion_fid) for number, run in runs if run.champion_fid is not None]
    return pages.families({"candidate": [candidate], "champion": [champion]}, "scored run")


def _png(images: np.ndarray, columns: int = 8) -> str:
    return pages.address("png", bitmaps.png(bitmaps.sheet(images, columns)))

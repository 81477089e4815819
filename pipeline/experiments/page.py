"""A comparison as one HTML file that needs nothing else, and as a CSV file."""

import csv
import io
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from wgan.components.gate.report import pages
from wgan.schemas.records.experiments import ComparisonResult, TrainingCurve
from wgan.schemas.records.verdict import distance_name
from wgan.schemas.settings.recipes import Recipe

Curves = Mapping[str, Sequence[TrainingCurve]]  # By contender.
Line = list[tuple[float, float]]
NETWORKS = ("critic", "generator")


def html(compared: ComparisonResult, runs_by_name: Curves, sheets: Mapping[str, bytes], budget: str) -> bytes:
    """`budget` says how long each side trained, such as "500 steps"."""
    distance, first, second = distance_name(compared.features), *(each.recipe for each in compared.contenders)

    def chart(line: Callable[[TrainingCurve], Line], x_label: str, log: bool = False) -> bytes | None:
        return pages.families({name: list(map(line, runs)) for name, runs in runs_by_name.items()}, x_label, log)

    def curve(measure: str, log: bool = False) -> bytes | None:
        def line(run: TrainingCurve) -> Line:
            return [(point.seconds, point.measures[measure]) for point in run.points if measure in point.measures]

        return chart(line, "seconds of training", log)

    def weights(runs: Sequence[TrainingCurve], network: str) -> bytes | None:
        # From the first seed that has them. Seeds cannot be pooled, since their bins differ.
        found = next((run.weights[network] for run in runs if run.weights), None)
        return pages.histogram(found.edges, found.shares) if found else None

    def layers(network: str) -> bytes | None:
        return chart(lambda run: list(enumerate(run.gradient_norms.get(network, ()), 1)), "layer", log=True)

    sections = {
        "Training": {
            distance: curve("score", log=True),
            "Each critic's own Wasserstein estimate": curve("wasserstein"),
            "The critic's gradient norm, under a penalty": curve("gradient_norm"),
        },
        "Weights at the end": {
            f"{name}: {network}": weights(runs, network) for network in NETWORKS for name, runs in runs_by_name.items()
        },
        "Gradient norm by layer, at the end": {network.capitalize(): layers(network) for network in NETWORKS},
    }
    return pages.render(
        __package__,
        "comparison.html",
        compared=compared,
        budget=budget,
        distance=distance,
        differing=[key for key in Recipe.model_fields if getattr(first, key) != getattr(second, key)],
        sheets={name: pages.address("png", sheet) for name, sheet in sheets.items()},
        sections={
            heading: {title: pages.address("svg+xml", drawn) for title, drawn in figures.items() if drawn}
            for heading, figures in sections.items()
        },
    )


def table(runs_by_name: Curves) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["contender", "seed", "step", "seconds", "measure", "at", "value"])
    for name, runs in runs_by_name.items():
        plain = f"./{name}" if name.startswith(("=", "+", "-", "@")) else name  # A spreadsheet would run it.
        writer.writerows([plain, run.seed, *row] for run in runs for row in _rows(run))
    return text.getvalue().encode(errors="backslashreplace")


def _rows(run: TrainingCurve) -> Iterator[list[object]]:
    for point in run.points:
        yield from ([point.step, point.seconds, name, "", value] for name, value in point.measures.items())
    end: list[object] = [run.points[-1].step, run.points[-1].seconds] if run.points else [0, 0]
    if run.diverged:
        yield [*end, "diverged", "", 1]
    for network, norms in run.gradient_norms.items():
        yield from ([*end, f"{network}_layer_gradient_norm", layer, norm] for layer, norm in enumerate(norms, 1))
    for network, histogram in run.weights.items():
        centres = np.convolve(histogram.edges, [0.5, 0.5], "valid")
        yield from ([*end, f"{network}_weight_share", *pair] for pair in zip(centres, histogram.shares, strict=True))

"""The report's charts, as SVG."""

import io
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

Series = Mapping[str, Sequence[tuple[float, float]]]


def lines(series: Series, x_label: str, markers: bool = False) -> bytes | None:
    """None if there is nothing to draw."""
    drawn = {name: points for name, points in series.items() if points}
    if not drawn:
        return None
    figure = Figure(figsize=(4.6, 2.7), layout="constrained")
    axes = figure.subplots()
    for name, points in drawn.items():
        axes.plot(
            *zip(*points, strict=True),
            label=name,
            linewidth=1.4,
            marker="o" if markers or len(points) < 3 else "",
            markersize=4,
        )
    axes.set_xlabel(x_label)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if len(drawn) > 1:
        axes.legend(frameon=False, fontsize=9)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()

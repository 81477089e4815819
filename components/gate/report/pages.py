"""HTML pages that need no other file, with all text escaped, and their charts as SVG."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any, cast

import jinja2
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from wgan.runtime.events import printable
from wgan.runtime.text import figure

Line = Sequence[tuple[float, float]]


def families(series: Mapping[str, Sequence[Line]], x_label: str, log: bool = False) -> bytes | None:
    """Draws a family of lines in one colour for each name. Returns None if there is nothing to draw."""
    axes, keys = _axes(), {}
    for number, (name, family) in enumerate(series.items()):
        for points in filter(None, family):
            marker = "o" if len(points) < 10 else ""
            [keys[name]] = axes.plot(*zip(*points, strict=True), f"C{number}{marker}-", linewidth=1.2, markersize=3)
    if not keys:
        return None
    if log:
        axes.set_yscale("log")
        axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_locator=NullLocator())
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    if len(series) > 1:
        # Matplotlib would hide a name that begins with _, and read one with $ as a formula.
        names = [f" {printable(name)}".replace("$", r"\$") for name in keys]
        axes.legend(list(keys.values()), names, frameon=False, fontsize=9)
    return _svg(axes, x_label)


def histogram(edges: Sequence[float], shares: Sequence[float]) -> bytes | None:
    if not shares:
        return None
    axes = _axes()
    axes.stairs(shares, edges, fill=True, color="slategrey")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    return _svg(axes, "weight")


def _axes() -> Axes:
    return Figure(figsize=(4.6, 2.7), layout="constrained").add_subplot()


def _svg(axes: Axes, x_label: str) -> bytes:
    axes.set_xlabel(x_label)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    buffer = io.BytesIO()
    cast(Figure, axes.figure).savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def render(package: str | None, template: str, **values: Any) -> bytes:
    """Renders a package's template, which may extend page.html."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(str(name), ".") for name in (package, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": figure, "count": lambda value: f"{value:,}"}
    return environment.get_template(template).render(**values).encode(errors="backslashreplace")


def address(kind: str, content: bytes) -> str:
    """Returns an image as a data URL."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"

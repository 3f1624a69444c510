"""Small line charts, as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

Line = tuple[Sequence[float], Sequence[float]]


@dataclass
class Chart:
    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, Line]
    log: str = ""  # the axes that are logarithmic, such as "xy"


def save(path: Path, charts: list[Chart]) -> None:
    """Side by side."""
    figure = Figure(figsize=(4.6 * len(charts), 3.6), layout="constrained")
    for number, chart in enumerate(charts, 1):
        axes = figure.add_subplot(1, len(charts), number)
        for name, (x, y) in chart.lines.items():
            axes.plot(x, y, label=name, marker="." if len(x) < 30 else "", linewidth=1.2)
        axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
        axes.set_xscale("log" if "x" in chart.log else "linear")
        axes.set_yscale("log" if "y" in chart.log else "linear")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    path.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(path, metadata={"Date": None})
    print(f"plot: {path}")

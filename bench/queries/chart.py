"""Draws the medians of one workload."""

from pathlib import Path

from matplotlib.figure import Figure

STYLES = {
    "stock": ("PostgreSQL", "#777777", "s"),
    "duckdb": ("DuckDB", "#d98e00", "^"),
    "hybrid": ("hybrid_sched", "#1f62c4", "o"),
}


def draw(title: str, medians: dict[str, dict[str, float]], path: Path) -> None:
    """`medians` holds each engine's milliseconds, by query."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axes = figure.subplots()
    for engine, (label, color, marker) in STYLES.items():
        times = {query: each[engine] for query, each in medians.items() if engine in each}
        if times:
            axes.plot(list(times), list(times.values()), marker, color=color, label=label)
    axes.set(title=title, yscale="log", ylabel="milliseconds (lower is better)")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    figure.savefig(path, dpi=100)

"""The experiments of the paper behind the model, on our operators: one shape at many sizes."""

import contextlib
import functools
import math
import random
import subprocess
import sys
from collections.abc import Iterator

from bench.model.data import FINE_SIZES, table
from bench.model.plots import Chart, Line
from bench.model.server import Run, Server, mean_error_pct
from bench.queries.engines import CORES

OPERATORS = {
    "selection": "SELECT id FROM {} WHERE score < 0.001",
    "sort": "SELECT id FROM {} ORDER BY score LIMIT 100",
    "join": "SELECT count(*) FROM {0} a JOIN {0} b ON b.id = a.parent WHERE b.quantity < 3",
}
METHODS = ["least_squares", "spline", "adaptive"]
SWEEPS = {"rcr": [1, 4, 16, 64, 128], "itl": [1, 3, 10, 30, 100], "rbs": [16, 32, 128, 512, 1024]}


def break_even(server: Server) -> list[Chart]:
    charts = []
    for operator, sql in OPERATORS.items():
        times: dict[str, list[float]] = {}
        for algorithm in server.algorithms():
            server.use(algorithm.replace("postgres", "stock"))
            times[algorithm] = [
                server.best_ms(functools.partial(sql.format, table(rows))) for rows in FINE_SIZES
            ]
        pairs = zip(FINE_SIZES, times["postgres"], times["cpu"], strict=True)
        last = max((rows for rows, stock, cpu in pairs if stock <= cpu), default=0)
        print(f"{operator}: cpu is ahead of stock at every size above {last} rows")
        lines = {name: (FINE_SIZES, ms) for name, ms in times.items()}
        charts.append(Chart(operator, "rows", "ms", lines, "xy"))
    return charts


def learn(server: Server, operator: str, count: int, **parameters: object) -> list[Run]:
    """The engine's runs on random sizes, each estimated from those before it."""
    chance = random.Random(1)
    sizes = chance.choices([rows for rows in FINE_SIZES if rows >= 10000], k=count)
    server.reset_model(**parameters)
    server.use("cpu")
    return server.run_all([OPERATORS[operator].format(table(rows)) for rows in sizes])


def estimation_error(server: Server) -> list[Chart]:
    charts = []
    for operator in OPERATORS:
        lines: dict[str, Line] = {}
        for method in METHODS:
            runs = learn(server, operator, 400, method=method)
            ends = range(40, len(runs) + 1, 40)
            lines[method] = (ends, [mean_error_pct(runs[end - 40 : end]) for end in ends])
            print(f"{operator}, {method}: estimation error {mean_error_pct(runs[100:]):.1f}%")
        charts.append(Chart(operator, "queries", "estimation error, %", lines))
    return charts


def parameters(server: Server) -> list[Chart]:
    charts = []
    for name, values in SWEEPS.items():
        lines: dict[str, Line] = {}
        for method in METHODS:
            errors = [
                mean_error_pct(learn(server, "join", 300, method=method, **{name: value}))
                for value in values
            ]
            lines[method] = (values, errors)
            print(f"{method}: error", *map(f"{{:.1f}}% at {name}={{}},".format, errors, values))
        charts.append(Chart(name.upper(), name, "estimation error, %", lines, "x"))
    return charts


@contextlib.contextmanager
def busy_processors() -> Iterator[None]:
    spin = [sys.executable, "-c", "while True: pass"]
    with contextlib.ExitStack() as stack:
        for _ in range(2 * CORES):
            stack.callback(stack.enter_context(subprocess.Popen(spin, start_new_session=True)).kill)
        yield


def load_change(server: Server) -> list[Chart]:
    """Other processes take the CPUs for the middle third. Two shapes take turns, on stock."""
    queries = [OPERATORS["sort"].format(table(rows)) for rows in FINE_SIZES[-3:-1]]
    queries[1] = queries[1].replace("score", "parent")
    charts = []
    for method in METHODS:
        server.reset_model(method=method)
        server.use("postgres")
        runs = server.run_all(queries * 25)
        with busy_processors():
            runs += server.run_all(queries * 25)
        runs += server.run_all(queries * 25)
        errors = (mean_error_pct(runs[step + 20 : step + 50]) for step in (50, 100))
        print(
            "{}: error from 20 queries after a step up {:.0f}%, down {:.0f}%".format(
                method, *errors
            )
        )
        last = [run.measurements[-1] for run in runs[::2]]
        x = range(0, len(runs), 2)
        lines = {
            "measured": (x, [each.actual_ms for each in last]),
            "estimated": (x, [each.estimated_ms or math.nan for each in last]),
        }
        charts.append(Chart(method, "queries", "ms", lines))
    return charts

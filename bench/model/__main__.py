"""Measures the decision model, and plots the results."""

import argparse
import contextlib
import random
import subprocess
import tempfile
from pathlib import Path

from bench.model import clients, data, mixed, paper, plots
from bench.model.server import Server
from bench.queries.engines import CORES, load, tuned_settings
from harness import Cluster, sandbox

PAPER = {
    "break-even": paper.break_even,
    "error": paper.estimation_error,
    "parameters": paper.parameters,
    "load": paper.load_change,
}
ON_DATA = [*PAPER, "mixed", "cold", "clients"]
EXPERIMENTS = ["simulated", "pgbench", *ON_DATA]


def parse_options() -> argparse.Namespace:
    def names(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(prog="bench/run-model", description=__doc__)
    add = parser.add_argument
    add("-x", "--experiments", type=names, default=",".join(EXPERIMENTS), help="%(default)s")
    add("--methods", type=names, default="adaptive,least_squares,spline", help="%(default)s")
    add("--shapes", default="held-out", choices=["held-out", "tuning"], help="%(default)s")
    add("--max-rows", type=float, default=1e7, choices=data.SIZES[3:], help="%(default)g")
    add("--queries", type=int, default=800, help="in the mixed workload; %(default)s")
    add("--seed", type=int, default=1, help="of sizes, constants and order; %(default)s")
    add("--set", action="append", metavar="NAME=VALUE", help="a server setting")
    add("--data", type=Path, help="keep the loaded data in this folder, for later runs")
    add("--plots", type=Path, default=Path("build/plots"), help="%(default)s")
    add("-v", "--verbose", action="store_true", help="show every decision of the mixed workload")
    options = parser.parse_args()
    if unknown := set(options.experiments) - set(EXPERIMENTS):
        parser.error(f"unknown experiment {unknown.pop()}")
    return options


def run_on_data(name: str, server: Server, options: argparse.Namespace) -> list[plots.Chart]:
    cases = data.cases(options.shapes, int(options.max_rows), random.Random(options.seed))
    if name in PAPER:
        return PAPER[name](server)
    if name == "mixed":
        return mixed.compare(
            server, cases, options.methods, options.queries, options.seed, options.verbose
        )
    (mixed.compare_from_cold if name == "cold" else clients.throughput)(server, cases, options.seed)
    return []


def main() -> None:
    options = parse_options()
    if "simulated" in options.experiments:
        sandbox("make", "bench/model/simulate")
        subprocess.run([Path(sandbox("path")) / "build/bench/model/simulate"], check=True)
    if "pgbench" in options.experiments:
        clients.pgbench_loss()
    if not (names := [name for name in ON_DATA if name in options.experiments]):
        return

    settings = tuned_settings() | dict(each.split("=", 1) for each in options.set or [])
    workload = data.workload(int(options.max_rows))
    with contextlib.ExitStack() as stack:
        folder = options.data or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = stack.enter_context(Cluster(settings, options.data and folder / "cluster"))
        load(workload, cluster, folder)
        server = Server(cluster, workload.name)
        print(f"{CORES} cores;", *(f"{name}={value}" for name, value in settings.items()))
        for name in names:
            print(f"\n== {name}")
            if charts := run_on_data(name, server, options):
                plots.save(options.plots / f"model-{name}.svg", charts)


if __name__ == "__main__":
    main()

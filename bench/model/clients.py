"""What many clients get: pgbench's short transactions, and concurrent analytical queries."""

import concurrent.futures
import random
import re
import statistics
import subprocess
import time

from bench.model.data import Case
from bench.model.server import Server
from harness import Cluster
from harness.cluster import bindir

CLIENTS = 16
ROUNDS = 15


def pgbench_rate(cluster: Cluster, *arguments: str) -> float:
    command = [str(bindir() / "pgbench"), *arguments, cluster.conninfo()]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return max(map(float, re.findall(r"tps = ([\d.]+)", printed)), default=0)


def pgbench_loss() -> None:
    """Against a server without the library. They take turns, so that drift touches both alike."""
    with Cluster({"shared_preload_libraries": ""}) as stock, Cluster() as ours:
        with ours.connect() as connection:
            connection.execute("CREATE EXTENSION hybrid_sched")
        for cluster in (stock, ours):
            pgbench_rate(cluster, "--initialize", "--scale=10")
        for script in ("select-only", "tpcb-like"):
            options = ("--no-vacuum", "--time=1", "--client=2", f"--builtin={script}")
            ratios = [
                pgbench_rate(ours, *options) / pgbench_rate(stock, *options) for _ in range(ROUNDS)
            ]
            low, median, high = (100 * (1 - q) for q in reversed(statistics.quantiles(ratios)))
            print(f"pgbench {script}: loses {median:.1f}% (quartiles {low:.1f} and {high:.1f})")


def throughput(server: Server, cases: list[Case], seed: int) -> None:
    """Every case once, shared among the clients; the model starts empty."""
    chance = random.Random(seed)

    def client(algorithm: str, queries: list[str]) -> None:
        with server.cluster.connect(server.database) as connection:
            connection.execute(f"SET hybrid_sched.enabled = {algorithm == 'auto'}")
            for sql in iter(lambda: queries.pop(), ""):
                connection.execute(sql)

    server.reset_model()
    rates: dict[str, float] = {}
    for name in ("stock", "auto, round 1", "auto, round 2", "auto, round 3"):
        queries = [""] * CLIENTS + [case.sql(chance) for case in chance.sample(cases, len(cases))]
        started = time.perf_counter()
        with concurrent.futures.ThreadPoolExecutor(CLIENTS) as pool:
            for done in [pool.submit(client, name[:4], queries) for _ in range(CLIENTS)]:
                done.result()
        rates[name] = len(cases) / (time.perf_counter() - started)
        gain = rates[name] / rates["stock"]
        print(f"{CLIENTS} clients, {name}: {rates[name]:.1f} queries a second, {gain:.1f}x stock")

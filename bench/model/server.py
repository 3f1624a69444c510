"""Driving the server, and reading back what its scheduler did."""

import bisect
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from harness import Cluster
from harness.cluster import wait_until

DEFAULTS = {"method": "adaptive", "rcr": 16, "itl": 10, "rbs": 128}


@dataclass
class Measurement:
    algorithm: str
    reason: str
    gave_up: str | None
    estimated_ms: float | None
    actual_ms: float

    @property
    def error_pct(self) -> float | None:
        if self.estimated_ms is None or self.gave_up:
            return None
        return 100 * abs(self.estimated_ms - self.actual_ms) / self.actual_ms


@dataclass
class Run:
    started: float
    client_ms: float
    measurements: list[Measurement] = field(default_factory=list)

    @property
    def algorithm(self) -> str:
        """That returned the rows."""
        return self.measurements[-1].algorithm if self.measurements else "postgres"


def mean_error_pct(runs: Iterable[Run]) -> float:
    errors = [each.error_pct for run in runs for each in run.measurements]
    return statistics.fmean([error for error in errors if error is not None] or [float("nan")])


class Server:
    def __init__(self, cluster: Cluster, database: str):
        self.cluster = cluster
        self.database = database
        self.connection = cluster.connect(database)
        # Afresh, since kept data may hold an earlier build's objects.
        self.execute("DROP EXTENSION IF EXISTS hybrid_sched; CREATE EXTENSION hybrid_sched")
        self.wait_for_device()

    def execute(self, sql: str) -> list[tuple[Any, ...]]:
        cursor = self.connection.execute(sql)
        return cursor.fetchall() if cursor.description else []

    def value(self, sql: str) -> Any:
        return self.execute(sql)[0][0]

    def use(self, algorithm: str) -> None:
        """ "stock" turns the extension off."""
        self.execute(f"SET hybrid_sched.enabled = {algorithm != 'stock'}")
        self.execute(f"SET hybrid_sched.algorithm = {algorithm.replace('stock', 'auto')}")

    def restart(self) -> None:
        """Which empties the column cache."""
        self.connection.close()
        self.cluster.restart()
        self.connection = self.cluster.connect(self.database)
        self.wait_for_device()

    def prewarm(self) -> None:
        """Reads every table and index into shared buffers."""
        self.execute("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
        self.execute("SELECT pg_prewarm(oid) FROM pg_class WHERE relname LIKE 'orders%'")

    def wait_for_device(self) -> None:
        starting = "SELECT 1 FROM hybrid_sched.devices WHERE state = 'starting'"
        wait_until(lambda: not self.execute(starting))

    def reset_model(self, **parameters: object) -> None:
        self.use("stock")
        training = "SELECT 1 FROM pg_stat_activity WHERE backend_type = 'hybrid_sched training'"
        wait_until(lambda: not self.execute(training))
        wanted = {f"hybrid_sched.{name}": str(v) for name, v in (DEFAULTS | parameters).items()}
        for name, value in [("hybrid_sched.rbs", "1024"), *wanted.items()]:
            self.execute(f"ALTER SYSTEM SET {name} = {value}")
        self.execute("SELECT pg_reload_conf()")
        wait_until(lambda: all(self.value(f"SHOW {name}") == wanted[name] for name in wanted))
        self.execute("SELECT hybrid_sched.reset()")
        self.use("auto")

    def algorithms(self) -> list[str]:
        ready = self.execute("SELECT 1 FROM hybrid_sched.devices WHERE state = 'ready'")
        return ["postgres", "cpu", "cuda"] if ready else ["postgres", "cpu"]

    def time(self, sql: str) -> float:
        started = time.perf_counter()
        self.connection.execute(sql)
        return 1000 * (time.perf_counter() - started)

    def best_ms(self, make_sql: Callable[[], str]) -> float:
        """The least of up to nine runs, or of as many as fit in a second."""
        times = [self.time(make_sql()), self.time(make_sql())]
        while len(times) < 9 and sum(times) < 1000:
            times.append(self.time(make_sql()))
        return min(times)

    def run_all(self, queries: Iterable[str]) -> list[Run]:
        """Runs queries in turn, and matches the log to them by the clock."""
        runs = [Run(time.time(), self.time(sql)) for sql in queries]
        starts = [run.started for run in runs]
        with self.cluster.connect(self.database) as reader:
            reader.execute("SET hybrid_sched.enabled = off")
            for at, *values in reader.execute(
                "SELECT measured_at, algorithm, reason, gave_up, estimated_ms, actual_ms"
                " FROM hybrid_sched.recent WHERE query_id IS NOT NULL"
            ):
                if position := bisect.bisect(starts, at.timestamp()):
                    runs[position - 1].measurements.append(Measurement(*values))
        return runs

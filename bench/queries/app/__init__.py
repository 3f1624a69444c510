"""A shop with web analytics, queried in the style of BI tools and ORMs."""

from pathlib import Path

from bench.queries.workload import Workload, read_queries

HERE = Path(__file__).parent


def workload() -> Workload:
    return Workload("app", read_queries(HERE / "queries.txt"), (HERE / "schema.sql").read_text())

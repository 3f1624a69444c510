"""A shop with web analytics, queried in the style of BI tools and ORMs."""

from pathlib import Path

from bench.queries.workload import Query, Workload

HERE = Path(__file__).parent


def workload() -> Workload:
    lines = (line.partition(": ") for line in (HERE / "queries.txt").read_text().splitlines())
    queries = [Query(name, sql) for name, _, sql in lines]
    return Workload("app", queries, (HERE / "schema.sql").read_text())

"""A retail star schema, with reports that use CTEs, windows, rollups and unions."""

from pathlib import Path

from bench.queries.workload import Workload, read_queries

HERE = Path(__file__).parent


def workload() -> Workload:
    return Workload("star", read_queries(HERE / "queries.txt"), (HERE / "schema.sql").read_text())

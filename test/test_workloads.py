"""The benchmark's queries: each reaches the engine and gives stock's answer."""

import pytest

from bench.queries import app, operators, tpch
from bench.queries.engines import load
from harness import Session

WORKLOADS = [tpch.workload(0.01, seed=1), operators.workload(5000), app.workload()]
CASES = [
    pytest.param(w, q, id=f"{w.name}-{q.name}", marks=[pytest.mark.long] * (w.name == "app"))
    for w in WORKLOADS
    for q in w.queries
]


@pytest.mark.parametrize("back_end", ["cpu", "cuda"])
@pytest.mark.parametrize(("workload", "query"), CASES)
def test_query(cluster, tmp_path, workload, query, back_end):
    load(workload, cluster, tmp_path)
    with Session(cluster, workload.name) as session:
        session.execute("CREATE EXTENSION IF NOT EXISTS hybrid_sched")
        if back_end == "cuda":
            session.wait_for_gpu()
        session.check(query.sql, back_end)

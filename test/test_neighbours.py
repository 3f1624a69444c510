"""Beside the other users of PostgreSQL's hooks, in either order of loading."""

import pytest

from harness import Session

QUERY = "SELECT id % 3, count(*) FROM t WHERE id > 5 GROUP BY 1"


@pytest.mark.parametrize(
    "libraries",
    [
        "hybrid_sched,pg_stat_statements,auto_explain",
        "auto_explain,pg_stat_statements,hybrid_sched",
    ],
)
def test_each_sees_every_plan_and_run(new_cluster, libraries):
    settings = {"shared_preload_libraries": libraries, "pg_stat_statements.track_planning": "on"}
    with Session(new_cluster(settings)) as db:
        db.execute("CREATE EXTENSION pg_stat_statements")
        db.execute("CREATE TABLE t AS SELECT generate_series(1, 5000) AS id")
        db.check(QUERY, "cpu")  # which learns the algorithm from auto_explain
        [(query_id, *counts)] = db.execute(
            """SELECT queryid, plans, calls, rows FROM pg_stat_statements
            WHERE query LIKE 'SELECT id %FROM t WHERE%'"""
        )
        assert counts == [2, 2, 6]
        measured = "SELECT algorithm FROM hybrid_sched.recent WHERE query_id = %s"
        assert db.execute(measured, [query_id]) == [("cpu",)]

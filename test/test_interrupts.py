"""Every way of stopping a query, in every phase. bench/safety measures how soon."""

import contextlib
import os
import signal
import time

import psycopg
import pytest

from harness import Session
from harness.cluster import wait_until
from harness.extremes import PHASES, create_phase_tables
from harness.footprint import assert_holds_nothing, budget_in_use, count_threads

ENDLESS = {
    "on helpers": "SELECT count(*) FROM big a, big b, big c WHERE a.n + b.n + c.n < 0",
    "in a borrowed function": "SELECT count(*) FROM big WHERE stalls(word)",
}
PINS = """SELECT count(*) FROM pg_buffercache
    WHERE pinning_backends > 0 AND relfilenode = pg_relation_filenode('big')"""
LOCKS = "SELECT count(*) FROM pg_locks WHERE relation = 'big'::regclass"


def prepare(db, rows):
    create_phase_tables(db, rows)
    db.execute(
        """CREATE EXTENSION pg_buffercache; ALTER TABLE big SET (autovacuum_enabled = off);
        CREATE FUNCTION stalls(word text) RETURNS bool STABLE LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_sleep(600); RETURN true; END'"""
    )


def assert_nothing_is_left(db):
    assert_holds_nothing(db)
    wait_until(lambda: db.value(PINS) == db.value(LOCKS) == 0, 10)


@pytest.mark.parametrize(
    ("rows", "points"), [(20000, 4), pytest.param(400000, 25, marks=pytest.mark.long)]
)
def test_a_timeout_in_any_phase_leaves_nothing_behind(db, rows, points):
    prepare(db, rows)
    db.execute("SET hybrid_sched.max_threads = 3")
    cancelled = 0
    for query in PHASES.values():
        db.force("cpu")
        started = time.monotonic()
        db.execute(query)
        whole_ms = (time.monotonic() - started) * 1000
        for point in range(points):
            timeout = 1 + int(whole_ms * point / points)
            try:
                db.execute(f"SET LOCAL statement_timeout = {timeout}; {query}; SELECT pg_sleep(9)")
            except psycopg.errors.QueryCanceled:
                cancelled += 1
            assert_nothing_is_left(db)
        db.check(query, "cpu")
    assert cancelled == points * len(PHASES)


def test_a_cancel_caught_in_a_subtransaction(db):
    prepare(db, 20000)
    db.force("cpu")
    db.execute(
        f"""SET hybrid_sched.max_threads = 3; BEGIN; SET LOCAL statement_timeout = 200;
        DO $$ BEGIN EXECUTE '{ENDLESS["on helpers"]}';
        EXCEPTION WHEN query_canceled THEN NULL; END $$; SET LOCAL statement_timeout = 0"""
    )
    assert_nothing_is_left(db)
    db.check(PHASES["join"], "cpu")
    db.execute("COMMIT")
    assert db.notices == []


@contextlib.contextmanager
def running(cluster, database, query):
    """A session whose query has started its helpers, and will not end unless it is stopped."""
    with Session(cluster, database) as victim:
        victim.force("cpu")
        victim.execute("SET hybrid_sched.max_threads = 6")
        victim.execute("SET client_connection_check_interval = 20")
        pid = victim.connection.info.backend_pid
        victim.connection.pgconn.send_query(query.encode())
        wait_until(lambda: count_threads(pid) > 1)
        yield victim.connection, pid


@pytest.mark.parametrize("where", ENDLESS)
def test_cancel_terminate_and_a_closed_connection(db, where):
    prepare(db, 40000)
    for ending, sqlstate in [("cancel", b"57014"), ("terminate", b"57P01"), ("close", None)]:
        with running(db.cluster, db.database, ENDLESS[where]) as (connection, pid):
            assert budget_in_use(db) > (0, 0)
            if ending == "close":
                connection.close()
            else:
                db.execute(f"SELECT pg_{ending}_backend({pid})")
                result = connection.pgconn.get_result()
                assert result.error_field(psycopg.pq.DiagnosticField.SQLSTATE) == sqlstate
            assert_nothing_is_left(db)
    db.check(PHASES["join"], "cpu")


def test_a_fast_shutdown_is_clean(new_cluster):
    cluster = new_cluster()
    with Session(cluster) as db:
        prepare(db, 40000)
    with contextlib.ExitStack() as stack:
        for query in ENDLESS.values():
            stack.enter_context(running(cluster, "postgres", query))
        cluster.restart()
    assert "database system was shut down at" in cluster.log().rpartition("starting PostgreSQL")[2]
    assert "terminated by signal" not in cluster.log()


@pytest.mark.parametrize("victim", ["backend", "immediate stop"])
def test_the_server_recovers_from_a_crash_in_a_query(new_cluster, victim):
    cluster = new_cluster()
    models = "SELECT operator, algorithm, samples, coefficients FROM hybrid_sched.models"
    with Session(cluster) as db:
        prepare(db, 40000)
        db.check(PHASES["join"], "cpu")
    cluster.restart()
    with Session(cluster) as db:
        saved = db.execute(models)
        assert sum(row[2] for row in saved) > 0
    with running(cluster, "postgres", ENDLESS["on helpers"]) as (_, pid):
        if victim == "backend":
            os.kill(pid, signal.SIGKILL)
            wait_until(lambda: "ready to accept" in cluster.log().partition("by signal 9")[2])
        else:
            cluster.restart(mode="immediate")
    with Session(cluster) as db:
        assert db.execute(models) == saved
        assert_nothing_is_left(db)
        db.wait_for_gpu()
        for algorithm in ("cpu", "cuda"):
            db.check(PHASES["scan"], algorithm)

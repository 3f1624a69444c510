"""One cache, and snapshots that see different rows."""

import psycopg
import pytest

from harness import Session
from harness.cache import TOTALS, create_table, pages, settle, warm

QUERY = TOTALS.format("t")
CHANGES = """UPDATE t SET n = n + 1 WHERE id IN (20, 4000); DELETE FROM t WHERE id IN (50, 9000);
    INSERT INTO t VALUES (1, 1, 'new', 1.50)"""


@pytest.fixture(params=["vacuumed", "not vacuumed", "not cached"])
def other(request, db):
    """A second session. Unless the table is cached already, the test's own scans fill it."""
    create_table(db)
    settle(db)
    if request.param == "vacuumed":
        db.execute("VACUUM t")
    if request.param != "not cached":
        warm(db)
    with Session(db.cluster, db.database) as session:
        yield session


def read(session, algorithm):
    """Reads often enough to refill stale segments, and returns the one answer."""
    outcomes = [session.check(QUERY, algorithm) for _ in range(6)]
    assert pages(outcomes[-1])[0] > 0
    return sorted(outcomes[-1].rows)


def test_own_uncommitted_writes(db, other, algorithm):
    before = sorted(db.run(QUERY, "stock").rows)
    db.execute(f"BEGIN; {CHANGES}")
    after = read(db, algorithm)
    assert after != before
    assert read(other, algorithm) == before
    db.execute("COMMIT")
    assert read(other, algorithm) == after


def test_savepoints(db, other, algorithm):
    db.execute(f"BEGIN; {CHANGES}; SAVEPOINT s")
    outer = read(db, algorithm)
    db.execute(f"{CHANGES}; DELETE FROM t WHERE id = 7000")
    assert read(db, algorithm) != outer
    db.execute("ROLLBACK TO s")
    assert read(db, algorithm) == outer
    db.execute("ROLLBACK")
    assert read(other, algorithm) != outer
    warm(other, algorithm=algorithm)


def test_an_old_snapshot(db, other, algorithm):
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    before = sorted(db.run(QUERY, "stock").rows)
    other.execute(CHANGES)
    other.execute("VACUUM t")
    after = read(other, algorithm)
    assert read(db, algorithm) == before != after
    assert read(other, algorithm) == after
    db.execute("COMMIT")
    assert sorted(warm(db, algorithm=algorithm).rows) == after


def test_a_cursor_does_not_see_later_commands(db, other, algorithm):
    before = sorted(db.run(QUERY, "stock").rows)
    db.force(algorithm)
    db.execute("SET auto_explain.log_min_duration = 0")
    db.execute(f"BEGIN; DECLARE c CURSOR FOR {QUERY}; {CHANGES}")
    assert read(db, algorithm) != before
    assert sorted(db.observe("FETCH ALL c").rows) == before
    closed = db.observe("CLOSE c")
    assert closed.algorithms == {algorithm}
    assert pages(closed)[0] > 0
    db.execute("COMMIT")


def test_an_update_of_a_row_that_others_lock(db, other, algorithm):
    """The deleting transaction is then inside a multixact."""
    other.execute("BEGIN; SELECT FROM t WHERE id = 20 FOR KEY SHARE")
    db.execute("BEGIN; UPDATE t SET n = -n WHERE id = 20")
    before = read(other, algorithm)
    db.execute("COMMIT")
    assert read(other, algorithm) != before
    other.execute("COMMIT")
    warm(db, algorithm=algorithm)


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
def test_prepared_transactions(new_cluster, ending):
    with Session(new_cluster({"max_prepared_transactions": 1})) as db:
        db.wait_for_gpu()
        create_table(db)
        settle(db)
        db.execute(f"BEGIN; {CHANGES}; PREPARE TRANSACTION 'p'")
        db.execute("VACUUM t")
        before = read(db, "cpu")
        assert read(db, "cuda") == before
        db.execute(f"{ending} PREPARED 'p'")
        for algorithm in ("cpu", "cuda"):
            assert (read(db, algorithm) == before) == (ending == "ROLLBACK")


@pytest.mark.parametrize("writes_first", [False, True])
def test_write_skew_is_refused(db, other, algorithm, writes_first):
    steps = [(db, "read"), (other, "read"), (db, 1), (other, 9000)]
    if writes_first:
        steps = [(db, "read"), (db, 1), (other, "read"), (other, 9000)]
    db.execute("CREATE INDEX ON t (id); ANALYZE t")
    for session in (db, other):
        session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
    for session, step in steps:
        if step == "read":
            assert session.run("SELECT sum(n) FROM t", algorithm).algorithms == {algorithm}
        else:
            session.execute(f"UPDATE t SET n = 0 WHERE id = {step}")
    db.execute("COMMIT")
    with pytest.raises(psycopg.errors.SerializationFailure):
        other.execute("COMMIT")

"""How the cache fills, refills and evicts, and its view and functions."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from harness import Session
from harness.cache import TOTALS, cached, create_table, pages, settle, warm
from harness.cluster import wait_until

QUERY = TOTALS.format("t")
NOISE = "SELECT max(noise) FROM {}"


def create_noise(db, name, megabytes):
    """A table whose one column does not shrink. Returns its pages."""
    db.execute(
        f"""CREATE TABLE {name} WITH (autovacuum_enabled = off, fillfactor = 50) AS
        SELECT hashint8extended(i, 0) AS noise
        FROM generate_series(1, {int(megabytes * 2**17)}) i"""
    )
    settle(db)
    return db.value(f"SELECT pg_relation_size('{name}') / 8192")


@pytest.fixture
def small(new_cluster):
    with Session(new_cluster({"hybrid_sched.cache_size": "4MB"})) as session:
        yield session


def test_a_second_run_is_warm_on_any_connection(db, algorithm):
    count = create_table(db)
    settle(db)
    db.check(QUERY, algorithm)
    with Session(db.cluster, db.database) as other:
        assert pages(other.check(QUERY, algorithm)) == (count, 0)
    assert cached(db, "columns") == ["id", "n", "kind", "price"]
    assert (cached(db, "rows"), cached(db, "pages"), cached(db, "fills")) == (10000, count, 3)


def test_a_selection_keeps_the_heaps_order(db):
    create_table(db, rows=140000)  # more than one part of a stream
    query = "SELECT id, kind FROM t WHERE n % 100 = 0"
    db.execute("SET max_parallel_workers_per_gather = 0; SET synchronize_seqscans = off")
    db.execute("SET hybrid_sched.max_threads = 3")
    warm(db, query)
    assert pages(db.check(query, "cpu", ordered=True))[1] == 0


def test_segments_end_with_each_page_of_the_map(db):
    db.execute(
        """CREATE TABLE t (n int, pad char(500)) WITH (fillfactor = 10, autovacuum_enabled = off);
        INSERT INTO t SELECT i, '' FROM generate_series(0, 32999) i"""
    )
    settle(db)
    db.execute("VACUUM t")
    query = "SELECT sum(n) FROM t"
    assert pages(warm(db, query)) == (33000, 0)
    db.execute("UPDATE t SET n = -n WHERE n IN (32671, 32672, 32999)")
    assert pages(db.check(query, "cpu")) == (32997, 3)


def test_changed_pages_rejoin_with_all_their_columns(db, algorithm):
    count = create_table(db)
    warm(db)
    db.execute("UPDATE t SET n = -n WHERE id IN (1, 5000)")
    assert cached(db, "stale_pages") == 2
    settle(db)
    seen = [pages(db.check("SELECT sum(n) FROM t", algorithm)) for _ in range(6)]
    assert (seen[0], seen[-1]) == ((count - 2, 2), (count, 0))
    assert pages(db.check(QUERY, algorithm)) == (count, 0)
    assert cached(db, "stale_pages") == 0


def test_a_table_in_use_is_cached_without_vacuum(db, algorithm):
    create_table(db)
    db.execute("VACUUM t")
    warm(db)
    db.execute("UPDATE t SET n = -n WHERE hashint4(id) % 20 = 0")
    db.execute("BEGIN; DELETE FROM t WHERE id % 50 = 0; INSERT INTO t SELECT * FROM t; ROLLBACK")
    db.execute("SELECT FROM t WHERE id % 70 = 0 FOR UPDATE")
    settle(db)
    seen = [pages(db.check(QUERY, algorithm)) for _ in range(3)]
    assert seen[0][1] > 0
    assert seen[2][1] == 0


def test_rows_of_stale_pages_reach_no_expression(db, algorithm):
    create_table(db)
    db.execute("UPDATE t SET n = id, kind = (id % 7)::text")
    for query in ["SELECT sum(100000 / n) FROM t", "SELECT sum(kind::int), max(price) FROM t"]:
        db.execute("INSERT INTO t VALUES (5000, 0, 'no number', 999.00)")
        warm(db)
        db.execute("DELETE FROM t WHERE id = 5000")
        assert min(pages(db.check(query, algorithm))) > 0


def test_a_wider_number_arrives(db, algorithm):
    create_table(db)
    warm(db)
    for price in ("0.00001", "1e25", "'NaN'"):
        db.execute(f"UPDATE t SET price = {price} WHERE id = 9000")
        warm(db, "SELECT sum(n) FROM t", algorithm)
        warm(db, "SELECT id, price FROM t WHERE n % 2 = 0 OR id = 9000", algorithm)


def test_the_gpu_is_sent_only_what_changed(db):
    db.wait_for_gpu()
    create_table(db, rows=40000)

    def sent():
        received = "SELECT bytes_received FROM hybrid_sched.devices"
        before = db.value(received)
        db.check(QUERY, "cuda")
        return db.value(received) - before

    warm(db)
    size = cached(db, "bytes")
    assert cached(db, "device_bytes") == 0
    assert sent() > size / 2
    assert cached(db, "device_bytes") > size / 2
    assert sent() < size / 10
    db.execute("UPDATE t SET n = -n WHERE id = 1")
    assert max(sent() for _ in range(6)) < size / 4


def test_scans_are_counted_as_stocks_are(db):
    create_table(db)
    warm(db)
    db.execute("DELETE FROM t WHERE id <= 100")
    counts = "SELECT seq_scan, seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 't'"
    db.execute("BEGIN")
    scans, rows = db.execute(counts)[0]
    assert pages(db.run(QUERY, "cpu"))[0] > 0
    assert db.execute(counts) == [(scans + 1, rows + 9900)]
    db.execute("COMMIT")


def test_connections_that_miss_together_fill_once(db):
    count = create_table(db, rows=100000)
    settle(db)
    query = "SELECT kind, sum(n) FROM t GROUP BY 1"
    start = threading.Barrier(4)

    def run(_):
        with Session(db.cluster, db.database) as session:
            session.force("cpu")
            start.wait()
            return session.observe(query)

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(run, range(4)))
    stock = db.run(query, "stock")
    assert [(o.algorithms, o.difference(stock, False)) for o in outcomes] == [({"cpu"}, None)] * 4
    assert cached(db, "fills") == -(-count // 256)


def test_one_huge_scan_evicts_nothing_and_keeps_what_fits(small):
    create_noise(small, "hot", 1)
    count = create_noise(small, "huge", 6)
    for _ in range(3):
        warm(small, NOISE.format("hot"))
    small.check(NOISE.format("huge"), "cpu")
    assert pages(small.check(NOISE.format("hot"), "cpu"))[1] == 0
    fills = cached(small, "fills", "huge")
    for _ in range(2):
        assert count / 4 < pages(small.check(NOISE.format("huge"), "cpu"))[0] < count
    assert cached(small, "fills", "huge") == fills
    assert small.value("SELECT sum(bytes) FROM hybrid_sched.cache") <= 4 * 2**20


def test_a_new_workload_takes_over(small):
    for name in ("old", "new"):
        create_noise(small, name, 2.5)
    for _ in range(30):
        warm(small, NOISE.format("old"))
    seen = [pages(small.check(NOISE.format("new"), "cpu"))[1] for _ in range(12)]
    assert seen[1] > 0
    assert seen[-1] == 0
    loaded = small.value("SELECT hybrid_sched.cache_load('old')")
    assert pages(small.check(NOISE.format("old"), "cpu")) == (loaded, 0)


def test_more_partitions_than_fit(small):
    small.execute("CREATE TABLE t (id int, n int, kind text, price numeric) PARTITION BY LIST (id)")
    for i in range(300):
        small.execute(f"CREATE TABLE t{i} PARTITION OF t FOR VALUES IN ({i})")
    small.execute(
        """INSERT INTO t SELECT i % 300, i, md5(i::text), i % 300 * 0.25
        FROM generate_series(1, 100000) i"""
    )
    settle(small)
    query = "SELECT max(kind), sum(n), sum(price) FROM t"
    seen = [pages(small.check(query, "cpu")) for _ in range(4)]
    assert min(seen[-1]) > 0
    assert seen[-1][0] >= seen[1][0]
    small.execute("DROP TABLE t")
    assert small.value("SELECT count(*) FROM hybrid_sched.cache WHERE relation IS NULL") == 0


def test_failed_queries_leave_nothing_held(small):
    count = create_noise(small, "t", 3)
    small.execute(
        """CREATE FUNCTION stop(n bigint, how text) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
        BEGIN
            IF how = 'exit' THEN
                PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(10);
            END IF;
            RAISE 'stopped';
        END $$"""
    )
    for is_cached in (False, True):
        for call in ("noise / (noise - noise)", "stop(noise, 'error')", "stop(noise, 'exit')"):
            if is_cached:
                warm(small, NOISE.format("t"))
            with Session(small.cluster) as victim:
                victim.force("cpu")
                query = f"SELECT max({call}) FROM t"
                assert "HybridSched" in str(victim.execute(f"EXPLAIN {query}"))
                with pytest.raises(psycopg.Error):
                    victim.execute(query)
                pid = victim.connection.pgconn.backend_pid if not victim.connection.closed else 0
            wait_until(
                lambda pid=pid: not small.execute(f"SELECT FROM pg_stat_activity WHERE pid = {pid}")
            )
            warm(small, NOISE.format("t"))  # would wait for ever on a claim
            small.execute("SELECT hybrid_sched.cache_drop('t')")
    # The table fits only if no segment is still pinned.
    assert small.value("SELECT hybrid_sched.cache_load('t')") == count
    assert "leak" not in small.cluster.log()
    assert "not closed" not in small.cluster.log()


@pytest.mark.parametrize(
    "settings",
    [
        {"hybrid_sched.cache_size": 0},
        {"hybrid_sched.cache_size": "1000GB"},
        {"hybrid_sched.memory_limit": "8MB"},
        {"shared_buffers": "512kB", "hybrid_sched.max_threads": 8},
    ],
    ids=["no cache", "more than the machine has", "no memory to fill it", "few buffers"],
)
def test_a_shortage_costs_only_speed(new_cluster, settings):
    with Session(new_cluster(settings)) as db:
        create_table(db)
        for _ in range(3):
            db.execute("UPDATE t SET n = n + 1 WHERE id = 7")
            db.check(QUERY, "cpu")


def test_toasted_values(new_cluster):
    with Session(new_cluster({"hybrid_sched.memory_limit": "96MB"})) as db:
        db.execute(
            """CREATE TABLE t AS SELECT i, 'k' || i % 3 AS kind,
                repeat(md5(i::text), CASE WHEN i % 100 = 0 THEN 500 ELSE 1 END) AS some_long,
                repeat(md5(i::text), 1000) AS all_long
            FROM generate_series(1, 4000) i"""
        )
        warm(db, "SELECT kind, max(some_long) FROM t GROUP BY 1")
        # 128 MB once detoasted: too much to cache, or to read at once.
        for _ in range(2):
            assert pages(db.check("SELECT count(*) FROM t WHERE all_long LIKE 'a%'", "cpu"))[0] == 0
        assert cached(db, "columns") == ["kind", "some_long"]


def shared_megabytes(db):
    status = Path(f"/proc/{db.connection.info.backend_pid}/status").read_text()
    return int(status.split("RssShmem:")[1].split()[0]) / 1024


def test_mode_off_frees_it(new_cluster):
    with Session(new_cluster()) as db:
        create_noise(db, "t", 6)
        warm(db, NOISE.format("t"))
        before = shared_megabytes(db)
        db.execute("ALTER SYSTEM SET hybrid_sched.mode = off")
        db.execute("SELECT pg_reload_conf()")
        wait_until(lambda: cached(db, "bytes") is None)
        assert shared_megabytes(db) < before - 5
        db.execute("ALTER SYSTEM RESET hybrid_sched.mode")
        db.execute("SELECT pg_reload_conf()")
        wait_until(lambda: db.value("SHOW hybrid_sched.mode") == "on")
        warm(db, NOISE.format("t"))


def test_it_starts_empty_after_a_crash(new_cluster):
    cluster = new_cluster()
    with Session(cluster) as db:
        create_table(db)
        warm(db)
        os.kill(db.connection.info.backend_pid, signal.SIGKILL)
    wait_until(lambda: cluster.log().count("ready to accept connections") == 2)
    with Session(cluster) as db:
        assert cached(db, "bytes") is None
        warm(db)


def test_load_and_drop(db):
    count = create_table(db)
    db.execute('ALTER TABLE t RENAME kind TO "a"") FROM t; --"; ALTER TABLE t DROP price')
    settle(db)
    assert db.value("SELECT hybrid_sched.cache_load('t', '{n}')") == count
    assert cached(db, "columns") == ["n"]
    assert pages(db.check("SELECT sum(n) FROM t", "cpu")) == (count, 0)
    db.execute("UPDATE t SET n = 0 WHERE id = 1")
    settle(db)
    assert db.value("SELECT hybrid_sched.cache_load('t')") == count
    assert cached(db, "columns") == ["id", "n", 'a") FROM t; --']
    assert db.notices == []

    db.execute("VACUUM FULL t")
    assert cached(db, "stale_pages") == count
    assert cached(db, "bytes") == db.value("SELECT hybrid_sched.cache_drop('t')")
    assert cached(db, "bytes") is None
    with pytest.raises(psycopg.errors.UndefinedColumn, match="price"):
        db.execute("SELECT hybrid_sched.cache_load('t', '{price}')")
    db.execute("CREATE VIEW v AS TABLE t")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="cannot load"):
        db.execute("SELECT hybrid_sched.cache_load('v')")


def test_loading_partitions_and_every_type(db):
    db.execute(
        """CREATE TABLE t (id int, price numeric, u uuid, j jsonb, p point, span interval)
            PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (500);
        CREATE TABLE high (span interval, p point, j jsonb, u uuid, price numeric, id int);
        ALTER TABLE t ATTACH PARTITION high DEFAULT;
        INSERT INTO t SELECT i, round(i / 7.0, i / 500), md5(i::text)::uuid, to_jsonb(i),
            point(i, i), nullif(i % 3, 0) * interval '1 day'
        FROM generate_series(1, 999) i"""
    )
    settle(db)
    loaded = db.value("SELECT hybrid_sched.cache_load('t')")
    assert pages(db.check("SELECT * FROM t WHERE price > 3", "cpu")) == (loaded, 0)
    assert db.value("SELECT hybrid_sched.cache_drop('t')") > 0
    assert cached(db, "bytes", "low") is cached(db, "bytes", "high") is None


def test_loading_says_what_did_not_fit(small):
    count = create_noise(small, "t", 6)
    loaded = small.value("SELECT hybrid_sched.cache_load('t')")
    assert small.notices == [f'loaded {loaded} of the {count} pages of "t"']


def test_rights(db):
    create_table(db, rows=100)
    settle(db)
    db.execute("BEGIN; CREATE ROLE analyst")

    def refused(sql):
        db.execute("SAVEPOINT s; SET ROLE analyst")
        try:
            db.execute(sql)
        except psycopg.errors.InsufficientPrivilege:
            return True
        finally:
            db.execute("ROLLBACK TO s")
        return False

    load, drop = "SELECT hybrid_sched.cache_load('t')", "SELECT hybrid_sched.cache_drop('t')"
    db.execute("GRANT SELECT ON t TO analyst")
    assert all(map(refused, [load, drop, "TABLE hybrid_sched.cache"]))
    db.execute(
        """GRANT EXECUTE ON FUNCTION hybrid_sched.cache_load, hybrid_sched.cache_drop TO analyst;
        GRANT pg_monitor TO analyst"""
    )
    assert not any(map(refused, [load, drop, "TABLE hybrid_sched.cache"]))
    db.execute("REVOKE SELECT ON t FROM analyst")
    assert all(map(refused, [load, drop]))
    db.execute("GRANT SELECT (n) ON t TO analyst")
    assert refused(load)
    assert not refused("SELECT hybrid_sched.cache_load('t', '{n}')")
    db.execute("ROLLBACK")

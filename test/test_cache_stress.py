"""Readers compare with stock on one snapshot while everything that can stale the cache runs.

The seed fixes each thread's statements, though not how they interleave. HS_STRESS_SEED and
HS_STRESS_READS set the long form's.
"""

import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import Session
from harness.cache import pages

TABLES = ["a", "b", "c"]
ROWS = 1800  # three to a page, so three segments
FILL = """INSERT INTO {t} (id, n, kind, price, pad)
    SELECT i, i * {r} % 1009, 'k' || i % 5, i * 0.25, repeat(md5((i + {r})::text), 7)
    FROM generate_series({low}, {high}) i"""
QUERIES = [
    "SELECT count(*), sum(n), sum(id * n) FROM {t}",
    "SELECT kind, count(*), sum(price) FROM {t} WHERE n > 100 GROUP BY 1",
    "SELECT count(*), sum(n), max(pad) FROM {t} WHERE pad > '8'",
    "SELECT id, n, extra FROM {t} WHERE n % 97 = 0",
]
WRITES = [
    "UPDATE {t} SET n = n + {r} WHERE id = {low}",
    "UPDATE {t} SET price = price + 1, kind = 'k' || {r} % 9 WHERE id BETWEEN {low} AND {high}",
    "UPDATE {t} SET id = id + 1 WHERE id = {low}",
    "DELETE FROM {t} WHERE id BETWEEN {low} AND {high}",
    "SELECT FROM {t} WHERE id BETWEEN {low} AND {high} FOR KEY SHARE",
    "SAVEPOINT s; DELETE FROM {t} WHERE id = {low}; ROLLBACK TO s",
    FILL,
]
CHORES = {
    "VACUUM {t}": 24,
    "VACUUM (FREEZE, INDEX_CLEANUP on) {t}": 4,
    "VACUUM FULL {t}": 1,
    "TRUNCATE {t}; " + FILL.replace("{low}, {high}", f"1, {ROWS}"): 1,
    "DELETE FROM {t} WHERE ctid > '(500,0)'": 1,
    "ALTER TABLE {t} DROP extra, ADD extra int DEFAULT {r}": 1,
    "ALTER TABLE {t} ALTER n TYPE bigint USING n + 1": 1,
    "UPDATE {t} SET price = price + 0.001 WHERE id = {low}": 1,
    "SELECT hybrid_sched.cache_drop('{t}')": 1,
    "SELECT hybrid_sched.cache_load('{t}')": 2,
    "TABLE hybrid_sched.cache": 1,
    "CHECKPOINT": 1,
}


def fill_in(template, rng):
    low = rng.randrange(ROWS)
    return template.format(t=rng.choice(TABLES), r=rng.randrange(1000), low=low, high=low + 3)


def write(cluster, rng, done):
    with cluster.connect() as connection:
        while not done.is_set():
            try:
                connection.execute("BEGIN; " + fill_in(rng.choice(WRITES), rng))
                time.sleep(rng.choice([0, 0, 0.002, 0.02]))
                connection.execute(rng.choice(["COMMIT", "COMMIT", "ROLLBACK"]))
            except psycopg.errors.DeadlockDetected:
                connection.execute("ROLLBACK")
            time.sleep(rng.choice([0, 0.005, 0.05]))


def do_chores(cluster, rng, done):
    with cluster.connect() as connection:
        while not done.wait(0.02):
            try:
                connection.execute(fill_in(rng.choices(list(CHORES), CHORES.values())[0], rng))
            except psycopg.errors.DeadlockDetected:
                continue


def read(cluster, rng, done, reads):
    tally = Counter()
    with Session(cluster) as db:
        db.execute("SET max_parallel_workers_per_gather = 0; SET hybrid_sched.max_threads = 2")
        while tally["reads"] < reads and not done.is_set():
            query = fill_in(rng.choice(QUERIES), rng)
            db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            # Ours goes first, and meets pages that have no hint bits yet.
            outcomes = []
            for algorithm in rng.sample(["cpu", "cuda"], 2):
                db.force(algorithm)
                outcomes += [(algorithm, db.observe(query)) for _ in range(4)]
            stock = db.run(query, "stock")
            db.execute("COMMIT")
            for algorithm, outcome in outcomes:
                assert outcome.difference(stock, ordered=False) is None, (algorithm, query)
                assert outcome.algorithms == {algorithm}
                from_cache, from_heap = pages(outcome)
                tally.update({"reads": 1, algorithm: 1, "cache": from_cache, "heap": from_heap})
                tally["mixed reads"] += from_cache > 0 and from_heap > 0
    return tally


def stress(new_cluster, seed, reads):
    # The tables' columns do not all fit, so they evict each other.
    cluster = new_cluster({"hybrid_sched.cache_size": "2MB", "deadlock_timeout": "20ms"})
    with Session(cluster) as db:
        db.wait_for_gpu()
        for t in TABLES:
            db.execute(
                f"""CREATE TABLE {t} (
                    id int, n bigint, kind text, price numeric, pad text, extra int
                ) WITH (fillfactor = 12);
                CREATE INDEX ON {t} (id);
                {FILL.format(t=t, r=1, low=1, high=ROWS)}"""
            )
    done = threading.Event()
    rngs = (random.Random(seed * 10 + i) for i in range(10))
    with ThreadPoolExecutor(5) as pool:
        others = [pool.submit(job, cluster, next(rngs), done) for job in (write, write, do_chores)]
        readers = [pool.submit(read, cluster, next(rngs), done, reads / 2) for _ in range(2)]
        try:
            tally = sum((reader.result() for reader in readers), Counter())
        finally:
            done.set()
        for other in others:
            other.result()
    print(f"seed {seed}: {dict(tally)}")
    assert tally["cache"] > tally["heap"] / 4
    assert tally["mixed reads"] > reads / 10


def test_briefly(new_cluster):
    stress(new_cluster, seed=1, reads=1000)


@pytest.mark.long
def test_at_length(new_cluster):
    seed, reads = os.environ.get("HS_STRESS_SEED", 2), os.environ.get("HS_STRESS_READS", 100000)
    stress(new_cluster, int(seed), int(reads))

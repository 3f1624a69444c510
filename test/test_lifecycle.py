"""Dumps, publications, shards, updates and removal, as docs/install.md and shards.md have them."""

import shutil
import subprocess

import psycopg
import pytest

from harness import CHECKOUT, Session
from harness.cache import TOTALS, create_table
from harness.cluster import bindir, wait_until

QUERY = TOTALS.format("t")


def run(program, *arguments, **options):
    command = [bindir() / program, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def test_dump_and_restore_with_a_publication(new_cluster):
    source, target = new_cluster({"wal_level": "logical"}), new_cluster(create_extension=False)
    with Session(source) as db:
        create_table(db)
        db.execute("CREATE PUBLICATION everything FOR ALL TABLES")
        answer = db.check(QUERY, "cpu").rows
        db.force("stock")
        db.execute("SELECT hybrid_sched.flush()")
        assert db.execute("SELECT tablename FROM pg_publication_tables") == [("t",)]
        measured = db.execute("TABLE hybrid_sched.measurements")
    dump = run("pg_dump", "-Fc", source.conninfo())
    run("pg_restore", "--exit-on-error", "-d", target.conninfo(), input=dump)
    with Session(target) as db:
        assert db.execute("TABLE hybrid_sched.measurements") == measured != []
        assert sorted(db.check(QUERY, "cpu").rows) == sorted(answer)


def test_shards(new_cluster):
    recipe = (CHECKOUT / "docs/shards.md").read_text().split("```sql")[1].split("```")[0]
    shards = [new_cluster(), new_cluster()]
    for number, shard in enumerate(shards, 1):
        recipe = recipe.replace(f"'shard-{number}'", f"'{shard.directory}', batch_size '1000'")
        with shard.connect() as connection:
            connection.execute("CREATE TABLE sale (store int, price numeric)")
            connection.execute("ALTER DATABASE postgres SET hybrid_sched.algorithm = cpu")
    query = "SELECT store, sum(price) FROM {} GROUP BY store"
    with Session(new_cluster()) as db:
        db.execute(recipe)
        db.execute(
            """CREATE TABLE whole AS SELECT i % 20 AS store, i * 0.01 AS price
            FROM generate_series(1, 20000) i; INSERT INTO sale TABLE whole"""
        )
        db.execute("ANALYZE sale")
        assert str(db.execute("EXPLAIN " + query.format("sale"))).count("Async Foreign Scan") == 2
        answer = db.execute(query.format("sale"))
        db.force("stock")
        assert sorted(answer) == sorted(db.execute(query.format("whole")))
    for shard in shards:
        with Session(shard) as db:
            ran = db.execute("SELECT operator, algorithm FROM hybrid_sched.recent")
            assert ("aggregate", "cpu") in ran


def test_every_version_can_be_updated(db):
    assert not db.execute(
        """SELECT source FROM pg_extension_update_paths('hybrid_sched'), pg_extension
        WHERE extname = 'hybrid_sched' AND target = extversion AND path IS NULL"""
    )
    version = db.value("SELECT extversion FROM pg_extension WHERE extname = 'hybrid_sched'")
    assert f'"version": "{version}"' in (CHECKOUT / "META.json").read_text()
    assert f"({version}-" in (CHECKOUT / "debian/changelog").read_text()
    assert f"## {version}" in (CHECKOUT / "CHANGELOG.md").read_text()


def test_removal_leaves_nothing(new_cluster):
    cluster = new_cluster()
    with Session(cluster) as db:
        create_table(db)
        db.check(QUERY, "cpu")
        wait_until(lambda: db.execute("TABLE hybrid_sched.history"))
        db.execute("DROP EXTENSION hybrid_sched; DROP SCHEMA hybrid_sched")
    cluster.restart({"shared_preload_libraries": ""})
    for path in cluster.directory.glob("pg_stat/hybrid_sched.*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert list(cluster.directory.rglob("*hybrid*")) == []
    assert b"hybrid" not in run("pg_dumpall", "-d", cluster.conninfo())


@pytest.mark.skipif(not shutil.which("pgbouncer"), reason="needs pgbouncer on PATH")
def test_pgbouncer_in_transaction_mode(new_cluster):
    cluster = new_cluster()
    with Session(cluster) as db:
        create_table(db)
        db.execute("ANALYZE t")
        answer = sorted(db.execute(QUERY))
    configuration = cluster.directory / "pgbouncer.ini"
    configuration.write_text(
        f"[databases]\npostgres = host={cluster.directory} user=postgres\n[pgbouncer]\n"
        f"unix_socket_dir = {cluster.directory}\nlisten_port = 6432\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 1\n"
    )
    with subprocess.Popen(["pgbouncer", configuration], user=cluster.directory.owner()) as pooler:
        try:
            wait_until((cluster.directory / ".s.PGSQL.6432").exists)
            clients = [psycopg.connect(cluster.conninfo(), port=6432) for _ in range(2)]
            for client, algorithm in zip(clients * 2, ["cpu", "postgres"] * 2, strict=True):
                client.execute(f"SET LOCAL hybrid_sched.algorithm = {algorithm}")
                assert sorted(client.execute(QUERY)) == answer
                ran = client.execute("SELECT algorithm FROM hybrid_sched.recent WHERE rows > 9000")
                assert ran.fetchall()[-1] == (algorithm,)
                client.commit()
            for client in clients:
                client.close()
        finally:
            pooler.terminate()

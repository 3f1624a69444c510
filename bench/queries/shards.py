"""Times an aggregate on a coordinator and two shards, with and without the extension."""

import statistics
import time

from harness import CHECKOUT, Cluster

ROWS_PER_SHARD = 1_000_000
QUERY = "SELECT store, count(*), sum(price) FROM sale GROUP BY store"
LOAD = f"""CREATE EXTENSION hybrid_sched;
    CREATE TABLE sale AS SELECT store, (i * 0.01)::numeric AS price
    FROM generate_series(1, {ROWS_PER_SHARD // 20}) i, unnest(%s::int[]) store"""


def main() -> None:
    recipe = (CHECKOUT / "docs/shards.md").read_text().split("```sql")[1].split("```")[0]
    with Cluster() as coordinator, Cluster() as one, Cluster() as two:
        for number, shard in enumerate((one, two), 1):
            recipe = recipe.replace(f"shard-{number}", str(shard.directory))
        with coordinator.connect() as connection:
            connection.execute(recipe)
            for remainder, shard in enumerate((one, two)):
                stores = connection.execute(
                    f"""SELECT s FROM generate_series(1, 99) s
                    WHERE satisfies_hash_partition('sale'::regclass, 2, {remainder}, s) LIMIT 20"""
                )
                with shard.connect() as loader:
                    loader.execute(LOAD % f"ARRAY{[store for (store,) in stores]}")
                    loader.execute("VACUUM ANALYZE sale")
            connection.execute("ANALYZE sale")

            answers = []
            for library in ("hybrid_sched", ""):
                connection.execute("SELECT postgres_fdw_disconnect_all()")
                for shard in (one, two):
                    shard.restart({"shared_preload_libraries": library})
                times = []
                for _ in range(16):
                    started = time.perf_counter()
                    answers.append(sorted(connection.execute(QUERY)))
                    times.append((time.perf_counter() - started) * 1000)
                print(f"{library or 'stock':14}{statistics.median(times[-7:]):8.1f} ms")
            if any(answer != answers[0] for answer in answers):
                raise SystemExit("the answers differ")


if __name__ == "__main__":
    main()

-- Block ranges skipped or repeated in a parallel scan with a BRIN index.
\a\t
CREATE TABLE t_tick AS SELECT n AS seq, n % 101 AS val, repeat('t', 40) AS pad FROM generate_series(1, 40000) n;
CREATE INDEX ON t_tick USING brin (seq) WITH (pages_per_range = 4);
VACUUM ANALYZE t_tick;
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL min_parallel_index_scan_size = 0;
SET LOCAL max_parallel_workers_per_gather = 2;
SELECT agree($$SELECT count(*) FROM (SELECT 1 FROM t_tick WHERE seq > 25000 LIMIT 10) partial_read$$);
SELECT agree($$SELECT count(*), min(seq), max(seq), sum(val) FROM t_tick WHERE seq BETWEEN 11111 AND 23456$$);
SELECT agree($$SELECT count(*), sum(seq) FROM t_tick WHERE seq < 300 OR seq > 39700$$);
SELECT agree($$SELECT count(*), sum(seq) FROM t_tick WHERE val <> 5$$);
COMMIT;
DROP TABLE t_tick;

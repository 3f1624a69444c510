-- Parallel join over a partitioned table.
\a\t
CREATE TABLE t_fact (yr int, shop int, units int) PARTITION BY LIST (yr);
CREATE TABLE t_y0 PARTITION OF t_fact FOR VALUES IN (0);
CREATE TABLE t_y1 (units int, shop int, yr int);
ALTER TABLE t_fact ATTACH PARTITION t_y1 FOR VALUES IN (1);
CREATE TABLE t_empty PARTITION OF t_fact FOR VALUES IN (9);
CREATE TABLE t_rest PARTITION OF t_fact DEFAULT;
INSERT INTO t_fact SELECT nullif(n % 4, 3), n % 4999, n % 17 FROM generate_series(1, 30000) n;
CREATE TABLE t_shop AS SELECT n AS shop, n % 2 AS side FROM generate_series(100, 5999) n;
VACUUM ANALYZE t_fact, t_shop;
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL max_parallel_workers_per_gather = 2;
SELECT agree($$SELECT yr, side, count(*), sum(units) FROM t_fact JOIN t_shop USING (shop) GROUP BY yr, side ORDER BY yr, side$$);
SELECT agree($$SELECT count(*), count(units) FROM t_fact RIGHT JOIN t_shop USING (shop)$$);
SELECT agree($$SELECT count(*), sum(units) FROM t_fact JOIN t_shop USING (shop) WHERE yr = (SELECT 1)$$);
SELECT agree($$SELECT count(*), sum(units) FROM t_fact JOIN t_shop USING (shop) WHERE yr = 9$$);
COMMIT;
DROP TABLE t_fact, t_shop;

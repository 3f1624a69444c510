-- Aggregate over a join whose output is much larger than its inputs.
\a\t
CREATE TABLE t_a AS SELECT n AS id, CASE WHEN n <= 400 THEN 0 ELSE n % 500 + 1 END AS k FROM generate_series(1, 6000) n;
CREATE TABLE t_b AS SELECT n AS id, CASE WHEN n > 4400 THEN 0 ELSE n % 500 + 1 END AS k FROM generate_series(1, 5000) n;
VACUUM ANALYZE t_a, t_b;
SELECT agree($$SELECT count(*), min(b.id), max(a.id), sum(a.id::bigint * b.id) FROM t_a a JOIN t_b b USING (k)$$);
SELECT agree($$SELECT k % 3 AS bucket, count(*), sum(b.id) FROM t_a a JOIN t_b b USING (k) GROUP BY 1 ORDER BY 1$$);
DROP TABLE t_a, t_b;

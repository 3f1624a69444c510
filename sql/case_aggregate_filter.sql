-- Aggregate FILTER clause.
\a\t
CREATE TABLE t_call AS
SELECT n AS id, n % 3 AS line, n % 97 AS secs, nullif(n % 5, 0) > 2 AS billed FROM generate_series(1, 15000) n;
VACUUM ANALYZE t_call;
SELECT agree($$SELECT count(*), count(*) FILTER (WHERE secs >= 90), sum(secs) FILTER (WHERE NOT billed) FROM t_call$$);
SELECT agree($$SELECT line, sum(secs) FILTER (WHERE billed), max(id) FILTER (WHERE line = 1),
       count(*) FILTER (WHERE secs < 0), sum(100 / secs) FILTER (WHERE secs <> 0)
FROM t_call GROUP BY line ORDER BY line$$);
DROP TABLE t_call;

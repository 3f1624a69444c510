-- Floating-point NaN in comparisons, min/max and ordering.
\a\t
CREATE TABLE t_probe AS
SELECT n AS id, v AS d, v::float4 AS f
FROM (SELECT n, CASE n % 1000 WHEN 0 THEN 'NaN'::float8 WHEN 1 THEN 'Infinity' WHEN 2 THEN '-Infinity'
                WHEN 3 THEN NULL WHEN 4 THEN '-0' ELSE (n % 64 - 32) * 0.5 END AS v
      FROM generate_series(1, 10000) n) s;
VACUUM ANALYZE t_probe;
SELECT agree($$SELECT count(*) FROM t_probe WHERE d <> 'NaN'$$);
SELECT agree($$SELECT count(*) FROM t_probe WHERE f = 'NaN'$$);
SELECT agree($$SELECT count(*) FROM t_probe WHERE d > 'Infinity'$$);
SELECT agree($$SELECT count(*) FROM t_probe WHERE d = 0$$);
SELECT agree($$SELECT min(d), max(d), min(f), max(f) FROM t_probe$$);
SELECT agree($$SELECT count(*) FROM (SELECT d FROM t_probe GROUP BY d) g$$);
SELECT agree($$SELECT id, d FROM t_probe WHERE id <= 2003 ORDER BY d DESC, id LIMIT 9$$);
DROP TABLE t_probe;

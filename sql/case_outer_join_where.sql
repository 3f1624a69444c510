-- WHERE clause applied to null-extended rows of full and right joins.
\a\t
CREATE TABLE t_left AS SELECT n AS k, nullif(n % 7, 0) AS a FROM generate_series(1, 8000) n;
CREATE TABLE t_right AS SELECT n AS k, nullif(n % 5, 0) AS b FROM generate_series(6001, 12000) n;
VACUUM ANALYZE t_left, t_right;
SELECT agree($$SELECT count(*), count(l.k), count(r.k) FROM t_left l FULL JOIN t_right r ON l.k = r.k WHERE l.a IS NULL$$);
SELECT agree($$SELECT count(*), count(l.k), count(r.k) FROM t_left l FULL JOIN t_right r ON l.k = r.k AND l.a > r.b
 WHERE coalesce(l.a, 0) + coalesce(r.b, 0) < 3$$);
SELECT agree($$SELECT count(*), sum(r.k) FROM t_left l RIGHT JOIN t_right r ON l.k = r.k WHERE l.a IS DISTINCT FROM r.b$$);
SELECT agree($$SELECT count(*), count(l.k), count(r.k) FROM t_left l FULL JOIN t_right r ON 1 = 2 WHERE r.b IS NULL$$);
DROP TABLE t_left, t_right;

-- Grouping keys that are absent from, or reordered in, the select list.
\a\t
CREATE TABLE t_visit AS
SELECT n AS id, n % 7 AS door, n % 13 AS floor_no, ('w' || n % 3)::varchar(6) AS wing FROM generate_series(1, 14000) n;
VACUUM ANALYZE t_visit;
SELECT agree($$SELECT count(*), min(hits), max(hits) FROM (SELECT count(*) AS hits FROM t_visit GROUP BY door, floor_no) g$$);
SELECT agree($$SELECT sum(id) FROM t_visit GROUP BY wing, door ORDER BY door DESC, wing LIMIT 5$$);
SELECT agree($$SELECT max(id), wing, wing AS again FROM t_visit GROUP BY floor_no, wing HAVING min(id) > 35 ORDER BY 1$$);
DROP TABLE t_visit;

-- Tables with dropped columns.
\a\t
CREATE TABLE t_old AS
SELECT repeat('p', n % 9) AS gone1, n AS id, (n % 3)::smallint AS gone2, nullif(n % 50, 0)::bigint AS qty, n * 1.5 AS gone3
FROM generate_series(1, 6000) n;
ALTER TABLE t_old DROP gone1, DROP gone2, DROP gone3;
INSERT INTO t_old SELECT n, n % 50 FROM generate_series(6001, 9000) n;
CREATE TABLE t_ref AS SELECT n * 2 AS id FROM generate_series(1, 6000) n;
VACUUM ANALYZE t_old, t_ref;
SELECT agree($$SELECT count(*), count(qty), sum(qty) FROM t_ref LEFT JOIN t_old USING (id)$$);
SELECT agree($$SELECT * FROM t_old WHERE id BETWEEN 5999 AND 6002 ORDER BY id$$);
SELECT agree($$SELECT o FROM t_old o JOIN t_ref r ON r.id = o.id WHERE qty > 47 ORDER BY o.id DESC LIMIT 3$$);
DROP TABLE t_old, t_ref;

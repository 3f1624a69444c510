-- Aggregates of constant arguments, and inheritance parents.
\a\t
CREATE TABLE t_base (id int, live bool);
CREATE TABLE t_heir (note text) INHERITS (t_base);
INSERT INTO t_base SELECT n, n % 2 = 0 FROM generate_series(1, 5000) n;
INSERT INTO t_heir SELECT n, nullif(n % 3, 0) = 1, 'h' FROM generate_series(5001, 12000) n;
CREATE TABLE t_tag AS SELECT n * 2 AS id FROM generate_series(1, 5000) n;
VACUUM ANALYZE t_base, t_heir, t_tag;
SELECT agree($$SELECT count(0), count(false), count(''::text), count(NULL::int), sum(0), sum(2.5) FROM t_tag WHERE id > 10$$);
SELECT agree($$SELECT count(0), count(t.id) FROM t_base b LEFT JOIN t_tag t ON t.id = b.id AND b.live$$);
SELECT agree($$SELECT count(*) FROM t_base WHERE id % 4 = 1$$);
SELECT agree($$SELECT count(*) FROM ONLY t_base WHERE id % 4 = 1$$);
DROP TABLE t_heir, t_base, t_tag;

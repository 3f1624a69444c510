-- set operations, CTEs and other inputs
\a\t
CALL create_sample('t', 3000);
CALL create_sample('u', 700);
SELECT agree($$SELECT small, word FROM t UNION SELECT medium, code FROM u$$);
SELECT agree($$SELECT price FROM t WHERE flag UNION SELECT medium FROM u ORDER BY 1 DESC LIMIT 20$$);
SELECT agree($$SELECT small, word FROM t INTERSECT SELECT small, word FROM u WHERE flag$$);
SELECT agree($$SELECT small, flag FROM t INTERSECT ALL SELECT small, flag FROM u$$);
SELECT agree($$SELECT medium FROM t EXCEPT SELECT medium FROM u ORDER BY 1$$);
SELECT agree($$SELECT word, flag FROM t EXCEPT ALL SELECT word, flag FROM u$$);
SELECT agree($$(SELECT medium FROM t EXCEPT SELECT id FROM u) UNION ALL (SELECT small FROM u INTERSECT SELECT 3)$$);
SELECT agree($$SELECT count(*), sum(v) FROM (SELECT price * price AS v FROM t UNION SELECT price FROM u) s$$);
SELECT agree($$SELECT kind, count(*), sum(v), max(w) FROM (SELECT 'a' AS kind, price AS v, word AS w FROM t WHERE flag UNION ALL SELECT 'b', price * 0.5, code FROM u UNION ALL SELECT 'c', sum(big), NULL FROM u) s WHERE v > 0 GROUP BY kind$$);
SELECT agree($$SELECT t.id, s.id FROM t JOIN (SELECT id, medium FROM t UNION ALL SELECT -id, medium FROM u) s USING (medium) WHERE t.id < 50$$);
-- a CTE that is read twice
SELECT agree($$WITH c AS (SELECT medium, sum(price) AS total FROM t GROUP BY 1) SELECT a.medium, a.total - b.total FROM c a JOIN c b ON a.medium = b.medium + 1$$);
SELECT agree($$WITH c AS MATERIALIZED (SELECT * FROM t WHERE flag), d AS MATERIALIZED (SELECT small, count(*) AS n FROM c GROUP BY 1) SELECT c.id, d.n FROM c JOIN d USING (small) WHERE c.price > 50$$);
SELECT agree($$WITH c AS (SELECT medium, sum(price) AS total FROM t GROUP BY 1) SELECT medium FROM c WHERE total = (SELECT max(total) FROM c)$$);
-- every reader must see the same rounding, and the same ties broken
SELECT agree($$WITH c AS (SELECT flag, sum(1 / (id + 0.1::float8)) AS total FROM t GROUP BY 1) SELECT count(*) FROM c JOIN u USING (flag) WHERE total = (SELECT total FROM c ORDER BY 1 LIMIT 1)$$);
SELECT agree($$WITH c AS (SELECT id FROM t ORDER BY flag LIMIT 5) SELECT count(*) FROM c JOIN t USING (id) WHERE id = ANY (ARRAY(SELECT id FROM c WHERE random() >= 0))$$);
-- functions and VALUES
SELECT agree($$SELECT n, count(t.id) FROM generate_series(-5, 9) n LEFT JOIN t ON t.small = n GROUP BY n ORDER BY n$$);
SELECT agree($$SELECT j.key, j.value, count(*) FROM jsonb_each_text('{"pear": 1, "peach": null}') j JOIN t ON t.word = j.key GROUP BY 1, 2$$);
SELECT agree($$SELECT v.name, sum(t.price * v.rate) FROM t JOIN (VALUES (1, 'one', 1.5), (2, NULL, 0.25), (NULL, 'none', 2)) v (small, name, rate) USING (small) GROUP BY 1$$);
-- full joins, and expressions that a join makes NULL
SELECT agree($$SELECT t.id, u.id, u.price FROM t FULL JOIN u ON t.medium = u.id + 600$$);
SELECT agree($$SELECT t.id, u.id FROM t FULL JOIN u ON t.code = u.code AND t.price > u.small WHERE coalesce(t.id, u.id) % 3 = 0$$);
SELECT agree($$SELECT t.id, s.one, s.known FROM t LEFT JOIN (SELECT id, 1 AS one, coalesce(word, 'none') AS known FROM u) s USING (id)$$);
-- a further condition that only PostgreSQL can evaluate
SELECT agree($$SELECT t.id, u.id FROM t LEFT JOIN u ON t.medium = u.medium AND md5(t.word || u.word) < '8'$$);
SELECT agree($$SELECT id FROM t WHERE EXISTS (SELECT FROM u WHERE t.medium = u.medium AND md5(t.word || u.word) < '8')$$);
SELECT agree($$SELECT id FROM t WHERE NOT EXISTS (SELECT FROM u WHERE t.medium = u.medium AND md5(t.word || u.word) < '8')$$);
-- partitions that a parameter rules out
CREATE TABLE parted (part int, v int) PARTITION BY LIST (part);
CREATE TABLE part0 PARTITION OF parted FOR VALUES IN (0);
CREATE TABLE part1 PARTITION OF parted FOR VALUES IN (1);
INSERT INTO parted SELECT id % 2, id FROM t;
SET plan_cache_mode = force_generic_plan;
SELECT agree($$PREPARE q(int) AS SELECT count(*), sum(v) FROM parted WHERE part = $1$$, $$EXECUTE q(0)$$, $$EXECUTE q(1)$$, $$EXECUTE q(2)$$);
DROP TABLE t, u, parted;

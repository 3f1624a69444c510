-- Queries that the planner rewrites before we see them, and stock's nodes above ours.
\a\t
CALL create_sample('t', 3000);
CALL create_sample('u', 200);
ALTER TABLE t ADD PRIMARY KEY (id);
ALTER TABLE u ADD PRIMARY KEY (id);
-- conditions that do not depend on a row
SELECT agree($$SELECT count(*) FROM t WHERE now() < '2000-01-01'$$);
SELECT agree($$SELECT count(*), count(u.id) FROM t LEFT JOIN u ON t.id = u.id AND now() < '2000-01-01'$$);
SELECT agree($$SELECT count(*) FROM t WHERE EXISTS (SELECT FROM u WHERE medium > 5000)$$);
SELECT agree($$SELECT count(*) FROM t HAVING now() < '2000-01-01'$$);
SELECT agree($$SELECT 1 FROM t HAVING true$$);
SELECT agree($$SELECT count(*) FROM t LEFT JOIN u ON false$$);
-- joins and keys that the planner removes
SELECT agree($$SELECT sum(t.price) FROM t LEFT JOIN u ON u.id = t.small$$);
SELECT agree($$SELECT sum(a.price), sum(b.big) FROM t a JOIN t b USING (id) WHERE b.flag$$);
SELECT agree($$SELECT small, count(*) FROM t WHERE small = 2 GROUP BY small$$);
SELECT agree($$SELECT small, count(*) FROM t WHERE small = 99 GROUP BY small$$);
SELECT agree($$SELECT 1, count(*) FROM t WHERE small = 99 GROUP BY 1$$);
SELECT agree($$SELECT id, medium FROM t WHERE small = 2 ORDER BY small, medium, id LIMIT 5$$);
SELECT agree($$SELECT small, medium, count(*) FROM t WHERE small = medium GROUP BY 1, 2 ORDER BY 2$$);
SELECT agree($$SELECT FROM t WHERE flag$$);
SELECT agree($$SELECT count(*) FROM t, u$$);
SELECT agree($$SELECT min(id), max(id) FROM t WHERE flag$$);
SELECT agree($$SELECT count(*) FROM (SELECT DISTINCT count(*) FROM t GROUP BY medium) s$$);
SELECT agree($$SELECT count(*) FROM (SELECT sum(100 / small) FROM t GROUP BY word) s$$);
SELECT agree($$SELECT count(*) FROM (SELECT id, 100 / small FROM t ORDER BY id LIMIT 99) s$$);
-- whether these reach us depends on the server's version
SELECT regexp_replace(agree($$SELECT count(*) FROM t JOIN u USING (id) WHERE (SELECT false)$$), '^(runs|declines): ', '');
SELECT regexp_replace(agree($$SELECT count(*) FROM t LEFT JOIN (SELECT a.id FROM u a JOIN u b USING (id) WHERE now() < '2000-01-01') s USING (id) WHERE s.id IS NULL$$), '^(runs|declines): ', '');
SELECT regexp_replace(agree($$SELECT DISTINCT small FROM t WHERE small = 2$$), '^(runs|declines): ', '');
SELECT regexp_replace(agree($$SELECT DISTINCT 1 FROM t WHERE small = 99$$), '^(runs|declines): ', '');
-- what lies above relies on the order of our rows
SELECT agree($$SELECT array_agg(id) FROM (SELECT id FROM t WHERE small = 1 ORDER BY price DESC, id) s$$);
SELECT agree($$SELECT word, array_agg(id ORDER BY price, id) FROM t WHERE small = 1 GROUP BY word$$);
SELECT agree($$SELECT DISTINCT ON (word) word, id FROM t ORDER BY word, price, id$$);
SELECT agree($$SELECT id, rank() OVER (ORDER BY small), sum(price) OVER (PARTITION BY word ORDER BY id) FROM t$$);
SELECT agree($$SELECT * FROM (SELECT id, row_number() OVER (ORDER BY price, id) AS n FROM t) s WHERE n < 4$$);
SELECT agree($$SELECT small, sum(sum(price)) OVER (ORDER BY small) FROM t GROUP BY small$$);
SELECT agree($$SELECT small, word, count(*) FROM t GROUP BY ROLLUP (small, word)$$);
SELECT agree($$SELECT id, generate_series(1, small) FROM t WHERE medium < 20 ORDER BY 1, 2$$);
SELECT agree($$SELECT * FROM ((SELECT medium FROM t ORDER BY 1 LIMIT 50) UNION ALL (SELECT medium FROM u ORDER BY 1 LIMIT 50)) s ORDER BY 1 LIMIT 60$$);
SELECT agree($$SELECT medium FROM t WHERE flag EXCEPT SELECT medium FROM u$$);
SET enable_hashjoin = off;
SET enable_nestloop = off;
SELECT agree($$SELECT * FROM (SELECT medium, count(*) FROM t GROUP BY 1) a FULL JOIN (SELECT medium FROM u ORDER BY 1, id) b USING (medium)$$);
SELECT agree($$SELECT * FROM (SELECT small FROM t ORDER BY 1 OFFSET 0) a FULL JOIN (SELECT small FROM u ORDER BY 1 OFFSET 0) b USING (small)$$);
RESET enable_hashjoin;
RESET enable_nestloop;
-- subqueries
SELECT agree($$SELECT id FROM t WHERE medium NOT IN (SELECT medium FROM u)$$);
SELECT agree($$SELECT id FROM t WHERE medium NOT IN (SELECT small FROM u)$$);
SELECT agree($$SELECT word, sum((SELECT max(id) FROM u WHERE u.small = t.small)) FROM t WHERE medium NOT IN (SELECT id FROM u) GROUP BY ROLLUP (word)$$);
SELECT agree($$SELECT t.word, count(*) FROM t FULL JOIN u USING (id) WHERE t.flag OR u.medium IN (SELECT id FROM u) GROUP BY CUBE (t.word)$$);
SELECT agree($$SELECT word, count(*) FROM t WHERE medium NOT IN (WITH w AS MATERIALIZED (SELECT id FROM u) SELECT id FROM w) GROUP BY ROLLUP (word)$$);
SELECT agree($$SELECT u.id, s.* FROM u LEFT JOIN (SELECT id, coalesce(v, 0) FROM (SELECT id, small FROM t UNION ALL SELECT id, 1 FROM u) x(id, v)) s USING (id)$$);
SELECT agree($$SELECT id FROM t WHERE flag OR medium IN (SELECT medium FROM u)$$);
SELECT agree($$SELECT id FROM t WHERE medium = ANY (ARRAY(SELECT medium FROM u))$$);
SELECT agree($$SELECT id FROM t WHERE medium = (SELECT medium FROM u)$$);
SELECT agree($$SELECT id, (SELECT max(price) FROM u WHERE u.small = t.small) FROM t$$);
SELECT agree($$SELECT id FROM t WHERE price > (SELECT avg(price) FROM u WHERE u.small = t.small)$$);
SELECT agree($$SELECT id FROM t WHERE 0 = (SELECT count(*) FROM u WHERE u.medium = t.medium)$$);
SELECT agree($$SELECT small, (SELECT sum(t.price) + count(*) FROM u) FROM t GROUP BY small$$);
SELECT agree($$SELECT t.id, s.* FROM t, LATERAL (SELECT u.id + t.id FROM u WHERE u.id = t.medium) s$$);
SELECT agree($$SELECT t.id, v.* FROM t JOIN (VALUES (1, 'a'), (2, 'b')) v(n, s) ON n = small$$);
SELECT agree($$SELECT tableoid::regclass, ctid, u FROM u WHERE flag$$);
SELECT agree($$SELECT count(*) FROM t TABLESAMPLE BERNOULLI (10) REPEATABLE (1) WHERE flag$$);
CREATE VIEW guarded WITH (security_barrier) AS SELECT * FROM t WHERE small <> 0;
SELECT agree($$SELECT count(*) FROM guarded WHERE 100 / small > 20$$);
DROP VIEW guarded;
DROP TABLE t, u;

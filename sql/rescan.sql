-- Our node beneath stock nodes that run it again, or that give it new parameters.
\a\t
CALL create_sample('t', 3000);
SET enable_material = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SELECT agree($$SELECT n, s.* FROM generate_series(1, 4) n LEFT JOIN (SELECT small, count(*) FROM t GROUP BY 1) s ON s.small < n + random() * 0$$);
SELECT agree($$SELECT n FROM generate_series(1, 9) n WHERE EXISTS (SELECT FROM (SELECT id FROM t ORDER BY price, id LIMIT 50) s WHERE s.id % 10 = n + random() * 0)$$);
RESET enable_material;
RESET enable_hashjoin;
RESET enable_mergejoin;
SELECT agree($$WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r JOIN (SELECT small FROM t GROUP BY 1) s ON s.small = n) SELECT * FROM r$$);
SELECT agree($$SELECT count(*), sum(id) FROM t WHERE price > (SELECT avg(price) FROM t WHERE flag)$$);
SELECT agree($$SELECT small, (SELECT count(*) FROM t i WHERE i.medium < o.small) FROM (SELECT small FROM t GROUP BY 1) o$$);
SELECT agree($$SELECT o.small, i.* FROM (SELECT small FROM t GROUP BY 1) o, LATERAL (SELECT id FROM t WHERE small = o.small ORDER BY price, id LIMIT 2) i$$);
SELECT agree($$WITH s AS MATERIALIZED (SELECT medium, sum(price) AS total FROM t GROUP BY 1) SELECT * FROM s WHERE total = (SELECT max(total) FROM s)$$);
DROP TABLE t;

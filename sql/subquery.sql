-- subqueries in expressions
\a\t
CALL create_sample('t', 3000);
CALL create_sample('u', 700);
SELECT agree($$SELECT id FROM t WHERE medium NOT IN (SELECT medium FROM u WHERE medium IS NOT NULL)$$);
SELECT agree($$SELECT id FROM t WHERE medium NOT IN (SELECT medium FROM u)$$);
SELECT agree($$SELECT id FROM t WHERE medium NOT IN (SELECT medium FROM u WHERE id * 2 = 1)$$);
SELECT agree($$SELECT id, code IN (SELECT code FROM u WHERE flag), price IN (SELECT small FROM u WHERE small > 0) FROM t ORDER BY price, id$$);
SELECT agree($$SELECT count(*) FROM t WHERE flag OR EXISTS (SELECT FROM u WHERE u.medium = t.id AND u.small > 0)$$);
-- correlated aggregates, with groups that are missing
SELECT agree($$SELECT id FROM t WHERE price < (SELECT 0.5 * avg(price) FROM u WHERE u.medium = t.medium)$$);
SELECT agree($$SELECT id, (SELECT count(*) FROM u WHERE u.medium = t.medium AND u.flag = t.flag), (SELECT coalesce(max(code), 'none') || count(code) FROM u WHERE t.id + 1 = u.medium) FROM t ORDER BY id$$);
SELECT agree($$SELECT id, (SELECT count(DISTINCT word) FROM u WHERE u.small = t.medium) FROM t$$);
SELECT agree($$SELECT small, sum((SELECT sum(big) FROM u WHERE u.day = t.day)) FROM t GROUP BY small HAVING count(*) > (SELECT count(*) FROM u WHERE u.small = t.small)$$);
SELECT agree($$SELECT id FROM t WHERE price = (SELECT min(a.price) FROM t a JOIN u b ON a.medium = b.medium WHERE a.small = t.small AND b.flag)$$);
-- one row, or stock's error
SELECT agree($$SELECT id, (SELECT word FROM u WHERE u.id = t.medium) FROM t$$);
SELECT agree($$SELECT id, (SELECT word FROM u WHERE u.small = t.small) FROM t$$);
-- these stay with stock, over our nodes
SELECT agree($$SELECT small, (SELECT count(*) FROM u WHERE u.medium < s.small) FROM (SELECT small FROM t GROUP BY 1) s$$);
SELECT agree($$SELECT small, (SELECT id FROM u WHERE u.small = s.small ORDER BY price, id LIMIT 1) FROM (SELECT small FROM t GROUP BY 1) s$$);
SELECT agree($$SELECT count(*) FROM (SELECT flag, medium FROM t GROUP BY 1, 2) t WHERE flag OR EXISTS (SELECT FROM (SELECT medium FROM u WHERE id > (SELECT avg(id) FROM u) GROUP BY 1) s WHERE s.medium = t.medium)$$);
DROP TABLE t, u;

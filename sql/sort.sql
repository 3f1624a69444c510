-- Sorts, whole and top-N.
\a\t
CALL create_sample('t', 5000);
SELECT agree($$SELECT * FROM t ORDER BY medium, id$$);
SELECT agree($$SELECT id FROM t ORDER BY medium DESC, id DESC$$);
SELECT agree($$SELECT id FROM t ORDER BY flag NULLS FIRST, small DESC NULLS LAST, big, id$$);
SELECT agree($$SELECT id FROM t ORDER BY single DESC, double, price DESC, id$$);
SELECT agree($$SELECT id FROM t ORDER BY day DESC, wall, instant NULLS FIRST, id$$);
SELECT agree($$SELECT id, word FROM t ORDER BY word, code DESC NULLS LAST, id$$);
SELECT agree($$SELECT id FROM t ORDER BY word COLLATE "C" DESC, id$$);
SELECT agree($$SELECT id FROM t ORDER BY medium % 10 - small, price * 2, id$$);
SELECT agree($$SELECT id FROM t ORDER BY flag, small, word, single, day, wall, instant, big, price, code, id$$);
SELECT agree($$SELECT id FROM t ORDER BY medium USING >, id$$);
SELECT agree($$SELECT medium FROM t WHERE flag ORDER BY medium$$);
SELECT agree($$SELECT id FROM t WHERE medium * 2 = 1 ORDER BY code$$);
-- LIMIT and OFFSET
SELECT agree($$SELECT * FROM t ORDER BY price DESC, id LIMIT 10$$);
SELECT agree($$SELECT id FROM t ORDER BY small NULLS FIRST, id DESC LIMIT 1$$);
SELECT agree($$SELECT id FROM t ORDER BY small DESC NULLS LAST, code, id LIMIT 600 OFFSET 1000$$);
SELECT agree($$SELECT id FROM t ORDER BY code NULLS FIRST, id LIMIT 400$$);
SELECT agree($$SELECT id FROM t ORDER BY double, id OFFSET 4990$$);
SELECT agree($$SELECT id FROM t ORDER BY double, id LIMIT 20 OFFSET 4990$$);
SELECT agree($$SELECT id FROM t ORDER BY double, id LIMIT 5 OFFSET 5000$$);
SELECT agree($$SELECT id FROM t ORDER BY double, id LIMIT NULL OFFSET NULL$$);
SELECT agree($$SELECT id FROM t ORDER BY double, id LIMIT 9223372036854775807 OFFSET 2$$);
SELECT agree($$SELECT id FROM t ORDER BY double, id LIMIT (SELECT 3)$$);
SELECT agree($$SELECT small FROM t ORDER BY small FETCH FIRST 3 ROWS WITH TIES$$);
SELECT agree($$SELECT sum(id) FROM (SELECT id FROM t ORDER BY medium, id LIMIT 100) s$$);
-- strings that differ only late, or only in length
CREATE TABLE long AS SELECT id, repeat('x', 5 + id % 40) || coalesce(small::text, '') AS s FROM t;
SELECT agree($$SELECT id FROM long ORDER BY s, id$$);
SELECT agree($$SELECT id FROM long ORDER BY s COLLATE "C" DESC, id LIMIT 77$$);
-- an order that stock takes from an index
CREATE INDEX ON t (medium DESC, id);
SET enable_sort = off;
SELECT agree($$SELECT id FROM t WHERE small > 0 ORDER BY medium DESC, id$$);
RESET enable_sort;
DROP TABLE t, long;

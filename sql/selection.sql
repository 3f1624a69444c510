-- Selections and their expressions.
\a\t
CALL create_sample('t', 5000);
-- comparisons, across types too
SELECT agree($$SELECT * FROM t WHERE medium < 100$$);
SELECT agree($$SELECT id FROM t WHERE 100 >= medium AND small <> 2$$);
SELECT agree($$SELECT id FROM t WHERE small = big OR medium > big$$);
SELECT agree($$SELECT id FROM t WHERE medium < 5000000000 AND small > -40000$$);
SELECT agree($$SELECT id FROM t WHERE single < double$$);
SELECT agree($$SELECT id FROM t WHERE single = 0.1 OR single = 0.25::float4$$);
SELECT agree($$SELECT id FROM t WHERE price > 10.005 AND price <= 11$$);
SELECT agree($$SELECT id FROM t WHERE price = 10.005 OR price < small$$);
SELECT agree($$SELECT id FROM t WHERE price < double$$);
SELECT agree($$SELECT id FROM t WHERE day < timestamp '2024-02-29 12:00' AND wall >= date '2000-01-02'$$);
SELECT agree($$SELECT id FROM t WHERE instant > '2024-03-10 02:30 America/New_York'$$);
SELECT agree($$SELECT id FROM t WHERE word = 'pear' OR word > 'pear '$$);
SELECT agree($$SELECT id FROM t WHERE code < word$$);
-- three-valued logic
SELECT agree($$SELECT id FROM t WHERE flag$$);
SELECT agree($$SELECT id FROM t WHERE NOT (flag AND small > 0)$$);
SELECT agree($$SELECT id FROM t WHERE NOT (flag OR small > 0)$$);
SELECT agree($$SELECT id FROM t WHERE (flag OR small > 0) IS NULL$$);
SELECT agree($$SELECT id FROM t WHERE flag IS NOT TRUE AND word IS NOT NULL AND small IS NULL$$);
SELECT agree($$SELECT id, flag AND small > 0, flag OR small > 0, flag IS UNKNOWN FROM t WHERE id % 7 = 0$$);
-- IN and BETWEEN
SELECT agree($$SELECT id FROM t WHERE medium IN (1, 5, 500, 1008, 2000)$$);
SELECT agree($$SELECT id FROM t WHERE medium NOT IN (1, 500)$$);
SELECT agree($$SELECT id FROM t WHERE medium NOT IN (1, NULL) OR id = 1$$);
SELECT agree($$SELECT id FROM t WHERE (medium IN (1, NULL)) IS NULL$$);
SELECT agree($$SELECT id FROM t WHERE medium <> ALL ('{}')$$);
SELECT agree($$SELECT id FROM t WHERE word IN ('pear', '', 'none') AND price NOT IN (-19.63, 0.001)$$);
SELECT agree($$SELECT id FROM t WHERE medium IN (small, id, 3)$$);
SELECT agree($$SELECT id FROM t WHERE day BETWEEN '2024-01-01' AND '2024-01-31'$$);
SELECT agree($$SELECT id FROM t WHERE medium NOT BETWEEN SYMMETRIC 900 AND small$$);
SELECT agree($$SELECT id FROM t WHERE medium BETWEEN 10 AND 9$$);
-- arithmetic
SELECT agree($$SELECT id, small + medium, big - medium, small * medium, -small FROM t WHERE medium % 5 = 1$$);
SELECT agree($$SELECT id, medium / small, -medium % small FROM t WHERE small <> 0$$);
SELECT agree($$SELECT id, price * price - 0.5, price + small, -price FROM t WHERE price * 3 > medium$$);
SELECT agree($$SELECT id, price / 3, price % 0.7 FROM t WHERE medium < 50$$);
SELECT agree($$SELECT id, single * single / 3::float4, double / 3 + single FROM t WHERE double * 0.1 + 0.3 > 1$$);
SELECT agree($$SELECT id, day + small, day - date '2000-01-01' FROM t WHERE day - 30 < '2024-01-01'$$);
-- LIKE
SELECT agree($$SELECT id FROM t WHERE word LIKE 'pea%'$$);
SELECT agree($$SELECT id FROM t WHERE word LIKE 'p_che'$$);
SELECT agree($$SELECT id FROM t WHERE word NOT LIKE '%'$$);
SELECT agree($$SELECT id FROM t WHERE word LIKE '%\%' OR word LIKE '_\__'$$);
SELECT agree($$SELECT id FROM t WHERE word LIKE '50!%' ESCAPE '!' OR word LIKE ''$$);
SELECT agree($$SELECT id FROM t WHERE code LIKE '%a%a%a_'$$);
SELECT agree($$SELECT id FROM t WHERE code LIKE '%00%' OR code LIKE '%ff' OR code LIKE '_%1%_0%'$$);
-- columns that the engine does not understand pass through
CREATE TABLE odd AS SELECT id, point(id, 1) AS p, ARRAY[id, medium] AS a, ('10.0.0.' || id % 256)::inet AS ip FROM t;
SELECT agree($$SELECT * FROM odd WHERE id % 100 = 0$$);
SELECT agree($$SELECT * FROM odd ORDER BY id DESC LIMIT 5$$);
-- only visible rows count
DELETE FROM t WHERE id % 3 = 0;
UPDATE t SET medium = medium + 1 WHERE id % 5 = 0;
ALTER TABLE t ADD added int DEFAULT 42, ADD added_text text DEFAULT 'late';
INSERT INTO t (id, added, added_text) VALUES (0, NULL, NULL), (-1, 7, 'later');
SELECT agree($$SELECT id, medium, added, added_text FROM t WHERE added > 0 AND added_text LIKE 'late%'$$);
SELECT agree($$DELETE FROM t WHERE id > 100$$, $$SELECT id FROM t WHERE medium > 3$$);
-- what stays on stock
SELECT agree($$SELECT id FROM t WHERE medium < 9 FOR UPDATE$$);
SELECT agree($$SELECT id FROM t WHERE medium < 9 AND random() < 2$$);
SELECT agree($$SELECT relname FROM pg_class WHERE oid < 1300 AND relnatts > 20$$);
DROP TABLE t, odd;

-- Where the engine meets a fault, the twin answers, with stock's own error or with none.
\a\t
CALL create_sample('t', 5000);
INSERT INTO t (id, small, medium, big, single, double, day)
VALUES (5001, -32768, -2147483648, -9223372036854775808, 3e38, 1e308, '5874897-12-31');
SELECT agree($$SELECT id FROM t WHERE small - 1::int2 < 0$$);
SELECT agree($$SELECT id FROM t WHERE medium * 2 > 0$$);
SELECT agree($$SELECT id FROM t WHERE medium / -1 > 0$$);
SELECT agree($$SELECT sum(-big) FROM t$$);
SELECT agree($$SELECT id FROM t ORDER BY big + big, id LIMIT 1$$);
SELECT agree($$SELECT max(medium::int2) FROM t$$);
SELECT agree($$SELECT count(*) FROM t WHERE single * single > 0$$);
SELECT agree($$SELECT count(*) FROM t WHERE double * 10 > 0$$);
SELECT agree($$SELECT count(*) FROM t WHERE double * 1e-300 * 1e-300 > 0$$);
SELECT agree($$SELECT sum(a.double) FROM t a JOIN t b ON b.small = 1 AND a.id - 5001 = b.small - 1$$);
SELECT agree($$SELECT max(day + 1) FROM t$$);
SELECT agree($$SELECT sum(100 / small) FROM t$$);
SELECT agree($$SELECT id FROM t WHERE 100 % small = 1$$);
SELECT agree($$SELECT sum(price / small) FROM t$$);
SELECT agree($$SELECT max(1 / double) FROM t$$);
SELECT agree($$SELECT count(*) FROM t a JOIN t b ON a.id = b.id AND a.id / b.small > 0$$);
-- no fault in rows that are filtered out, guarded, NULL or dead
SELECT agree($$SELECT sum(100 / small) FROM t WHERE small <> 0$$);
SELECT agree($$SELECT sum(CASE WHEN small = 0 THEN 0 ELSE 100 / small END) FROM t$$);
SELECT agree($$SELECT count(*) FROM t WHERE small = 0 OR 100 / small > 20$$);
SELECT agree($$SELECT sum(medium % -1), count(nullif(small, small) / 0) FROM t$$);
DELETE FROM t WHERE small = 0 OR id = 5001;
SELECT agree($$SELECT sum(100 / small), sum(medium * 2) FROM t$$);
-- numerics that outgrow the engine are no error
SELECT agree($$SELECT sum(big::numeric * big * big * big) FROM t$$);
INSERT INTO t (id, big) VALUES (0, 1);
CREATE TABLE wide AS SELECT id, CASE id WHEN 0 THEN 1e60 ELSE id END AS v FROM t;
SELECT agree($$SELECT id, v + 1 FROM wide WHERE v + 1 > 4990$$);
SELECT agree($$SELECT sum(v + 1) FROM wide JOIN (SELECT id FROM t ORDER BY id LIMIT 100) s USING (id)$$);
DROP TABLE t, wide;

-- One generic plan, run with other parameters, other rows and other columns.
\a\t
CALL create_sample('t', 3000);
SET plan_cache_mode = force_generic_plan;
SELECT agree(
    $$PREPARE q(int, numeric, text) AS SELECT id FROM t WHERE medium < $1 AND price > $2 AND word LIKE $3$$,
    $$EXECUTE q(500, 1.5, 'p%')$$, $$EXECUTE q(100, -3.14159, '%_e%')$$, $$EXECUTE q(NULL, 0, '%')$$,
    $$EXECUTE q(900, 0, NULL)$$, $$EXECUTE q(500, 1.5, 'p%')$$);
SELECT agree(
    $$PREPARE q(int[], text[]) AS SELECT count(*) FROM t WHERE medium = ANY ($1) OR word <> ALL ($2)$$,
    $$EXECUTE q('{1,2,3}', '{pear,""}')$$, $$EXECUTE q('{}', '{NULL}')$$, $$EXECUTE q(NULL, '{}')$$);
SELECT agree(
    $$PREPARE q(bigint, bigint) AS SELECT id FROM t ORDER BY price, id LIMIT $1 OFFSET $2$$,
    $$EXECUTE q(3, 0)$$, $$EXECUTE q(2000, 1500)$$, $$EXECUTE q(NULL, NULL)$$, $$EXECUTE q(-1, 0)$$);
SELECT agree(
    $$PREPARE q(int) AS SELECT word, sum(medium / $1), sum(price) FROM t GROUP BY word$$,
    $$EXECUTE q(3)$$, $$EXECUTE q(0)$$, $$EXECUTE q(3)$$,
    $$INSERT INTO t (id, medium, price, word) VALUES (0, 2000000000, 9999999999.99, 'new')$$, $$EXECUTE q(1)$$,
    $$ALTER TABLE t DROP flag, ALTER price TYPE numeric(15,4)$$, $$EXECUTE q(1)$$,
    $$TRUNCATE t$$, $$EXECUTE q(0)$$);
RESET plan_cache_mode;
DROP TABLE t;

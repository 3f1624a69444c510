\set ECHO none
-- Every type under every operator, with NULLs or none, at the edges of batches (1024 rows) and of
-- morsels (64 and 256 pages). Prints a line for each type, and one for whatever did not run.
\a\t
CREATE TYPE mood AS ENUM ('sad', 'happy');
ALTER TYPE mood ADD VALUE 'calm' BEFORE 'happy';
CREATE DOMAIN score AS int CHECK (VALUE >= 0);

-- The first value of each type is its constant in conditions. No two are equal.
CREATE TABLE types (name text, type text, has_min bool, has_sum bool, edges text[]);
INSERT INTO types VALUES
    ('bool', 'bool', false, false, '{t,f}'),
    ('int2', 'int2', true, true, '{1,0,-1,127,128,-129,32767,-32768}'),
    ('int4', 'int4', true, true, '{1,0,-1,255,65536,2147483647,-2147483648}'),
    ('int8', 'int8', true, true, '{1,0,-1,4294967296,9223372036854775807,-9223372036854775808}'),
    ('float4', 'float4', true, false, '{0.1,0,-1.5,1e-45,3.4e38,NaN,Infinity,-Infinity}'),
    ('float8', 'float8', true, false, '{0.1,0,-1.5,5e-324,1.7e308,NaN,Infinity,-Infinity}'),
    ('decimal', 'numeric(18,4)', true, true, '{1.5,0,-0.0001,10000,99999999999999.9999,-99999999999999.9999}'),
    ('numeric', 'numeric', true, true, '{1.5,0,-7,0.000001,2.250,123456789012.12,-0.33}'),
    ('date', 'date', true, false, '{2000-01-01,1999-12-31,2024-02-29,0001-01-01 BC,infinity,-infinity}'),
    ('timestamp', 'timestamp', true, false, '{2000-01-01,1999-12-31 23:59:59.999999,294276-01-01,infinity,-infinity}'),
    ('timestamptz', 'timestamptz', true, false, '{2000-01-01Z,1969-12-31 23:59:59Z,2024-03-10 10:00Z,infinity,-infinity}'),
    ('time', 'time', true, false, '{12:00,00:00,23:59:59.999999,24:00}'),
    ('text', 'text COLLATE "C"', true, false, '{abcdefgh,"",a,"a ",B,é,abcdefghi,abcdefghijklmnopq,😀}'),
    ('icu', 'text COLLATE "und-x-icu"', true, false, '{b,"",a,"a ",B,é,f,-z,Z}'),
    ('varchar', 'varchar(9)', true, false, '{b,"",a,"a ",B,é,abcdefghi}'),
    ('char', 'char(4)', true, false, ARRAY['b', '', 'a', ' a', E'a\t', 'é', 'abcd']),
    ('bytea', 'bytea', false, false, ARRAY['\x01', '\x', '\x00', '\x0000', '\xff', '\x0100']),
    ('uuid', 'uuid', false, false, ARRAY[repeat('8', 32), repeat('0', 32), repeat('f', 32), repeat('8', 31) || '0']),
    ('enum', 'mood', true, false, '{calm,sad,happy}'),
    ('domain', 'score', true, true, '{5,0,2147483647}');

CREATE TABLE shapes (name text, n int, pages int, is_null text);
INSERT INTO shapes VALUES
    ('empty', 0, NULL, 'false'),
    ('one', 1, NULL, 'false'),
    ('under_a_batch', 1023, NULL, 'id % 5 = 0'),
    ('a_batch_of_nulls', 1024, NULL, 'true'),
    ('over_a_batch', 1025, NULL, 'false'),
    ('nulls_at_edges', 2049, NULL, 'id % 1024 < 2'),
    ('over_a_morsel', 1000, 65, 'id % 2 = 0'),
    ('over_a_segment', 2400, 257, 'id % 600 > 300');

-- %1$s is the table, %2$s the column and %3$s a constant of its type.
CREATE TABLE operators (name text, applies text, query text);
INSERT INTO operators VALUES
    ('=', 'true', 'SELECT id, %2$s FROM %1$s WHERE %2$s = %3$s'),
    ('<', 'true', 'SELECT id, %2$s FROM %1$s WHERE %2$s < %3$s'),
    ('compare', 'true', 'SELECT %2$s <> %3$s, %2$s <= %3$s, %2$s > %3$s, %2$s IN (%3$s, NULL), count(*) FROM %1$s GROUP BY 1, 2, 3, 4'),
    ('is null', 'true', 'SELECT id FROM %1$s WHERE %2$s IS NULL OR %2$s >= %3$s'),
    ('sort', 'true', 'SELECT id, %2$s FROM %1$s ORDER BY %2$s, id'),
    ('top', 'true', 'SELECT id, %2$s FROM %1$s ORDER BY %2$s DESC NULLS LAST, id DESC LIMIT 7'),
    ('group', 'true', 'SELECT %2$s, count(*), count(%2$s), sum(id) FROM %1$s GROUP BY 1'),
    ('min', 'has_min', 'SELECT id %% 4, min(%2$s), max(%2$s) FROM %1$s GROUP BY 1'),
    ('sum', 'has_sum', 'SELECT sum(%2$s), avg(%2$s) FROM %1$s'),
    ('inner', 'true', 'SELECT count(*), sum(a.id * b.id) FROM %1$s a JOIN few b USING (%2$s)'),
    ('left', 'true', 'SELECT b.id, count(a.id), sum(a.id) FROM few b LEFT JOIN %1$s a USING (%2$s) GROUP BY 1'),
    ('anti', 'true', 'SELECT count(*), sum(id) FROM %1$s a WHERE NOT EXISTS (SELECT FROM few b WHERE a.%2$s = b.%2$s)');

SELECT format('CREATE TABLE %I (id int, %s) WITH (fillfactor = %s)', s.name,
              string_agg(format('c_%s %s', t.name, t.type), ', '), CASE WHEN pages IS NULL THEN 100 ELSE 10 END),
       format('INSERT INTO %I SELECT id, %s FROM generate_series(1, %s) id WHERE pg_relation_size(%1$L) < %4$s * 8192',
              s.name,
              string_agg(format('CASE WHEN NOT %s THEN (%L::%s[])[1 + id * 31 %% 101 %% %s] END',
                                is_null, edges, split_part(t.type, ' ', 1), cardinality(edges)), ', '),
              n, coalesce(pages, 1000)),
       format('VACUUM ANALYZE %I', s.name)
FROM shapes s, types t GROUP BY s.name, n, pages, is_null \gexec
CREATE TABLE few AS SELECT * FROM under_a_batch WHERE id <= 5;
ANALYZE few;
SELECT name, pg_relation_size(name) / 8192 FROM shapes WHERE pages IS NOT NULL ORDER BY pages;

CREATE TABLE verdicts (type text, operator text, shape text, verdict text);
SELECT format('INSERT INTO verdicts SELECT %L, %L, %L, agree(%L)', t.name, o.name, s.name,
              format(query, s.name, 'c_' || t.name, quote_literal(edges[1])))
FROM types t, operators o, shapes s
WHERE CASE applies WHEN 'has_min' THEN has_min WHEN 'has_sum' THEN has_sum ELSE true END \gexec

SELECT type, count(*) FILTER (WHERE verdict ~ '^runs:') || ' of ' || count(*) || ' run'
FROM verdicts GROUP BY type ORDER BY type COLLATE "C";
SELECT * FROM verdicts WHERE verdict !~ '^runs:' ORDER BY type COLLATE "C", operator COLLATE "C", shape COLLATE "C";

SELECT 'DROP TABLE ' || name FROM shapes \gexec
DROP TABLE few, verdicts, types, shapes, operators;
DROP TYPE mood, score;

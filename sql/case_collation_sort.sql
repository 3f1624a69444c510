-- Collation in sorts, comparisons and min/max.
\a\t
CREATE TABLE t_word (id int, w text COLLATE "und-x-icu");
INSERT INTO t_word
SELECT n, (ARRAY['pear', 'Quince', 'apple', 'Zest', 'mango', 'Lime'])[n % 6 + 1] FROM generate_series(1, 6000) n;
VACUUM ANALYZE t_word;
SELECT agree($$SELECT w, count(*) FROM t_word GROUP BY w ORDER BY w$$);
SELECT agree($$SELECT w, count(*) FROM t_word GROUP BY w ORDER BY w COLLATE "C"$$);
SELECT agree($$SELECT id, w FROM t_word ORDER BY w, id LIMIT 2$$);
SELECT agree($$SELECT id, w FROM t_word ORDER BY w COLLATE "C", id LIMIT 2$$);
SELECT agree($$SELECT min(w), max(w), min(w COLLATE "C"), max(w COLLATE "C") FROM t_word$$);
SELECT agree($$SELECT count(*) FROM t_word WHERE w < 'b'$$);
SELECT agree($$SELECT count(*) FROM t_word WHERE w < 'b' COLLATE "C"$$);
DROP TABLE t_word;

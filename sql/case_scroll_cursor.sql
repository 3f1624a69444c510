-- Backward fetch on scrollable and held cursors.
\a\t
CREATE TABLE t_page AS SELECT n AS id, n * 7919 % 10007 AS pos FROM generate_series(1, 10000) n;
VACUUM ANALYZE t_page;
SELECT agree(
    $$DECLARE t_sorted SCROLL CURSOR WITH HOLD FOR SELECT pos, id FROM t_page WHERE id % 3 = 0 ORDER BY pos$$,
    $$FETCH 3 FROM t_sorted$$,
    $$FETCH BACKWARD 2 FROM t_sorted$$,
    $$FETCH LAST FROM t_sorted$$,
    $$FETCH ABSOLUTE 2000 FROM t_sorted$$,
    $$DECLARE t_scan SCROLL CURSOR FOR SELECT id FROM t_page WHERE pos = 7919$$,
    $$FETCH ALL FROM t_scan$$,
    $$FETCH BACKWARD ALL FROM t_scan$$,
    $$DECLARE t_join SCROLL CURSOR FOR SELECT count(*) FROM t_page a JOIN t_page b ON a.id = b.pos$$,
    $$FETCH ALL FROM t_join$$,
    $$FETCH PRIOR FROM t_join$$,
    $$FETCH RELATIVE -1 FROM t_sorted$$);
DROP TABLE t_page;

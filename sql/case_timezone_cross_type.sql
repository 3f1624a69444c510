-- Timestamp versus timestamptz comparison after the time zone setting changes.
\a\t
CREATE TABLE t_event AS
SELECT n AS id, timestamp '2022-03-01 00:00' + n * interval '15 min' AS wall,
       timestamptz '2022-03-01 00:00+00' + n * interval '15 min' AS instant
FROM generate_series(1, 8000) n;
VACUUM ANALYZE t_event;
SELECT agree(
    $$PREPARE t_q AS SELECT count(*), sum(a.id - b.id) FROM t_event a JOIN t_event b ON a.wall = b.instant$$,
    $$SET TimeZone = 'UTC'$$,
    $$EXECUTE t_q$$,
    $$SET TimeZone = 'Asia/Kathmandu'$$,
    $$EXECUTE t_q$$,
    $$SELECT count(*) FROM t_event WHERE wall IN (SELECT instant FROM t_event)$$,
    $$SET TimeZone = 'Pacific/Honolulu'$$,
    $$EXECUTE t_q$$,
    $$SET TimeZone = 'America/Denver'$$,
    $$SELECT count(*) FROM t_event WHERE instant >= date '2022-03-13' AND instant < date '2022-03-14'$$);
DROP TABLE t_event;

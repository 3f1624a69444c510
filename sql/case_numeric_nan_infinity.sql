-- Numeric NaN and infinities.
\a\t
CREATE TABLE t_quote AS
SELECT n AS id, n % 4 AS lot,
       (CASE WHEN n % 2000 = 1 THEN 'NaN' ELSE n % 300 + 1.25 END)::numeric(9,2) AS bounded,
       CASE WHEN n % 2000 = 2 THEN 'Infinity' WHEN n % 2000 = 3 THEN '-Infinity'
            WHEN n % 2000 = 1 THEN 'NaN' ELSE n::numeric END AS open_ended
FROM generate_series(1, 12000) n;
VACUUM ANALYZE t_quote;
SELECT agree($$SELECT lot, sum(bounded), min(bounded), max(bounded), sum(open_ended) FROM t_quote GROUP BY lot ORDER BY lot$$);
SELECT agree($$SELECT count(*) FROM t_quote WHERE bounded > 1000000$$);
SELECT agree($$SELECT count(*) FROM t_quote WHERE bounded = 0$$);
SELECT agree($$SELECT sum(open_ended) FROM t_quote WHERE lot IN (2, 3)$$);
SELECT agree($$SELECT id, open_ended FROM t_quote ORDER BY open_ended DESC, id LIMIT 8$$);
DROP TABLE t_quote;

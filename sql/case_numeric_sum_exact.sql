-- Numeric aggregates: exactness and result scale.
\a\t
CREATE TABLE t_ledger AS
SELECT n AS id, n % 4 AS book,
       (90071992547409.91 + n * 0.07)::numeric(20,2) AS fixed_amt,
       round(n::numeric / 7, n % 9) AS free_amt,
       CASE WHEN n % 5000 = 0 THEN 1e45 + n ELSE n * 0.001 END AS wide_amt
FROM generate_series(1, 20000) n;
VACUUM ANALYZE t_ledger;
SELECT agree($$SELECT book, sum(fixed_amt), avg(fixed_amt) FROM t_ledger GROUP BY book ORDER BY book$$);
SELECT agree($$SELECT id % 9 AS digits, sum(free_amt), scale(sum(free_amt)) FROM t_ledger GROUP BY 1 ORDER BY 1$$);
SELECT agree($$SELECT sum(wide_amt), sum(fixed_amt * fixed_amt * fixed_amt) FROM t_ledger$$);
DROP TABLE t_ledger;

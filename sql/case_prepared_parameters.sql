-- Prepared statements: parameter types, NULL parameters and result types.
\a\t
CREATE TABLE t_job AS SELECT n AS id, (n % 80 * 0.25)::float8 AS hours, n::bigint * 37 AS bytes FROM generate_series(1, 8000) n;
VACUUM ANALYZE t_job;
SELECT agree(
    $$PREPARE t_q(numeric, int) AS
SELECT count(*), round(avg(bytes) / 3.0, 3) AS third, pg_typeof(avg(bytes)) FROM t_job WHERE hours <= $1 AND id > $2 * 2$$,
    $$SET plan_cache_mode = force_custom_plan$$,
    $$EXECUTE t_q(4.25, 10)$$,
    $$SET plan_cache_mode = force_generic_plan$$,
    $$EXECUTE t_q(4.25, 10)$$,
    $$EXECUTE t_q(0.1, 3000)$$,
    $$EXECUTE t_q(NULL, 10)$$,
    $$DELETE FROM t_job WHERE id % 2 = 0$$,
    $$EXECUTE t_q(4.25, 10)$$);
DROP TABLE t_job;

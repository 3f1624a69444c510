SET hybrid_sched.enabled = off;
CREATE TABLE sizes AS SELECT unnest('{100, 10000, 200000, 2000000}'::int[]) AS n;

CREATE PROCEDURE load_sample(n int) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($sql$
        CREATE TABLE customer_%1$s AS
        SELECT id, (random() * 24)::int AS region FROM generate_series(1, %1$s / 10) id;
        ALTER TABLE customer_%1$s ADD PRIMARY KEY (id);
        CREATE TABLE sale_%1$s AS
        SELECT id, 1 + floor(random() * (%1$s / 10))::int AS customer_id,
               date '2025-01-01' + (random() * 364)::int AS sold_on,
               (random() * 500)::numeric(8,2) AS price, 1 + (random() * 9)::int AS quantity
        FROM generate_series(1, %1$s) id$sql$, n);
END $$;

\echo -n Loading sales:
\echo -n ' 100'
CALL load_sample(100);
\echo -n ', 10,000'
CALL load_sample(10000);
\echo -n ', 200,000'
CALL load_sample(200000);
\echo -n ', 2,000,000'
CALL load_sample(2000000);
VACUUM ANALYZE;
\echo ' rows'

CREATE TABLE templates (position, operator, sql) AS VALUES
    (1, 'selection', $$SELECT id, price FROM sale_N WHERE price * quantity > 4000 AND sold_on >= '2025-07-01'$$),
    (2, 'sort', 'SELECT id, price FROM sale_N ORDER BY price DESC, id'),
    (3, 'join', 'SELECT region, sum(price) FROM sale_N s JOIN customer_N c ON c.id = s.customer_id GROUP BY 1');
CREATE VIEW queries AS
SELECT position, operator, n, replace(sql, '_N', '_' || n) AS sql FROM templates, sizes;

-- Planning included, and sending rows to a client left out.
CREATE FUNCTION time_once(query text, enabled bool, OUT ms numeric, OUT choice text)
LANGUAGE plpgsql SET hybrid_sched.enabled = off AS $$
DECLARE
    explained jsonb;
BEGIN
    PERFORM set_config('hybrid_sched.enabled', enabled::text, true);
    EXECUTE 'EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) ' || query INTO explained;
    ms := (explained #>> '{0,Planning Time}')::numeric + (explained #>> '{0,Execution Time}')::numeric;
    choice := coalesce(jsonb_path_query_first(explained, 'strict $.**.Algorithm', silent => true) #>> '{}',
                       'left to stock');
END $$;

CREATE TABLE runs (position int, n int, enabled bool, ms numeric, choice text);

\echo
SELECT operator, sql AS query FROM templates ORDER BY position;
SELECT name AS "GPU", state, reason FROM hybrid_sched.devices;

\echo 'Running each query five times, for the model to learn and the cache to fill'
\o /dev/null
SELECT format('SELECT time_once(%L, true)', sql) FROM queries, generate_series(1, 5) run
ORDER BY run, n, position \gexec
\echo 'Timing: the median of five runs each, in turns'
SELECT format('INSERT INTO runs SELECT %s, %s, %L, * FROM time_once(%L, %3$L)', position, n, enabled, sql)
FROM queries, generate_series(1, 5) run, unnest('{f,t}'::bool[]) enabled
ORDER BY position, n, run, enabled \gexec
\o
\echo
SELECT operator, n AS rows, round(stock, 2) AS "stock ms", round(ours, 2) AS "hybrid_sched ms",
       round(stock / ours, 1) AS "times faster", choice
FROM (SELECT position, n, percentile_disc(0.5) WITHIN GROUP (ORDER BY ms) FILTER (WHERE NOT enabled) AS stock,
             percentile_disc(0.5) WITHIN GROUP (ORDER BY ms) FILTER (WHERE enabled) AS ours,
             mode() WITHIN GROUP (ORDER BY choice) FILTER (WHERE enabled) AS choice
      FROM runs GROUP BY position, n) medians
JOIN templates USING (position) ORDER BY position, n;

\echo 'Auditing: every algorithm runs, to see whether the model chose the fastest'
SELECT string_agg(format('SELECT hybrid_sched.audit(%L)', sql), '; ') AS audits FROM queries WHERE n >= 10000 \gset
SET hybrid_sched.enabled = on;
\o /dev/null
:audits;
\o
\echo
SELECT operator, decisions, audits, round(estimation_error_pct::numeric, 1) AS "estimation error %",
       round(hit_rate_pct::numeric, 1) AS "hit rate %", round(model_quality_pct::numeric, 1) AS "model quality %",
       round(speed_increase_pct::numeric, 1) AS "speed increase %"
FROM hybrid_sched.model_quality() WHERE decisions > 0;

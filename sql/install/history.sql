
-- The history

CREATE FUNCTION hybrid_sched.history(since timestamptz, until timestamptz DEFAULT 'infinity')
	RETURNS SETOF hybrid_sched.measurements
	AS 'MODULE_PATHNAME', 'hs_history' LANGUAGE c STRICT ROWS 10000;

CREATE FUNCTION hybrid_sched.history_files() RETURNS TABLE (day date, path text, bytes bigint)
	AS 'MODULE_PATHNAME', 'hs_history_files' LANGUAGE c ROWS 30;

-- A condition on `day` applies to the list of files, so only those days are decoded.
CREATE VIEW hybrid_sched.history AS
SELECT days.day, h.*
FROM (SELECT DISTINCT day FROM hybrid_sched.history_files() ORDER BY day) days,
	hybrid_sched.history(days.day::timestamp AT TIME ZONE 'UTC',
		(days.day + 1)::timestamp AT TIME ZONE 'UTC') h;

CREATE FUNCTION hybrid_sched.history_import(measurements hybrid_sched.measurements[]) RETURNS bigint
	AS 'MODULE_PATHNAME', 'hs_history_import' LANGUAGE c STRICT;

-- What users' queries did: no calibration, and no audit.
CREATE FUNCTION hybrid_sched.runs(since timestamptz, until timestamptz DEFAULT 'infinity')
	RETURNS SETOF hybrid_sched.measurements LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM hybrid_sched.history(since, until)
	WHERE reason <> 'audit' AND (query_id IS NOT NULL OR reason <> 'training')
$$;

CREATE FUNCTION hybrid_sched.pretty_ms(ms float8) RETURNS text LANGUAGE sql IMMUTABLE
	SET search_path = pg_catalog, pg_temp AS $$
	SELECT CASE WHEN abs(ms) < 1 THEN round(ms::numeric, 2) || ' ms'
		WHEN abs(ms) < 1e3 THEN round(ms::numeric, (abs(ms) < 100)::int) || ' ms'
		WHEN abs(ms) < 12e4 THEN round(ms::numeric / 1e3, 1) || ' s'
		WHEN abs(ms) < 72e5 THEN round(ms::numeric / 6e4, 1) || ' min'
		ELSE round(ms::numeric / 36e5, 1) || ' h' END
$$;

CREATE FUNCTION hybrid_sched.pretty_count(n float8) RETURNS text LANGUAGE sql IMMUTABLE
	SET search_path = pg_catalog, pg_temp AS $$
	SELECT trim_scale(round((n / 1000.0 ^ power)::numeric, 1))
		|| (ARRAY['', ' k', ' M', ' G', ' T'])[power + 1]
	FROM least(4, floor(log(greatest(n, 1)) / 3 + 1e-9)::int) power
$$;

REVOKE ALL ON FUNCTION hybrid_sched.history, hybrid_sched.history_files, hybrid_sched.history_import
	FROM PUBLIC;
GRANT EXECUTE ON FUNCTION hybrid_sched.history, hybrid_sched.history_files TO pg_monitor;
GRANT SELECT ON hybrid_sched.history TO pg_monitor;

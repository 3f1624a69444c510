\echo Use "CREATE EXTENSION hybrid_sched" to load this file. \quit

CREATE FUNCTION hybrid_sched.warn_without_preload() RETURNS void
	AS 'MODULE_PATHNAME', 'hs_warn_without_preload' LANGUAGE c;
SELECT hybrid_sched.warn_without_preload();
DROP FUNCTION hybrid_sched.warn_without_preload();

GRANT USAGE ON SCHEMA hybrid_sched TO PUBLIC;

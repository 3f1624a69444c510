# A collector for sql_exporter. Connect as a member of pg_monitor, to one database that has the
# extension: the counters are the whole server's.
collector_name: hybrid_sched

metrics:
  - metric_name: hybrid_sched_runs_total
    type: counter
    help: Stages and stock plans that ran to their end.
    key_labels: [algorithm]
    values: [runs]
    query_ref: algorithms
  - metric_name: hybrid_sched_run_seconds_total
    type: counter
    help: Time in those runs.
    key_labels: [algorithm]
    values: [seconds]
    query_ref: algorithms
  - metric_name: hybrid_sched_events_total
    type: counter
    help: Decisions, detours to learn, give-ups, device failures, and measurements not stored.
    value_label: event
    values: [decisions, detours, give_ups, device_failures, measurements_lost]
    query_ref: stats
  - metric_name: hybrid_sched_overhead_seconds_total
    type: counter
    help: Time in attempts that gave up, and in deciding and learning.
    value_label: cause
    values: [giving_up, scheduling]
    query_ref: stats
  - metric_name: hybrid_sched_memory_bytes
    type: gauge
    help: Working memory in use, out of hybrid_sched.memory_limit.
    values: [memory_bytes]
    query_ref: stats
  - metric_name: hybrid_sched_threads
    type: gauge
    help: Threads at work.
    values: [threads]
    query_ref: stats
  - metric_name: hybrid_sched_stats_reset_timestamp_seconds
    type: gauge
    help: When the counters started from zero.
    values: [stats_reset]
    query_ref: stats
  - metric_name: hybrid_sched_model_percent
    type: gauge
    help: The model's measures. All but estimation_error appear after the first audit.
    key_labels: [operator, measure]
    values: [percent]
    query_ref: quality
  - metric_name: hybrid_sched_cache_bytes
    type: gauge
    help: Size of the column cache's contents, and of their copy on the GPU.
    value_label: place
    values: [host, device]
    query_ref: cache
  - metric_name: hybrid_sched_cache_pages
    type: gauge
    help: Heap pages in the cache, and those of them that have changed since.
    value_label: state
    values: [cached, stale]
    query_ref: cache
  - metric_name: hybrid_sched_gpu_ready
    type: gauge
    help: 1 while the GPU service answers.
    values: [ready]
    query_ref: device
  - metric_name: hybrid_sched_gpu_restarts_total
    type: counter
    help: Failures of the GPU service.
    values: [restarts]
    query_ref: device

queries:
  - query_name: algorithms
    query: |
      SELECT algorithm, runs, ms / 1000 AS seconds FROM hybrid_sched.stats, LATERAL (VALUES
        ('postgres', postgres_runs, postgres_ms), ('cpu', cpu_runs, cpu_ms),
        ('cuda', cuda_runs, cuda_ms)) a (algorithm, runs, ms)
  - query_name: stats
    query: |
      SELECT decisions, detours, give_ups, device_failures, measurements_lost, memory_bytes, threads,
        give_up_ms / 1000 AS giving_up, scheduling_ms / 1000 AS scheduling,
        extract(epoch FROM stats_reset)::float8 AS stats_reset
      FROM hybrid_sched.stats
  - query_name: quality
    query: |
      SELECT operator, measure, percent FROM hybrid_sched.model_quality(), LATERAL (VALUES
        ('estimation_error', estimation_error_pct), ('hit_rate', hit_rate_pct),
        ('model_quality', model_quality_pct), ('speed_increase', speed_increase_pct)) m (measure, percent)
      WHERE percent IS NOT NULL
  - query_name: cache
    query: |
      SELECT coalesce(sum(bytes), 0)::float8 AS host, coalesce(sum(device_bytes), 0)::float8 AS device,
        coalesce(sum(pages), 0)::float8 AS cached, coalesce(sum(stale_pages), 0)::float8 AS stale
      FROM hybrid_sched.cache
  - query_name: device
    query: SELECT (state = 'ready')::int AS ready, restarts FROM hybrid_sched.devices

"""Made-up measurements, for tests that need more time or other hardware than they have."""

from harness.session import Session

DEFAULTS = {
    "measured_at": "now() - interval '1 hour' + i * interval '1 s'",
    "query_id": "7",
    "operator": "'aggregate'",
    "algorithm": "'cpu'",
    "rows": "1000000",
    "bytes": "16000000",
    "actual_ms": "100",
    "reason": "'fastest'",
    "shape": "70",
    "bytes_moved": "0",
}


def plant(db: Session, count: int, **columns: object) -> None:
    """Adds to the history. Each column is an SQL expression, in which `i` counts from 1."""
    fields = ", ".join(f"'{name}', {value}" for name, value in (DEFAULTS | columns).items())
    db.execute(
        f"""SELECT hybrid_sched.history_import(array_agg(jsonb_populate_record(
                NULL::hybrid_sched.measurements, jsonb_build_object({fields})) ORDER BY i))
        FROM generate_series(1, {count}) i"""
    )

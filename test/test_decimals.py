"""Reading stored numerics, at every place that their digits can take."""

import pytest


@pytest.mark.parametrize("scale", [0, 1, 2, 3, 4, 5, 8, 11, 12, 13, 16])
def test_every_magnitude(db, scale):
    db.execute(
        f"""CREATE TABLE t AS
        SELECT round((sign || left(digits, length) || 'e' || zeros - {scale})::numeric, {scale}) n
        FROM unnest(array['99999999999999999999', '12345678901234567891', '10000000100000001001',
                          '0']) digits,
            generate_series(1, 20) length, generate_series(0, 12) zeros,
            unnest(array['+', '-', NULL]) sign
        ORDER BY length + zeros"""
    )
    db.check("SELECT n, n + n FROM t WHERE n IS DISTINCT FROM 7", "cpu")

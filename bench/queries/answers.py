"""Whether two engines gave the same answer."""

import hashlib
import math
from decimal import Decimal
from pathlib import Path
from typing import Any

Answer = list[tuple[Any, ...]]


def digest(csv: Path, ordered: bool) -> Answer:
    """Stands in for a large result."""
    content = csv.read_bytes()
    if ordered:
        return [(hashlib.sha256(content).hexdigest(),)]
    return [(str(sum(map(hash, content.splitlines()))),)]


def same_answer(one: Answer, other: Answer, exact: bool) -> bool:
    """Compares rows in any order, since ties may fall either way, and floats to nine digits.

    DuckDB divides in floating point and does not pad char(n), so it is not compared `exact`ly.
    """

    def comparable(value: object) -> str | float:
        if isinstance(value, float) or (not exact and isinstance(value, int | Decimal)):
            return float(value)
        return str(value) if exact else str(value).rstrip()

    def arranged(answer: Answer) -> list[str | float]:
        rows = [[comparable(value) for value in row] for row in answer]
        rows.sort(key=lambda row: [f"{v:.8e}" if isinstance(v, float) else v for v in row])
        return [value for row in rows for value in row]

    return len(one) == len(other) and all(
        math.isclose(a, b) if isinstance(a, float) and isinstance(b, float) else a == b
        for a, b in zip(arranged(one), arranged(other), strict=True)
    )

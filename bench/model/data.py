"""The tables and queries of the model's benchmark."""

import datetime
import random
from dataclasses import dataclass
from pathlib import Path

from bench.queries.workload import Workload

SIZES = [10**power for power in range(2, 8)]
# The paper's experiments need sizes closer together.
FINE_SIZES = [round(100 * 10 ** (step / 5)) for step in range(19)]
SHARES = [1e-4, 1e-3, 1e-2, 0.1, 0.5]
CUSTOMERS, DAYS, AMOUNTS = 20000, 1000, 1000
FIRST_DAY = datetime.date(2020, 1, 1)


def table(rows: int) -> str:
    return f"orders_{rows}"


def table_sql(rows: int) -> str:
    name = table(rows)
    return f"""
        CREATE TABLE {name} AS SELECT
            i AS id, (random() * {rows})::int AS parent, (random() * {CUSTOMERS})::int AS customer,
            (random() * 200)::int AS product, (1 + random() * 49)::int AS quantity,
            date '{FIRST_DAY}' + (i * {DAYS}::bigint / {rows})::int AS day, random() AS score,
            (random() * {AMOUNTS})::numeric(8, 2) AS amount,
            (ARRAY['new', 'paid', 'sent', 'returned'])[1 + (random() * 3)::int] AS status,
            to_hex((random() * 1e15)::bigint) AS note
        FROM generate_series(1, {rows}) i;
        ALTER TABLE {name} ADD PRIMARY KEY (id);
        CREATE INDEX ON {name} (customer);
        CREATE INDEX ON {name} (day);"""


def workload(max_rows: int) -> Workload:
    sizes = sorted({size for size in SIZES if size <= max_rows} | set(FINE_SIZES))
    schema = f"""
        SELECT setseed(0);
        CREATE TABLE customers AS SELECT i AS id, i % 12 AS region, md5(i::text) AS name
        FROM generate_series(0, {CUSTOMERS}) i;
        CREATE TABLE products AS SELECT i AS id, i % 9 AS category FROM generate_series(0, 200) i;
        ALTER TABLE customers ADD PRIMARY KEY (id);
        ALTER TABLE products ADD PRIMARY KEY (id);
        {"".join(table_sql(size) for size in sizes)}
        VACUUM ANALYZE;
        CHECKPOINT;"""
    return Workload(f"model_{max_rows}", [], schema)


@dataclass(frozen=True)
class Case:
    """A shape on one table, with ranges of one width."""

    name: str
    template: str
    rows: int
    share: float

    def __str__(self) -> str:
        return f"{self.name} {self.rows:.0e} {self.share:g}"

    def sql(self, chance: random.Random) -> str:
        """The query, with fresh constants."""

        def span(count: int) -> tuple[int, int]:
            width = int(count * self.share)
            first = chance.randrange(count - width)
            return first, first + width

        ids, customers = span(self.rows), span(CUSTOMERS)
        days = [f"'{FIRST_DAY + datetime.timedelta(day)}'" for day in span(DAYS)]
        amounts = [cents / 100 for cents in span(AMOUNTS * 100)]
        between = "BETWEEN {} AND {}".format
        return self.template.format(
            t=table(self.rows),
            id=ids[0],
            customer=customers[0],
            day=days[0],
            ids=between(*ids),
            customers=between(*customers),
            days=between(*days),
            amounts=between(*amounts),
        )


def cases(shape_set: str, max_rows: int, chance: random.Random) -> list[Case]:
    """Three of each shape: on a small, a medium and a large table."""
    sizes = [size for size in SIZES if size <= max_rows]
    result = []
    for line in Path(__file__).with_name("shapes.txt").read_text().splitlines():
        if line.startswith(f"{shape_set} "):
            name, template = line.removeprefix(f"{shape_set} ").split(": ", 1)
            for group in (sizes[:2], sizes[2:-2] or sizes, sizes[-2:]):
                result.append(Case(name, template, chance.choice(group), chance.choice(SHARES)))
    return result

"""One operator at a time, over a fact table of any size."""

from pathlib import Path

import duckdb

from bench.queries.workload import Query, Workload

SCHEMA = """
CREATE TABLE sale (
    id integer NOT NULL, store_id integer NOT NULL, customer_id integer NOT NULL,
    quantity integer NOT NULL, serial bigint NOT NULL, weight double precision NOT NULL,
    sold_on date NOT NULL, price numeric(12,2) NOT NULL, channel text NOT NULL,
    code text NOT NULL, note text NOT NULL);
CREATE TABLE store (id integer NOT NULL, region integer NOT NULL);
CREATE TABLE customer (id integer NOT NULL, age integer NOT NULL);
"""

INDEXES = """
ALTER TABLE sale ADD PRIMARY KEY (id);
ALTER TABLE store ADD PRIMARY KEY (id);
ALTER TABLE customer ADD PRIMARY KEY (id);
CREATE INDEX ON sale (store_id);
CREATE INDEX ON sale (customer_id);
"""

# Columns are uniform and independent, and stored in no order but that of id.
ROWS = {
    "sale": """
        SELECT n, draw(n, 1, 1000), draw(n, 2, {customers}), draw(n, 3, 100),
               draw(n, 4, 1 << 30) * (1 << 30) + n, draw(n, 5, 1000000) / 1000,
               date '2020-01-01' + draw(n, 6, 1826)::int, draw(n, 7, 100000) * 0.01,
               ['web', 'shop', 'phone', 'partner', 'mail', 'app', 'fair', 'kiosk'][draw(n, 8, 8)],
               md5(n::text)[:16], concat_ws(' ', word(n, 9), word(n, 10), word(n, 11), word(n, 12),
                                            draw(n, 13, 100000))
        FROM generate_series(1, {rows}) numbers(n)""",
    "store": "SELECT n, draw(n, 14, 10) FROM generate_series(1, 1000) numbers(n)",
    "customer": "SELECT n, 17 + draw(n, 15, 70) FROM generate_series(1, {customers}) numbers(n)",
}

MACROS = """
CREATE MACRO draw(n, salt, choices) AS 1 + (hash(n * 16 + salt) % choices::ubigint)::bigint;
CREATE MACRO word(n, salt) AS string_split(
    'fragile gift urgent bulk return repeat weekend pickup sample damaged late prepaid boxed
     wrapped spare trial'.regexp_replace('\\s+', ' ', 'g'), ' ')[draw(n, salt, 16)];
"""

QUERIES = [
    Query("filter_narrow", "SELECT count(*), sum(price) FROM sale WHERE quantity = 42"),
    Query(
        "filter_wide",
        "SELECT count(*), sum(price * quantity) FROM sale WHERE sold_on >= date '2021-01-01'"
        " AND weight < 800 AND (channel IN ('web', 'app', 'shop') OR price > 500)",
    ),
    Query(
        "filter_rows",
        "SELECT id, price, code FROM sale WHERE quantity BETWEEN 20 AND 29 AND weight < 500",
        large=True,
    ),
    Query("like", "SELECT count(*) FROM sale WHERE note LIKE '%urgent%gift%'"),
    Query("sort_numbers", "SELECT serial, id FROM sale ORDER BY serial", large=True),
    Query("sort_text", "SELECT code, id FROM sale ORDER BY code", large=True),
    Query("top_numbers", "SELECT id, price FROM sale ORDER BY price DESC, id LIMIT 100"),
    Query("top_text", "SELECT id, code FROM sale ORDER BY code LIMIT 100"),
    Query(
        "join_small",
        "SELECT count(*), sum(s.quantity * t.region) FROM sale s JOIN store t ON t.id = s.store_id",
    ),
    Query(
        "join_large",
        "SELECT count(*), sum(s.quantity * c.age)"
        " FROM sale s JOIN customer c ON c.id = s.customer_id",
    ),
    Query(
        "group_few",
        "SELECT channel, count(*), sum(price), avg(quantity), max(sold_on) FROM sale"
        " GROUP BY channel",
    ),
    Query(
        "group_many",
        "SELECT customer_id, count(*), sum(price) FROM sale GROUP BY customer_id",
        large=True,
    ),
    Query("count_distinct", "SELECT count(DISTINCT price) FROM sale"),
]


def workload(rows: int) -> Workload:
    def generate(folder: Path) -> None:
        with duckdb.connect() as connection:
            connection.execute(MACROS)
            for table, select in ROWS.items():
                relation = connection.sql(select.format(rows=rows, customers=max(rows // 5, 1)))
                relation.write_csv(str(folder / f"{table}.csv"), header=True)

    return Workload(f"operators_{rows}", QUERIES, SCHEMA, generate, INDEXES)

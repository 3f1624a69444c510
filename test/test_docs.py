"""Runs each page's sql blocks in order, but for those that follow a `<!-- not run` comment."""

import re

import pytest

from harness import CHECKOUT

BLOCK = re.compile(r"(<!-- not run[^\n]*\n)?```sql\n(.*?)```", re.DOTALL)
SAMPLE = """SELECT id, id % 20 AS store, id * 0.01 AS price, id * 0.01 AS total,
    date '2025-01-01' + id % 365 AS placed_at FROM generate_series(1, 1000) id"""
EXAMPLES = {
    page.name: examples
    for page in [*CHECKOUT.glob("README.md"), *sorted(CHECKOUT.glob("docs/*.md"))]
    if page.name != "testing.md"
    and (examples := [sql for skip, sql in BLOCK.findall(page.read_text()) if not skip])
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(new_cluster, page):
    cluster = new_cluster(create_extension="CREATE EXTENSION h" not in "".join(EXAMPLES[page]))
    with cluster.connect() as connection:
        for table in ("sale", "orders"):
            if f"CREATE TABLE {table}" not in "".join(EXAMPLES[page]):
                connection.execute(f"CREATE TABLE {table} AS {SAMPLE}")
        for example in EXAMPLES[page]:
            for statement in re.split(r";\s*(?:--.*)?\n", example):
                connection.execute(statement)

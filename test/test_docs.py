"""Runs each page's sql blocks in order, but for those that follow a `<!-- not run` comment."""

import re

import pytest

from harness import CHECKOUT

BLOCK = re.compile(r"(<!-- not run[^\n]*\n)?```sql\n(.*?)```", re.DOTALL)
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
        for example in EXAMPLES[page]:
            for statement in re.split(r";\s*(?:--.*)?\n", example):
                connection.execute(statement)

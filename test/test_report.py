"""report(), the collector for sql_exporter, wait events, and who may see them."""

import os
import signal
import threading
from collections import Counter
from html.parser import HTMLParser

import psycopg
import pytest
import yaml

from harness import CHECKOUT, Session
from harness.cache import TOTALS, create_table, warm
from harness.cluster import wait_until
from harness.history import plant

QUERY = TOTALS.format("t")


class Page(HTMLParser):
    """Counts a page's elements, and checks that they nest and refer to nothing outside."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.open, self.text = Counter(), [], ""
        self.feed(html)
        assert self.open == []
        assert "NaN" not in html and "url(" not in html

    def handle_starttag(self, tag, attributes):
        assert not {"src", "href"} & dict(attributes).keys()
        self.tags[tag] += 1
        self.open.append(tag)
        if tag == "meta":
            self.open.pop()

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data + "\n"


def report(db, arguments=""):
    return Page(db.value(f"SELECT hybrid_sched.report({arguments})"))


def test_an_empty_report(db):
    for period in ("", "'-infinity', 'infinity'", "now(), now()"):
        page = report(db, period)
        assert page.tags["svg"] == 0 and page.text.count("Nothing was measured.") == 7


def test_a_full_report(new_cluster):
    with Session(new_cluster()) as db:
        for operator in ("selection", "aggregate", "sort", "join"):
            plant(db, 30, operator=f"'{operator}'", rows="i ^ 4", estimated_postgres_ms=600)
        plant(db, 5, gave_up="'memory limit'", actual_ms=2000)
        page = report(db)
        assert page.tags["svg"] == 5 and page.tags["polyline"] >= 10
        saved = page.text.split(" s\ntime saved")[0].split()[-1]
        assert float(saved) == pytest.approx(120 * 0.5 - 10, rel=0.02)
        assert "gives up: memory limit" in page.text and "cpu from " in page.text


def test_time_saved_counts_stocks_estimate_once_for_each_run(db):
    create_table(db)
    db.check("SELECT a.kind, count(*) FROM t a JOIN t b USING (id) GROUP BY 1 ORDER BY 2", "cpu")
    db.force("stock")
    [(stages, estimates)] = db.execute(
        "SELECT count(*), count(estimated_postgres_ms) FROM hybrid_sched.recent"
    )
    assert stages > 1 and estimates == 1
    assert report(db).tags["svg"] >= 3


def test_users_text_stays_text(new_cluster):
    cluster = new_cluster({"shared_preload_libraries": "hybrid_sched,pg_stat_statements"})
    name = "<script>alert('&')<script>"
    cluster.create_database(name)
    with Session(cluster, name) as db:
        db.execute("CREATE EXTENSION pg_stat_statements")
        db.execute(f'CREATE TABLE "{name}" AS SELECT generate_series(1, 9000) AS "<img>"')
        warm(db, f'SELECT sum("<img>") FROM "{name}"')
        plant(db, 5, gave_up="'<img>'", algorithm="'\"><img>'")
        plant(db, 5, algorithm="'\"><img>'", operator="'<img>'", estimated_ms=1)
        page = report(db)
        assert page.tags["script"] == page.tags["img"] == 0
        assert f"hybrid_sched in {name}" in page.text and f'public."{name}"' in page.text
        assert f'SELECT sum("<img>") FROM "{name}"' in page.text


def test_only_pg_monitor_may_look(db):
    create_table(db)
    warm(db)
    db.execute("BEGIN; CREATE ROLE watcher IN ROLE pg_monitor; CREATE ROLE stranger")

    def is_allowed(role, source):
        try:
            with db.connection.transaction():
                db.execute(f"SET LOCAL ROLE {role}")
                db.execute(f"SELECT * FROM hybrid_sched.{source}")
        except psycopg.errors.InsufficientPrivilege:
            return False
        return True

    period = "'yesterday', 'tomorrow'"
    for source in (
        *("history", "history_files()", f"runs({period})", "diagnose()", "report()"),
        *(f"compare({period}, {period})", f"report_queries({period})", "visible_pages(1259)"),
    ):
        assert is_allowed("watcher", source) and not is_allowed("stranger", source), source
    assert not is_allowed("watcher", "history_import('{}')")
    db.execute("ROLLBACK")


def test_the_collector(db):
    collector = yaml.safe_load((CHECKOUT / "packaging/hybrid_sched.collector.yml").read_text())
    queries = {query["query_name"]: query["query"] for query in collector["queries"]}

    def scrape():
        db.execute("SET ROLE pg_monitor")
        samples = {}
        cursor = db.connection.cursor(row_factory=psycopg.rows.dict_row)
        for metric in collector["metrics"]:
            rows = cursor.execute(queries[metric["query_ref"]]).fetchall()
            assert rows and (len(metric["values"]) == 1 or metric["value_label"])
            for row in rows:
                labels = [row[label] for label in metric.get("key_labels", [])]
                for value in metric["values"]:
                    key = (metric["metric_name"], *labels, value)
                    assert key not in samples
                    samples[key] = float(row[value])
        db.execute("RESET ROLE")
        return samples

    create_table(db)
    warm(db)
    db.force("auto")
    wait_until(lambda: db.execute(QUERY) and db.execute(queries["quality"]))
    before = scrape()
    db.check(QUERY, "cpu")
    db.force("stock")
    after = scrape()
    runs = ("hybrid_sched_runs_total", "cpu", "runs")
    assert after[runs] > before[runs] and after["hybrid_sched_cache_bytes", "host"] > 0


def test_wait_events(new_cluster):
    cluster = new_cluster()
    with Session(cluster) as db, Session(cluster) as watcher:
        named = db.connection.info.server_version >= 170000

        def waits(who, event):
            return watcher.value(
                f"""SELECT count(*) FROM pg_stat_activity WHERE {who}
                AND wait_event_type = 'Extension' AND wait_event = %s""",
                [event if named else "Extension"],
            )

        wait_until(lambda: waits("backend_type = 'hybrid_sched launcher'", "HybridSchedLauncher"))
        create_table(db)
        db.wait_for_gpu()
        service = watcher.value("SELECT pid FROM hybrid_sched.devices")
        query = threading.Thread(target=db.execute, args=[QUERY])
        os.kill(service, signal.SIGSTOP)
        try:
            query.start()
            wait_until(lambda: waits("backend_type = 'client backend'", "HybridSchedGpu"), 10)
        finally:
            os.kill(service, signal.SIGCONT)
            query.join()

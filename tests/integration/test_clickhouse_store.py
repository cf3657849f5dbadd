"""What is particular to the ClickHouse store: its schema, retention and flags."""

import contextlib
import json
import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.error import HTTPError

import pytest

from support.collector import Collector, jvmpulse
from support.paths import ROOT
from support.random_graphs import assert_equal_trees, random_profiles, random_query, save
from support.records import encode_stacks, record
from support.waiting import wait_until
from support.wire import lines, post

FIXTURE = Path(__file__).parent / "fixtures/clickhouse-v1.sql"
DOCUMENTED_SQL = (ROOT / "docs/clickhouse.md").read_text().split("```sql")[1].split("```")[0]
DAY_MILLIS = 86_400_000
DATED_TABLES = ("dictionary_parts", "minutes", "slots", "rollups", "contents")
SAMPLE_COLUMNS = ("label_sets", "weights", "counts")
STACKS = {("main", "work"): 30, ("main", "rest"): 12}


@pytest.fixture
def database():
    return f"test_{uuid.uuid4().hex}"


@pytest.fixture
def collector(clickhouse, database, tmp_path):
    with Collector(tmp_path, "--store", clickhouse.store(database), "--retain", "off") as running:
        yield running


def profile(process, seq, stacks=STACKS, kind="cpu", **fields):
    encoded = encode_stacks((stack, weight, {"thread": "t"}) for stack, weight in stacks.items())
    return record(process, seq, "Profile", kind=kind, **encoded, **fields)


def times(count):
    return {stack: weight * count for stack, weight in STACKS.items()}


@pytest.mark.all_only
def test_version_1_still_opens(clickhouse, database, tmp_path):
    clickhouse.query(f"CREATE DATABASE {database}")
    for statement in FIXTURE.read_text().splitlines():
        clickhouse.query(statement, database)
    with Collector(tmp_path, "--store", clickhouse.store(database), "--retain", "off") as collector:
        assert [each["pid"] for each in collector.processes()] == [7]
        assert [each["type"] for each in collector.records()] == ["ProcessInfo", "Profile"]
        reply = post(collector, lines([profile("old", 1), profile("old", 2)])).json
        assert (reply["stored"], reply["duplicates"]) == (1, 1)
        assert collector.profile("cpu").stacks == times(2)
        assert '"value":84' in collector.get("/v1/profile", format="tree", **{"min-width": 1})
    assert clickhouse.query(DOCUMENTED_SQL, database) == "old\t8.4e-8\n"
    assert "dictionary" not in clickhouse.query("SHOW TABLES", database).split()


@pytest.mark.all_only
@pytest.mark.parametrize(
    ("comment", "complaint"), [("jvmpulse store 3", "newer jvmpulse"), ("", "another program's")]
)
def test_other_tables_are_refused_and_left_alone(clickhouse, database, comment, complaint):
    clickhouse.query(f"CREATE DATABASE {database}")
    clickhouse.query(
        f"CREATE TABLE records (x UInt8) ENGINE = Memory COMMENT '{comment}'", database
    )
    flags = ["--listen", "127.0.0.1:0", "--store", clickhouse.store(database)]
    result = jvmpulse("serve", *flags, check=False)
    assert result.returncode == 1 and complaint in result.stderr
    assert clickhouse.query("SHOW TABLES", database) == "records\n"


@pytest.mark.all_only
@pytest.mark.parametrize("table", ["dictionary_parts", "processes", "records"])
def test_a_retry_completes_a_batch_that_failed_between_inserts(
    clickhouse, database, collector, table
):
    clickhouse.query(f"ALTER TABLE {table} ADD CONSTRAINT refuse CHECK 0", database)
    assert post(collector, lines([profile("p", 0)])).status == 503
    assert collector.records() == []
    clickhouse.query(f"ALTER TABLE {table} DROP CONSTRAINT refuse", database)
    assert post(collector, lines([profile("p", 0)])).json["stored"] == 1
    assert collector.profile("cpu").stacks == STACKS
    assert len(collector.processes()) == 1


@pytest.mark.all_only
def test_repeated_rows_change_no_answer(clickhouse, database, collector):
    clickhouse.query(f"SYSTEM STOP MERGES {database}.records")
    collector.post([profile("p", 0), profile("p", 1)])
    for table in ("records", "dictionary_parts", "processes"):
        clickhouse.query(f"INSERT INTO {table} SELECT * FROM {table}", database)
    assert clickhouse.query("SELECT count() FROM records", database) == "4\n"
    assert len(collector.records()) == 2
    assert collector.profile("cpu").stacks == times(2)


@pytest.mark.all_only
@pytest.mark.parametrize("shift", ["- 1", "+ 1"], ids=["earlier", "later"])
def test_a_copy_without_an_outline_changes_no_answer(clickhouse, database, collector, shift):
    clickhouse.query(f"SYSTEM STOP MERGES {database}.records")
    collector.post([profile("p", 0), profile("p", 1)])
    timeline = collector.get("/v1/timeline", kind="cpu")
    emptied = ", ".join(f"[] AS {name}" for name in SAMPLE_COLUMNS)
    unpacked = f"0 AS dictionary, '{json.dumps(profile('p', 0))}' AS body, '' AS outline"
    changes = f"arrival {shift} AS arrival, writer + 1 AS writer, {unpacked}, {emptied}"
    copying = f"INSERT INTO records SELECT * REPLACE ({changes}) FROM records WHERE seq = 0"
    clickhouse.query(copying, database)
    assert collector.profile("cpu").stacks == times(2)
    assert collector.get("/v1/timeline", kind="cpu") == timeline


@contextlib.contextmanager
def behind_a_relay(clickhouse, tmp_path, before_statement):
    """A collector whose every request to ClickHouse is first shown to `before_statement`."""
    with (
        clickhouse.relayed_store(
            lambda request, body: before_statement(request.path.encode() + body)
        ) as store,
        Collector(tmp_path, "--store", store) as collector,
    ):
        yield collector


@pytest.mark.all_only
def test_a_connection_lost_during_a_query_fails_it(clickhouse, tmp_path):
    def hang_up(statement):
        if b"FROM records PREWHERE" in statement:
            raise ConnectionError

    with behind_a_relay(clickhouse, tmp_path, hang_up) as collector:
        collector.post([profile("p", 0)])
        with pytest.raises(HTTPError, match="503"):
            collector.profile("cpu")


@pytest.mark.all_only
def test_a_very_long_process_id_leaves_its_graph_whole(collector, tmp_path):
    records = [profile("p" * 150_000, 0, service="one")]
    collector.post(records)
    assert_equal_trees(collector, save(tmp_path, records), [("min-width", "1")])


@pytest.mark.all_only
def test_a_filter_may_choose_more_processes_than_fit_in_a_default_statement(collector):
    records = [profile(f"p{i}", 0, kind="live", host="ab"[i % 8 == 0]) for i in range(16_000)]
    for start in range(0, len(records), 4000):
        collector.post(records[start : start + 4000])
    assert collector.profile("live", host="a", thread="t").stacks == times(14_000)
    assert len(collector.profile("live", by="process", host="a").stacks) == 2 * 14_000
    assert len(collector.records(host="a")) == 14_000


@pytest.mark.all_only
def test_batches_that_arrive_together_share_an_insert(clickhouse, database, collector):
    clickhouse.query(f"SYSTEM STOP MERGES {database}.records")
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(lambda seq: collector.post([profile("p", seq)]), range(96)))
    assert collector.profile("cpu").stacks == times(96)
    assert int(clickhouse.query("SELECT uniqExact(_part) FROM records", database)) < 48


@pytest.mark.all_only
def test_retention_hides_at_once_and_drops_whole_days(clickhouse, database, collector, tmp_path):
    now = int(time.time() * 1000)
    ages = {"gone": 3 * DAY_MILLIS, "hidden": 1_200_000, "kept": 0}
    collector.post([record("kept", 0, "ProcessInfo", pid=7, epochMillis=now - ages["gone"])])
    collector.post([profile(name, 1, epochMillis=now - age) for name, age in ages.items()])
    old_day = f"day < {now // DAY_MILLIS - 1}"
    built = f"SELECT count() FROM slots WHERE {old_day}"
    wait_until(lambda: clickhouse.query(built, database) != "0\n", "an old rollup")
    with Collector(
        tmp_path / "b", "--store", clickhouse.store(database), "--retain", "10m"
    ) as brief:
        assert [(each["service"], each["pid"]) for each in brief.processes()] == [("kept", 7)]
        assert brief.profile("cpu").stacks == STACKS
        for table, old in (
            ("records", "process = 'gone'"),
            ("processes", "process = 'gone'"),
            *((table, old_day) for table in DATED_TABLES),
        ):
            count = f"SELECT count() FROM {table} WHERE {old}"
            wait_until(
                lambda sql=count: clickhouse.query(sql, database) == "0\n", f"less in {table}"
            )
        assert [each["pid"] for each in brief.processes()] == [7]


@pytest.mark.all_only
def test_random_queries_equal_those_on_a_file(clickhouse, database, collector, tmp_path):
    records = random_profiles(24)
    collector.post(records[:60])
    with Collector(
        tmp_path / "b", "--store", clickhouse.store(database), "--retain", "off"
    ) as other:
        other.post(records[40:])
    recording, rng = save(tmp_path, records), random.Random(2)
    trimmed = [assert_equal_trees(collector, recording, random_query(rng)) for _ in range(25)]
    assert sum(trimmed) > 12


@pytest.mark.all_only
def test_sums_past_the_largest_number_stop_there(collector, tmp_path):
    stacks = {("a", "b", "c"): 1 << 62, ("a", "d"): 1 << 60}
    records = [profile("p", seq, stacks) for seq in range(6)]
    collector.post(records)
    assert_equal_trees(collector, save(tmp_path, records), [("min-width", "1")])


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--max-size 1g", "use --retain"),
        ("--data folder", "only --kafka"),
        ("--token-file agents", "needs --read-token-file"),
    ],
)
def test_flags_that_do_not_apply_are_refused(flags, complaint):
    result = jvmpulse("serve", *flags.split(), "--store", "clickhouse://", check=False)
    assert result.returncode == 2 and complaint in result.stderr

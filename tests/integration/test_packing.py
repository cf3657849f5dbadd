"""The SQLite store packs profiles. Files, which hold them as they came, must agree."""

import contextlib
import json
import random
import resource
import sqlite3
from pathlib import Path

import pytest

from support.collector import Collector, jvmpulse
from support.random_graphs import assert_equal_trees, random_profiles, random_query, save
from support.records import NASTY, START, encode_stacks, record
from support.waiting import wait_until
from support.wire import lines, now_millis, post

MIB = 1 << 20
FIXTURES = Path(__file__).parent / "fixtures"


def run_sql(collector, sql):
    with contextlib.closing(sqlite3.connect(collector.data / "jvmpulse.db")) as database, database:
        return database.execute(sql).fetchall()


def graph(collector):
    query = {"format": "tree", "kind": "wall", "value": "samples", "min-width": 2}
    return json.loads(collector.get("/v1/profile", **query))


@pytest.mark.all_only
def test_random_queries_equal_those_on_a_file(tmp_path):
    records = random_profiles(24)
    with Collector(tmp_path) as collector:
        collector.post(records[:30])
        collector.kill()
    with Collector(tmp_path) as collector:
        collector.post(records)
        recording, rng = save(tmp_path, records), random.Random(2)
        trimmed = [assert_equal_trees(collector, recording, random_query(rng)) for _ in range(40)]
    assert sum(trimmed) > 20


def test_sums_past_the_largest_number_stop_there(fresh_collector, tmp_path):
    stacks = encode_stacks([(["a", "b", "c"], 1 << 62, {}), (["a", "d"], 1 << 60, {})])
    records = [record("p", seq, "Profile", kind="cpu", **stacks) for seq in range(6)]
    fresh_collector.post(records)
    assert_equal_trees(fresh_collector, save(tmp_path, records), [("min-width", "1")])


def test_a_failed_write_leaves_no_trace_in_later_records(fresh_collector, tmp_path):
    records = random_profiles(24)
    fresh_collector.post(records[:4])
    pid = fresh_collector.process.pid
    usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (MIB // 16, usual[1]))
    assert post(fresh_collector, lines(records)).status == 503
    resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
    fresh_collector.post(records)
    query = [("kind", "wall"), ("min-width", "1")]
    assert assert_equal_trees(fresh_collector, save(tmp_path, records), query)


def test_records_come_back_as_they_were_posted(tmp_path):
    usual = encode_stacks(
        [(["a", "b", NASTY], 5, {"thread": "é"}), (["a", ""], 0, {}), ([], 1, {})]
    )
    two_nodes = usual | {"nodes": "1 0 7 1 1 4294967295", "samples": "2 1 3 9 1 0 0 0 2 1 3 9"}
    shapes = [
        usual,
        usual | {"period": -3, "later": {"nodes": [1.5, None]}},
        two_nodes | {"frames": ["a", "a"], "frameTypes": "jn"},
        two_nodes | {"frames": ["twice", "twice"], "frameTypes": "jj"},
        two_nodes | {"frames": ["a", "b", "unused"], "frameTypes": "jjj"},
        two_nodes | {"frames": ["b", "a"], "frameTypes": "jj", "nodes": "1 1 0 1 0 0"},
        {"encoding": 2, "nodes": [[1]]},
        encode_stacks([]),
        encode_stacks([(["twice", "twice"], 1, {})]),
    ]
    records = [record("p", seq, "Profile", kind="cpu", **each) for seq, each in enumerate(shapes)]
    with Collector(tmp_path) as collector:
        collector.post(records)
        assert [list(each.items()) for each in collector.records()] == [
            list(each.items()) for each in records
        ]
        lines_kept = run_sql(collector, "SELECT seq FROM records WHERE dictionary = 0 ORDER BY seq")
        assert lines_kept == [(3,), (4,), (5,), (6,)]


def test_a_damaged_dictionary_fails_only_the_queries_that_need_stacks(fresh_collector):
    fresh_collector.post(random_profiles(2))
    timeline = fresh_collector.get("/v1/timeline", kind="wall")
    run_sql(fresh_collector, "DELETE FROM dictionary_parts WHERE number = 0")
    assert fresh_collector.get("/v1/timeline", kind="wall") == timeline
    failed = jvmpulse("profile", fresh_collector.url, "--kind=wall", check=False)
    assert failed.returncode == 1
    assert "a stored record is damaged" in failed.stderr


def test_a_dictionary_goes_with_its_last_record_and_the_next_starts_anew(fresh_collector):
    stacks = encode_stacks([(["a", "b"], 1, {})])
    records = [record("p", seq, "Profile", kind="cpu", **stacks) for seq in range(3)]
    fresh_collector.post(records[:2])
    run_sql(fresh_collector, "DELETE FROM records WHERE seq = 0")
    assert fresh_collector.records() == records[1:2]
    run_sql(fresh_collector, "DELETE FROM records")
    for table in "dictionaries", "dictionary_parts":
        assert run_sql(fresh_collector, f"SELECT * FROM {table}") == []
    fresh_collector.post(records[2:])
    assert fresh_collector.records() == records[2:]


def test_max_size_holds_when_every_frame_is_new(tmp_path):
    rng = random.Random(3)
    # In a minute that has not ended, so that no rollup takes room or keeps what is removed.
    later = now_millis() + 3_600_000 - START
    with Collector(tmp_path, "--max-size", "2m") as collector:
        for seq in range(120):
            stacks = encode_stacks([(["main", rng.randbytes(500).hex()], 1, {}) for _ in range(20)])
            collector.post([record("p", seq, "Profile", later + seq, kind="wall", **stacks)])
            assert sum(file.stat().st_size for file in collector.data.iterdir()) <= 2 * MIB
    with Collector(tmp_path) as collector:
        kept = len(collector.records())
        assert 25 < kept < 120
        assert graph(collector)["total"] == 20 * kept


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_store_gives_its_graph_and_takes_more(tmp_path, version):
    (tmp_path / "data").mkdir()
    with contextlib.closing(sqlite3.connect(tmp_path / "data/jvmpulse.db")) as database:
        database.executescript((FIXTURES / f"store-v{version}.sql").read_text())
    posted = (FIXTURES / f"store-v{version}.jsonl").read_text().splitlines()
    records = [json.loads(line) for line in posted]
    with Collector(tmp_path, "--retain", "off") as collector:
        assert collector.records() == records
        records += [each | {"seq": each["seq"] + 100} for each in records]
        collector.post(records)
        assert_equal_trees(collector, save(tmp_path, records), [("min-width", "20")])
        old_tables = "SELECT name FROM sqlite_master WHERE name IN ('sketches', 'outlines')"
        wait_until(lambda: run_sql(collector, old_tables) == [], "version 2's tables to go")

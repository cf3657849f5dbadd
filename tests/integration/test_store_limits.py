"""What the SQLite store gives up under its limits, and what other readers of its file do to it."""

import contextlib
import itertools
import json
import random
import re
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.collector import Collector, recorded_profile
from support.waiting import wait_until
from support.wire import bulky, lines, now_millis, post, small_profile

MIB = 1 << 20
MINUTE = 60_000
DAY = 1440 * MINUTE
START = (now_millis() // DAY - 12) * DAY
FIXTURES = Path(__file__).parent / "fixtures"
DOCS = Path(__file__).parents[2] / "docs/collector.md"


def window(seq, start, process="p1", frames=("a", "b", "c"), **fields):
    """A CPU profile that weighs 100."""
    times = {"startMillis": start, "epochMillis": start + 10_000}
    return small_profile(seq, "cpu", list(frames)) | times | {"processUuid": process} | fields


def heavy_window(seq, start, process="p1", **fields):
    """It takes about 32 KiB as a raw record, and next to nothing in a rollup."""
    return window(seq, start, process, noise=bulky(seq)["noise"], **fields)


def wide_window(seq, start, process):
    """Its frames' names take about 24 KiB, in a rollup too."""
    names = random.Random(seq)
    return window(seq, start, process, [names.randbytes(8000).hex() for _ in range(3)])


def disk_bytes(collector):
    return sum(file.stat().st_size for file in collector.data.iterdir())


def reach(collector):
    return {row["name"]: row["fromMillis"] for row in json.loads(collector.get("/v1/resolutions"))}


def metrics(collector):
    rows = [line.split() for line in collector.get("/metrics").splitlines() if line[0] != "#"]
    return {name: int(value) for name, value in rows}


def wait_for_rollups(collector):
    wait_until(lambda: metrics(collector)["jvmpulse_rollup_backlog_slots"] == 0, "the rollups")


def total(collector, **where):
    return collector.profile("cpu", **where).total


def uuids(collector):
    return sorted(process["processUuid"] for process in collector.processes())


def count_rows(collector, table):
    with contextlib.closing(sqlite3.connect(collector.data / "jvmpulse.db")) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def tables_in_use(collector):
    with contextlib.closing(sqlite3.connect(collector.data / "jvmpulse.db")) as database:
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    return [name for (name,) in names if name != "sqlite_sequence" and count_rows(collector, name)]


def edit_store(collector, script):
    with contextlib.closing(sqlite3.connect(collector.data / "jvmpulse.db")) as database:
        database.executescript(script)


def test_raw_records_go_before_their_rollups_and_retain_removes_both(tmp_path):
    early = [
        window(0, START, "driver", service="spark", identityPending=True),
        window(1, START + 10_000, "driver", service="etl", appId="app-1"),
        window(0, START, "executor", service="etl", appId="app-2"),
    ]
    # Each pair arrives with its later seq in the earlier minute, so ranges join from both sides.
    steady = [heavy_window(seq ^ 1, START + seq * MINUTE) for seq in range(100)]
    with Collector(tmp_path, "--max-size", "2m") as collector:
        collector.post(early)
        for first in range(0, 100, 10):
            collector.post(steady[first : first + 10])
            assert disk_bytes(collector) <= 2 * MIB

    with Collector(tmp_path) as collector:
        wait_for_rollups(collector)
        kept = collector.records()
        gone = 100 - len(kept)
        assert 20 < len(kept) < 50
        assert kept == steady[gone:]
        expected = dict.fromkeys(["1m", "10m", "1h", "6h", "1d"], START)
        assert reach(collector) == expected | {"raw": START + gone * MINUTE}
        oldest = 'jvmpulse_store_oldest_timestamp_seconds{resolution="raw"}'
        assert metrics(collector)[oldest] == START // 1000 + gone * 60
        assert uuids(collector) == ["driver", "executor", "p1"]

        again = post(collector, lines(early + steady)).json
        assert (again["stored"], again["duplicates"]) == (0, 103)
        assert post(collector, lines([window(100, START)])).json["stored"] == 1
        assert total(collector) == 10_400
        assert total(collector, service="etl") == 300
        assert total(collector, service="spark") == 0
        assert total(collector, appId="app-1") == 200
        assert total(collector, process="executor") == 100
        assert reach(collector)["raw"] == START + gone * MINUTE
    assert count_rows(collector, "sealed_seqs") == 3 + gone % 2

    with Collector(tmp_path, "--retain", "1d") as collector:
        wait_until(lambda: uuids(collector) == [], "the processes to go")
        assert set(reach(collector).values()) == {None}
    assert tables_in_use(collector) == []


def test_contents_that_no_rollup_names_go_in_time_or_with_their_slot(tmp_path):
    def rebuild(seq):
        collector.post([window(seq, start, jvmClassPath="/lib/a.jar:" * 50)])
        wait_until(lambda: count_rows(collector, f"slots WHERE changes = {seq + 1}"), "a build")

    start = now_millis() - 5 * MINUTE
    with Collector(tmp_path) as collector:
        rebuild(0)
        rebuild(1)
    assert count_rows(collector, "contents WHERE level = 0") == 2
    # One is as a kill in mid-build leaves it. Then six minutes pass.
    edit_store(
        collector,
        f"INSERT INTO contents VALUES (1000, 0, {start // MINUTE * MINUTE}, 1, 0, x'');"
        f"INSERT INTO loose_contents VALUES (1000, {now_millis() + 30 * MINUTE});"
        f"UPDATE loose_contents SET due_millis = due_millis - {6 * MINUTE}",
    )
    with Collector(tmp_path) as collector:
        wait_until(lambda: count_rows(collector, "loose_contents") == 1, "the replaced one to go")
        assert count_rows(collector, "contents WHERE level = 0") == 2
        assert total(collector) == 200
        # A host whose clock is a year ahead.
        collector.post([window(0, start + 365 * DAY, "ahead")])
    with Collector(tmp_path, "--retain", "1s") as collector:
        wait_until(lambda: tables_in_use(collector) == ["minutes"], "all else to go")
        wait_until(lambda: count_rows(collector, "minutes") == 1, "the future minute to go")


@pytest.mark.all_only
def test_rollups_that_cannot_be_sealed_yet_do_not_crowd_out_new_records(tmp_path):
    """The day has not ended, and each minute brings new processes."""
    first = now_millis() - 40 * MINUTE
    with Collector(tmp_path, "--max-size", "2m") as collector:
        for minute in range(36):
            names = [f"{minute:02}-{i}" for i in range(2)]
            start = first + minute * MINUTE
            collector.post([wide_window(2 * minute + i, start, names[i]) for i in range(2)])
            latest = heavy_window(minute, now_millis() + MINUTE, kind="other")
            collector.post([latest])
            assert collector.records()[-1] == latest
        assert "00-0" not in uuids(collector)


def test_a_minute_that_has_not_ended_gives_up_no_more_than_its_share(tmp_path):
    """Raw is furthest over its share at first, but the rollups alone exceed the new limit."""
    old = [wide_window(day, START + day * DAY, "old") for day in range(10)]
    new = [heavy_window(seq, now_millis() // MINUTE * MINUTE + DAY) for seq in range(100)]
    with Collector(tmp_path) as collector:
        collector.post(old)
        collector.post(new)
        wait_for_rollups(collector)
    with Collector(tmp_path, "--max-size", "1m") as collector:
        wait_until(lambda: disk_bytes(collector) <= MIB, "the store to shrink")
        assert collector.records()[-1:] == new[-1:]


@pytest.mark.all_only
def test_a_full_store_makes_room_as_fast_as_it_gains_rollups(tmp_path):
    names = random.Random(1)
    frames = [[names.randbytes(500).hex() for _ in range(3)] for _ in range(500)]
    with Collector(tmp_path) as collector:
        collector.post([window(i, START + i * MINUTE, frames=f) for i, f in enumerate(frames)])
    edit_store(collector, "DELETE FROM rollups; DELETE FROM contents; DELETE FROM slots; VACUUM")
    sizes = []

    def is_built():
        sizes.append((collector.data / "jvmpulse.db").stat().st_size)
        return metrics(collector)["jvmpulse_rollup_backlog_slots"] == 0

    with Collector(tmp_path, "--max-size", "1536k") as collector:
        wait_until(is_built, "the rollups")
        assert total(collector) == 50_000
    # All the rollups at once would take three times the limit.
    assert max(sizes) < 2.5 * MIB


@pytest.mark.all_only
def test_older_days_get_coarser_and_the_oldest_goes_last(tmp_path):
    days = [
        [wide_window(4 * day + i, START + day * DAY + i * 15 * MINUTE, f"d{day}") for i in range(4)]
        for day in range(11)
    ]
    with Collector(tmp_path, "--max-size", "2m") as collector:
        for records in days[:5]:
            collector.post(records)
        wait_for_rollups(collector)
        wait_until(lambda: (reach(collector)["6h"] or START) > START, "the first day to be sealed")
        assert reach(collector)["1d"] == START
        wait_until(lambda: total(collector) == 2000, "a query that no seal overtakes")

        for records in days[5:]:
            collector.post(records)
        wait_for_rollups(collector)
        wait_until(lambda: reach(collector)["1d"] > START, "the oldest day to go")
        wait_until(lambda: disk_bytes(collector) <= 2 * MIB, "the size limit to hold")
    with Collector(tmp_path) as collector:
        first = (reach(collector)["1d"] - START) // DAY
        assert 0 < first < 8
        assert uuids(collector) == sorted(f"d{day}" for day in range(first, 11))
        assert total(collector) == 400 * (11 - first)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_store_of_each_version_gains_its_rollups_and_can_be_sealed(tmp_path, version):
    (tmp_path / "data").mkdir()
    with contextlib.closing(sqlite3.connect(tmp_path / "data/jvmpulse.db")) as database:
        database.executescript((FIXTURES / f"store-v{version}.sql").read_text())
    posted = (FIXTURES / f"store-v{version}.jsonl").read_bytes()
    records = [json.loads(line) for line in posted.splitlines()]
    first = min(record.get("startMillis", record["epochMillis"]) for record in records)
    expected = recorded_profile(FIXTURES / f"store-v{version}.jsonl", "--kind", "cpu")
    with Collector(tmp_path, "--retain", "off", "--max-size", "1m") as collector:
        wait_for_rollups(collector)
        assert reach(collector)["1d"] == first // MINUTE * MINUTE
        assert collector.profile("cpu", service="shop") == expected

        collector.post([bulky(seq, processUuid="other") for seq in range(30)])
        assert collector.records("Profile") == []
        assert collector.profile("cpu", service="shop") == expected
        calls = sum(record["count"] for record in records if record["type"] == "MethodLatency")
        assert sum(row["count"] for row in collector.methods()) == calls
        assert post(collector, posted).json["stored"] == 0


@pytest.mark.all_only
def test_kills_while_it_seals_lose_nothing_and_count_nothing_twice(tmp_path):
    chance = random.Random(1)
    records = []
    for _ in range(12):
        seqs = range(len(records), len(records) + 20)
        records += [heavy_window(seq, START + seq * MINUTE // 2) for seq in seqs]
        with Collector(tmp_path, "--max-size", "2m") as collector:
            killer = threading.Timer(chance.uniform(0, 0.15), collector.kill)
            killer.start()
            with contextlib.suppress(OSError):
                post(collector, lines(records[-20:]))
            killer.join()
        with Collector(tmp_path, "--max-size", "2m") as collector:
            assert post(collector, lines(records)).json["stored"] in (0, 20)
    with Collector(tmp_path) as collector:
        assert len(collector.records()) < 50
        assert total(collector) == 100 * len(records)


def test_a_long_reader_holds_up_no_batch(tmp_path):
    with Collector(tmp_path, "--max-size", "1m") as collector, ThreadPoolExecutor(1) as sender:
        collector.post([bulky(seq) for seq in range(15)])
        with contextlib.closing(sqlite3.connect(collector.data / "jvmpulse.db")) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM records")
            # Were each to wait for the reader until SQLite gives up, they would take minutes.
            posts = [sender.submit(collector.post, [bulky(seq)]) for seq in range(15, 65)]
            wait_until(posts[-1].done, "the batches to be stored")
            assert disk_bytes(collector) > MIB
        wait_until(lambda: disk_bytes(collector) <= MIB, "the log to be emptied")
        kept = [record["seq"] for record in collector.records()]
        assert len(kept) > 8
        assert kept[-8:] == list(range(57, 65))


def test_the_documented_backup_ends_under_ingest_and_the_copy_keeps_to_its_limits(tmp_path):
    [command] = re.findall(r"^sqlite3 .*$", DOCS.read_text(), re.M)
    done = threading.Event()

    def keep_posting():
        for seq in itertools.takewhile(lambda _: not done.is_set(), itertools.count(90)):
            collector.post([window(seq, START + DAY)])

    with Collector(tmp_path) as collector, ThreadPoolExecutor(1) as sender:
        (tmp_path / "jvmpulse-data").symlink_to(collector.data)
        collector.post([heavy_window(seq, START + seq * MINUTE // 10) for seq in range(90)])
        posting = sender.submit(keep_posting)
        try:
            wait_until(lambda: total(collector) > 9000, "more batches to arrive")
            subprocess.run(["sh", "-c", command], cwd=tmp_path, check=True, timeout=60)
        finally:
            done.set()
        posting.result()

    copy = tmp_path / "copy"
    (copy / "data").mkdir(parents=True)
    (tmp_path / "backup.db").rename(copy / "data/jvmpulse.db")
    with Collector(copy) as restored:
        seqs = sorted(record["seq"] for record in restored.records())
        assert len(seqs) > 90
        assert seqs == list(range(len(seqs)))
    with Collector(copy, "--max-size", "2m") as restored:
        wait_until(lambda: disk_bytes(restored) <= 2 * MIB, "the copy to shrink")
    with Collector(copy) as restored:
        assert total(restored) == 100 * len(seqs)

"""Rollups count each record once, however it arrives and whatever is removed."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import rollups
from support.collector import Collector, jvmpulse
from support.rollups import DAY, END, FIRST, GAP, Recording, ask, backlog, reach, settle
from support.waiting import wait_until
from support.wire import lines, now_millis, post

# A slot that has changed is built again only after many quiet seconds.
pytestmark = pytest.mark.all_only

MIB = 1 << 20
WHOLE = [("from", FIRST), ("to", END)]
RAGGED = [("from", FIRST + 10_001), ("to", END - DAY // 3)]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return Recording(rollups.random_fleet(2), tmp_path_factory.mktemp("file") / "fleet.jsonl")


@pytest.fixture(params=["sqlite", "clickhouse"])
def flags(request):
    is_sqlite = request.param == "sqlite"
    return [] if is_sqlite else ["--store", request.getfixturevalue("clickhouse").store()]


def check_rollups(collector, recording):
    settle(collector)
    recording.check_totals(collector, RAGGED, "auto")
    assert recording.check_graph(collector, "profile", [("format", "tree"), *WHOLE]) > 0


def chunks(records, size=200):
    return [records[i : i + size] for i in range(0, len(records), size)]


def test_late_repeated_and_imported_records_count_once(tmp_path, flags, recording):
    """Two of the processes say who they are only after their first windows have been rolled up."""
    rng = random.Random(3)
    early, late, imported = [], [], []
    for each in recording.records:
        is_unknown = each["processUuid"] in rollups.PENDING
        if "identityPending" in each:
            early.append(each)
        else:
            rng.choice([late if is_unknown else early, late, imported]).append(each)
    with Collector(tmp_path, *flags) as collector:
        collector.post(early)
        settle(collector)
        collector.post(late + early[::2])
        so_far = sorted(early + late, key=lambda each: each["startMillis"])
        Recording(so_far, tmp_path / "so-far.jsonl").check_totals(collector, WHOLE, "auto")
        done = jvmpulse("import", recording.file, "--to", collector.url)
        assert done.stdout == f"{len(imported)} stored, {len(so_far)} duplicate, 0 expired\n"
        check_rollups(collector, recording)


def test_kills_during_compaction_lose_and_double_nothing(tmp_path, flags, recording):
    """Each collector gets a part of every slot, and is killed once it has built some of them."""
    for part in range(2):
        with Collector(tmp_path, *flags) as collector:
            collector.post(recording.records[part::2])
            before = backlog(collector)
            while 0 < before <= backlog(collector):
                time.sleep(0.01)
            collector.kill()
    with Collector(tmp_path, *flags) as collector:
        recording.check_totals(collector, WHOLE, "auto")
        check_rollups(collector, recording)


def test_two_collectors_on_one_clickhouse_count_each_record_once(tmp_path, clickhouse, recording):
    flags = ["--store", clickhouse.store()]
    with Collector(tmp_path / "1", *flags) as one, Collector(tmp_path / "2", *flags) as two:
        for half in (recording.records[::2], recording.records):
            with ThreadPoolExecutor() as pool:
                for batch in chunks(half, 1000):
                    list(pool.map(Collector.post, (one, two), [batch] * 2))
            settle(one)
        check_rollups(two, recording)


def test_retain_removes_rollups_with_their_records(tmp_path, flags, recording):
    with Collector(tmp_path, *flags) as collector:
        collector.post(recording.records)
        settle(collector)
    young = [each for each in recording.records if each["startMillis"] > GAP]
    with Collector(tmp_path, *flags, "--retain", f"{(now_millis() - GAP) // 1000}s") as collector:
        wait_until(lambda: len(collector.records()) == len(young), "the old records to go")
        kept = Recording(young, tmp_path / "young.jsonl")
        kept.check_totals(collector, WHOLE, "auto")
        check_rollups(collector, kept)
    with Collector(tmp_path, *flags, "--retain", "1h") as collector:
        wait_until(lambda: set(reach(collector).values()) == {None}, "every resolution to go")
        assert json.loads(ask(collector, "profile", [("format", "tree"), *WHOLE]))["total"] == 0
        assert json.loads(ask(collector, "methods", WHOLE)) == []


def test_max_size_removes_the_finest_data_first_and_totals_stay_exact(tmp_path, recording):
    late = [each for each in recording.records if each["seq"] % 50 == 17]
    timely = [each for each in recording.records if each["seq"] % 50 != 17]
    with Collector(tmp_path, "--max-size", "3m") as collector:
        for batch in chunks(timely):
            collector.post(batch)
        # The rollups that are built meanwhile fill the store, so slots are sealed under queries.
        total = rollups.total_of(timely, [("kind", "cpu")])

        def is_settled():
            answer = ask(collector, "profile", [("format", "frames"), *WHOLE], None)
            assert json.loads(answer)["total"] == total
            return backlog(collector) == 0

        wait_until(is_settled, "the rollups to be built", 120)
        oldest = reach(collector)
        assert oldest["1d"] == FIRST
        assert all((oldest[finer] or END) > FIRST for finer in ("raw", "1m", "10m"))
        Recording(timely, tmp_path / "timely.jsonl").check_totals(collector, WHOLE, None)

        for batch in chunks(timely):
            assert post(collector, lines(batch)).json["duplicates"] == len(batch)
        assert post(collector, lines(late)).json["stored"] == len(late)
        recording.check_totals(collector, WHOLE, None)
        settle(collector)
        recording.check_totals(collector, WHOLE, None)
        recording.check_totals(collector, WHOLE, "auto")
        recording.check_graph(collector, "profile", [("format", "tree"), *WHOLE])
        files = list(collector.data.iterdir())
        wait_until(
            lambda: sum(file.stat().st_size for file in files) <= 3 * MIB, "the store to fit"
        )

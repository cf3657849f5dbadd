"""Rollups in ClickHouse: failures between statements, old builds, and older databases."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.collector import Collector
from support.records import NASTY, START, encode_stacks, record
from support.waiting import wait_until
from support.wire import lines, post

pytestmark = pytest.mark.all_only

FIXTURES = Path(__file__).parent / "fixtures"
DAY = 86_400_000
MANY = range(210)  # A query reads the rollups of this many profiles, and not the records.
STACKS = encode_stacks([(("main", "work"), 30, {}), (("main", "rest"), 12, {})])
MINUTES_ARE_BUILT = (
    "SELECT sum(latest) = (SELECT sum(changes) FROM minutes) AND count() > 0"
    " FROM (SELECT max(changes) AS latest FROM slots WHERE level = 0 GROUP BY start_millis)"
)


class Database:
    def __init__(self, clickhouse, folder):
        self.clickhouse, self.folder = clickhouse, folder
        self.name = f"test_{uuid.uuid4().hex}"
        clickhouse.query(f"CREATE DATABASE {self.name}")

    def collector(self, name="one"):
        store = self.clickhouse.store(self.name)
        return Collector(self.folder / name, "--store", store, "--retain", "off")

    def query(self, sql):
        return self.clickhouse.query(sql, self.name).strip()

    def alter(self, change):
        self.query(f"ALTER TABLE {change} SETTINGS mutations_sync = 1")

    def wait_for(self, sql, expected="1"):
        wait_until(lambda: self.query(sql) == expected, f"{expected} from {sql}")

    def keep_only_rollups(self):
        self.wait_for(MINUTES_ARE_BUILT)
        self.query("TRUNCATE TABLE records")

    def load(self, fixture):
        for statement in (FIXTURES / fixture).read_text().splitlines():
            self.query(statement)


@pytest.fixture
def database(clickhouse, tmp_path):
    made = Database(clickhouse, tmp_path)
    yield made
    clickhouse.query(f"DROP DATABASE {made.name}")


def profiles(process, seqs, **fields):
    return [record(process, seq, "Profile", kind="cpu", **STACKS, **fields) for seq in seqs]


def counted(collector, **where):
    """How many of those profiles a graph holds."""
    tree = collector.get("/v1/profile", where, format="tree", resolution="auto")
    return json.loads(tree)["total"] / 42


def test_a_retry_announces_the_records_that_its_first_attempt_stored(database):
    with database.collector() as collector:
        collector.post(profiles("p", MANY))
        database.wait_for(MINUTES_ARE_BUILT)
        database.alter("minutes ADD CONSTRAINT refuse CHECK 0")
        assert post(collector, lines(profiles("p", [300]))).status == 503
        database.alter("minutes DROP CONSTRAINT refuse")
        assert post(collector, lines(profiles("p", [300]))).json["duplicates"] == 1
        database.keep_only_rollups()
        assert counted(collector) == 211


@pytest.mark.parametrize(
    ("fault", "repair"),
    [
        *(
            (f"{table} ADD CONSTRAINT refuse CHECK 0", f"{table} DROP CONSTRAINT refuse")
            for table in ("contents", "rollups")
        ),
        (
            "slots MODIFY COLUMN written DEFAULT toUnixTimestamp(now()) + 1800",
            "slots MODIFY COLUMN written DEFAULT toUnixTimestamp(now())",
        ),
    ],
    ids=["contents", "rollups", "too-slow"],
)
def test_a_build_that_ends_early_does_not_count(database, fault, repair):
    with database.collector() as collector:
        database.alter(fault)
        collector.post(profiles("p", MANY))
        wait_until(lambda: "cannot build rollups" in collector.stderr, "the build to fail")
        assert database.query("SELECT count() FROM slots") == "0"
        assert counted(collector) == 210
    database.alter(repair)
    with database.collector() as collector:
        database.keep_only_rollups()
        assert counted(collector) == 210


def test_a_range_finds_records_of_any_age_and_processes_of_any_name(database):
    name = f"{NASTY}'\\"
    with database.collector() as collector:
        collector.post(profiles(name, MANY))
        for seq, days in enumerate((-9, 3), 300):
            start = START - 4 * DAY
            collector.post(profiles(name, [seq], startMillis=start, epochMillis=start + days * DAY))
        edge = {"format": "tree", "resolution": "auto", "from": start, "to": start + 1}
        assert json.loads(collector.get("/v1/profile", **edge))["total"] == 2 * 42
        database.keep_only_rollups()
        assert counted(collector, process=name) == 212


def test_unmerged_repeats_count_once(database):
    with database.collector() as collector:
        collector.post(profiles("p", MANY))
        database.wait_for(MINUTES_ARE_BUILT)
        for table in ("records", "dictionary_parts", "contents", "rollups", "slots", "minutes"):
            database.query(f"SYSTEM STOP MERGES {database.name}.{table}")
            database.query(f"INSERT INTO {table} SELECT * FROM {table}")
        database.keep_only_rollups()
        for table in ("contents", "rollups", "slots"):
            database.query(f"INSERT INTO {table} SELECT * FROM {table}")
        assert counted(collector) == 210


def test_replaced_builds_go_after_an_hour_but_not_the_contents_that_live_on(database):
    def build(records):
        collector.post(records)
        database.wait_for(MINUTES_ARE_BUILT)

    count = "(SELECT count() FROM {} WHERE level = 0)".format
    sizes = f"SELECT {count('slots')}, {count('rollups')}, {count('contents')}"
    with database.collector() as collector:
        database.wait_for("SELECT count() FROM marks WHERE name = 'swept'")
        build(profiles("p", MANY) + profiles("q", MANY))
        build(profiles("q", [300]))
        # What a killed build leaves.
        for table, more in (("contents", ""), ("rollups", ", 7 AS generation")):
            copy = f"SELECT * REPLACE (7 AS content{more}) FROM {table} WHERE level = 0 LIMIT 1"
            database.query(f"INSERT INTO {table} {copy}")
        for table in ("contents", "rollups", "slots"):
            database.alter(f"{table} UPDATE written = written - 4000 WHERE 1")
        build(profiles("q", [301]))
        # Each build has rollups of p, q and the fleet, and takes over the content of p's.
        assert database.query(sizes) == "3\t10\t8"
        database.alter("marks DELETE WHERE name = 'swept'")
        database.wait_for(sizes, "2\t6\t5")
        database.keep_only_rollups()
        assert [counted(collector, process=name) for name in "pq"] == [210, 212]
        assert counted(collector) == 422


def test_records_that_are_too_large_for_one_reply_are_all_rolled_up(database):
    with database.collector() as collector:
        database.alter("minutes ADD CONSTRAINT refuse CHECK 0")
        for first in range(300, 340, 5):
            post(collector, lines(profiles("p", range(first, first + 5), more="x" * (1 << 20))))
        database.alter("minutes DROP CONSTRAINT refuse")
        collector.post(profiles("p", MANY))
        database.keep_only_rollups()
        assert counted(collector) == 250


def test_profiles_can_be_read_after_the_database_was_lost(database):
    with database.collector() as collector:
        collector.post(profiles("p", [0]))
        database.clickhouse.query(f"DROP DATABASE {database.name} SYNC")
        wait_until(lambda: post(collector, lines(profiles("p", [1]))).status == 200, "a store")
        assert collector.profile("cpu").stacks == {("main", "work"): 30, ("main", "rest"): 12}


def test_two_collectors_upgrade_version_1_at_once_and_share_its_rollups(database):
    database.load("clickhouse-v1.sql")
    # Copies of its profile, on each of three days.
    shift = "number % 3 * 86400000"
    database.query(
        "INSERT INTO records SELECT r.* REPLACE (number + 2 AS seq,"
        f" r.start_millis - {shift} AS start_millis, r.age_millis - {shift} AS age_millis,"
        " replaceOne(replaceOne(r.body, '\"seq\": 1', concat('\"seq\": ', number + 2)),"
        f" toString(r.start_millis), toString(r.start_millis - {shift})) AS body)"
        " FROM records AS r, numbers(300) AS n WHERE r.type = 'Profile'"
    )
    with ThreadPoolExecutor() as pool:
        one, two = pool.map(database.collector, ("one", "two"))
    with one, two:
        assert counted(one) == 301
        two.post(profiles("p", [0]))
        database.keep_only_rollups()
        assert counted(one) == counted(two) == 302


def test_version_2_still_opens(database):
    """Of the profiles in its rollups, the fixture has the record of one."""
    database.load("clickhouse-v2.sql")
    with database.collector() as collector:
        assert [each["pid"] for each in collector.processes()] == [7]
        assert collector.profile("cpu").stacks == {("main", "work"): 30, ("main", "rest"): 12}
        assert counted(collector) == 210
        assert post(collector, lines(profiles("old", [1]))).json["duplicates"] == 1

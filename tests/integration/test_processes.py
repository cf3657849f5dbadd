"""The index of processes: lists, groups and liveness with known answers, on each kind of source."""

import contextlib
import json
import random
import sqlite3
import zlib
from pathlib import Path

import pytest

from support.collector import Collector, jvmpulse
from support.records import NASTY, START, encode_stacks, record
from support.waiting import wait_until
from support.wire import lines, note, now_millis, send

FIXTURES = Path(__file__).parent / "fixtures"
EXECUTORS = 300
STORES = ["sqlite", pytest.param("clickhouse", marks=pytest.mark.all_only)]
JARS = [f"{random.Random(number).randbytes(20).hex()}.jar" for number in range(400)]


def class_path(number):
    return ":".join(f"/yarn/container_{number % 3}/{jar}" for jar in JARS)


def executor(number):
    def own(seq, record_type, **fields):
        identity = {"service": "etl", "host": f"node{number % 7}", "appId": f"app-{number % 3}"}
        identity |= {"role": "executor", "executor": str(number), "pod": f"pod-{number}-x"}
        identity["labels"] = {"zone": f"z{number % 2}"}
        return record(f"executor-{number}", seq, record_type, number, **identity | fields)

    info = {"pid": 1000 + number, "jvmClassPath": class_path(number), "agentVersion": "1.0"}
    return [
        own(0, "ProcessInfo", service="spark", identityPending=True, **info),
        own(1, "CpuAndMemory", processCpuCores=9, vmRSS=1),
        own(2, "CpuAndMemory", processCpuCores=number * 7 % EXECUTORS / 100),
        own(3, "AgentStatus", final=number != 7, warnings=["late"] * (number == 8)),
    ]


GC = [{"name": "ZGC Pauses", "collectionTime": 500}, {"name": "ZGC Cycles", "collectionTime": 9000}]
PROBLEMS = {"off": {"cpu": NASTY}, "patterns": [{"pattern": "a.B.c", "matched": 0}]}
USAGE = {"heapMemoryTotalUsed": 5.0, "heapMemoryMax": 8, "vmRSS": 6, "processCpuCores": 0.125}
STATUS = {"stopped": True, "agentCpuNanos": 10**8, "settings": {"control": "all"}, **PROBLEMS}
WRONG = {"warnings": 5, "off": ["x"], "dropped": {"a": "b", "c": 2}, "thinned": None, "final": "no"}
WRONG["patterns"] = [None, {"pattern": 1, "matched": 0}, {"pattern": "p", "matched": 1}]
FLEET = [
    *(each for number in range(EXECUTORS) for each in executor(number)),
    record("shop", 0, "ProcessInfo", pid=5, processStartMillis=START, agentVersion="2.0"),
    record("shop", 1, "CpuAndMemory", gc=GC, container={"memoryLimitBytes": 7}, **USAGE),
    record("shop", 2, "AgentStatus", **STATUS),
    record("shop", 3, "Profile", kind="cpu", **encode_stacks([(["f"], 1, {"thread": "Main"})])),
    # Its service has the name of another application.
    record("app-1", 0, "ProcessInfo", -60_000, pid="x", jvmName={}, processStartMillis=1e30, pod=3),
    record("app-1", 1, "CpuAndMemory", -60_000, gc=[7, {}], vmRSS="much", container=[], odd=[1]),
    record("app-1", 2, "AgentStatus", -60_000, role="Prüfer", **WRONG),
]


def open_store(request, folder, engine):
    if engine == "sqlite":
        return Collector(folder)
    return Collector(folder, "--store", request.getfixturevalue("clickhouse").store())


@pytest.fixture(scope="module", params=["file", *STORES])
def source(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    if request.param == "file":
        (folder / "fleet.jsonl").write_bytes(lines(FLEET))
        yield folder / "fleet.jsonl"
        return
    with open_store(request, folder, request.param) as collector:
        # The later record of each pair comes first.
        collector.post(FLEET[0::2])
        collector.post(FLEET[1::2])
        yield collector.url


@pytest.fixture(params=STORES)
def store(request, tmp_path):
    with open_store(request, tmp_path, request.param) as collector:
        yield collector


def ask(source, command, flags=""):
    done = jvmpulse(command, source, "--format", "json", *flags.split())
    return json.loads(done.stdout), done.stderr.removeprefix("jvmpulse: ").strip()


def listed(source, flags):
    rows, notice = ask(source, "processes", f"--brief {flags}")
    return [row["processUuid"].removeprefix("executor-") for row in rows], notice


def test_pages_follow_each_other_in_any_order(source):
    by_cpu = [str(n) for n in sorted(range(EXECUTORS), key=lambda n: -(n * 7 % EXECUTORS))]
    notice = f"listed 4 of {EXECUTORS} processes"
    assert listed(source, "--where service=etl --sort -cpu --limit 4") == (by_cpu[:4], notice)
    assert listed(source, "--where service=etl --sort -cpu --limit 4 --offset 4")[0] == by_cpu[4:8]
    assert listed(source, "--where service=etl --sort -cpu --offset 0") == (by_cpu, "")
    assert listed(source, "--sort cpu --limit 2")[0] == ["app-1", "0"]
    assert listed(source, "--sort status --limit 4")[0] == ["7", "app-1", "shop", "299"]
    assert listed(source, "--sort -warnings --limit 3")[0] == ["shop", "8", "app-1"]
    assert listed(source, "--limit 3")[0] == ["app-1", "0", "1"]
    assert listed(source, "--offset 999") == ([], f"listed 0 of {EXECUTORS + 2} processes")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--search POD-12-", ["12"]),
        ("--search RÜF", ["app-1"]),
        ("--search executor=123", ["123"]),
        ("--search 1015@node1", ["15"]),
        ("--search executor-299", ["299"]),
        ("--status vanished --status stopped", ["app-1", "7", "shop"]),
        ("--status warnings --search zone=z0", ["8"]),
        ("--where process=shop --where process=shop --where process=none", ["shop"]),
        ("--where appId=app-1 --where appId=app-2 --where host=node0 --limit 2", ["7", "14"]),
        ("--where appId= --where service!=shop", ["app-1"]),
        ("--where agent=2.0", ["shop"]),
        (f"--from {START + 10_298}", ["298", "299"]),
        (f"--where label.zone=z1 --to {START + 4}", ["1", "3"]),
    ],
)
def test_search_status_and_filters(source, flags, expected):
    assert listed(source, flags)[0] == expected


def test_an_empty_list_says_why(source):
    notice = "no process in the selection has all the words of the search"
    assert listed(source, "--search nobody") == ([], notice)
    assert listed(source, "--where service=spark")[1].startswith("no process has service=spark;")


def test_a_brief_row_has_the_figures(source):
    assert ask(source, "processes", "--brief --where service=shop")[0] == [
        {
            **{"processUuid": "shop", "service": "shop", "host": "box", "pid": 5},
            **{"status": "stopped", "firstMillis": START, "lastMillis": START + 10_000},
            **{"agentVersion": "2.0", "processStartMillis": START, "control": "all"},
            **{"cpuCores": 0.125, "heapBytes": 5, "heapMaxBytes": 8, "rssBytes": 6},
            **{"memoryLimitBytes": 7, "pauseMillis": 500, "pauseShare": 0.05},
            **{"agentCpuShare": 0.01, "agentStatus": PROBLEMS},
        }
    ]
    [row] = ask(source, "processes", "--brief --where executor=1")[0]
    assert (row["cpuCores"], row["labels"], row["service"]) == (0.07, {"zone": "z1"}, "etl")
    assert not {"rssBytes", "agentStatus"} & row.keys()


def test_whole_rows_have_their_own_records(source):
    rows, notice = ask(source, "processes", "--where service=etl --sort -first --limit 290")
    assert notice == f"listed 290 of {EXECUTORS} processes"
    for row, number in zip(rows, range(299, 9, -1), strict=True):
        info, _, usage, status = executor(number)
        assert (row["info"], row["cpuAndMemory"], row["agentStatus"]) == (info, usage, status)


def test_fields_of_a_wrong_type_are_left_out(source):
    def own_fields(found):
        return {key: value for key, value in found.items() if key not in record("", 0, "")}

    [row] = ask(source, "processes", "--where process=app-1")[0]
    assert not {"pid", "pod"} & row.keys()
    assert own_fields(row["info"]) == {"pod": 3}
    assert own_fields(row["cpuAndMemory"]) == {"gc": [], "odd": [1]}
    status = {"dropped": {"c": 2}, "patterns": [{"pattern": "p", "matched": 1}]}
    assert own_fields(row["agentStatus"]) == status | {"role": "Prüfer"}
    [brief] = ask(source, "processes", "--brief --where process=app-1")[0]
    assert brief["agentStatus"] == status
    assert not {"pid", "pod", "rssBytes", "processStartMillis"} & brief.keys()


def test_groups(source):
    found, notice = ask(
        source, "groups", "--by application --sort -processes --limit 2 --members 2"
    )
    counts = {"live": 0, "vanished": 2, "stopped": 1, "exited": 299, "warnings": 3, "liveCores": 0}
    times = {"firstMillis": START - 60_000, "lastMillis": START + 10_299}
    sizes = {"groups": 5, "services": 3, "applications": 3, "processes": EXECUTORS + 2}
    assert (found["total"], notice) == (sizes | counts | times, "listed 2 of 5 groups")
    second = found["groups"][1]
    assert [member["pid"] for member in second.pop("members")] == [1007, 1298]
    assert second == {
        **{"value": "app-1", "service": "etl", "appId": "app-1", "role": "executor"},
        **{"processes": 100, "live": 0, "vanished": 1, "stopped": 0, "exited": 99, "warnings": 0},
        **{"liveCores": 0, "firstMillis": START + 1, "lastMillis": START + 10_298},
    }
    table = jvmpulse("groups", source, "--by", "label.zone", "--search", "node0").stdout
    assert [line.split()[:2] for line in table.splitlines()[1:]] == [["z0", "22"], ["z1", "21"]]


def test_labels_from_the_index(source):
    assert ask(source, "labels", "--key service") == ({"service": ["shop"]}, "")
    found, notice = ask(source, "labels", "--resolution auto")
    assert (found["service"], found["thread"]) == (["app-1", "etl", "shop"], ["Main"])
    assert (len(found["pod"]), notice) == (200, "only 200 values of: executor, pod, process")
    assert ask(source, "labels", "--resolution auto --key pod --search D-29 --limit 11") == (
        {"pod": [f"pod-{number}-x" for number in (29, *range(290, 300))]},
        "",
    )
    assert ask(source, "labels", "--search main") == ({"thread": ["Main"]}, "")


@pytest.mark.parametrize("flags", ["--sort size", "--status dead", "--offset -1", "--limit 0"])
def test_wrong_flags(flags):
    done = jvmpulse("processes", "none.jsonl", *flags.split(), check=False)
    assert done.returncode == 2
    assert f'"{flags.split()[1]}"' in done.stderr


def report(process, seq, skew, **fields):
    fields |= {"type": "AgentStatus", "settings": {"control": "all"}}
    return note(seq, process, epochMillis=now_millis() + skew, **fields)


def statuses(collector):
    return {each["processUuid"]: each["status"] for each in collector.processes()}


def test_a_process_is_live_by_when_its_records_arrive(store):
    store.post([report("behind", 0, -45_000), report("imported", 0, -3_600_000)])
    assert statuses(store) == {"behind": "live", "imported": "vanished"}
    request = json.dumps({"processes": ["behind"], "durationSeconds": 5}).encode()
    headers = {"Content-Type": "application/json"}
    [part] = send(store, "POST", "/v1/runs", request, headers).json["processes"]
    assert part["status"] == "pending"
    assert json.loads(store.get("/v1/groups"))["total"]["live"] == 1


@pytest.mark.all_only
def test_silence_and_pace_count_whatever_the_clock(store):
    skews = {"ahead": 45_000, "behind": -45_000, "late": -7_200_000, "imported": -7_200_000}
    first = [report(process, 0, skew, intervalMillis=1) for process, skew in skews.items()]
    store.post(first)
    wait_until(lambda: set(statuses(store).values()) == {"vanished"}, "five seconds of silence")
    store.post([*first, report("late", 1, -7_200_000), report("imported", 1, -3_600_000)])
    assert statuses(store) == dict.fromkeys(skews, "vanished") | {"late": "live"}


def test_sqlite_stores_a_class_path_once(fresh_collector):
    infos = [executor(number)[0] for number in range(100)]
    fresh_collector.post(infos)
    assert fresh_collector.records("ProcessInfo") == infos
    fresh_collector.stop()
    packed_once = len(zlib.compress(class_path(0).encode(), 9))
    with contextlib.closing(sqlite3.connect(fresh_collector.data / "jvmpulse.db")) as database:
        assert database.execute("SELECT count(*) FROM class_paths").fetchone() == (1,)
        columns = {"records": "body", "series": "dictionary", "processes": "summary"}
        for table, column in (columns | {"latest_records": "body"}).items():
            [size] = database.execute(f"SELECT avg(length({column})) FROM {table}").fetchone()
            assert size < packed_once / 4, table
        database.execute("DELETE FROM records")
        for table in ("class_paths", "latest_records", "process_index"):
            assert database.execute(f"SELECT count(*) FROM {table}").fetchone() == (0,)


def listings(source):
    """The summary in version 1's fixture is from before `firstIdentity`."""
    rows = [row for flags in ("", "--brief") for row in ask(source, "processes", flags)[0]]
    return [row | {"firstIdentity": None} for row in rows]


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_sqlite_store_gains_the_index(tmp_path, version):
    def run_sql(sql):
        with contextlib.closing(sqlite3.connect(tmp_path / "data/jvmpulse.db")) as database:
            return database.execute(sql).fetchall()

    (tmp_path / "data").mkdir()
    with contextlib.closing(sqlite3.connect(tmp_path / "data/jvmpulse.db")) as database:
        database.executescript((FIXTURES / f"store-v{version}.sql").read_text())
    expected = listings(FIXTURES / f"store-v{version}.jsonl")
    with Collector(tmp_path, "--retain", "off") as collector:
        assert listings(collector.url) == expected
        unindexed = "SELECT 1 FROM process_index WHERE last_period IS NULL"
        wait_until(lambda: not run_sql(unindexed), "the index")
        assert listings(collector.url) == expected


@pytest.mark.all_only
def test_a_clickhouse_store_without_the_index_gains_it(clickhouse, tmp_path):
    url = clickhouse.store()
    database = url.rpartition("/")[2]
    (tmp_path / "fleet.jsonl").write_bytes(lines(FLEET))
    expected = listings(tmp_path / "fleet.jsonl")
    with Collector(tmp_path, "--store", url) as collector:
        collector.post(FLEET[0::2])
    clickhouse.query("DROP TABLE process_index", database)
    with Collector(tmp_path, "--store", url) as collector:
        collector.post(FLEET[1::2])
        assert listings(collector.url) == expected
        awaited = "SELECT count() FROM process_index FINAL WHERE state = 1"
        wait_until(lambda: clickhouse.query(awaited, database) == "0\n", "the index")
        assert listings(collector.url) == expected

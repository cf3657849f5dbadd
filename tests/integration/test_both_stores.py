"""The same records and queries on SQLite and ClickHouse: the answers must be equal, and right."""

import contextlib
import json
import re
from urllib.parse import urlencode

import pytest

from support import applications, harness, pprof
from support.collector import Collector
from support.jvm import read_records
from support.records import NASTY, START, encode_stacks, record
from support.waiting import wait_until
from support.wire import lines, note, now_millis, post, send, small_profile

pytestmark = pytest.mark.all_only

DAY = 86_400_000
ODD = NASTY + "\\N\t'); {x:String} %_\\ \U0001f600"
IDENTITY = {"host": ODD, "appId": ODD, "role": ODD, "executor": ODD, "pod": ODD, "containerId": ODD}
SAMPLE_KEYS = ["thread", "stage", "task", "operator", "subtask", "wait"]
PROCESS_KEYS = ["process", "service", "host", "appId", "role", "executor", "pod", "container"]
KEYS = [*PROCESS_KEYS, "run", "label.team", *SAMPLE_KEYS]
OLD = {"main parse": 100, "main query read": 200, "main log": 100}
NEW = {"main parse": 500, "main query read": 200, "main query query": 60, "main cache read": 40}
STATES = {"RUNNABLE": 1, "BLOCKED": 20, "WAITING": 300, "IO_WAIT": 4000}


def profile(process, seq, kind, offset, stacks, **fields):
    if isinstance(stacks, dict):
        stacks = [(stack.split(), weight, {"thread": "main"}) for stack, weight in stacks.items()]
    return record(process, seq, "Profile", offset, kind=kind, **encode_stacks(stacks), **fields)


def latency(process, seq, offset, name):
    histogram = {"scale": 3, "zeroCount": 0, "offset": 204, "bucketCounts": [2]}
    times = {"count": 2, "thrown": 1, "sumNanos": 10**8, "minNanos": 5 * 10**7}
    method = {"className": name, "methodName": name, "descriptor": "()V", "histogram": histogram}
    return record(process, seq, "MethodLatency", offset, maxNanos=5 * 10**7, **times, **method)


WALL = [(["run", state], weight, {"state": state}) for state, weight in STATES.items()]
AWKWARD = [(["main", ODD], 7, dict.fromkeys(SAMPLE_KEYS, ODD))]
FIRST_BATCH = [
    profile("old", 1, "cpu", 0, OLD, labels={"team": "a"}),
    profile("old", 2, "wall", 0, WALL),
    record("old", 3, "ProcessInfo", pid=77),
    profile("old", 5, "live", 4_000, {"main byte[]": 9}),
    latency("old", 6, 0, "find"),
    profile("new", 1, "cpu", 30_000, NEW, labels={"team": "b"}),
    profile("late", 1, "cpu", 0, {"main early": 3}, identityPending=True),
    profile(ODD, 1, "cpu", 0, AWKWARD, run=ODD, labels={"team": ODD, ODD: ODD}, **IDENTITY),
    latency(ODD, 2, 0, ODD),
    record(ODD, 3, ODD, text=ODD),
]
SECOND_BATCH = [
    profile("old", 1, "cpu", 0, {"main impostor": 1}),
    profile("old", 4, "live", 0, {"main byte[]": 7}),
    *[latency("old", 7, 60_000, "find")] * 2,
    profile("new", 2, "live", 0, {"main byte[]": 100}),
    profile("new", 3, "alloc", -DAY, {"main byte[]": 2**53 + 1}),
    profile("new", 4, "alloc", 0, [(["f"], 1, {"task": str(i)}) for i in range(250)]),
    profile("new", 5, "lock", 0, [([f"f{i % 7}" for i in range(600)], 3, {})]),
    profile("new", 6, "lock", 0, []),
    profile("late", 2, "cpu", 10_000, {"main later": 4}, appId="found"),
    small_profile(1, "wall", ["a", "b", "c"]),
]
FORMATS = ["top", "collapsed", "tree", "frames", "stacks", "stacks-json", "speedscope"]
SHAPES = [
    *("depth=1", "depth=2&by=thread", "reverse=1", "lines=1", "value=samples", "trim=20"),
    *("min-width=20", "focus=main&min-width=10", "search=QUERY", "state=on_cpu", "state=off_cpu"),
]
SELECTIONS = [
    *("where=service=old&where=service=new", "where=service!=old&where=service!=p1"),
    *("where=appId=", "where=appId!=", "where=appId=found", "where=label.team=a"),
    *("where=host=box&where=role=executor", f"from={START + 1}", f"to={START + 30_000}"),
]
QUERIES = [
    *(f"profile?kind={kind}&format=tree" for kind in ("cpu", "wall", "lock", "alloc", "live")),
    *(f"profile?format={form}" for form in FORMATS),
    *(f"profile?kind=wall&format={form}" for form in ("stacks-json", "frames&sort=total&limit=3")),
    *(f"profile?kind={'wall' if 'state' in s else 'cpu'}&format=tree&{s}" for s in SHAPES),
    *(f"profile?format=tree&by={key}" for key in [*KEYS, "state"]),
    *(f"profile?format=tree&where={test}" for test in ("thread=", "thread!=main", "stage=3")),
    f"profile?kind=live&format=tree&to={START + 1}",
    "profile?kind=wall&format=collapsed&lines=1&where=service=shop",
    *(
        f"{route}&{selection}"
        for route in ("profile?format=tree", "records?format=jsonl", "processes?format=json")
        for selection in SELECTIONS
    ),
    *(f"diff?format={form}&where=service=new&base-where=service=old" for form in ("top", "tree")),
    f"diff?format=frames&from={START + 1}&base-to={START + 1}",
    *(f"timeline?{flags}" for flags in ("kind=cpu", "kind=wall&state=on_cpu", "kind=live")),
    "timeline?value=samples&where=thread=main",
    *(f"labels?{flags}" for flags in ("format=json", "kind=alloc", "where=stage=3")),
    *(f"application?{flags}" for flags in ("where=appId=app-2", "by=operator", "kind=lock")),
    *(f"methods?{flags}" for flags in ("format=json", "per=total&by=host", "format=csv")),
    *("processes?format=json", "records?format=jsonl", "records?type=MethodLatency"),
]


@contextlib.contextmanager
def both(folder, store, *flags):
    with (
        Collector(folder / "sqlite", *flags) as embedded,
        Collector(folder / "clickhouse", "--store", store, *flags) as shared,
    ):
        yield embedded, shared


@pytest.fixture(scope="module")
def stores(clickhouse, tmp_path_factory):
    clusters = applications.spark() + applications.flink()
    with both(tmp_path_factory.mktemp("stores"), clickhouse.store()) as collectors:
        for collector in collectors:
            collector.post(FIRST_BATCH + clusters)
            outcome = post(collector, lines(SECOND_BATCH)).json
            assert (outcome["stored"], outcome["duplicates"]) == (len(SECOND_BATCH) - 2, 2)
        yield collectors


@pytest.fixture(params=[0, 1], ids=["sqlite", "clickhouse"])
def store(request, stores):
    return stores[request.param]


def answer(collector, query):
    """Without the order of processes and frames, which a store may choose, or the status."""
    reply = send(collector, "GET", f"/v1/{query}")
    assert reply.status == 200, reply.body
    if query.startswith("records"):
        found = [json.loads(line) for line in reply.body.splitlines()]
        return sorted(found, key=lambda each: each["processUuid"])
    if query.startswith("processes"):
        return [each | {"status": None} for each in reply.json]
    if "speedscope" in query:
        frames = [frame["name"] for frame in reply.json["shared"]["frames"]]
        events = [event for each in reply.json["profiles"] for event in each["events"]]
        return [event | {"frame": frames[event["frame"]]} for event in events]
    return reply.body.decode()


def assert_equal_answers(collectors, query):
    embedded, shared = (answer(collector, query) for collector in collectors)
    assert embedded, query
    assert shared == embedded, query


def weights(collector, kind="cpu", **where):
    stacks = collector.profile(kind, **where).stacks
    return {" ".join(stack): weight for stack, weight in stacks.items()}


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: re.sub(r"\d{13}", "T", query))
def test_the_answers_are_equal(stores, query):
    assert_equal_answers(stores, query)


def test_the_first_of_two_records_with_one_seq_counts(store):
    assert weights(store, service="old") == OLD
    assert weights(store, **{"label.team": "b"}) == NEW
    found = store.records(service="old")
    assert sorted(each["seq"] for each in found) == list(range(1, 8))
    [total] = json.loads(store.get("/v1/methods", {"service": "old"}, per="total"))
    assert total["count"] == 4


def test_sums_are_exact_and_live_counts_only_the_latest(store):
    assert weights(store, "alloc", service="new") == {"main byte[]": 2**53 + 1, "f": 250}
    assert weights(store, "live", host="box", appId="") == {"main byte[]": 109}
    assert weights(store, "wall", state="BLOCKED") == {"run BLOCKED": 20}
    assert [len(stack) for stack in store.profile("lock", service="new").stacks] == [600]


def test_pprof_holds_the_same_stacks(store, tmp_path):
    path = tmp_path / "cpu.pb.gz"
    path.write_bytes(send(store, "GET", "/v1/profile?format=pprof&where=service=new").body)
    assert {" ".join(stack): weight for stack, weight in pprof.read(path)[1].items()} == NEW


def test_a_late_app_id_reaches_earlier_records(store):
    assert weights(store, appId="found") == {"main early": 3, "main later": 4}
    assert [each["appId"] for each in store.records(service="late")] == ["found"] * 2


def test_awkward_text_is_found_and_comes_back_unchanged(store):
    for key in KEYS:
        query = urlencode({"format": "frames", "where": f"{key}={ODD}", "search": ODD})
        assert json.dumps(ODD)[1:-1] in json.dumps(json.loads(answer(store, f"profile?{query}")))
        assert list(store.profile("cpu", **{key: ODD}).stacks.values()) == [7], key
    assert store.records(process=ODD) == [r for r in FIRST_BATCH if r["processUuid"] == ODD]
    assert [each["text"] for each in store.records(ODD)] == [ODD]


@pytest.mark.one_jdk
def test_real_recordings_give_equal_answers(java, clickhouse, tmp_path):
    timed = f"methods={harness.PACKAGE}.CpuShares.scramble"
    options = f"file=out.jsonl,cpu=2ms,wall=10ms,alloc=16k,interval=500ms,{timed}"
    results = [java.run("GeneratedFrames", decoys, options=options) for decoys in (0, 3)]
    records = [each for result in results for each in read_records(result.cwd / "out.jsonl")]
    cpu = [each["samples"].split()[2::4] for each in records if each.get("kind") == "cpu"]
    with both(tmp_path, clickhouse.store()) as collectors:
        for collector in collectors:
            collector.post(records[::2])
            collector.post(records)
            assert sum(weights(collector).values()) == sum(int(w) for each in cpu for w in each) > 0
        for kind in ("cpu", "wall", "alloc"):
            for flags in ("tree&lines=1", "collapsed&by=thread", "frames&depth=3", "stacks"):
                assert_equal_answers(collectors, f"profile?kind={kind}&format={flags}")
        for route in ("records", "processes", "methods", "labels", "timeline"):
            assert_equal_answers(collectors, route)


def test_retention_removes_the_same_records(clickhouse, tmp_path):
    old = now_millis() - 5 * DAY
    stale = {"epochMillis": old, "startMillis": old - 1000}
    info = note(0, "lasting", type="ProcessInfo", pid=42, epochMillis=old)
    kept = profile("lasting", 2, "cpu", 0, OLD)
    records = [info, kept, kept | stale | {"seq": 1}, profile("gone", 0, "cpu", 0, NEW) | stale]
    store = clickhouse.store()
    with both(tmp_path, store) as collectors:
        for collector in collectors:
            collector.post(records)
            assert len(collector.records()) == 4
    with both(tmp_path, store, "--retain", "2d") as collectors:
        for collector in collectors:
            wait_until(lambda c=collector: c.records() == [kept], "the old records to go")
            wait_until(lambda c=collector: len(c.processes()) == 1, "the old process to go")
            assert post(collector, lines(records[-1:])).json["expired"] == 1
            assert weights(collector) == OLD
            assert collector.processes()[0]["info"] == info


def test_the_history_of_runs_is_bounded_and_keeps_open_ones(clickhouse, tmp_path):
    def start(collector):
        body, headers = '{"processes": ["p1"]}', {"Content-Type": "application/json"}
        return send(collector, "POST", "/v1/runs", body, headers).json["id"]

    with both(tmp_path, clickhouse.store()) as collectors:
        for collector in collectors:
            collector.post([note(0)])
            first, *refused = (start(collector) for _ in range(103))
            listed = [run["id"] for run in json.loads(collector.get("/v1/runs"))]
            assert listed == [*refused[:1:-1], first]

"""What rollups keep of Spark's and Flink's own records, and of the labels that group stages."""

import json
import random
from collections import Counter
from urllib.parse import urlencode

import pytest

from support.collector import Collector
from support.records import START, encode_stacks, record
from support.rollups import DAY, remove_raw_records, settle
from support.wire import send

PAST = -(START % DAY) - 2 * DAY
WINDOW = 20_000
WINDOWS = 1700
KEPT = 2000
MOST = 2**63 - 1


def sent(process, seq, record_type, window, **fields):
    offset = PAST + window * WINDOW
    own = {"appId": "app", "service": "etl", "endMillis": START + offset + WINDOW}
    return record(process, seq, record_type, offset, **own | fields)


def tasks(process, window):
    """Stages take turns. The longest task of each ends in an early window."""
    millis = 9000 - window if window in (30, 31) else 100 + window % 7
    fields = {
        "stage": window % 2,
        "succeeded": 3,
        "runMillis": [[50, 2], [millis // 10 * 10 if millis > 999 else millis, 1]],
        "longest": {"index": window, "runMillis": millis},
        "totalRunMillis": 100 + millis,
        "spillBytes": 2**40 + window,
        "peakExecutionBytes": 5000 - abs(window - 700),
    }
    if window in (8, 400):
        fields |= {"failed": 1, "failure": f"Failure{window}"}
    if window != WINDOWS - 2:
        fields["running"] = {"count": 1, "index": window, "runMillis": 99_000 - window}
    return sent(process, window, "SparkTasks", window, **fields)


def odd_tasks():
    odd = [
        {"stage": "1", "succeeded": 100},
        {"stage": -1, "succeeded": 100},
        {"stage": 1, "succeeded": "9", "runMillis": [1, [2], ["3", 4], [5, -6]], "longest": 7},
        {"stage": 1, "succeeded": -5, "runMillis": {}, "running": [], "failure": 3, "rollup": 1},
        *[{"stage": 1, "succeeded": MOST, "runMillis": [[MOST, MOST], [1234, 1]]}] * 2,
    ]
    return [sent("odd", i, "SparkTasks", 0, **fields) for i, fields in enumerate(odd)]


def busy_stages():
    """More stages in one minute than a rollup keeps. Stage N takes N ms."""
    stages = [{"stage": n, "succeeded": 1, "totalRunMillis": n} for n in range(KEPT + 1100)]
    return [sent("busy", i, "SparkTasks", i % 3, **fields) for i, fields in enumerate(stages)]


def stage_reports():
    """Stage 0 fails, and succeeds at its second attempt. Stage 1 never ends."""
    reports = [(0, 0, "running"), (1, 0, "running"), (0, 0, "failed"), (0, 1, "running")]
    reports.append((0, 1, "succeeded"))
    return [
        sent("driver", i, "SparkStage", i * 40, stage=stage, attempt=attempt, status=status)
        for i, (stage, attempt, status) in enumerate(reports)
    ]


def flink_tasks():
    """Two jobs have a vertex with the same id."""
    vertices = [("j1", "v1"), ("j1", "v2"), ("j2", "v1")] * 50
    return [
        sent("manager", i, "FlinkTask", i, jobId=job, vertexId=vertex, reads=[job], writes=[vertex])
        for i, (job, vertex) in enumerate(vertices)
    ]


def pauses():
    """The shortest pause leaves the fullest heap."""
    heaps = {i: 9999 if i == 0 else i for i in range(200)}
    return [
        sent("gc", i, "Pause", i % 3, durationNanos=10_000 + i, cause="GC", heapAfterBytes=heap)
        for i, heap in heaps.items()
    ]


def everything():
    own = [tasks(process, window) for process in ("e0", "e1") for window in range(WINDOWS)]
    return [*own, *odd_tasks(), *busy_stages(), *stage_reports(), *flink_tasks(), *pauses()]


def ask(collector, command, **query):
    path = f"/v1/{command}?{urlencode({'resolution': 'auto'} | query, doseq=True)}"
    reply = send(collector, "GET", path)
    assert reply.status == 200, reply.body
    lines = [json.loads(line) for line in reply.body.splitlines()] if command == "records" else None
    return reply.json if lines is None else lines, reply.headers.get("Jvmpulse-Notice") or ""


def listed(collector, record_type, *processes):
    return ask(collector, "records", type=record_type, where=[f"process={p}" for p in processes])


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("sealed"), "--max-size", "6m") as collector:
        collector.post(everything())
        remove_raw_records(collector, START + PAST + DAY)
        yield collector


@pytest.fixture(
    scope="module", params=["sqlite", pytest.param("clickhouse", marks=pytest.mark.all_only)]
)
def whole(request, tmp_path_factory):
    is_sqlite = request.param == "sqlite"
    flags = [] if is_sqlite else ["--store", request.getfixturevalue("clickhouse").store()]
    with Collector(tmp_path_factory.mktemp("whole"), *flags) as collector:
        records = everything()
        random.Random(2).shuffle(records)
        collector.post(records)
        collector.post(records[::3])
        settle(collector)
        yield collector


def check_sums(found):
    """Against the raw records, for each process and stage."""
    assert all("rollup" in each and each["appId"] == "app" for each in found)
    for process in ("e0", "e1"):
        for stage in (0, 1):
            raw = [tasks(process, window) for window in range(stage, WINDOWS, 2)]
            own = [e for e in found if (e["processUuid"], e["stage"]) == (process, stage)]
            for key in ("succeeded", "failed", "totalRunMillis", "spillBytes"):
                assert sum(e.get(key, 0) for e in own) == sum(e.get(key, 0) for e in raw)
            assert times_of(own) == times_of(raw)
            assert all(each["runMillis"] == sorted(each["runMillis"]) for each in own)
            longest = max((each["longest"] for each in own), key=lambda task: task["runMillis"])
            assert longest == {"index": 30 + stage, "runMillis": 8970 - stage}
            assert max(each["peakExecutionBytes"] for each in own) == 5000 - stage
            assert own[-1].get("running") == raw[-1].get("running")
            assert own[0]["startMillis"] == raw[0]["startMillis"]
            assert own[-1]["endMillis"] == raw[-1]["endMillis"]
            failures = [each["failure"] for each in own if "failure" in each]
            assert failures[-1:] == ([] if stage else ["Failure400"])


def times_of(records):
    times = Counter()
    for each in records:
        times.update(dict(each["runMillis"]))
    return times


def test_tasks_add_up_for_each_process_and_stage(whole):
    check_sums(listed(whole, "SparkTasks", "e0", "e1")[0])


def test_tasks_outlast_their_raw_records(sealed):
    assert sealed.records("SparkTasks") == []
    found, notice = listed(sealed, "SparkTasks", "e0", "e1")
    check_sums(found)
    assert notice == ""


def test_stages_that_a_rollup_lacks_come_from_finer_data(whole):
    found, notice = listed(whole, "SparkTasks", "busy")
    assert sorted(each["stage"] for each in found) == list(range(KEPT + 1100))
    assert notice == ""


def test_without_finer_data_the_lightest_stages_keep_only_their_sums(sealed):
    found, notice = listed(sealed, "SparkTasks", "busy")
    (rest,) = (each for each in found if "stage" not in each)
    assert sorted(each["stage"] for each in found if each != rest) == [*range(1100, KEPT + 1100)]
    assert (rest["omitted"], rest["succeeded"]) == (1100, 1100)
    assert rest["totalRunMillis"] == sum(range(1100))
    assert "have lost the label stage" in notice


def test_odd_fields_count_as_absent_and_sums_do_not_wrap(sealed):
    (found,), _ = listed(sealed, "SparkTasks", "odd")
    assert found["succeeded"] == MOST
    assert found["runMillis"] == [[1230, 2], [922 * 10**16, MOST]]
    assert not {"longest", "running", "failure"} & found.keys()


def test_the_latest_report_of_each_attempt_stays(sealed):
    found, _ = listed(sealed, "SparkStage")
    latest = {(each["stage"], each["attempt"]): each["status"] for each in found}
    assert latest == {(0, 0): "failed", (0, 1): "succeeded", (1, 0): "running"}


def test_each_task_of_each_flink_job_stays(sealed):
    found, _ = listed(sealed, "FlinkTask")
    latest = {(*each["reads"], *each["writes"]): each["seq"] for each in found}
    assert latest == {("j1", "v1"): 147, ("j1", "v2"): 148, ("j2", "v1"): 149}


def test_the_fullest_heap_outlasts_its_pause(sealed):
    found, _ = listed(sealed, "Pause")
    assert 0 not in [each["seq"] for each in found]
    assert max(each["rollup"].get("max", {}).get("heapAfterBytes", 0) for each in found) == 9999


def profiles(process, kind, label_sets):
    """Enough records for rollups to answer. Each label set weighs 1."""
    parts = [[(["run"], 1, labels) for labels in label_sets[i::210]] for i in range(210)]
    return [
        sent(process, i, "Profile", i % 6, kind=kind, **encode_stacks(part))
        for i, part in enumerate(parts)
    ]


MANY = range(4500)
OTHERS = {"thread": "t", "state": "RUNNABLE", "wait": "w", "subtask": "0", "peer": "p", "pool": "p"}
# The label sets of a profile, and the keys that its rollup loses.
LABELLED = {
    "tasks": ([{"query": "1", "stage": str(n % 9), "task": str(n)} for n in MANY], {"task"}),
    "stages": ([{"query": str(n // 9), "stage": str(n), "state": "NEW"} for n in MANY], {"stage"}),
    "queries": (
        [{"state": str(n % 2), "query": str(n), "stage": str(n)} for n in MANY],
        {"query", "stage"},
    ),
    "jobs": ([{"operator": str(n % 900), "job": str(n // 900)} for n in MANY], {"job"}),
    "crowded": (
        [{"query": "1", "job": "j", **OTHERS, "task": str(n), "stage": "1"} for n in MANY],
        {"task"},
    ),
}


def test_query_and_job_cost_no_other_label_its_place(tmp_path):
    with Collector(tmp_path) as collector:
        for name, (label_sets, _) in LABELLED.items():
            collector.post(profiles(name, "python", label_sets))
        settle(collector)
        for name, (label_sets, lost) in LABELLED.items():
            selection = {"kind": "python", "where": f"process={name}"}
            labels, _ = ask(collector, "labels", **selection)
            assert label_sets[0].keys() - labels.keys() == lost, name
            assert ask(collector, "profile", format="tree", **selection)[0]["total"] == len(MANY)

"""The key `agent`, which only a process's ProcessInfo holds, works alike on every source."""

import json

import pytest

from support.collector import Collector, jvmpulse
from support.records import encode_stacks, record
from support.wire import lines, small_profile


def profile(process, seq, weight, kind="cpu", **fields):
    stacks = encode_stacks([(["main", "work"], weight, {"thread": "main"})])
    return record(process, seq, "Profile", kind=kind, **stacks, **fields)


def latency(process, seq, count):
    histogram = {"scale": 3, "zeroCount": count, "offset": 0, "bucketCounts": []}
    times = {"count": count, "thrown": 0, "sumNanos": 0, "minNanos": 0, "maxNanos": 0}
    method = {"className": "Shop", "methodName": "pay", "histogram": histogram}
    return record(process, seq, "MethodLatency", **times, **method)


RECORDS = [
    record("old", 0, "ProcessInfo", agentVersion="0.1.0"),
    profile("old", 1, 1),
    latency("old", 2, 3),
    # These two come before their process tells its version, and one before it knows its appId.
    profile("new", 0, 20, identityPending=True),
    profile("new", 1, 300, appId="app"),
    record("new", 2, "ProcessInfo", agentVersion="0.2.0", appId="app"),
    profile("new", 3, 7, "live", appId="app"),
    profile("new", 4, 9, "live", appId="app"),
    latency("new", 5, 50),
    # The decoy has the version only in a label of its own.
    profile("silent", 0, 4000, labels={"agent": "0.1.0"}),
]


@pytest.fixture(
    scope="module",
    params=["file", "sqlite", pytest.param("clickhouse", marks=pytest.mark.all_only)],
)
def ask(request, tmp_path_factory):
    def asker(source, **how):
        return lambda call: jvmpulse(*call.split(), source, **how).stdout

    if request.param == "file":
        yield asker("-", input=lines(RECORDS).decode())
        return
    flags = []
    if request.param == "clickhouse":
        flags = ["--store", request.getfixturevalue("clickhouse").store()]
    with Collector(tmp_path_factory.mktemp("collector"), *flags) as collector:
        collector.post(RECORDS[:5])
        collector.post(RECORDS[5:])
        yield asker(collector.url)


@pytest.mark.parametrize(
    ("flags", "weight"),
    [
        ("--where agent=0.1.0", 1),
        ("--where agent=0.2.0", 320),
        ("--where agent=0.2.0 --where appId=app", 320),
        ("--where agent=0.2.0 --lines", 320),
        ("--where agent=0.2.0 --kind live", 9),
        ("--where agent=0.1.0 --where agent=0.2.0", 321),
        ("--where agent!=0.2.0", 4001),
        ("--where agent=", 4000),
    ],
)
def test_it_selects_profiles(ask, flags, weight):
    assert ask(f"profile --format collapsed {flags}") == f"main;work {weight}\n"
    assert json.loads(ask(f"profile --format tree --min-width 1 {flags}"))["total"] == weight


@pytest.mark.parametrize("flags", ["", "--lines"])
def test_it_splits_a_profile(ask, flags):
    assert sorted(ask(f"profile --format collapsed --by agent {flags}").splitlines()) == [
        "[agent=0.1.0];main;work 1",
        "[agent=0.2.0];main;work 320",
        "[agent=];main;work 4000",
    ]


def test_it_splits_methods(ask):
    rows = json.loads(ask("methods --format json --per total --by agent"))
    assert {row["by"]: row["count"] for row in rows} == {"0.1.0": 3, "0.2.0": 50}


def test_labels_lists_it(ask):
    assert json.loads(ask("labels --format json"))["agent"] == ["0.1.0", "0.2.0"]
    assert json.loads(ask("labels --format json --where service=old"))["agent"] == ["0.1.0"]


def test_it_selects_processes_and_leaves_their_records_as_they_were(ask):
    found = json.loads(ask("processes --format json --where agent=0.2.0"))
    assert [each["processUuid"] for each in found] == ["new"]
    found = map(json.loads, ask("records --where agent=0.1.0").splitlines())
    assert list(found) == RECORDS[:3]


def test_an_absent_version_is_told_with_those_that_there_are():
    done = jvmpulse("profile", "-", "--where", "agent=9", input=lines(RECORDS).decode())
    assert "no process has agent=9; values seen: 0.1.0, 0.2.0" in done.stderr


def test_labels_do_not_decode_the_profiles_that_a_filter_leaves_out():
    good = small_profile(1, "cpu", ["a", "b", "c"])
    bad = good | {"processUuid": "p2", "service": "other", "samples": "x"}
    flags = ["--where=service=shop", "--format=json"]
    done = jvmpulse("labels", "-", *flags, input=lines([good, bad]).decode())
    assert (json.loads(done.stdout)["process"], done.stderr) == (["p1"], "")

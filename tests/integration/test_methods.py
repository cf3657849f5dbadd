"""Timed methods on both engines, against known calls, read back through the collector."""

from collections import Counter, defaultdict
from itertools import pairwise
from types import SimpleNamespace

import pytest

from support.waiting import wait_until

TIMED = "jvmpulse.harness.TimedCalls$Timed"
EVERY_METHOD = "jvmpulse.harness.TimedCalls.Timed.*"
OVERLOADS = "jvmpulse.harness.TimedCalls.Timed::overloaded"
TYPO = "jvmpulse.harness.TimedCalls.Timed.slep"
THREADS = 8
CALLS_PER_THREAD = {"probes": 200_000, "events": 5_000}
METRICS = ["duration.count", "duration.max", "duration.min", "duration.sum"]
# One window holds the whole run, unless that crosses midnight.
ONE_WINDOW = "interval=1h,method_window=24h"


@pytest.fixture(scope="module", params=["probes", "events"])
def engine(request):
    return request.param


def options_for(collector, service, engine, *patterns):
    methods = ",".join(f"methods={pattern}" for pattern in patterns)
    return f"collector={collector.url},service={service},method_engine={engine},{methods}"


def method_records(collector, record_type, service, name):
    records = collector.records(record_type, service=service)
    return [record for record in records if record["methodName"] == name]


def duration_windows(collector, service, name):
    """A method's windows in order, each with its bounds and exactly the four metrics."""
    windows = defaultdict(list)
    for record in method_records(collector, "MethodDuration", service, name):
        windows[record["startMillis"], record["endMillis"]].append(record)
    found = []
    for (start, end), records in sorted(windows.items()):
        assert sorted(record["metricName"] for record in records) == METRICS
        values = {r["metricName"].removeprefix("duration."): r["metricValue"] for r in records}
        found.append(SimpleNamespace(start=start, end=end, **values))
    return found


@pytest.fixture(scope="module")
def calls(java, jdk, collector, engine):
    service = f"calls-{engine}-{jdk.version}"
    patterns = [EVERY_METHOD, OVERLOADS, TYPO, "java.util.HashMap.*"]
    result = java.run(
        "TimedCalls",
        CALLS_PER_THREAD[engine],
        options=f"{options_for(collector, service, engine, *patterns)},{ONE_WINDOW}",
        jvm_flags=["-XX:+UnlockDiagnosticVMOptions", "-XX:+BytecodeVerificationLocal"],
    )
    statuses = collector.records("AgentStatus", service=service)
    return SimpleNamespace(
        service=service,
        result=result,
        latencies=collector.records("MethodLatency", service=service),
        status=next(status for status in statuses if status["final"]),
    )


def totals(latencies, field, class_name=TIMED):
    found = Counter()
    for record in latencies:
        if record["className"] == class_name:
            found[record["methodName"]] += record[field]
    return dict(+found)


def test_three_sleeps_give_four_matching_records(calls, collector):
    windows = duration_windows(collector, calls.service, "sleep")
    outside = [calls.result.measured[f"slept.{millis}"] / 1e6 for millis in (50, 100, 150)]
    assert sum(window.count for window in windows) == 3
    assert 300 <= sum(window.sum for window in windows) <= sum(outside)
    assert 50 <= min(window.min for window in windows) <= min(outside)
    assert 150 <= max(window.max for window in windows) <= max(outside)


def test_counts_are_exact(calls, engine):
    assert totals(calls.latencies, "count") == {
        "<clinit>": 2,  # Once in each loader.
        "<init>": 11,
        "sleep": 3,
        "fibonacci": 1973,
        "throwIfOdd": 10,
        "passOn": 10,
        "swallow": 10,
        "hot": THREADS * CALLS_PER_THREAD[engine],
        "overloaded": 21,
        "branchy": 10,
        "whereAmI": 1,
        "apply": 10,  # Not its bridge as well.
    }
    assert calls.status["dropped"].keys().isdisjoint({"methodCalls", "untimedMethods"})


def test_calls_that_throw_are_told_apart(calls):
    assert totals(calls.latencies, "thrown") == {"<init>": 1, "throwIfOdd": 5, "passOn": 5}


def test_overloads_are_apart_in_latency_and_merged_in_duration(calls, collector):
    counts = Counter()
    for record in method_records(collector, "MethodLatency", calls.service, "overloaded"):
        counts[record["descriptor"]] += record["count"]
    assert counts == {"(I)I": 11, "(D[J)D": 10}
    assert sum(w.count for w in duration_windows(collector, calls.service, "overloaded")) == 21


def test_a_jdk_class_that_was_already_loaded_is_timed(calls):
    assert totals(calls.latencies, "count", "java.util.HashMap")["replace"] == 10


def test_histograms_agree_with_the_other_fields(calls):
    assert calls.latencies
    for record in calls.latencies:
        histogram = record["histogram"]
        buckets = histogram["bucketCounts"]
        assert sum(buckets) + histogram["zeroCount"] == record["count"]
        base = 2 ** (2 ** -histogram["scale"])
        top = base ** (histogram["offset"] + len(buckets))
        assert top / base * (1 - 1e-12) < record["maxNanos"] <= top * (1 + 1e-12)
        assert record["minNanos"] * record["count"] <= record["sumNanos"]
        assert record["sumNanos"] <= record["maxNanos"] * record["count"]


def test_the_status_reports_matches_and_warnings(calls, engine):
    matches = {entry["pattern"]: entry["matched"] for entry in calls.status["patterns"]}
    assert (matches[EVERY_METHOD], matches[OVERLOADS], matches[TYPO]) == (14, 2, 0)
    assert calls.status["methodEngine"] == engine
    for warnings in (calls.status["warnings"], calls.result.stderr.splitlines()):
        assert sum(TYPO in warning for warning in warnings) == 1
        assert any("interpreter" in warning for warning in warnings) == (engine == "events")


def without_times(output):
    return [line for line in output.splitlines() if not line.startswith("slept.")]


def test_output_and_stack_traces_stay_the_same(calls, java, engine):
    bare = java.run("TimedCalls", CALLS_PER_THREAD[engine], options=None)
    assert {"result", "stack"} <= bare.measured.keys()
    assert without_times(calls.result.stdout) == without_times(bare.stdout)


def test_windows_are_aligned_start_afresh_and_lose_no_call(java, jdk, collector, engine):
    window_millis = 200
    service = f"windows-{engine}-{jdk.version}"
    options = options_for(collector, service, engine, EVERY_METHOD)
    options += f",interval=100ms,method_window={window_millis}ms"
    with java.start("TimedWindows", window_millis, options=options) as jvm:
        for reported in (1, 2, 3):
            wait_until(
                lambda n=reported: len(duration_windows(collector, service, "sleep")) == n,
                "the call's window",
            )
            jvm.send_line()
        result = jvm.wait()

    sleeps = duration_windows(collector, service, "sleep")
    assert [window.count for window in sleeps] == [1, 1, 1]
    for window, slept in zip(sleeps, (60, 1, 60), strict=True):
        assert window.min == window.max == window.sum >= slept

    hot = duration_windows(collector, service, "hot")
    assert len(hot) >= 3
    assert all(window.end % window_millis == 0 for window in hot[:-1])
    assert all(window.start % window_millis == 0 for window in hot)
    assert all(earlier.end <= later.start for earlier, later in pairwise(hot))
    assert sum(window.count for window in hot) == result.measured["hotCalls"]
    latencies = method_records(collector, "MethodLatency", service, "hot")
    assert sum(record["count"] for record in latencies) == result.measured["hotCalls"]


@pytest.mark.min_jdk(21)
def test_calls_follow_their_virtual_threads(java, jdk, collector, engine):
    service = f"virtual-{engine}-{jdk.version}"
    options = options_for(collector, service, engine, "*.TimedVirtualThreads.sleep")
    java.run("TimedVirtualThreads", 2000, options=options)
    windows = duration_windows(collector, service, "sleep")
    assert sum(window.count for window in windows) == 2000
    assert min(window.min for window in windows) >= 5

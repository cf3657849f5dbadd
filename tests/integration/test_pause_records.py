"""Pause records, against the JVM's own log of the same run."""

import re
import statistics

import pytest

from support import harness, safepoint_log
from support.jvm import read_records
from support.runs import Run

FLOOR_NANOS = 10_000
# Between them, these give each collector two JDKs or more.
COLLECTORS = {
    8: ("Parallel", "Serial"),
    11: ("G1", "Parallel"),
    17: ("G1", "Shenandoah"),
    21: ("Z", "Serial"),
    25: ("Shenandoah", "Z"),
}


class Tour:
    """What the log and the records say of the workload's parts."""

    def __init__(self, java, collector, gc, *flags):
        flags += ("-Xmx64m", "-Xbatch", "-XX:-UseCountedLoopSafepoints")
        flags += ("-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{gc}GC")
        if java.jdk.version <= 11:  # Or another operation may share the safepoint of a revocation.
            flags += ("-XX:-UseBiasedLocking",)
        run = Run(
            java,
            collector,
            "jvmpulse.harness.hostile.StoppedWorld",
            options="interval=250ms,wall=off",
            jvm_flags=[*flags, *safepoint_log.flags(java.jdk)],
        ).finish()
        self.gc = gc
        self.parts = run.measured
        self.status = run.status()
        self._records = sorted(run.records("Pause"), key=lambda record: record["seq"])
        self._log = safepoint_log.read(run.jvm.cwd)

    def between(self, first, last):
        start, end = self.parts[first], self.parts[last]
        return (
            [logged for logged in self._log if start <= logged.start_millis < end],
            [record for record in self._records if start <= record["startMillis"] < end],
        )


@pytest.fixture(scope="module")
def tours(java, collector, request):
    collectors = COLLECTORS.get(java.jdk.version, ("G1",))
    chosen = collectors if request.config.getoption("all") else collectors[:1]
    return [Tour(java, collector, gc, "-XX:+PerfDisableSharedMem") for gc in chosen]


def distance(logged, record):
    """In milliseconds, with more weight on the length, which is known more finely."""
    late = abs(record["startMillis"] - logged.start_millis)
    return late + abs(record["durationNanos"] - logged.nanos) / 1e5


def pair(log, records):
    """Each record with a safepoint of its own."""
    free = list(log)
    pairs = []
    for record in sorted(records, key=lambda record: -record["durationNanos"]):
        assert free, f"the log has no safepoint left for {record}"
        logged = min(free, key=lambda logged: distance(logged, record))
        free.remove(logged)
        pairs.append((logged, record))
    return pairs


def is_close(nanos, logged_nanos):
    return nanos == pytest.approx(logged_nanos, rel=0.05, abs=150_000)


def test_every_safepoint_is_listed_or_counted(tours):
    for tour in tours:
        log, records = tour.between("garbage", "end")
        counted = tour.status.get("omittedPauses", {}).get("count", 0)
        counted += tour.status.get("unresolvedSafepoints", {}).get("count", 0)
        above_floor = [logged for logged in log if logged.nanos >= 2 * FLOOR_NANOS]
        assert len(above_floor) - counted <= len(records) <= len(log), tour.gc
        assert len(records) >= 10
        assert min(record["durationNanos"] for record in records) >= FLOOR_NANOS


def test_times_agree_with_the_log(tours):
    """On a busy machine the JVM's thread may be preempted between its own two clock readings."""
    for tour in tours:
        pairs = pair(*tour.between("garbage", "end"))
        agree = [
            abs(record["startMillis"] - logged.start_millis) <= 3
            and is_close(record["durationNanos"], logged.nanos)
            and is_close(record.get("timeToSafepointNanos", -1e9), logged.reaching_nanos)
            for logged, record in pairs
        ]
        assert statistics.mean(agree) >= 0.7, (tour.gc, pairs)


def test_collections_have_their_cause_and_the_heap_after(tours):
    for tour in tours:
        pairs = pair(*tour.between("garbage", "dumps"))
        collections = [(logged, record) for logged, record in pairs if logged.collection]
        assert any("(System.gc())" in record["cause"] for _, record in pairs), tour.gc
        assert any(12 << 20 <= record.get("heapAfterBytes", 0) <= 64 << 20 for _, record in pairs)
        assert collections or tour.gc in ("Z", "Shenandoah")
        for logged, record in collections:
            if cause := re.search(
                r"\((System\.gc\(\)|Allocation Failure|G1 Ev\w+ Pause)\)", logged.collection
            ):
                assert cause[0] in record["cause"]
                assert record["heapAfterBytes"] == pytest.approx(logged.heap_after, abs=1.5 * 2**20)
                assert record["cause"].startswith(logged.operation or "") or tour.gc == "Shenandoah"


def check_other_safepoints(tour):
    dumps = [r for r in tour.between("dumps", "redefinition")[1] if r["cause"] == "ThreadDump"]
    assert len(dumps) == 3, tour.gc
    assert not any("heapAfterBytes" in record for record in dumps)
    log, records = tour.between("redefinition", "loop")
    assert [record["cause"] for record in records].count("RedefineClasses") == 1

    log, records = tour.between("loop", "end")
    logged = max(log, key=lambda logged: logged.nanos)
    slow = max(records, key=lambda record: record["durationNanos"])
    assert logged.reaching_nanos > 0.5 * logged.nanos > 5e6
    assert slow["durationNanos"] == pytest.approx(logged.nanos, rel=0.2)
    return logged, slow, [record for record in records if record is not slow]


def test_other_safepoints_are_named_and_a_slow_way_to_one_is_charged_to_it(tours):
    for tour in tours:
        logged, slow, others = check_other_safepoints(tour)
        assert slow["timeToSafepointNanos"] == pytest.approx(logged.reaching_nanos, rel=0.1)
        assert "ThreadDump" in [record["cause"] for record in others]
        assert all(r.get("timeToSafepointNanos", 0) < logged.reaching_nanos / 2 for r in others)
        assert not {"pauses", "pauseCounters", "pauseCauses"} & tour.status["off"].keys()


@pytest.mark.one_jdk
@pytest.mark.all_only
def test_without_perf_counters_pauses_have_no_time_to_safepoint(java, collector):
    tour = Tour(java, collector, "Parallel", "-XX:-UsePerfData")
    check_other_safepoints(tour)
    log, records = tour.between("garbage", "end")
    assert len(records) == len(log)
    assert not any({"timeToSafepointNanos", "heapAfterBytes"} & r.keys() for r in records)
    assert "UsePerfData" in tour.status["off"]["pauseCounters"]


@pytest.mark.one_jdk
@pytest.mark.all_only
def test_without_the_event_log_safepoints_in_a_row_are_only_counted(java, collector):
    flags = ("-XX:+UnlockDiagnosticVMOptions", "-XX:-LogEvents")
    tour = Tour(java, collector, "Parallel", *flags)
    assert "GC (System.gc())" in [record["cause"] for record in tour.between("full", "dumps")[1]]
    pairs = pair(*tour.between("dumps", "end"))
    assert all(is_close(record["durationNanos"], logged.nanos) for logged, record in pairs)
    assert {record["cause"] for _, record in pairs} == {"Safepoint"}
    assert tour.status["unresolvedSafepoints"]["count"] >= 2
    assert "pauseCauses" in tour.status["off"]


@pytest.mark.one_jdk
@pytest.mark.all_only
def test_a_window_keeps_its_longest_pauses_and_counts_the_rest(java):
    flags = ["-XX:+UseSerialGC", "-Xmx64m", "-Xmn1m", *safepoint_log.flags(java.jdk)]
    options = "file=out,interval=1h,wall=off"
    result = java.run(f"{harness.PACKAGE}.bench.Garbage", 400_000, options=options, jvm_flags=flags)
    records = read_records(result.cwd / "out", "Pause")
    statuses = read_records(result.cwd / "out", "AgentStatus")
    log = [logged for logged in safepoint_log.read(result.cwd) if logged.collection]
    omitted = statuses[-1]["omittedPauses"]
    assert 50 <= len(records) <= 50 * len(statuses)
    assert len(records) + omitted["count"] == pytest.approx(len(log), rel=0.1)
    listed = sum(record["durationNanos"] for record in records)
    assert listed / len(records) > omitted["nanos"] / omitted["count"]
    assert listed + omitted["nanos"] >= 0.9 * sum(logged.nanos for logged in log[1:])
    assert statuses[-1]["dropped"] == {}

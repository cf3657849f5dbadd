"""The live profile, and allocation on JDK 8."""

import pytest

from support.collector import jvmpulse
from support.jvm import read_records
from support.profile import Profile
from support.runs import GARBAGE_COLLECTORS, Run
from support.waiting import wait_until
from support.wire import note, now_millis

MIB = 1 << 20


def after_windows(run, count):
    """The live profile once `count` more windows have arrived."""
    wanted = len(run.records("AgentStatus")) + count
    wait_until(lambda: len(run.records("AgentStatus")) >= wanted, "more windows")
    return run.profile("live")


def start_survivors(java, collector, gc, options):
    # The young generation has room for everything, so the workload decides when to collect.
    flags = ["-Xms512m", "-Xmx512m", "-Xmn320m", *GARBAGE_COLLECTORS[gc]]
    # For C2, a thread makes its class's string constants in whatever method it is, and they stay.
    flags.append("-XX:TieredStopAtLevel=1")
    options = f"live=on,interval=200ms,{options}"
    run = Run(java, collector, "Survivors", options=options, jvm_flags=flags)
    run.jvm.wait_for_output("kept=")
    return run


@pytest.mark.min_jdk(11)
@pytest.mark.parametrize("gc", GARBAGE_COLLECTORS)
def test_live_shows_what_is_kept_until_it_is_dropped(java, collector, gc):
    run = start_survivors(java, collector, gc, "alloc=32k")
    held = after_windows(run, 3)
    run.jvm.send_line()
    run.jvm.wait_for_output("collected=")
    dropped = after_windows(run, 3)
    kept = run.finish().measured["kept"]

    for site in ("keepSmall", "keepLarge"):
        leaves = held.through(f"Survivors.{site}").leaves()
        assert leaves["byte[]"] == pytest.approx(kept, rel=0.15), site
        assert dropped.under(f"Survivors.{site}") == 0
    assert held.under("Survivors.garbage") == 0
    assert held.under("Survivors.freshGarbage") == 0
    assert run.profile("alloc").under("Survivors.freshGarbage") > 0
    assert run.measured["collected"] == "true"


@pytest.mark.min_jdk(11)
@pytest.mark.one_jdk
def test_thinning_keeps_the_weights_true(java, collector):
    run = start_survivors(java, collector, "G1", "alloc=1k")
    held = after_windows(run, 3)
    where = {"service": run.service}
    samples = collector.get("/v1/profile", where, kind="live", format="collapsed", value="samples")
    allocated = run.finish().profile("alloc")

    # Unthinned, 63% of the 49,152 small arrays would be followed.
    assert 500 < Profile.parse(samples).under("Survivors.keepSmall") < 12_000
    for site in ("Survivors.keepSmall", "Survivors.keepLarge"):
        assert held.under(site) == pytest.approx(allocated.under(site), rel=0.08)
    assert "liveObjects" not in run.status()["dropped"]


@pytest.mark.min_jdk(11)
@pytest.mark.one_jdk
def test_live_works_without_the_allocation_profile(java, collector):
    run = start_survivors(java, collector, "G1", "alloc=off")
    held = after_windows(run, 3)
    kept = run.finish().measured["kept"]
    assert held.total == pytest.approx(2 * kept, rel=0.35)  # From about 190 samples.
    assert held.under("Survivors.keepLarge") > held.total / 4
    assert run.profile("alloc").total == 0


def kept_mebibytes(run, site):
    return after_windows(run, 2).under(f"FillsMemory.{site}") / MIB


@pytest.mark.min_jdk(11)
def test_humongous_arrays_are_followed_and_still_die_young(java, collector):
    flags = ["-XX:+UseG1GC", "-Xms256m", "-Xmx256m", "-Xmn16m", "-Xlog:gc:file=gc.log"]
    run = Run(java, collector, "FillsMemory", options="interval=100ms,alloc=64k", jvm_flags=flags)
    run.jvm.order("huge 30")
    run.jvm.order("churn 400")
    assert kept_mebibytes(run, "keepHuge") == pytest.approx(30, abs=1)
    assert kept_mebibytes(run, "churn") < 3
    # A weak reference would keep each dead array, until they brought on a marking cycle.
    assert "Concurrent" not in (run.jvm.cwd / "gc.log").read_text()

    run.jvm.order("overflow 1")  # From JDK 21 that moves them.
    assert kept_mebibytes(run, "keepHuge") == pytest.approx(30, abs=1)
    run.jvm.order("drop 1")
    # For some seconds after an OutOfMemoryError, the latest profile is the one that it ended.
    wait_until(lambda: kept_mebibytes(run, "keepHuge") == 0, "the arrays to be seen dead")


@pytest.mark.min_jdk(11)
@pytest.mark.one_jdk
def test_garbage_has_not_outlived_the_pauses_of_a_marking_cycle(java, collector):
    flags = ["-XX:+UseG1GC", "-XX:+ExplicitGCInvokesConcurrent", "-Xms512m", "-Xmn256m"]
    run = Run(java, collector, "FillsMemory", options="interval=100ms,alloc=64k", jvm_flags=flags)
    run.jvm.order("small 40")
    run.jvm.order("mark 1")
    assert kept_mebibytes(run, "keepSmall") == pytest.approx(40, rel=0.25)
    assert kept_mebibytes(run, "garbage") < 0.5


@pytest.mark.min_jdk(24)
def test_generational_zgc_is_left_alone_until_its_heap_is_half_full(java, collector):
    flags = ["-XX:+UseZGC", "-Xmx256m"]
    run = Run(java, collector, "FillsMemory", options="interval=100ms", jvm_flags=flags)
    run.jvm.order("small 20")
    assert after_windows(run, 2).total == 0
    assert "live" not in {record["kind"] for record in run.records("Profile")}
    run.jvm.order("small 120")
    for _ in range(20):
        run.jvm.order("churn 20 1")
        run.jvm.order("small 2")
    run.jvm.order("overflow 1")
    assert 10 < kept_mebibytes(run, "keepSmall") < 100


@pytest.mark.min_jdk(11)
@pytest.mark.one_jdk
def test_by_default_a_profile_of_many_objects_is_sent_less_often(java):
    with java.start("FillsMemory", options="file=out.jsonl,interval=50ms,alloc=16k") as jvm:
        jvm.order("small 30")
        jvm.order("churn 500")
        out = jvm.cwd / "out.jsonl"
        before = out.read_text().count('"AgentStatus"')
        wait_until(lambda: out.read_text().count('"AgentStatus"') >= before + 13, "more windows")
        jvm.wait()
    ends = [record["endMillis"] for record in read_records(out, "AgentStatus")][before + 1 :]
    sent = {record["endMillis"] for record in read_records(out) if record.get("kind") == "live"}
    assert ends[-1] in sent
    assert 2 <= len(sent.intersection(ends)) <= len(ends) / 2 + 1


def live_record(process, seq, start, weight):
    stack = {"frames": ["Cache.put"], "frameTypes": "j", "labelSets": [{}], "nodes": "1 0 0"}
    window = {"startMillis": start, "endMillis": start + 1000}
    samples = f"1 0 {weight} 1" if weight else ""
    fields = {"type": "Profile", "kind": "live", "unit": "bytes", "encoding": 1, "samples": samples}
    return note(seq, process, **fields, **stack, **window)


def test_a_live_query_sums_the_latest_window_of_each_process(fresh_collector):
    start = now_millis() - 60_000
    levels = {"a": [100, 300, 200], "b": [10, 30], "emptied": [5000, 7000, 0]}
    fresh_collector.post(
        [
            live_record(process, seq, start + 1000 * seq, weight)
            for process, weights in levels.items()
            for seq, weight in reversed(list(enumerate(weights, 1)))
        ]
    )
    query = ["profile", fresh_collector.url, "--kind", "live", "--format", "collapsed"]
    assert jvmpulse(*query).stdout == "Cache.put 230\n"
    assert jvmpulse(*query, "--to", start + 3000).stdout == "Cache.put 7330\n"


@pytest.mark.min_jdk(11)
@pytest.mark.one_jdk
def test_a_live_query_of_a_file_does_not_add_windows_up(java):
    options = "file=out.jsonl,live=on,alloc=32k,interval=200ms"
    with java.start("Survivors", options=options) as jvm:
        out = jvm.cwd / "out.jsonl"
        jvm.wait_for_output("kept=")
        wanted = out.read_text().count('"AgentStatus"') + 4
        wait_until(lambda: out.read_text().count('"AgentStatus"') >= wanted, "more windows")
        snapshot = jvm.cwd / "snapshot.jsonl"
        snapshot.write_text(out.read_text().rpartition("\n")[0])
        kept = jvm.wait().measured["kept"]
    collapsed = jvmpulse("profile", snapshot, "--kind", "live", "--format", "collapsed").stdout
    assert Profile.parse(collapsed).under("Survivors.keepLarge") == pytest.approx(kept, rel=0.1)


@pytest.mark.max_jdk(8)
def test_jdk_8_gives_allocated_bytes_by_thread(java, collector):
    run = Run(java, collector, "AllocatingThreads", options="live=on,interval=200ms").finish()
    for thread in ("main", "brief"):
        bytes_counted = pytest.approx(run.measured[thread], rel=0.02)
        assert run.profile("alloc", thread=thread).leaves() == {
            "[allocated_by_thread]": bytes_counted
        }
    off = run.status()["off"]
    assert "JDK 11" in off["allocStacks"]
    assert "JDK 11" in off["live"]
    assert "alloc" not in off

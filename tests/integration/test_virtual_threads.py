"""What the profiles show of virtual threads, and what the status says they cannot."""

import pytest

from support.runs import Run

pytestmark = pytest.mark.min_jdk(21)
TIMED_AT_ONCE = 6144


@pytest.fixture(scope="module")
def work(java, collector):
    flags = ["-Xmx128m", "-Djdk.virtualThreadScheduler.parallelism=6"]
    options = "interval=1s,wall=25ms,alloc=256k"
    return Run(java, collector, "VirtualWork", options=options, jvm_flags=flags).finish()


@pytest.mark.parametrize(
    ("kind", "frame", "truth"),
    [
        ("cpu", "step", "compute"),
        ("alloc", "allocate", "allocate"),
        ("lock", "enterMonitor", "enterMonitor"),
        *(("lock", park, park) for park in ("takeLock", "tryLock", "lockPinned", "takePermit")),
    ],
)
def test_weight_lies_under_the_virtual_threads_frames(work, kind, frame, truth):
    weight = work.profile(kind).under(f"VirtualWork.{frame}")
    assert weight == pytest.approx(work.measured[truth], rel=0.1), work.profile(kind).stacks


def test_a_park_on_a_latch_is_no_wait_for_a_lock(work):
    assert work.measured["awaitLatch"] > 1e9
    assert work.profile("lock").under("VirtualWork.awaitLatch") == 0


def test_the_advice_is_not_in_the_stack_of_a_park(work):
    waits = work.profile("lock").through("VirtualWork.takeLock")
    assert waits.under("VirtualThread.park") == waits.total
    assert waits.under("JvmpulseParks.parking") == 0


def test_a_pinned_carrier_has_the_state_and_stack_of_its_virtual_thread(work):
    states = work.profile("wall", by="state").through("VirtualWork.sleepPinned").roots()
    assert states["[state=TIMED_WAITING]"] == pytest.approx(work.measured["sleepPinned"], rel=0.1)


def test_a_computing_carrier_is_runnable(work):
    states = work.profile("wall", by="state").through("VirtualWork.step").roots()
    assert states["[state=RUNNABLE]"] > 0.85 * work.measured["compute"], states


@pytest.mark.max_jdk(21)
def test_a_carrier_that_is_pinned_by_a_monitor_is_blocked(work):
    states = work.profile("wall", by="state").through("VirtualWork.enterMonitor").roots()
    assert states["[state=BLOCKED]"] == pytest.approx(work.measured["enterMonitor"], rel=0.1)


def test_the_status_says_what_is_unseen_only_where_virtual_threads_run(work, java, collector):
    assert "unmountedThreads" in work.status()["off"]
    assert "virtualThreadParks" not in work.status()["off"]
    assert work.status()["integrations"] == ["virtual-threads"]
    without = Run(java, collector, "Crowd", 300, 1, 0, options="interval=100ms").finish()
    assert "unmountedThreads" not in without.status()["off"]
    assert without.status()["integrations"] == []


def test_parks_beyond_the_limit_are_counted(java, collector):
    run = Run(java, collector, "VirtualQueue", 10_000, 1).finish()
    assert run.measured["taken"] == 10_000
    assert run.status()["dropped"]["lockWaits"] == pytest.approx(10_000 - TIMED_AT_ONCE, rel=0.02)
    assert run.profile("holder").under("VirtualQueue.main") > 0


def test_an_interrupted_thread_that_waits_for_a_carrier_is_in_no_deadlock(java, collector):
    flags = ["-Djdk.virtualThreadScheduler.parallelism=1"]
    run = Run(java, collector, "InterruptedWaiter", options="interval=100ms", jvm_flags=flags)
    assert run.finish().measured["waited"] > 2e8
    assert run.records("Deadlock") == []


def test_the_advice_loads_its_classes_before_any_park(java, tmp_path):
    """Within a park, another agent's transformer could use up the thread's permit."""
    flags = [f"-Xlog:class+load:file={tmp_path}/classes"]
    java.run("ManyVirtualThreads", 1, options=f"file={tmp_path}/out", jvm_flags=flags)
    assert "java.util.concurrent.locks.StampedLock " in (tmp_path / "classes").read_text()


def test_a_flood_of_virtual_threads_loses_nothing(java, collector):
    options = "interval=200ms,cpu=1ms,wall=10ms,live=on"
    run = Run(java, collector, "ManyVirtualThreads", 200_000, options=options).finish()
    assert run.measured["finished"] == 200_000
    assert run.status()["dropped"] == {}
    assert run.profile("alloc").under("Thread.startVirtualThread") > 200_000 * 100

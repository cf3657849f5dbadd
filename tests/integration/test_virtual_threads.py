"""What the profiles show of virtual threads, and what the status says they cannot."""

import pytest

from support.runs import Run

pytestmark = pytest.mark.min_jdk(21)
UNSEEN = {"virtualThreadParks", "unmountedThreads"}


@pytest.fixture(scope="module")
def work(java, collector):
    flags = ["-Xmx128m", "-Djdk.virtualThreadScheduler.parallelism=4"]
    options = "interval=1s,wall=25ms,alloc=256k"
    return Run(java, collector, "VirtualWork", options=options, jvm_flags=flags).finish()


@pytest.mark.parametrize(
    ("kind", "frame", "truth"),
    [
        ("cpu", "step", "compute"),
        ("alloc", "allocate", "allocate"),
        ("lock", "enterMonitor", "enterMonitor"),
    ],
)
def test_weight_lies_under_the_virtual_threads_frames(work, kind, frame, truth):
    weight = work.profile(kind).under(f"VirtualWork.{frame}")
    assert weight == pytest.approx(work.measured[truth], rel=0.1), work.profile(kind).stacks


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
    assert work.status()["off"].keys() >= UNSEEN
    without = Run(java, collector, "Crowd", 300, 1, 0, options="interval=100ms").finish()
    assert UNSEEN.isdisjoint(without.status()["off"])


def test_a_flood_of_virtual_threads_loses_nothing(java, collector):
    options = "interval=200ms,cpu=1ms,wall=10ms,live=on"
    run = Run(java, collector, "ManyVirtualThreads", 200_000, options=options).finish()
    assert run.measured["finished"] == 200_000
    assert run.status()["dropped"] == {}
    assert run.profile("alloc").under("Thread.startVirtualThread") > 200_000 * 100

"""Cases in which a profiler's numbers easily go wrong, against what the workload measured."""

import os

import pytest

from support.runs import GARBAGE_COLLECTORS, Run


@pytest.mark.one_jdk
@pytest.mark.all_only
def test_a_sleep_weighs_the_same_among_few_threads_and_many(java, collector):
    # Thinned for the crowd's sake, one round could last longer than the tolerance.
    options = "interval=1s,budget=off"
    runs = {
        idle: Run(java, collector, "Crowd", 10_000, idle, 0, options=options)
        for idle in (1, 100, 2000)
    }
    for idle, run in runs.items():
        slept = pytest.approx(run.finish().measured["sleep"], rel=0.05)
        assert run.profile("wall").under("Crowd.sleep") == slept, idle


@pytest.mark.one_jdk
def test_wall_time_holds_with_more_busy_threads_than_cores(java, collector):
    busy = 4 * len(os.sched_getaffinity(0))
    run = Run(java, collector, "Crowd", 5000, 0, busy, options="interval=1s,wall=10ms").finish()
    for method in ("busy", "sleep"):
        spent = pytest.approx(run.measured[method], rel=0.05)
        assert run.profile("wall").under(f"Crowd.{method}") == spent, method


@pytest.mark.one_jdk
@pytest.mark.parametrize("lock", ["monitor", "reentrant"])
def test_the_waits_for_a_hot_short_lock_add_up(java, collector, lock):
    run = Run(java, collector, "HotLock", lock, 1_500_000).finish()
    assert run.measured["waited"] > 100e6
    waited = pytest.approx(run.measured["waited"], rel=0.1)
    assert run.profile("lock").under("HotLock.contend") == waited


@pytest.mark.one_jdk
@pytest.mark.parametrize("engine", ["probes", "events"])
def test_a_brief_method_that_throws_is_counted_exactly(java, collector, engine):
    options = f"methods=jvmpulse.harness.BriefThrower.brief,method_engine={engine}"
    run = Run(java, collector, "BriefThrower", options=options).finish()
    minutes = collector.methods(service=run.service)
    for field in ("count", "thrown"):
        assert sum(minute[field] for minute in minutes) == run.measured[field]
    assert min(minute["minMs"] for minute in minutes) >= 0.05
    assert sum(minute["sumMs"] for minute in minutes) <= run.measured["nanos"] / 1e6


@pytest.fixture(scope="module", params=GARBAGE_COLLECTORS)
def every_kind(request, java, collector):
    flags = ["-Xmx256m", *GARBAGE_COLLECTORS[request.param]]
    options = "interval=1s,wall=10ms,alloc=128k,budget=off"
    return Run(java, collector, "EveryKind", options=options, jvm_flags=flags).finish()


@pytest.mark.min_jdk(11)
@pytest.mark.parametrize(
    ("kind", "frame"),
    [
        ("cpu", "CpuShares.heavy"),
        ("wall", "LockWaits.enterMonitor"),
        ("lock", "LockWaits.enterMonitor"),
        ("lock", "LockWaits.takeLock"),
        ("alloc", "Allocations.smallArrays"),
        ("alloc", "Allocations.largeArrays"),
        ("alloc", "Allocations.objects"),
    ],
)
def test_known_answers_hold_under_each_garbage_collector(every_kind, kind, frame):
    tolerance = 0.1 if kind == "cpu" else 0.05
    truth = pytest.approx(every_kind.measured[frame.partition(".")[2]], rel=tolerance)
    assert every_kind.profile(kind).under(frame) == truth


@pytest.mark.min_jdk(11)
def test_equal_bytes_in_small_and_large_arrays_weigh_the_same(every_kind):
    profile = every_kind.profile("alloc")
    small, large = (profile.under(f"Allocations.{size}Arrays") for size in ("small", "large"))
    assert small / (small + large) == pytest.approx(0.5, abs=0.05)


@pytest.fixture(scope="module", params=["calm", "gc"])
def requests(request, java, collector):
    options = "interval=1s,wall=5ms,alloc=128k"
    run = Run(
        java, collector, "Requests", 14, request.param, options=options, jvm_flags=["-Xmx256m"]
    )
    return run.finish()


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("wall", "rest"),
        ("wall", "enterMonitor"),
        ("wall", "takeLock"),
        ("lock", "enterMonitor"),
        ("lock", "takeLock"),
        pytest.param("alloc", "allocate", marks=pytest.mark.min_jdk(11)),
    ],
)
def test_known_answers_hold_on_threads_that_come_and_go(requests, kind, method):
    step = requests.profile(kind).through(f"Requests.{method}")
    seen = step.total - step.under("Requests.hold")
    assert seen == pytest.approx(requests.measured[method], rel=0.05)


@pytest.mark.one_jdk
@pytest.mark.parametrize("walker", ["vm", "agct"])
def test_a_long_wait_right_after_a_brief_one_has_its_own_stack(java, collector, walker):
    run = Run(java, collector, "BriefThenLong", options=f"interval=1h,walker={walker}").finish()
    waits, long_wait = run.profile("lock"), run.measured["longCaller"]
    assert waits.under("BriefThenLong.longCaller") == pytest.approx(long_wait, rel=0.05)
    assert 0 < waits.under("BriefThenLong.briefCaller") <= run.measured["briefCaller"]


@pytest.mark.one_jdk
@pytest.mark.all_only
def test_thinned_wall_time_counts_up_to_each_threads_end(java, collector):
    run = Run(java, collector, "DeepWakers", options="interval=1s,budget=0.2%").finish()
    assert max(status["thinned"].get("wall", 1) for status in run.records("AgentStatus")) >= 8
    dozed = pytest.approx(run.measured["doze"], rel=0.05)
    assert run.profile("wall").under("DeepWakers.doze") == dozed

"""Each kind of profile, read back through the collector, against what the workload measured."""

from dataclasses import dataclass

import pytest

from support.collector import Collector


@dataclass
class Run:
    collector: Collector
    service: str
    measured: dict

    def profile(self, kind, **filters):
        return self.collector.profile(kind, service=self.service, **filters)

    def truth(self, name, tolerance=0.05):
        return pytest.approx(self.measured[name], rel=tolerance)


@pytest.fixture(scope="module")
def run(java, collector):
    """Runs a workload with every profiler on, over several windows."""

    def run_workload(workload, *options):
        service = f"{workload}-{java.jdk}"
        destination = [f"collector={collector.url}", f"service={service}"]
        result = java.run(
            workload,
            options=",".join([*destination, "interval=1s", *options]),
            jvm_flags=["-Xmx128m"],
        )
        return Run(collector, service, result.measured)

    return run_workload


@pytest.fixture(scope="module")
def cpu(run):
    return run("CpuShares")


@pytest.fixture(scope="module")
def wall(run):
    return run("WallStates", "wall=10ms")


@pytest.fixture(scope="module")
def lock(run):
    return run("LockWaits")


@pytest.fixture(scope="module")
def alloc(run):
    return run("Allocations", "alloc=128k")  # 16,000 samples of each site


@pytest.mark.parametrize("method", ["heavy", "light"])
def test_cpu_weight_is_thread_cpu_time(cpu, method):
    assert cpu.profile("cpu").under(f"CpuShares.{method}") == cpu.truth(method, 0.1)


def test_sleep_is_wall_time_but_not_cpu_time(cpu):
    assert cpu.profile("wall").under("CpuShares.rest") > 200e6
    assert cpu.profile("cpu").under("CpuShares.rest") < 50e6


def test_thread_label_merges_a_pool(cpu):
    by_thread = cpu.profile("cpu", by="thread")
    assert set(by_thread.through("CpuShares.heavy").roots()) == {"[thread=pool-thread]"}
    assert set(by_thread.through("CpuShares.light").roots()) == {"[thread=main]"}


def test_thread_label_filters(cpu):
    pool = cpu.profile("cpu", thread="pool-thread")
    assert pool.total == cpu.truth("heavy", 0.1)
    assert pool.under("CpuShares.light") == 0


@pytest.mark.parametrize(
    ("method", "state"),
    [
        ("sleeping", "TIMED_WAITING"),
        ("waiting", "WAITING"),
        ("blocked", "BLOCKED"),
        ("reading", "IO_WAIT"),
        ("running", "RUNNABLE"),
    ],
)
def test_wall_weight_is_elapsed_time_in_the_right_state(wall, method, state):
    stay = wall.profile("wall", by="state", thread=method).through(f"WallStates.{method}")
    assert stay.total == wall.truth(method)
    assert stay.roots()[f"[state={state}]"] == wall.truth(method), stay.roots()


@pytest.mark.parametrize(
    ("method", "lock_class"),
    [
        ("enterMonitor", "jvmpulse.harness.LockWaits$Ledger"),
        ("takeLock", "java.util.concurrent.locks.ReentrantLock"),
    ],
)
def test_lock_weight_is_time_waited_for_the_leaf_class(lock, method, lock_class):
    waits = lock.profile("lock", thread="contender").through(f"LockWaits.{method}")
    assert waits.total == lock.truth(method)
    assert waits.leaves()[lock_class] == lock.truth(method), waits.leaves()


def test_an_idle_pool_is_not_contention(lock):
    idle = lock.profile("wall", thread="idle").total
    assert idle > 1e9
    assert lock.profile("lock", thread="idle").total < 0.05 * idle


@pytest.mark.min_jdk(11)
@pytest.mark.parametrize(
    ("method", "object_class"),
    [
        ("smallArrays", "byte[]"),
        ("largeArrays", "long[]"),
        ("objects", "jvmpulse.harness.Allocations$Order"),
    ],
)
def test_allocation_weight_is_bytes_of_the_leaf_class(alloc, method, object_class):
    site = alloc.profile("alloc", thread="main").through(f"Allocations.{method}")
    assert site.total == alloc.truth(method)
    assert site.leaves()[object_class] == alloc.truth(method), site.leaves()

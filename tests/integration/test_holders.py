"""The holder profile and deadlocks, against what the workloads measured or planted."""

import signal
import time
from typing import Any

import pytest

from support import artifacts, harness
from support.collector import Collector, jvmpulse
from support.jvm import Java, read_records
from support.runs import Run
from support.waiting import wait_until

# Between them, these have each collector and each form in which HotSpot keeps a monitor's owner.
SETUPS = {
    8: ["-XX:+UseParallelGC", "-XX:BiasedLockingStartupDelay=0"],
    11: ["-XX:+UseG1GC"],
    17: ["-XX:+UseShenandoahGC"],
    21: ["-XX:+UseZGC"],
    22: ["-XX:+UseSerialGC"],
    23: ["-XX:+UseZGC"],
    24: ["-XX:+UseG1GC", "-XX:LockingMode=1"],
    25: ["-XX:+UseZGC", "-XX:+UseCompactObjectHeaders"],
}
LOCKS = "java.util.concurrent.locks"
LEAVES = {
    "monitor": "java.lang.Object",
    "fresh": "java.lang.Object",
    "lock": f"{LOCKS}.ReentrantLock",
    "write": f"{LOCKS}.ReentrantReadWriteLock",
}
ASLEEP = ["monitor-sleep-800", "lock-sleep-20000", "fresh-read-20000", "write-sleep-5000"]
MOVED = ["fresh-collect-700000", "lock-collect-700000"]
RUNNING = ["fresh-spin-20000", "lock-spin-800"]
VIRTUAL = ["virtuallock-sleep-20000", "virtualmonitor-sleep-20000"]
CARRIERS = "-Djdk.virtualThreadScheduler.parallelism=4"
TIMED = f"{harness.PACKAGE}.Holders.underLock"
POOL = "com.zaxxer.hikari.pool.HikariPool"


def flags_for(java: Java) -> list[str]:
    return ["-Xmx64m", "-XX:TieredStopAtLevel=1", CARRIERS, *SETUPS[java.jdk.version]]


@pytest.fixture(scope="module")
def scenes(java, collector):
    ownerless = ["read-sleep-20000", "permit-sleep-20000"]
    virtual = VIRTUAL if java.jdk.version >= 21 else []
    plan = [*ASLEEP, *ownerless, *virtual, "then", *MOVED]
    for scene in RUNNING:  # Together they would take each other's cores.
        plan += ["then", scene]
    options = f"interval=1s,methods={TIMED}"
    run = Run(java, collector, "Holders", 700, *plan, options=options, jvm_flags=flags_for(java))
    return run.finish()


@pytest.mark.every_release
@pytest.mark.parametrize("scene", [*ASLEEP, *MOVED, *RUNNING])
def test_waiting_is_charged_to_the_holders_stack(scenes, scene):
    sort, deed, _ = scene.split("-")
    name = f"{sort}-{deed}"
    held = scenes.profile("holder", thread=name).through(f"Holders.{deed}")
    # The waits go on after the holder has let go, which on a busy machine is much of a brief one.
    whole_waits = scenes.profile("lock", thread=f"waiter-{name}").leaves()[LEAVES[sort]]
    least = 0.5 if scene.endswith("-800") else 0.75
    assert least * scenes.measured[name] < held.leaves()[LEAVES[sort]] < 1.3 * whole_waits


def test_the_totals_equal_the_waits(scenes):
    waits, holders = scenes.profile("lock").leaves(), scenes.profile("holder").leaves()
    for leaf in {*LEAVES.values(), "java.util.concurrent.Semaphore"}:
        assert holders[leaf] == pytest.approx(waits[leaf], rel=0.02), leaf


def test_neither_waiters_nor_the_decoy_are_blamed(scenes):
    holders = scenes.profile("holder")
    assert holders.under("Holders.holdOften") > 10 * holders.under("Holders.queue")
    # As it starts, it may initialise a class that another thread needs. That lock is an int[].
    assert scenes.profile("holder", thread="decoy").leaves().keys() <= {"int[]"}


@pytest.mark.parametrize("scene", ["lock-sleep", "lock-collect", "lock-spin"])
def test_waits_and_holders_count_in_their_own_calls(scenes, scene):
    for kind, thread in (("lock", f"waiter-{scene}"), ("holder", scene)):
        whole = scenes.profile(kind, thread=thread).under(TIMED)
        in_calls = scenes.profile(kind, thread=thread, call=TIMED).total
        assert in_calls == pytest.approx(whole, rel=0.2), kind


def test_readers_and_permits_go_under_a_marker(scenes):
    shared = scenes.profile("holder").through("[shared_lock]").leaves()
    assert shared[LEAVES["write"]] == pytest.approx(scenes.measured["read-sleep"], rel=0.15)
    assert shared["java.util.concurrent.Semaphore"] > 0.9 * scenes.measured["permit-sleep"]
    assert scenes.profile("holder", thread="read-sleep").leaves()[LEAVES["write"]] == 0


@pytest.mark.min_jdk(21)
@pytest.mark.parametrize("sort", ["lock", "monitor"])
def test_a_virtual_thread_that_sleeps_with_a_lock_has_its_stack(scenes, sort):
    virtual = scenes.profile("holder").through("VirtualThread.run").through("Holders.sleep")
    assert virtual.leaves()[LEAVES[sort]] > 0.7 * scenes.measured[f"virtual{sort}-sleep"]


@pytest.mark.one_jdk
@pytest.mark.all_only
def test_without_the_tables_the_status_says_why_there_are_no_holders(java, collector):
    run = Run(java, collector, "Holders", 50, "lock-sleep-20000", options="walker=agct").finish()
    assert run.profile("lock").under("Holders.queue") > 0
    assert run.profile("holder").total == 0
    assert "walker=vm" in run.status()["off"]["holder"]
    assert "walker=vm" in run.status()["off"]["deadlocks"]


ACCOUNT = f"{harness.PACKAGE}.Deadlocks$Account"
CYCLES = {
    "monitors": ["int[]", ACCOUNT],
    "locks": [LEAVES["write"], LEAVES["lock"]],
    "mixed": [LEAVES["lock"], "java.lang.Object", ACCOUNT],
    "notified": ["java.lang.Object", ACCOUNT],
}
VIRTUAL_CYCLES = {"virtual": [ACCOUNT, ACCOUNT], "virtuallocks": CYCLES["locks"]}


def assert_cycles(records: list[dict[str, Any]], cycles: dict[str, list[str]]) -> None:
    """Every record is one of the cycles, and each of them has been reported."""
    since: dict[str, set[int]] = {}
    for record in records:
        name = record["threads"][0]["thread"].rpartition("-")[0]
        locks = cycles[name]
        assert [(each["thread"], each["lock"], each["heldBy"]) for each in record["threads"]] == [
            (f"{name}-{i}", lock, f"{name}-{(i + 1) % len(locks)}") for i, lock in enumerate(locks)
        ]
        assert f"{harness.PACKAGE}.Deadlocks.want" in record["threads"][-1]["stack"]
        assert record["threads"][0]["stack"][0].endswith(("Thread.run", "Continuation.enter"))
        assert record["sinceMillis"] <= record["endMillis"]
        since.setdefault(name, set()).add(record["sinceMillis"])
    assert {name: len(values) for name, values in since.items()} == dict.fromkeys(cycles, 1)


@pytest.mark.every_release
def test_deadlocks_are_reported_in_each_window_and_lookalikes_never(java, collector):
    virtual = VIRTUAL_CYCLES if java.jdk.version >= 21 else {}
    cycles = CYCLES | virtual
    flags = [*flags_for(java), "-Xcheck:jni"]
    run = Run(java, collector, "Deadlocks", *virtual, jvm_flags=flags)
    run.jvm.wait_for_output("ready")
    run.jvm.send_line()
    wait_until(lambda: len(run.records("Deadlock")) > len(cycles), "a second window")
    run.finish()
    assert_cycles(run.records("Deadlock"), cycles)
    assert run.status()["deadlockedThreads"] == sum(map(len, cycles.values()))
    assert any("deadlock" in warning for warning in run.status()["warnings"])


@pytest.mark.one_jdk
@pytest.mark.all_only
def test_an_attach_finds_the_deadlocks_that_are_there(java, tmp_path):
    allow = ["-XX:+EnableDynamicAgentLoading"] if java.jdk.version >= 21 else []
    jvm = java.start("Deadlocks", options=None, jvm_flags=allow)
    jvm.wait_for_output("ready")
    jvmpulse("attach", jvm.pid, f"file={tmp_path}/out.jsonl")
    jvm.wait()
    assert_cycles(read_records(tmp_path / "out.jsonl", "Deadlock"), CYCLES)


def use_pool(java: Java, collector: Collector, hikari: str, threads: str) -> Run:
    jars = [harness.classpath(java.jdk), *artifacts.framework(hikari)]
    flags = ["-XX:TieredStopAtLevel=1", "-cp", ":".join(map(str, jars))]
    run = Run(java, collector, "PoolUsers", 10_000, 500, threads, jvm_flags=flags)
    # As on a starved machine, one look then stands for much of the waiting. Were a user stopped on
    # its way into the pool or out of it, the workload would count a wait where there is none.
    run.jvm.wait_for_output("the others wait")
    run.jvm.process.send_signal(signal.SIGSTOP)
    time.sleep(0.6)
    run.jvm.process.send_signal(signal.SIGCONT)
    return run.finish()


@pytest.mark.all_only
def test_leaked_connections_rank_first(java, collector):
    hikari = "hikari2" if java.jdk.version == 8 else "hikari7"
    run = use_pool(java, collector, hikari, "virtual" if java.jdk.version >= 21 else "platform")
    waits = run.profile("lock").through(POOL)
    assert waits.under("PoolUsers.takeTurns") == pytest.approx(run.measured["waited"], rel=0.1)
    assert waits.under("PoolUsers.borrowUnhindered") == waits.under("PoolUsers.askForMore") == 0

    holders = run.profile("holder").through(POOL)
    assert holders.total == pytest.approx(waits.total, rel=0.02)
    assert holders.under("PoolUsers.borrowUnhindered") == 0
    assert 0 < holders.under("PoolUsers.takeTurns") < 0.45 * holders.total
    for thread, root in (("ended", "Thread.run"), ("main", "PoolUsers.main")):
        leaked = run.profile("holder", thread=thread).through("PoolUsers.leak")
        assert leaked.under(root) == pytest.approx(run.measured["waited"] / 3, rel=0.15)
    assert "hikaricp" in run.status()["integrations"]


@pytest.mark.one_jdk
@pytest.mark.all_only
def test_an_unknown_version_of_the_pool_runs_untouched(java, collector):
    run = use_pool(java, collector, "hikari-old", "platform")
    assert run.measured["waited"] > 0
    assert run.profile("lock").under(POOL) == 0
    assert "addBagItem" in run.status()["off"]["integration.hikaricp"]

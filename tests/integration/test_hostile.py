"""Short, seeded runs of what tests/soak runs for long, and the agent's memory under pressure."""

import re
import resource

import pytest

from support import hostile
from support.hostile import HARD_SAMPLING, HostileRun
from support.waiting import wait_until

MB = 1 << 20
SHORT_WINDOWS = f"{HARD_SAMPLING},interval=100ms"


@pytest.fixture
def full_size(request):
    return request.config.getoption("--all")


@pytest.mark.parametrize(
    "walker",
    [
        pytest.param("vm", marks=pytest.mark.every_release),
        pytest.param("agct", marks=pytest.mark.all_only),
    ],
)
def test_every_hazard_at_once(java, walker):
    flags = hostile.collector_flags(hostile.usual_collector(java.jdk))
    options = SHORT_WINDOWS if walker == "vm" else f"{SHORT_WINDOWS},walker=agct"
    with HostileRun(java, hostile.every_hazard(java.jdk), options, flags) as run:
        run.run_until(rounds=2, windows=5, cpu_samples=500)
        run.finish()
    assert {"cpu", "wall", "lock"} <= set(run.samples)
    assert ("holder" in run.samples) == (walker == "vm")
    assert run.latest["MethodLatency"]
    assert run.latest["AgentStatus"]["walker"] == walker


def test_deoptimisation_in_a_small_code_cache(java):
    flags = [*hostile.EAGER_JIT, "-XX:ReservedCodeCacheSize=8m", "-XX:+PrintCompilation"]
    flags += ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DisplayVMOutputToStderr"]
    with HostileRun(java, ["Deoptimisation"], SHORT_WINDOWS, flags) as run:
        run.run_until(rounds=15, cpu_samples=400)
        assert run.finish().stderr.count("made not entrant") > 30


@pytest.mark.parametrize("walker", ["vm", "agct"])
def test_unloaded_classes_keep_their_names_or_read_as_unloaded(java, walker):
    with HostileRun(java, ["ClassChurn"], f"{HARD_SAMPLING},interval=2s,walker={walker}") as run:
        run.run_until(rounds=40, cpu_samples=300)
        # Names are copied once a second, so only a collection in between loses some.
        wait_until(lambda: run.rounds() and "[unloaded]" in run.frames, "an unloaded method", 300)
        run.finish()
    generated = {name for name in run.frames if name.startswith(f"{hostile.PACKAGE}.Mould")}
    assert generated
    for name in generated:
        assert re.fullmatch(rf"{hostile.PACKAGE}\.Mould\d{{8}}(\.applyAsLong|\.<init>)?", name)


@pytest.mark.all_only
def test_classes_that_concurrent_marking_unloads(java):
    flags = hostile.collector_flags("G1")
    if java.jdk.version == 8:
        flags += ["-verbose:gc", "-XX:+TraceClassUnloading", "-XX:+UnlockDiagnosticVMOptions"]
        flags += ["-XX:-DisplayVMOutput", "-XX:+LogVMOutput", "-XX:LogFile=gc.log"]
    else:
        flags += ["-Xlog:gc,class+unload:gc.log"]
    with HostileRun(java, ["ConcurrentUnloading"], f"{HARD_SAMPLING},interval=20ms", flags) as run:
        run.run_until(rounds=60, windows=50)
        log = (run.finish().cwd / "gc.log").read_text()
    assert not re.search("Full GC|Pause Full", log)
    assert len(re.findall(r"nloading class \S+Mould", log)) >= 30 * 40
    assert any(re.search(r"\.Mould\d{8}\.applyAsLong", name) for name in run.frames)


def test_native_threads_in_malloc_and_dlopen(java):
    # Freed memory is overwritten, so that a JVM that goes on using it crashes (JDK-8319935).
    spoiling = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    with HostileRun(java, ["NativeChurn"], SHORT_WINDOWS, env=spoiling) as run:
        run.run_until(rounds=3, cpu_samples=400)
        run.finish()
    for function in ("malloc", "dlopen"):  # Their names in libc may have a prefix.
        assert any(name.endswith(function) for name in run.frames)


def growth_in_second_half(run, rounds):
    run.run_until(rounds=rounds // 2, windows=5)
    before = run.resident_bytes()
    run.run_until(rounds=rounds, windows=run.windows + 5)
    return run.resident_bytes() - before


def cpu_nanos_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


@pytest.mark.one_jdk
class TestMemory:
    @pytest.mark.all_only
    def test_generated_classes(self, java):
        classes = 200_000
        with HostileRun(java, ["ClassChurn"], f"{SHORT_WINDOWS},memory=2m") as run:
            cpu_before = cpu_nanos_of_children()
            assert growth_in_second_half(run, classes // 100) < 24 * MB
            run.finish()
        assert run.most_agent_bytes <= 2 * MB
        assert run.weights["cpu"] == pytest.approx(cpu_nanos_of_children() - cpu_before, rel=0.2)

    @pytest.mark.all_only
    @pytest.mark.max_jdk(21)
    def test_unloaded_methods_leave_nothing_behind(self, java):
        """An id for each method would take 8 bytes for ever, as it does for AsyncGetCallTrace."""
        classes, methods = 16_000, 200
        flags = ["-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch", "-XX:TieredStopAtLevel=1"]
        grown = {
            walker: java.run(
                "ManyClasses", classes, methods, 200, options=f"file=out,{walker}", jvm_flags=flags
            ).measured["grownBytes"]
            for walker in ("walker=auto", "walker=agct")
        }
        ids = classes / 2 * methods * 8
        assert grown["walker=auto"] < 0.3 * ids and grown["walker=agct"] > 0.8 * ids

    @pytest.mark.min_jdk(11)
    def test_distinct_stacks(self, java, full_size):
        stacks = 1_000_000 if full_size else 200_000
        with HostileRun(java, ["DistinctStacks"], "alloc=1k,memory=1m,interval=300ms") as run:
            assert growth_in_second_half(run, stacks // 10_000) < 8 * MB
            allocated = run.finish().measured["DistinctStacks"] * 10_000 * 8192
        assert run.most_agent_bytes <= 1 * MB
        assert run.weights["alloc"] == pytest.approx(allocated, rel=0.05)
        assert run.latest["AgentStatus"]["dropped"]["stacks"] > 0
        assert "[table_full]" in run.frames

    def test_short_windows_leak_nothing(self, java, full_size):
        def usage():
            pools = run.latest["CpuAndMemory"]["memoryPools"]
            used = {pool["name"]: pool["usageUsed"] for pool in pools}
            return {
                "metaspace": used["Metaspace"],
                "code": sum(size for name, size in used.items() if name.startswith("Code")),
                "descriptors": min(run.descriptors() for _ in range(20)),
                "resident": run.resident_bytes(),
            }

        options = f"{HARD_SAMPLING},interval=10ms,method_window=10ms"
        # Each compiler thread that the JVM adds under load takes 576 KiB of the code cache.
        flags = ["-XX:TieredStopAtLevel=1", "-XX:CICompilerCount=1"]
        with HostileRun(java, ["Contention"], options, flags) as run:
            run.run_until(windows=250)
            before = usage()
            run.run_until(windows=run.windows + (5000 if full_size else 400))
            after = usage()
            run.finish()
        assert run.latest["MethodDuration"]["methodName"] == "timedTurn"
        allowed = {"metaspace": MB / 8, "code": MB / 2, "descriptors": 2, "resident": 4 * MB}
        for name, limit in allowed.items():
            assert after[name] - before[name] <= limit, name

"""The program behaves as it would without the agent: asleep, at exit, beside other tools, and in
a JVM or on a machine that lacks something."""

import random
import signal
import subprocess
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import artifacts, harness
from support.collector import recorded_profile
from support.hostile import HARD_SAMPLING, HostileRun
from support.jvm import agent_flag, read_records
from support.receiver import Receiver


def test_sleepers_sleep_on_and_a_connect_times_out(java, collector):
    service = f"sleepers-{java.jdk}"
    options = f"collector={collector.url},service={service},wall=10ms,cpu=1ms"
    result = java.run("Sleepers", options=options, timeout=60)
    assert result.stderr.count("Exception") == 0
    assert (result.measured["wakings"], result.measured["sleepersCpuNanos"]) == (0, 0)
    assert 990 <= result.measured["connectMillis"] < 2000
    for thread in ("accept", "select", "poll"):
        assert collector.profile("wall", service=service, thread=thread).total > 1e9


@pytest.mark.one_jdk
def test_exit_at_any_moment_of_start_or_flush(java, request):
    def exit_once(seed):
        choose = random.Random(seed)
        ending, codes = choose.choice(list(endings.items()))
        with java.start("Exits", ending, options=options) as jvm:
            if seed % 2:
                jvm.wait_for_output("ready")
            time.sleep(choose.uniform(0, 0.15))
            if ending == "sigterm":
                jvm.process.terminate()
                jvm.process.wait(20)
            result = jvm.wait(timeout=20, check=False)
        # A SIGTERM during the JDK's own start, before any profiler runs, can fail that start.
        if ending == "sigterm" and "java.lang.InternalError: Bad level" in result.stdout:
            codes = [1, *codes]
        assert result.returncode in codes, f"seed {seed}: {result}"

    # A JVM that has yet to install its handler dies of SIGTERM itself.
    endings = {"return": [0], "exit": [3], "halt": [4], "sigterm": [143, -signal.SIGTERM]}
    with Receiver() as receiver, ThreadPoolExecutor(2) as pool:
        options = f"collector={receiver.url},file=out,interval=10ms,cpu=1ms,wall=1ms,live=on"
        options += ",methods=java.io.PrintStream.println"
        list(pool.map(exit_once, range(200 if request.config.getoption("--all") else 24)))
    assert receiver.accepted("Profile")


class TestBesideOtherTools:
    @pytest.fixture
    def run_beside(self, java, collector, request):
        """Checks that calls, CPU time and exceptions are counted once."""

        def run(flag, ours_first=True):
            service = request.node.name.replace("[", "-").rstrip("]")
            options = f"collector={collector.url},service={service},cpu=1ms"
            flags = [agent_flag(f"{options},methods=*.Neighbour.work"), flag]
            result = java.run(
                "Neighbour", options=None, jvm_flags=flags[:: 1 if ours_first else -1]
            )
            calls = sum(method["count"] for method in collector.methods(service=service))
            assert calls == result.measured["calls"]
            cpu = collector.profile("cpu", service=service, thread="measured")
            assert cpu.total == pytest.approx(result.measured["cpuNanos"], rel=0.1)
            made = collector.profile("exception", service=service).through("Neighbour.work")
            assert made.under("IllegalStateException") == pytest.approx(calls, rel=0.1)
            assert result.stderr.count("jvmpulse:") <= 1
            return result

        return run

    @pytest.mark.min_jdk(11)
    def test_jfr(self, java, run_beside):
        result = run_beside("-XX:StartFlightRecording=filename=out.jfr,settings=profile")
        reader = [java.jdk.home / "bin/jfr", "print", "--events", "jdk.ExecutionSample", "out.jfr"]
        assert "Neighbour.work" in subprocess.check_output(reader, cwd=result.cwd, text=True)

    @pytest.mark.parametrize("ours_first", [True, False])
    def test_async_profiler(self, run_beside, tmp_path, ours_first):
        library = artifacts.async_profiler(tmp_path)
        events = "event=cpu,interval=1ms,alloc=64k,lock=0,wall=10ms"
        result = run_beside(f"-agentpath:{library}=start,{events},file=out.jfr", ours_first)
        assert b"jvmpulse/harness/Neighbour" in (result.cwd / "out.jfr").read_bytes()

    def test_a_java_agent_that_retransforms(self, run_beside, tmp_path):
        manifest = f"Premain-Class: {harness.PACKAGE}.Neighbour\nCan-Retransform-Classes: true\n"
        with zipfile.ZipFile(tmp_path / "agent.jar", "w") as jar:
            jar.writestr("META-INF/MANIFEST.MF", manifest)
        assert run_beside(f"-javaagent:{tmp_path}/agent.jar").measured["transformations"] > 2


def saboteur_flag(option):
    library = harness.compile_library("saboteur", [harness.SOURCES / "agents/saboteur.c"])
    return f"-agentpath:{library}={option}"


@pytest.mark.one_jdk
@pytest.mark.parametrize(
    ("hidden", "walker", "features"),
    [
        ("symbol=AsyncGetCallTrace", "auto", set()),
        ("symbol=AsyncGetCallTrace", "agct", {"javaFrames"}),
        ("symbol=gHotSpotVMStructs", "auto", {"vmWalker", "exactPositions"}),
        ("symbol=gHotSpotVMTypes", "auto", {"vmWalker", "exactPositions"}),
        ("type=CodeBlob", "auto", {"vmWalker"}),
        ("type=CodeHeap", "vm", {"vmWalker"}),
        ("type=ConstMethod", "auto", {"vmWalker"}),
    ],
)
def test_a_jvm_that_lacks_something(java, hidden, walker, features):
    options = f"file=out,cpu=1ms,walker={walker}"
    flags = [saboteur_flag(hidden), agent_flag(options)]
    result = java.run("Neighbour", options=None, jvm_flags=flags)
    assert result.measured["calls"] > 0
    status = read_records(result.cwd / "out", "AgentStatus")[-1]
    assert status["off"].keys() & {"javaFrames", "vmWalker", "exactPositions"} == features
    assert status["walker"] == ("agct" if features else "vm")
    assert ("walker=vm does not work here" in result.stderr) == (walker == "vm")
    assert {"cpu", "wall"} <= {r["kind"] for r in read_records(result.cwd / "out", "Profile")}
    cpu = recorded_profile(result.cwd / "out", "--where", "thread=measured")
    assert (cpu.under("Neighbour.work") > 0.5 * cpu.total) == ("javaFrames" not in features)


@pytest.mark.one_jdk
@pytest.mark.min_jdk(11)
def test_no_writable_folder_and_no_home(java, monkeypatch):
    harness.classpath(java.jdk)
    monkeypatch.delenv("HOME", raising=False)
    first = {"JAVA_TOOL_OPTIONS": saboteur_flag("writing")}
    options = f"{HARD_SAMPLING},interval=100ms,file=out"
    with HostileRun(java, ["Contention", "Garbage"], options, env=first) as run:
        kinds = {"cpu", "wall", "lock", "alloc", "live"}
        run.run_until(rounds=20, windows=20)
        assert "Read-only file system" in run.finish().stderr
    assert set(run.samples) >= kinds
    assert run.latest["MethodLatency"]
    assert "profiles" not in run.latest["AgentStatus"]["dropped"]


@pytest.mark.max_jdk(8)
def test_threads_may_end_while_the_wall_sampler_looks_at_them(java):
    """Freed memory is overwritten, so a look at a freed thread hangs. Load widens the race."""
    poison = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    work = ["jvmpulse.harness.engines.Work", "shortThreads"]
    jvms = [java.start(*work, options="file=out.jsonl,wall=1ms", env=poison) for _ in range(4)]
    for jvm in jvms:
        assert jvm.wait(120).measured["brief"] > 0

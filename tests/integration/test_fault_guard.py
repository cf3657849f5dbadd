"""The guard of the walker's reads leaves every other fault as it would be without the agent."""

import re

import pytest

from support import artifacts
from support.collector import recorded_profile
from support.jvm import read_records
from support.walker_check import run_check

OPTIONS = "file=out,cpu=1ms"
HANDLED_BY_THE_JVM = {"nulls": 20, "overflow": "true", "cutFile": "true"}


def why_unguarded(result):
    """Checks that the stacks are whole all the same."""
    cpu = recorded_profile(result.cwd / "out", "--where", "thread=main")
    assert cpu.through("Faults.main").under("Faults.compute") > 0.5 * cpu.total
    status = read_records(result.cwd / "out", "AgentStatus")[-1]
    assert status["walker"] == "vm"
    return status["off"].get("faultGuard")


def test_the_jvm_gets_its_own_faults(java):
    result = java.run("Faults", "plain", options=OPTIONS)
    assert result.measured == HANDLED_BY_THE_JVM | {"handled": 0}
    assert why_unguarded(result) is None


def test_a_later_handler_stays_in_front(java):
    result = java.run("Faults", "handler", options=OPTIONS)
    assert result.measured == HANDLED_BY_THE_JVM | {"handled": 2000}
    assert "another library" in why_unguarded(result)


def test_a_handler_that_libjsig_chains_gets_its_faults(java):
    preload = {"LD_PRELOAD": str(next(java.jdk.home.rglob("libjsig.so")))}
    result = java.run("Faults", "handler", options=OPTIONS, env=preload)
    assert result.measured == HANDLED_BY_THE_JVM | {"handled": 2000}
    assert why_unguarded(result) is None


def test_checked_jni_has_nothing_to_warn_of(java):
    flags = ["-Xcheck:jni"]
    result = java.run("Faults", "plain", options=f"{OPTIONS},interval=100ms", jvm_flags=flags)
    bare = java.run("Faults", "plain", options=None, jvm_flags=flags)
    assert (result.stdout, result.stderr) == (bare.stdout, bare.stderr)
    assert "-Xcheck:jni" in why_unguarded(result)


def test_a_crash_is_reported_as_without_the_agent(java):
    def crash(options):
        with java.start("Faults", "crash", options=options) as jvm:
            code = jvm.process.wait(60)
        log = (jvm.cwd / f"hs_err_pid{jvm.pid}.log").read_text("utf-8", "replace")
        frames = re.findall(r"^[CjJ]  .*Faults.*", log, re.M)
        return code, re.findall(r"^siginfo:.*", log, re.M), frames[:2]

    code, siginfo, frames = bare = crash(None)
    assert code == -6 and "0x0000000000001234" in siginfo[0] and "Faults_write" in frames[0]
    assert crash(OPTIONS) == bare


@pytest.mark.parametrize("beside", ["async-profiler", "-Xcheck:jni"])
@pytest.mark.all_only
def test_bad_pointers_do_no_harm_beside_other_tools(java, tmp_path, beside):
    if beside == "async-profiler":  # SIGPROF is the check's own.
        events = "event=wall,interval=5ms,signal=34,file=out.collapsed"
        beside = f"-agentpath:{artifacts.async_profiler(tmp_path)}=start,{events}"
    counts = run_check(java, "corruption", 20_000, ["Exceptions", "Garbage"], [beside]).measured
    assert counts["failedReads"] > 200 and counts["javaFrames"] > 2000

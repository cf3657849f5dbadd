"""The last report from the JVM's fatal paths, OutOfMemoryErrors, and the causes of orderly ends."""

import ctypes
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support import rss
from support.collector import recorded_profile
from support.jvm import read_records
from support.waiting import wait_until

HEAP = "Java heap space"
HOARD = "jvmpulse.harness.Failures.hoard"
EXIT_ON_ERROR = "-XX:+ExitOnOutOfMemoryError"
KILL_ON_ERROR = "-XX:OnOutOfMemoryError=kill -9 %p"
MIB = 1 << 20
STORM = 20_000


def start(java, *flags, options="file=out,interval=1h", innocents=0, env=None):
    """With an interval of an hour, all that arrives is from the report."""
    flags = ("-Xmx64m", "-XX:+UseG1GC", *flags)
    env = {"JVMPULSE_BUDGET": "off", **(env or {})}
    launcher = ["prlimit", "--core=0"]
    jvm = java.start(
        "Failures", innocents, options=options, jvm_flags=flags, launcher=launcher, env=env
    )
    jvm.wait_for_output("ready")
    return jvm


def fail(java, how, *flags, **details):
    jvm = start(java, *flags, **details)
    jvm.send_line(how)
    jvm.process.wait(120)
    return jvm


def records(jvm, record_type=None):
    """Leaves out a line that is still being written."""
    out, copy = jvm.cwd / "out", jvm.cwd / "whole"
    copy.write_bytes(out.read_bytes().rpartition(b"\n")[0] if out.exists() else b"")
    return read_records(copy, record_type)


def last_status(jvm):
    return records(jvm, "AgentStatus")[-1]


def check_heap_report(java, jvm, thread="failing"):
    status = last_status(jvm)
    assert (status["exit"]["cause"], status["exit"]["message"]) == ("out_of_memory", HEAP)
    assert (status["exit"]["thread"], status["exit"]["stack"][0]) == (thread, HOARD)
    [error] = [each for each in records(jvm, "OutOfMemory") if each["stack"][0] == HOARD]
    assert (error["message"], error["thread"], error["count"]) == (HEAP, thread, 1)
    assert recorded_profile(jvm.cwd / "out", "--kind=cpu").total > 0
    if java.jdk.version >= 11:
        allocated = recorded_profile(jvm.cwd / "out", "--kind=alloc")
        assert allocated.under("makeGarbage") > 2 * allocated.under("hoard")
        check_culprit_ranks_first(jvm)
    rss.check_sums(records(jvm, "CpuAndMemory"))
    assert "jvmpulse:" not in jvm.stderr
    return status


def check_culprit_ranks_first(jvm):
    live = recorded_profile(jvm.cwd / "out", "--kind=live")
    assert live.under("hoard") > max(0.7 * live.total, 25 * MIB)


def crash_log(jvm):
    return (jvm.cwd / f"hs_err_pid{jvm.pid}.log").read_text("utf-8", "replace")


def outline(log):
    """Its sections, and the frames of the crashed thread, without addresses."""
    frames = log.partition("Native frames:")[2].partition("\n\n")[0]
    sections = re.findall(r"^-{5,} +[A-Z ]+ -{5,}$|^END\.$|error occurred during", log, re.M)
    return sections, re.sub(r"0x[0-9a-f]{8,}|\$\$Lambda\S*", "", frames)


def test_exit_on_out_of_memory_leaves_the_exit_code_and_the_heap_dump(java):
    flags = EXIT_ON_ERROR, "-XX:+HeapDumpOnOutOfMemoryError", "-XX:HeapDumpPath=dump"
    bare = fail(java, "heap", *flags, options=None)
    jvm = fail(java, "heap", *flags)
    assert jvm.process.returncode == bare.process.returncode == 3
    assert re.sub(r"[\d.]+", "", jvm.stdout) == re.sub(r"[\d.]+", "", bare.stdout)
    dump, bare_dump = ((each.cwd / "dump").read_bytes() for each in (jvm, bare))
    assert len(dump) == pytest.approx(len(bare_dump), rel=0.1)
    assert dump[-9:] == bare_dump[-9:]  # The record that ends a dump, if this JDK writes one.
    status = check_heap_report(java, jvm)
    assert status["final"] is False and "pending" not in status["exit"]
    assert status["outOfMemoryErrors"] == 1
    first = next(each for each in records(jvm) if "exit" in each)
    assert first["exit"] == {"cause": "out_of_memory", "message": HEAP, "thread": "failing"}
    assert "native" in {each.get("kind") for each in records(jvm) if each["seq"] > first["seq"]}


def test_crash_on_out_of_memory(java):
    jvm = fail(java, "heap", "-XX:+CrashOnOutOfMemoryError")
    assert jvm.process.returncode == -signal.SIGABRT
    assert f"OutOfMemory encountered: {HEAP}" in crash_log(jvm)
    assert check_heap_report(java, jvm)["final"] is False


@pytest.mark.every_release
def test_a_command_that_kills_at_once(java):
    jvm = fail(java, "heap", KILL_ON_ERROR)
    assert jvm.process.returncode == -signal.SIGKILL
    status = check_heap_report(java, jvm)
    assert status["final"] is False and status["exit"]["pending"] is True


def test_a_command_that_sends_sigterm(java):
    jvm = start(java, "-XX:OnOutOfMemoryError=kill %p")
    jvm.send_line("heap")
    # Now and then even a bare JVM loses the signal, for want of heap to handle it.
    wait_until(lambda: jvm.process.poll() or "dispatching signal" in jvm.stderr, "the signal")
    jvm.process.terminate()
    assert jvm.process.wait(120) == 128 + signal.SIGTERM
    status = check_heap_report(java, jvm)
    assert status["final"] is True and "pending" not in status["exit"]
    assert status["exit"]["signal"] == "SIGTERM"


def test_the_report_is_made_while_other_threads_ask_for_safepoints(java):
    """Any thread may be the one that fails, and short windows keep the window thread in the JVM."""
    jvm = fail(java, "heap", EXIT_ON_ERROR, options="file=out,interval=100ms", innocents=3)
    assert jvm.process.returncode == 3
    assert last_status(jvm)["exit"]["message"] == HEAP
    assert "jvmpulse:" not in jvm.stderr
    figures = records(jvm, "CpuAndMemory")
    assert all(each["startMillis"] < each["endMillis"] for each in figures)
    assert figures[-1]["endMillis"] >= last_status(jvm)["startMillis"]
    if java.jdk.version >= 11:
        check_culprit_ranks_first(jvm)


@pytest.mark.every_release
def test_a_fault_in_jni_code_leaves_the_exit_code_and_the_crash_log(java):
    bare = fail(java, "fault", options=None)
    jvm = fail(java, "fault")
    assert jvm.process.returncode == bare.process.returncode == -signal.SIGABRT
    assert outline(crash_log(jvm)) == outline(crash_log(bare))
    assert "failures_write_nowhere" in outline(crash_log(jvm))[1]
    status = last_status(jvm)
    end = status["exit"]
    assert (end["cause"], end["signal"], end["thread"]) == ("crash", "SIGSEGV", "failing")
    assert re.fullmatch(r"SIGSEGV .* in C .*failures_write_nowhere\S*", end["message"])
    assert end["stack"][:3] == [
        "failures_write_nowhere",
        "Java_jvmpulse_harness_Failures_fault",
        "jvmpulse.harness.Failures.fault",
    ]
    assert status["final"] is False and "faultGuard" not in status["off"]
    assert recorded_profile(jvm.cwd / "out", "--kind=cpu").total > 0


@pytest.mark.one_jdk
@pytest.mark.parametrize(
    ("how", "flags", "code", "signal_name", "frame"),
    [
        ("unsafe", ["-XX:OnError=kill -9 %p"], -9, "SIGSEGV", "Failures.writeWithUnsafe"),
        ("faultOnNativeThread", [], -6, "SIGSEGV", "failures_write_nowhere"),
        ("abort", [], -6, "SIGABRT", "Failures.abort"),
    ],
)
@pytest.mark.all_only
def test_other_crashes(java, how, flags, code, signal_name, frame):
    jvm = fail(java, how, *flags)
    assert jvm.process.returncode == code
    assert any(jvm.cwd.glob("hs_err*")) == (signal_name == "SIGSEGV")
    end = last_status(jvm)["exit"]
    assert (end["cause"], end["signal"]) == ("crash", signal_name)
    assert any(name.endswith(frame) for name in end["stack"])


@pytest.mark.one_jdk
def test_the_cause_arrives_although_malloc_is_locked(java, collector):
    """With one arena, every thread that calls malloc() waits for the one that has crashed."""
    options = f"collector={collector.url},service=locked,interval=1h"
    jvm = start(java, options=options, env={"MALLOC_ARENA_MAX": "1"})
    wait_until(lambda: collector.processes(service="locked"), "the connection")
    jvm.order("spare")
    jvm.send_line("freeTwice")
    [status, *_] = wait_until(
        lambda: [each for each in collector.records(service="locked") if "exit" in each],
        "the cause",
    )
    assert (status["exit"]["cause"], status["exit"]["thread"]) == ("crash", "failing")
    assert f"{status['exit']['message']}\n" in jvm.stderr
    jvm.kill()


@pytest.mark.one_jdk
def test_the_process_ends_although_malloc_is_locked(java):
    options = "file=out,flush_timeout=300ms"
    jvm = fail(java, "freeTwice", options=options, env={"MALLOC_ARENA_MAX": "1"})
    assert jvm.process.returncode == -signal.SIGABRT
    assert not any(jvm.cwd.glob("hs_err*"))


@pytest.mark.one_jdk
@pytest.mark.all_only
def test_the_jvm_runs_out_of_native_memory(java):
    jvm = fail(java, "exhaustMalloc")
    assert jvm.process.returncode == 1
    end = last_status(jvm)["exit"]
    assert end["cause"] == "out_of_memory" and end["message"] in crash_log(jvm)
    assert end["message"].startswith("Native memory allocation")


def crash_thread(jvm, name):
    def find():
        tasks = Path(f"/proc/{jvm.pid}/task").iterdir()
        return [int(task.name) for task in tasks if (task / "comm").read_text().strip() == name]

    [tid] = wait_until(find, name)
    assert ctypes.CDLL(None).tgkill(jvm.pid, tid, signal.SIGSEGV) == 0
    assert jvm.process.wait(120) == -signal.SIGABRT


@pytest.mark.one_jdk
@pytest.mark.all_only
def test_the_agents_own_threads_crash(java):
    jvm = start(java, options="file=out,interval=1h")
    crash_thread(jvm, "jvmpulse-scan")
    assert last_status(jvm)["exit"]["thread"] == "jvmpulse-scan"
    crash_thread(start(java, options="file=out,flush_timeout=300ms"), "jvmpulse-exit")


@pytest.mark.one_jdk
def test_the_collector_knows_the_cause_at_once(java, collector):
    fail(java, "heap", EXIT_ON_ERROR, options=f"collector={collector.url},service=a,interval=1h")
    [process] = collector.processes(service="a")
    assert (process["status"], process["exit"]["cause"]) == ("vanished", "out_of_memory")
    assert collector.profile("cpu", service="a").total > 0


@pytest.mark.one_jdk
@pytest.mark.parametrize("flag", [EXIT_ON_ERROR, KILL_ON_ERROR])
def test_the_spool_takes_the_report_when_the_collector_is_down(java, tmp_path, flag):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        fail(java, "heap", flag, options=f"collector={url},spool={tmp_path}/spool,interval=1h")
    batches = [path.read_bytes() for path in (tmp_path / "spool").rglob("*.v1")]
    members = [batch[batch.index(b"\x1f\x8b\x08") :] for batch in batches]
    text = b"".join(
        subprocess.run(["zcat"], input=member, capture_output=True, check=False).stdout
        for member in members
    )
    assert b'"cause":"out_of_memory"' in text and b'"cpuEngine"' in text and b'"kind":"cpu"' in text


@pytest.mark.one_jdk
@pytest.mark.parametrize(
    ("how", "flags", "code"),
    [("heap", [KILL_ON_ERROR], -9), ("fault", [], -6)],
)
def test_the_process_ends_although_a_destination_hangs(java, tmp_path, how, flags, code):
    os.mkfifo(tmp_path / "unread")
    jvm = fail(java, how, *flags, options=f"file={tmp_path}/unread,flush_timeout=300ms")
    assert jvm.process.returncode == code


def test_errors_that_the_program_survives(java):
    jvm = start(java, "-XX:MaxDirectMemorySize=4m")
    for how in ("spare", "buffers", "thread", "heap", "storm"):
        jvm.order(how)
    jvm.process.terminate()
    jvm.process.wait(120)  # With its input closed, it might end by itself first.
    printed = jvm.wait(check=False).measured
    # The JVM's own warnings of the thread stay, and its notes on the agent's events do not.
    assert not re.search("Exhausted|jvmti", jvm.stdout + jvm.stderr)
    assert ("Failed to start" in jvm.stdout) == (java.jdk.version >= 11)
    errors = {each["message"]: each for each in records(jvm, "OutOfMemory")}
    places = {"buffers": "hoardBuffers", "thread": "startHugeThread", "heap": "hoard"}
    for how, method in places.items():
        error = errors.pop(printed[how])
        assert (error["thread"], error["count"]) == ("failing", 1)
        assert f"jvmpulse.harness.Failures.{method}" in error["stack"][:4]
    [storm] = errors.values()
    assert storm["stack"][0] == "jvmpulse.harness.Failures.askForTooMuch"

    status = last_status(jvm)
    listed = sum(each["count"] for each in records(jvm, "OutOfMemory"))
    assert storm["count"] <= 2000 and listed < STORM
    assert listed + status["dropped"]["outOfMemoryErrors"] == status["outOfMemoryErrors"]
    assert status["outOfMemoryErrors"] == STORM + len(places)
    assert status["exit"] == {"cause": "sigterm", "signal": "SIGTERM"}
    if java.jdk.version >= 11:
        levels = [each for each in records(jvm, "Profile") if each["kind"] == "live"]
        assert any(HOARD in str(each["frames"]) for each in levels)


@pytest.mark.one_jdk
def test_main_dies_of_it(java):
    jvm = fail(java, "main")
    assert jvm.process.returncode == 1
    assert check_heap_report(java, jvm, thread="main")["final"] is True


@pytest.mark.one_jdk
def test_a_program_that_catches_an_error_and_ends_well_has_exited(java):
    jvm = start(java)
    jvm.order("heap")
    assert jvm.wait().returncode == 0
    assert last_status(jvm)["exit"] == {"cause": "exited"}
    assert (last_status(jvm)["final"], last_status(jvm)["outOfMemoryErrors"]) == (True, 1)


@pytest.mark.one_jdk
def test_an_error_is_the_cause_only_if_the_exit_began_soon_after_it(java):
    """One JVM lives on after its command. The other exits at once, and its hook takes long."""
    options = "file=out,interval=200ms"
    slow = start(java, options=options)
    slow.send_line("hook\nheap\nexit")
    slow.wait_for_output("in the hook")
    survivor = start(java, "-XX:OnOutOfMemoryError=true", options=options)
    survivor.order("heap")
    wait_until(lambda: any("exit" in each for each in records(survivor)), "the pending report")
    wait_until(lambda: "exit" not in last_status(survivor), "the report to be withdrawn")
    now = time.time() * 1000
    for jvm in (slow, survivor):
        wait_until(lambda j=jvm: last_status(j)["startMillis"] > now + 1000, "later windows")

    assert survivor.wait().returncode == 0
    assert last_status(survivor)["exit"] == {"cause": "exited"}
    assert last_status(survivor)["outOfMemoryErrors"] == 1
    assert slow.wait(check=False).returncode == 52
    assert last_status(slow)["exit"]["cause"] == "out_of_memory"
    assert last_status(slow)["exit"]["stack"][0] == HOARD

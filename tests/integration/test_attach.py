"""jvmpulse attach, on JVMs whose threads and classes exist before the agent does."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from support import harness
from support.collector import jvmpulse
from support.jvm import Jvm, read_records
from support.paths import AGENT, JVMPULSE
from support.profile import Profile
from support.waiting import wait_until

WORKLOAD = f"{harness.PACKAGE}.Attached"
FIRST = f"methods={WORKLOAD}.first"
SECOND = f"methods={WORKLOAD}.second"
CALLS_PER_ORDER = 100


def start(java, *args, options=None, flags=()):
    allow = ["-XX:+EnableDynamicAgentLoading"] if java.jdk.version >= 21 else []
    jvm = java.start("Attached", *args, options=options, jvm_flags=[*allow, *flags])
    jvm.wait_for_output("ready")
    return jvm


def attach(pid, *args, code=0):
    done = jvmpulse("attach", pid, *args, check=False)
    assert done.returncode == code, done.stderr
    return done.stderr


def finish_undisturbed(jvm):
    result = jvm.wait()
    assert result.stderr == ""
    assert re.sub(r"(?m)^(ready|done \d+\.|spinNanos=\d+)\n", "", result.stdout) == ""
    return result


def profile(path, kind):
    flags = ["--kind", kind, "--format", "collapsed", "--by", "thread"]
    return Profile.parse(jvmpulse("profile", path, *flags).stdout)


def calls(path):
    counts = Counter()
    for record in read_records(path, "MethodLatency"):
        counts[record["methodName"]] += record["count"]
    return {name: count / CALLS_PER_ORDER for name, count in counts.items()}


def descriptors(pid):
    links = {}
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        if entry.exists():
            links[entry.name] = os.path.realpath(entry)
    return links


def test_every_profiler_covers_what_existed_before(java):
    jvm = start(java, "churn")
    rates = "cpu=2ms,wall=20ms,budget=off"
    said = attach(jvm.pid, f"file=out.jsonl,{rates},{FIRST},method_engine=events")
    assert "using probes" in said
    jvm.order("work")
    attach(jvm.pid, "--stop")
    out = jvm.cwd / "out.jsonl"
    status = read_records(out, "AgentStatus")[-1]
    result = finish_undisturbed(jvm)

    spun = profile(out, "cpu").through("[thread=renamed]").under("Attached.spin")
    assert spun == pytest.approx(result.measured["spinNanos"], rel=0.1)
    slept = profile(out, "wall").through("[thread=old-sleeper]").under("Attached.sleepForever")
    assert slept > 400e6
    assert profile(out, "lock").under("Attached.waitForLock") > 100e6
    if java.jdk.version >= 11:
        assert profile(out, "alloc").under("Attached.allocate") == pytest.approx(104e6, rel=0.35)
    assert profile(out, "exception").through("Attached.obey").under("IllegalStateException") == 1
    dumps = [pause for pause in read_records(out, "Pause") if pause["cause"] == "ThreadDump"]
    assert len(dumps) == 1 or java.jdk.version <= 11  # There new threads push it out of the log.
    assert calls(out) == {"first": 1}
    assert status["final"]
    assert status["methodEngine"] == "probes"
    assert read_records(out)[-1] == status


def test_attaching_again_changes_only_what_is_given(java, tmp_path):
    jvm = start(java, options=f"file=a.jsonl,service=shop,cpu=20ms,{FIRST}")
    jvm.order()
    copy = shutil.copy(AGENT, tmp_path / "other.so")
    attach(jvm.pid, f"{SECOND},label.zone=b", "--agent", copy)
    jvm.order()
    said = attach(jvm.pid, "cpu=5ms,wal=1s", code=2)
    assert "the nearest is 'wall'" in said
    assert "memory cannot change" in attach(jvm.pid, "memory=64m", code=2)
    attach(jvm.pid, "file=b.jsonl")
    jvm.order()
    attach(jvm.pid, "methods=")
    jvm.order()
    finish_undisturbed(jvm)

    # The workload calls each method once as it starts.
    assert calls(jvm.cwd / "a.jsonl") == {"first": 1.01, "second": 1}
    assert calls(jvm.cwd / "b.jsonl") == {"second": 1}
    records = read_records(jvm.cwd / "b.jsonl")
    assert records[0]["type"] == "ProcessInfo"
    assert (records[-1]["service"], records[-1]["labels"]) == ("shop", {"zone": "b"})
    assert records[-1]["settings"]["cpu"] == "20ms"
    assert "methods" not in records[-1]["settings"]


@pytest.mark.one_jdk
@pytest.mark.min_jdk(11)
def test_stop_restores_timed_methods(java):
    jvm = start(java, flags=["-Xlog:redefine+class+load:file=redefined.log"])

    def redefinitions():
        return (jvm.cwd / "redefined.log").read_text().count(f"redefined name={WORKLOAD},")

    attach(jvm.pid, FIRST)
    attach(jvm.pid, "cpu=5ms,budget=off")
    assert redefinitions() == 1
    attach(jvm.pid, "--stop")
    assert redefinitions() == 2
    finish_undisturbed(jvm)


@pytest.mark.one_jdk
def test_many_rounds_count_nothing_twice_and_leak_nothing(java, collector):
    jvm = start(java)
    rounds = 12

    def run_round(number):
        destination = f"collector={collector.url}" + "/" * (number % 2)
        attach(jvm.pid, f"{destination},file=out.jsonl,service=rounds,{FIRST}")
        jvm.order()
        attach(jvm.pid, "--stop")
        jvm.order()

    def held():
        names = [path.read_text() for path in Path(f"/proc/{jvm.pid}/task").glob("*/comm")]
        maps = Path(f"/proc/{jvm.pid}/maps").read_text()
        sockets = [link for link in descriptors(jvm.pid).values() if "socket:" in link]
        return sum("jvmpulse" in name for name in names), maps.count("libjvmpulse"), len(sockets)

    before = descriptors(jvm.pid)
    run_round(0)
    after_first = held()
    for number in range(1, rounds):
        run_round(number)
    wait_until(
        lambda: all(now <= then for now, then in zip(held(), after_first, strict=True)),
        "threads, mappings and sockets to return to their number after the first round",
    )
    assert "was not being profiled" in attach(jvm.pid, "--stop")

    inheritable = []
    for fd, link in descriptors(jvm.pid).items():
        flags = re.search(r"flags:\s+(\d+)", Path(f"/proc/{jvm.pid}/fdinfo/{fd}").read_text())
        if fd not in before and "socket:" in link and not int(flags[1], 8) & os.O_CLOEXEC:
            inheritable.append(fd)
    assert len(inheritable) <= 1  # HotSpot's own attach socket.
    finish_undisturbed(jvm)

    assert calls(jvm.cwd / "out.jsonl") == {"first": rounds}
    assert [process["status"] for process in collector.processes(service="rounds")] == ["stopped"]
    delivered = collector.methods(service="rounds")
    assert sum(row["count"] for row in delivered) == rounds * CALLS_PER_ORDER
    windows = read_records(jvm.cwd / "out.jsonl", "AgentStatus")
    assert all(a["endMillis"] <= b["startMillis"] for a, b in pairwise(windows))


def test_jvm_in_other_namespaces_where_the_agent_is_not(jdk, tmp_path):
    """As root the JVM also belongs to another user; otherwise it is in a user namespace."""
    work = tmp_path / "work"
    shutil.copytree(harness.classes(), work / "classes")
    (work / "jdk").mkdir()
    work.chmod(0o777)
    is_root = os.geteuid() == 0
    drop = "setpriv --reuid=65534 --regid=65534 --clear-groups" if is_root else ""
    script = f"""set -e
        mount --rbind "$1" jdk
        mount --rbind . /mnt
        mount -t tmpfs none "$2"
        mount -t tmpfs none /tmp
        cd /mnt
        exec {drop} jdk/bin/java -cp classes {WORKLOAD}"""
    unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    unshare += [] if is_root else ["--user", "--map-root-user"]
    with Jvm([*unshare, "sh", "-c", script, "sh", jdk.home, AGENT.parent], work) as jvm:
        jvm.wait_for_output("ready")
        pid = int(Path(f"/proc/{jvm.pid}/task/{jvm.pid}/children").read_text())
        assert not Path(f"/proc/{pid}/root{AGENT}").exists()
        attach(pid, f"file=out.jsonl,{FIRST}")
        jvm.order()
        attach(pid, "--stop")
        assert len(set(re.findall(r"\S+/libjvmpulse", Path(f"/proc/{pid}/maps").read_text()))) == 1
        left = {path.name for path in Path(f"/proc/{pid}/root/tmp").glob(".*")}
        assert left == {".java_pid1"}
        jvm.wait()
    assert calls(work / "out.jsonl") == {"first": 1}


@pytest.mark.parametrize("counters", ["-XX:+UsePerfData", "-XX:-UsePerfData"])
def test_jvm_that_forbids_attaching_is_not_signalled(java, counters):
    jvm = start(java, flags=["-XX:+DisableAttachMechanism", counters])
    assert "attaching disabled" in attach(jvm.pid, code=1)
    finish_undisturbed(jvm)


@pytest.mark.parametrize("flag", ["-Xrs", "-XX:-UsePerfData"])
def test_bad_first_attach_changes_nothing(java, flag):
    jvm = start(java, flags=[flag])
    assert "bad value for option cpu" in attach(jvm.pid, "cpu=often", code=2)
    assert "was not being profiled" in attach(jvm.pid, "--stop")
    assert not list(jvm.cwd.iterdir())
    assert "have not reached" in attach(jvm.pid, "file=missing/out.jsonl")
    attach(jvm.pid, "file=")
    jvm.wait()
    assert read_records(jvm.cwd / f"jvmpulse-{jvm.pid}.jsonl")[-1]["final"]


@pytest.mark.one_jdk
def test_jvm_that_cannot_answer(java):
    jvm = start(java, flags=["-Xrs"])
    socket = Path(f"/tmp/.java_pid{jvm.pid}")
    wait_until(socket.exists, "the attach socket")
    socket.unlink()
    assert "not a shared library" in attach(jvm.pid, "--agent", __file__, code=1)
    assert "does not take SIGQUIT" in attach(jvm.pid, code=1)
    jvm.process.send_signal(signal.SIGSTOP)
    os.waitpid(jvm.pid, os.WUNTRACED)
    assert "is stopped" in attach(jvm.pid, code=1)
    jvm.process.send_signal(signal.SIGCONT)
    finish_undisturbed(jvm)


@pytest.mark.one_jdk
def test_other_processes_are_not_signalled(jdk):
    """Not even one that has loaded the JVM's library. SIGQUIT would end either."""
    library = next(Path(jdk.home).glob("**/server/libjvm.so"))
    for prepare, complaint in [
        ("pass", "not a HotSpot JVM"),
        (f"ctypes.CDLL({str(library)!r})", "timed out"),
    ]:
        command = [sys.executable, "-uc", f"import ctypes; {prepare}; print(); input()"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
            other.stdout.readline()
            assert complaint in attach(other.pid, "--timeout", "200ms", code=1)
            other.communicate(b"\n")
        assert other.returncode == 0


@pytest.mark.one_jdk
def test_no_permission(java):
    """With no capabilities and, for root, another group: neither may look into the JVM."""
    if os.geteuid() == 0:
        wrapper = ["setpriv", "--regid=65534", "--clear-groups", "--bounding-set=-all"]
    else:
        wrapper = ["unshare", "--user"]
    jvm = start(java)
    command = [*wrapper, JVMPULSE, "attach", str(jvm.pid)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 1
    assert "no permission" in done.stderr
    finish_undisturbed(jvm)


def test_wrong_calls():
    beyond_any_pid = 2**30
    assert "no such process" in attach(beyond_any_pid, code=1)
    assert "cannot use the agent" in attach(beyond_any_pid, "--agent", "missing.so", code=1)
    assert "process id" in attach("shop", code=2)
    assert "--stop takes no options" in attach(beyond_any_pid, "cpu=1ms", "--stop", code=2)

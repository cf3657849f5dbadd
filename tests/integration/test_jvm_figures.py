"""Memory, collections and threads: the MXBeans' figures, read without any Java code."""

import json
import re
import time
from collections import Counter

import pytest

from support import harness
from support.collector import jvmpulse
from support.jvm import agent_flag
from support.paths import AGENT
from support.waiting import wait_until

OUT = "out.jsonl"
OFTEN = f"file={OUT},cpu=off,wall=off,alloc=off,lock=off,interval=100ms"
# The JIT compilers free code and buffers at any time, so these figures can fall between readings.
CODE_SLACK = 256 << 10
CODE_USED = re.compile(r"Code.*sed$|nonHeapMemoryTotalUsed")
# For each thread that joins the JVM, and for JNI's FindClass, even of a class that is loaded.
MADE_BY_THE_JVM = {
    "Ljava/lang/Thread; <init>",
    "Ljava/lang/ThreadGroup; add",
    "Ljava/lang/ClassLoader; loadClass",
}


def collector(name, *flags, first=8, last=99, marks=(pytest.mark.all_only,)):
    marks = [*marks, pytest.mark.min_jdk(first), pytest.mark.max_jdk(last)]
    return pytest.param(["-XX:+UnlockExperimentalVMOptions", *flags], id=name, marks=marks)


COLLECTORS = [
    collector("Serial", "-XX:+UseSerialGC", "-XX:MaxMetaspaceSize=100m"),
    collector("Parallel", "-XX:+UseParallelGC"),
    collector("G1", "-XX:+UseG1GC", marks=()),
    collector("CMS", "-XX:+UseConcMarkSweepGC", last=11),
    collector("Z", "-XX:+UseZGC", first=11),
    collector("GenerationalZ", "-XX:+UseZGC", "-XX:+ZGenerational", first=21, last=22),
    collector("Shenandoah", "-XX:+UseShenandoahGC", first=17, marks=()),
    collector(
        "GenerationalShenandoah",
        *("-XX:+UseShenandoahGC", "-XX:ShenandoahGCMode=generational"),
        first=25,
    ),
    collector("Epsilon", "-XX:+UseEpsilonGC", "-Xint", first=11),
]


def records(jvm, record_type):
    path = jvm.cwd / OUT
    whole_lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [record for record in map(json.loads, whole_lines) if record["type"] == record_type]


def next_window(jvm):
    """The records of a window that was read after this call, as one object."""
    asked = round(time.time() * 1000)

    def fresh():
        statuses = records(jvm, "AgentStatus")
        return statuses and statuses[-1]["startMillis"] > asked and records(jvm, "ThreadInfo")

    wait_until(fresh, "a window")
    return {
        **records(jvm, "AgentStatus")[-1],
        **records(jvm, "ThreadInfo")[-1],
        **records(jvm, "CpuAndMemory")[-1],
    }


def ask_beans(jvm, order="read"):
    jvm.order(order)
    return json.loads(re.findall(r"^\{.*", jvm.stdout, re.M)[-1])


def figures(reading, fields):
    """Each number by its path."""
    found = {}
    for field in fields:
        if not isinstance(reading[field], list):
            found[field] = reading[field]
            continue
        for entry in reading[field]:
            place = f"{field}/{entry['name']}/{entry.get('type')}"
            found |= {f"{place}/{k}": v for k, v in entry.items() if k not in ("name", "type")}
    return found


def highest_seen(jvm, since, until):
    """The agent's peak includes its own readings. ZGC can take a page and give it back between two
    of the beans', which then never know of it."""
    readings = [e for e in records(jvm, "CpuAndMemory") if since <= e["epochMillis"] <= until]
    highest = Counter()
    for reading in readings:
        for path, value in figures(reading, ["memoryPools"]).items():
            if path.endswith(("/usageUsed", "/usageCommitted")):
                peak = path.replace("/usage", "/peakUsage")
                highest[peak] = max(highest[peak], value)
    return highest


def check_between_two_readings(jvm, reset_millis=0):
    """While nothing is collected, figures only grow, and most of them not at all."""
    for _ in range(20):
        first, record, second = ask_beans(jvm), next_window(jvm), ask_beans(jvm)
        before, agents, after = (figures(each, first) for each in (first, record, second))
        if first["gc"] == second["gc"] and all(
            before[path] <= after[path] or CODE_USED.search(path) for path in before
        ):
            break
    else:
        raise AssertionError("the JVM never came to rest")
    assert agents.keys() == before.keys()
    for path, value in highest_seen(jvm, reset_millis, record["epochMillis"]).items():
        after[path] = max(after[path], value)
    for path, value in agents.items():
        slack = CODE_SLACK if CODE_USED.search(path) else 0
        assert before[path] - slack <= value <= after[path] + slack, path
    assert "jvmMetrics" not in record["off"]
    return agents


@pytest.mark.every_release
@pytest.mark.parametrize("gc", COLLECTORS)
def test_every_figure_is_the_beans(java, gc):
    flags = [*gc, "-Xms64m", "-Xmx256m", "-Xcheck:jni"]
    with java.start("BeanReadings", options=OFTEN, jvm_flags=flags) as jvm:
        jvm.wait_for_output("ready")
        seen = check_between_two_readings(jvm)
        assert seen["bufferPools/mapped/None/memoryUsed"] == 1100
        reset_millis = time.time() * 1000
        ask_beans(jvm, "reset")
        check_between_two_readings(jvm, reset_millis)
        assert "WARNING" not in jvm.wait().stdout


@pytest.mark.parametrize("gc", COLLECTORS)
def test_so_too_after_an_attach_and_without_perf_data(java, gc):
    flags = [*gc, "-Xms64m", "-Xmx256m", "-XX:-UsePerfData"]
    with java.start("BeanReadings", options=None, jvm_flags=flags) as jvm:
        jvm.wait_for_output("ready")
        jvmpulse("attach", jvm.pid, OFTEN, "--agent", AGENT)
        check_between_two_readings(jvm)


def helper_flag(name, option=""):
    library = harness.compile_library(name, [harness.SOURCES / f"agents/{name}.c"])
    return f"-agentpath:{library}={option}"


def watch(java, options):
    """The classes that load, and the calls into Java, while a program starts and then idles."""
    flags = ["-Xmx256m", "-verbose:class", helper_flag("witness")]
    flags += [agent_flag(options)] if options else []
    with java.start("Bystander", options=None, jvm_flags=flags) as jvm:
        jvm.wait_for_output("ready\n")
        if options:
            assert next_window(jvm)["memoryPools"]
        classes = set(re.findall(r"(?:\[Loaded|class,load\s*\]) ([^\s\]]+)", jvm.stdout))
        calls = re.findall(r"^called (.*)$", jvm.stderr, re.M)
        return classes, Counter(call for call in calls if call not in MADE_BY_THE_JVM)


@pytest.mark.every_release
def test_the_agent_loads_no_class_and_runs_no_java_code(java):
    bare_classes, bare_calls = watch(java, None)
    classes, calls = watch(java, f"file={OUT},interval=100ms")
    assert "jvmpulse.harness.Bystander" in classes
    # A thread group grows its array when the agent's threads join it. The other class is the
    # agent's own, through which it rebinds natives; it has no bytecode.
    assert classes - bare_classes <= {"java.lang.reflect.Array", "jvmpulse.Binder"}
    assert "Ljvmpulse/harness/Bystander; main" in calls
    del calls["Ljvmpulse/Binder; bind"]
    assert calls == bare_calls


@pytest.mark.one_jdk
@pytest.mark.parametrize(
    ("hidden", "reason", "lost"),
    [
        ("type=GrowableArray<int>", "memory pools", {"memoryPools", "gc", "nonHeapMemoryMax"}),
        ("symbol=JVM_GetManagement", "thread totals", {"peakThreadCount", "newThreadCount"}),
    ],
)
def test_an_unknown_jvm_gives_what_it_can_and_says_what_is_missing(java, hidden, reason, lost):
    flags = ["-XX:+UseSerialGC", helper_flag("saboteur", hidden), agent_flag(OFTEN)]
    with java.start("Bystander", options=None, jvm_flags=flags) as jvm:
        record = next_window(jvm)
    assert reason in record["off"]["jvmMetrics"]
    assert not lost & record.keys()
    assert 0 < record["heapMemoryTotalUsed"] < record["heapMemoryCommitted"]
    assert record["liveThreadCount"] > 1
    assert record["bufferPools"]

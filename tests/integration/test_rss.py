"""rssParts and children, against planted amounts and the JVM's Native Memory Tracking."""

import json
import re
import sys
import time

import pytest

from support import rss
from support.jvm import read_records
from support.waiting import wait_until

MIB = 1 << 20
OUT = "out.jsonl"
# At its first kernel frame the agent reads the kernel's symbols, and malloc then retains 6 MiB.
OFTEN = f"file={OUT},interval=300ms,cpu_engine=ctimer"
# A heap that is resident from the start keeps the collector's work out of the differences.
STEADY = ["-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC", "-Xint"]

# Three workers share the 60 MiB of their parent, and have 10 MiB each of their own.
WORKERS = """
import os, sys
shared = b"s" * (60 << 20)
for worker in range(3):
    if os.fork() == 0:
        own = b"o" * (10 << 20)
        with open("/proc/self/comm", "w") as name:
            name.write("work) (er")
        break
sys.stdin.read()
sys.exit(7)
"""


def next_record(jvm, is_wanted):
    """The first such CpuAndMemory record whose window begins after this call."""
    since, path = time.time() * 1000, jvm.cwd / OUT

    def find():
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        records = [json.loads(line) for line in lines if b'"CpuAndMemory"' in line]
        return next((r for r in records if r["startMillis"] > since and is_wanted(r)), None)

    return wait_until(find, "a record of the memory", timeout=300)


def parts_after(jvm, orders):
    """In MiB."""
    jvm.order(orders)
    record = next_record(jvm, lambda r: "rssParts" in r and "mallocAgeMillis" not in r)
    assert sum(record["rssParts"].values()) == record["vmRSS"]
    return {part: size / MIB for part, size in record["rssParts"].items()}


def check_change(before, after, **planted):
    """The parts that are not named must stay as they were."""
    change = {part: after[part] - before[part] for part in after}
    assert change == pytest.approx(dict.fromkeys(after, 0) | planted, rel=0.1, abs=5)


@pytest.mark.every_release
def test_each_planted_amount_is_in_its_part(java):
    with java.start("Residents", options=OFTEN, jvm_flags=STEADY) as jvm:
        idle = parts_after(jvm, "classes=1 file=1")
        planted = parts_after(
            jvm, "chunks=60 blocks=40 untouched=50 stacks=20 file=35 classes=16 mapping=27"
        )
        freed = parts_after(jvm, "free=10")
        jvm.wait()
    check_change(idle, planted, mallocInUse=100, stacks=20, mappedFiles=35, metaspace=16, other=27)
    check_change(planted, freed, mallocInUse=-54, mallocRetained=54)


@pytest.mark.one_jdk
@pytest.mark.parametrize("arenas", [1, 8])
def test_small_chunks_count_as_retained_until_malloc_trims_them(java, arenas):
    """Chunks of up to 128 bytes wait in other lists. A trim leaves them free, but not in RSS."""
    env = {"MALLOC_ARENA_MAX": str(arenas)}
    with java.start("Residents", options=OFTEN, jvm_flags=STEADY, env=env) as jvm:
        held = parts_after(jvm, "crumbs=20")
        freed = parts_after(jvm, "free=4000")
        trimmed = parts_after(jvm, "trim=0")
        jvm.wait()
    check_change(held, freed, mallocInUse=-20, mallocRetained=20)
    check_change(freed, trimmed, mallocRetained=-20)


@pytest.mark.one_jdk
@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_other_allocators(java, library):
    # Otherwise they give free pages back while the test looks.
    keeping = {"MALLOC_CONF": "dirty_decay_ms:-1", "TCMALLOC_RELEASE_RATE": "0"}
    env = {"LD_PRELOAD": library, **keeping}
    with java.start("Residents", options=OFTEN, jvm_flags=STEADY, env=env) as jvm:
        idle = parts_after(jvm, "mapping=30")
        planted = parts_after(jvm, "chunks=60 blocks=40 stacks=20 mapping=27")
        freed = parts_after(jvm, "free=10")
        assert "preloaded" not in jvm.wait().stderr
    check_change(idle, planted, mallocInUse=100, stacks=20, other=27)
    check_change(planted, freed, mallocInUse=-54, mallocRetained=54)


def tracked_bytes(report):
    """What NMT's summary has as committed by mmap, for each category, and all that malloc gave."""
    mapped = {}
    for name, text in re.findall(r"^- +([\w ]+) \(reserved(.*?)(?=^-|\Z)", report, re.M | re.S):
        if found := re.search(r"mmap: reserved=\w+, committed=(\d+)(KB)?", text):
            mapped[name] = int(found[1]) * (1024 if found[2] else 1)
    sizes = re.findall(r"\((?:malloc|arena)=(\d+)(KB)?", report)
    return mapped, sum(int(size) * (1024 if unit else 1) for size, unit in sizes)


@pytest.mark.parametrize(
    "gc",
    [
        *("Serial", "Parallel", "G1"),
        pytest.param("ConcMarkSweep", marks=pytest.mark.max_jdk(11)),
        pytest.param("Z", marks=pytest.mark.min_jdk(17)),
        pytest.param("Shenandoah", marks=pytest.mark.min_jdk(17)),
    ],
)
def test_parts_agree_with_native_memory_tracking(java, gc):
    flags = [f"-XX:+Use{gc}GC", "-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch"]
    flags += ["-XX:+UnlockDiagnosticVMOptions", "-XX:NativeMemoryTracking=summary"]
    flags += ["-XX:+PrintNMTStatistics", "-XX:MaxDirectMemorySize=200m", "-Xint"]
    flags += ["-XX:ParallelGCThreads=1", "-XX:ConcGCThreads=1"]  # Each has a queue, untouched.
    with java.start("Residents", options=OFTEN, jvm_flags=flags) as jvm:
        parts = parts_after(jvm, "classes=4 direct=160")
        mapped, allocated = tracked_bytes(jvm.wait().stdout)
    rss.check_explained(read_records(jvm.cwd / OUT, "CpuAndMemory"))
    expected = {
        "heap": mapped["Java Heap"],
        "metaspace": mapped["Class"] + mapped.get("Metaspace", 0),
        "code": mapped["Code"],
        "mallocInUse": allocated,
    }
    # The other collectors commit tables that they do not touch beforehand.
    if gc in ("Serial", "ConcMarkSweep"):
        expected["gc"] = mapped["GC"] + mapped.get("Unknown", 0)
    elif gc != "Z":
        assert 0 < parts["gc"] * MIB <= mapped["GC"] + mapped.get("Unknown", 0)
    assert {part: parts[part] * MIB for part in expected} == pytest.approx(expected, rel=0.1)


@pytest.mark.one_jdk
def test_memory_with_holes_beside_a_large_heap(java):
    """The holes make the agent read page by page, which it spares the heap."""
    flags = ["-Xms2g", "-Xmx2g", "-Xmn1g", "-XX:+UseSerialGC", "-Xint"]
    with java.start("Residents", options=OFTEN, jvm_flags=flags) as jvm:
        idle = parts_after(jvm, "")
        planted = parts_after(jvm, "heap=300 blocks=40 holes=27")
        with open(f"/proc/{jvm.pid}/pagemap", "rb") as pagemap:
            pagemap.seek(int(jvm.stdout.partition("holes=")[2].split()[0]) // 4096 * 8)
            present = sum(entry >> 7 for entry in pagemap.read(2 * 27 * 256 * 8)[7::8])
        jvm.wait()
    assert present == 27 * 256, "the agent has read a page that was not resident"
    assert idle["heap"] < 50
    check_change(idle, planted, heap=300, mallocInUse=40, other=27)


@pytest.mark.one_jdk
def test_children_count_shared_pages_once(java, tmp_path):
    """The decoys are the JVM's parent, which runs this test, and its other children."""

    def has_workers(record):
        groups = record.get("children", {}).get("processes", [])
        return [group["count"] for group in groups if group["name"] == "work) (er"] == [3]

    (tmp_path / "workers.py").write_text(WORKERS)
    with java.start("Residents", options=OFTEN, jvm_flags=STEADY) as jvm:
        assert "children" not in next_record(jvm, bool)
        jvm.order(f"run {sys.executable} -S {tmp_path / 'workers.py'}")
        next_record(jvm, has_workers)
        # The parent's share may have been read before it forked.
        children = next_record(jvm, lambda r: r["children"]["rssBytes"] < 115 * MIB)["children"]
        jvm.order("dismiss=0")
        next_record(jvm, lambda record: "children" not in record)
        assert jvm.wait().measured["exitCode"] == 7  # The agent has not reaped it.
    workers, parent = children["processes"]
    assert (children["count"], workers["count"], parent["count"]) == (4, 3, 1)
    assert children["rssBytes"] == workers["rssBytes"] + parent["rssBytes"] > 90 * MIB
    assert 75 * MIB < workers["rssBytes"] < 95 * MIB

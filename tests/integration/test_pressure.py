"""Windows shorten as memory runs out, so that a killed process has sent its last second."""

import json
import signal
from pathlib import Path

import pytest

from support import confine
from support.collector import jvmpulse
from support.profile import Profile
from support.waiting import wait_until

MIB = 1 << 20
LIMIT = 256 * MIB
SMALL_HEAP = ["-Xmx24m", "-XX:+UseSerialGC", "-XX:MaxDirectMemorySize=1g"]
# No window ends by the clock during a test, so every record that is there was sent early.
OPTIONS = "file=out.jsonl,interval=1h"
DATES = {"epochMillis", "startMillis", "endMillis", "processStartMillis"}


@pytest.fixture
def confined(java):
    with confine.memory_limit(LIMIT) as launcher:
        assert launcher, "this test needs the right to make a memory cgroup"
        how = {"options": OPTIONS, "jvm_flags": SMALL_HEAP, "launcher": launcher}
        with java.start("FillsMemory", **how) as jvm:
            yield jvm


def figures(jvm):
    """The CpuAndMemory records that are whole."""
    recording = jvm.cwd / "out.jsonl"
    lines = recording.read_text().split("\n")[:-1] if recording.exists() else []
    return [record for record in map(json.loads, lines) if record["type"] == "CpuAndMemory"]


def exit_of(jvm):
    """What a user reads of the recording once the process has been silent for a day."""
    day = 86_400_000
    lines = (jvm.cwd / "out.jsonl").read_text().split("\n")[:-1]
    records = [json.loads(line) for line in lines]
    for record in records:
        record.update({key: record[key] - day for key in record if key in DATES})
    old = jvm.cwd / "yesterday.jsonl"
    old.write_text("".join(json.dumps(record) + "\n" for record in records))
    [process] = json.loads(jvmpulse("processes", old, "--format", "json").stdout)
    return process["exit"]


@pytest.mark.all_only
def test_an_oom_kill_has_its_cause_and_its_last_second(confined):
    confined.order("direct 100")
    confined.send_line("direct 1000 20")  # At most 50 MiB a second.
    assert confined.wait(check=False).returncode == -signal.SIGKILL

    last = figures(confined)[-1]
    assert last["pressure"]["memory"] == "container"
    assert last["pressure"]["limitBytes"] == last["container"]["memoryLimitBytes"] == LIMIT
    assert last["pressure"]["usedBytes"] > LIMIT - 50 * MIB
    assert exit_of(confined)["cause"] == "memory_limit"
    flags = ["--kind", "native", "--format", "collapsed"]
    held = Profile.parse(jvmpulse("profile", confined.cwd / "yesterday.jsonl", *flags).stdout)
    assert held.under("FillsMemory.leakDirect") > max(100 * MIB, held.total / 2)


@pytest.mark.one_jdk
@pytest.mark.all_only
def test_neither_a_full_page_cache_nor_a_kill_near_the_limit_is_an_oom_kill(confined):
    confined.order("cache 300")
    assert not [record for record in figures(confined) if "pressure" in record]

    def anonymous_bytes():
        status = Path(f"/proc/{confined.pid}/status").read_text()
        return int(status.partition("RssAnon:")[2].split()[0]) * 1024

    def is_steady():
        latest = [record.get("pressure") for record in figures(confined)[-3:]]
        return len(latest) == 3 and all(
            one and one["usedBytes"] > 0.9 * LIMIT and one["growthBytesPerSecond"] < MIB
            for one in latest
        )

    confined.order("direct 100")
    while (missing := int(0.92 * LIMIT - anonymous_bytes()) // MIB) > 0:
        confined.order(f"direct {(missing + 1) // 2}")
    wait_until(is_steady, "short windows near the limit")
    confined.kill()
    container = figures(confined)[-1]["container"]
    assert container["memoryLimitHits"] > 0
    assert container["memoryUnreclaimableBytes"] < container["memoryUsedBytes"]
    assert exit_of(confined)["cause"] == "unknown"


def near_the_top(jvm):
    found = [record["pressure"] for record in figures(jvm) if "pressure" in record]
    return [pressure for pressure in found if pressure["usedBytes"] > 113 * MIB]


@pytest.mark.parametrize("gc", ["G1", "Parallel"])
@pytest.mark.one_jdk
def test_a_heap_that_stays_nearly_full_shortens_the_windows(java, gc):
    flags = ["-Xms128m", "-Xmx128m", "-Xmn12m", f"-XX:+Use{gc}GC"]
    with java.start("FillsMemory", options=OPTIONS, jvm_flags=flags) as jvm:
        jvm.order("small 40")
        jvm.order("garbage 300")
        jvm.order("small 73")
        jvm.order("garbage 30")
        pressure = wait_until(lambda: near_the_top(jvm)[2:], "short windows")[0]
    assert pressure["memory"] == "heap"
    assert pressure["limitBytes"] == pytest.approx(128 * MIB, rel=0.05)
    assert pressure["usedBytes"] < pressure["limitBytes"]

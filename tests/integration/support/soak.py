"""Runs every hostile workload at once at 1 ms sampling, in one JVM for each JDK, side by side.

Fails on a crash, a hang, a wrong result or count of requests, or memory that keeps growing,
be it resident or in the native profile.
"""

import argparse
import functools
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from support import artifacts, harness, hostile, jdks, spring
from support.allocators import ALLOCATORS, preload
from support.jvm import Java

MB = 1 << 20
READING_SECONDS = 5
READINGS_PER_LINE = 6
HANG_SECONDS = 120
ALLOWED_GROWTH = 16 * MB
# In a shorter run the JVM is still warming up when memory is first read.
MINUTES_TO_JUDGE_MEMORY = 5
# C2 takes up to 200 MB for one compilation, at any time, in chunks that malloc would keep for ever.
RETURN_FREED_CHUNKS = {
    "MALLOC_MMAP_THRESHOLD_": "16384",
    "MALLOC_CONF": "dirty_decay_ms:0",
    "TCMALLOC_AGGRESSIVE_DECOMMIT": "1",
}
MORE_HAZARDS = ("SpringService", "RocksStore", "NettyEcho", "OffHeap")
USUAL_ALLOCATORS = {11: "tcmalloc", 17: "jemalloc", 25: "tcmalloc"}


class Outcome(NamedTuple):
    passed: bool
    summary: str
    walks: int | None


class Progress:
    """Notices a counter that has stopped."""

    def __init__(self) -> None:
        self._last_change: dict[str, tuple[int, float]] = {}

    def check(self, counters: dict[str, int], now: float) -> None:
        for name, count in counters.items():
            before, since = self._last_change.setdefault(name, (count, now))
            if count != before:
                self._last_change[name] = (count, now)
            elif now - since > HANG_SECONDS:
                raise TimeoutError(f"{name} made no progress for {HANG_SECONDS} s")


def growth(readings: Sequence[int]) -> float:
    """From the third quarter of the run to the last. Only a leak lifts the lowest reading."""
    quarter = max(len(readings) // 4, 1)
    last, before = readings[-quarter:], readings[-2 * quarter : -quarter] or readings
    return min(last) - min(before)


def say(text: str) -> None:
    sys.stdout.write(f"{text}\n")
    sys.stdout.flush()


def watch(run: hostile.HostileRun, name: str, minutes: float) -> tuple[list[int], list[int]]:
    """Returns the readings of resident memory, and of the native profile's total."""
    progress = Progress()
    readings: list[int] = []
    native: list[int] = []
    start = time.monotonic()
    while not readings or time.monotonic() - start < minutes * 60:
        time.sleep(READING_SECONDS)
        counters = run.rounds(HANG_SECONDS) | {"CPU sampling": run.samples["cpu"]}
        try:
            progress.check(counters, time.monotonic())
        except TimeoutError as stall:
            say(f"{name}: {stall}")
            run.jvm.wait(10)  # Fails with a thread dump if a workload is stuck.
            raise
        readings.append(run.resident_bytes())
        native.append(run.native_bytes)
        if len(readings) % READINGS_PER_LINE == 0:
            own = run.latest.get("AgentStatus", {}).get("agentMemoryBytes", 0)
            say(
                f"{name:23} {time.monotonic() - start:5.0f} s  RSS {readings[-1] / MB:6.1f} MB  "
                f"native {native[-1] / MB:5.1f} MB  "
                f"agent {own / MB:4.1f} MB  {run.descriptors():3} descriptors  "
                f"{run.samples.total():11,} samples"
            )
    return readings, native


def check_requests(run: hostile.HostileRun, rounds: int) -> None:
    """Each round of SpringService, its first uncounted one too, sends a request to each route."""
    if run.latest["AgentStatus"]["settings"]["endpoints"] == "off":
        return
    for endpoint in ("GET /order/{id}", "GET /async/{id}", "GET /api/items/{id}"):
        if run.requests[endpoint] != rounds:
            raise AssertionError(f"{run.requests[endpoint]} of {rounds} counted for {endpoint}")


@functools.cache
def library_classes() -> list[Path]:
    """RocksDB, the Netty that comes with gRPC, and the hazards that use them."""
    jars = [artifacts.jar("rocksdbjni"), *artifacts.framework("grpc")]
    sources = harness.SOURCES / "libraries"
    return [harness.compile_java("libraries", sources, 8, harness.classes(), *jars), *jars]


def soak(java: Java, collector: str, allocator: str, flags: argparse.Namespace) -> Outcome:
    name = f"{java.jdk} {collector} {allocator}"
    options = ",".join([hostile.HARD_SAMPLING, "interval=1s,method_window=5s", *flags.options])
    jvm_flags = [*hostile.collector_flags(collector), *hostile.EAGER_JIT]
    jvm_flags.append("-XX:ReservedCodeCacheSize=16m")
    jvm_flags += spring.hazard_flags(java.jdk, *library_classes())
    hazards = [*hostile.every_hazard(java.jdk), *MORE_HAZARDS]
    env = RETURN_FREED_CHUNKS | preload(allocator)
    run = hostile.HostileRun(java, hazards, options, jvm_flags, flags.seed, env)
    with run:
        try:
            grown, grown_native = map(growth, watch(run, name, flags.minutes))
            check_requests(run, run.finish().measured["SpringService"] + 1)
        except (AssertionError, OSError) as failure:
            say(f"{name}: {failure}")
            return Outcome(False, f"{name}: FAILED: {str(failure).splitlines()[0]}", run.walks)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(run.samples.items()))
    summary = f"samples: {counts or 'none'}; over the last quarter RSS {grown / MB:+.1f} MB"
    summary += f", native profile {grown_native / MB:+.1f} MB"
    if run.walks is not None:
        summary = f"{run.walks:,} walks; {summary}"
    if flags.minutes < MINUTES_TO_JUDGE_MEMORY:
        summary += " (too short a run to judge)"
    elif max(grown, grown_native) > ALLOWED_GROWTH:
        return Outcome(False, f"{name}: FAILED: memory grows; {summary}", run.walks)
    passed = run.samples["cpu"] > 0
    return Outcome(passed, f"{name}: {'passed' if passed else 'FAILED'}; {summary}", run.walks)


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/soak", description=__doc__)
    add = parser.add_argument
    add("--minutes", type=float, default=10, help="default: 10")
    add("--jdk", type=int, action="append", help="repeatable; default: each long-term release")
    add("--gc", choices=hostile.COLLECTORS, action="append", help="repeatable; default: by JDK")
    add("--allocator", choices=ALLOCATORS, action="append", help="repeatable; default: by JDK")
    add("--options", action="append", default=[], help="more options for the agent")
    add("--seed", type=int, default=random.randrange(1 << 31), help="default: a new one")
    flags = parser.parse_args()
    try:
        flags.jdk = [jdks.find(version) for version in flags.jdk or jdks.installed_long_term()]
    except LookupError as missing:
        parser.error(str(missing))
    if not flags.jdk:
        parser.error("no supported JDK is installed; run tools/bootstrap jdks")
    if "Z" in (flags.gc or []) and any(jdk.version == 8 for jdk in flags.jdk):
        parser.error("JDK 8 has no ZGC; choose others with --jdk")
    if "CMS" in (flags.gc or []) and any(jdk.version > 11 for jdk in flags.jdk):
        parser.error("only JDK 8 and 11 have CMS; choose them with --jdk")
    return flags


def main() -> int:
    flags = parse_flags()
    for jdk in flags.jdk:
        spring.hazard_flags(jdk, *library_classes())  # Compiles the workloads.
    scratch = Path(tempfile.mkdtemp(prefix="jvmpulse-soak-"))
    say(f"seed {flags.seed}; the JVMs' output and crash logs are in {scratch}")
    runs = [
        (Java(jdk, scratch), collector, allocator)
        for jdk in flags.jdk
        for collector in flags.gc or [hostile.usual_collector(jdk)]
        for allocator in flags.allocator or [USUAL_ALLOCATORS.get(jdk.version, "glibc")]
    ]
    with ThreadPoolExecutor(len(runs)) as pool:
        results = list(pool.map(lambda run: soak(run[0], run[1], run[2], flags), runs))
    for result in results:
        say(result.summary)
    if walks := [result.walks for result in results if result.walks is not None]:
        say(f"{sum(walks):,} walks in total")
    if not all(result.passed for result in results):
        return 1
    shutil.rmtree(scratch)
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""Runs every hostile workload at once at 1 ms sampling, in one JVM for each JDK, side by side.

Fails on a crash, a hang, a wrong result or count of requests, or memory that keeps growing.
"""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from support import hostile, jdks, spring
from support.jvm import Java

MB = 1 << 20
READING_SECONDS = 5
READINGS_PER_LINE = 6
HANG_SECONDS = 120
ALLOWED_GROWTH = 16 * MB
# In a shorter run the JVM is still warming up when memory is first read.
MINUTES_TO_JUDGE_MEMORY = 5
# C2 takes up to 200 MB for one compilation, at any time, in chunks that malloc would keep for ever.
RETURN_FREED_CHUNKS = {"MALLOC_MMAP_THRESHOLD_": "16384"}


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


def watch(run: hostile.HostileRun, name: str, minutes: float) -> list[int]:
    """Returns the readings of resident memory."""
    progress = Progress()
    readings: list[int] = []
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
        if len(readings) % READINGS_PER_LINE == 0:
            own = run.latest.get("AgentStatus", {}).get("agentMemoryBytes", 0)
            say(
                f"{name:14} {time.monotonic() - start:5.0f} s  RSS {readings[-1] / MB:6.1f} MB  "
                f"agent {own / MB:4.1f} MB  {run.descriptors():3} descriptors  "
                f"{run.samples.total():11,} samples"
            )
    return readings


def check_requests(run: hostile.HostileRun, rounds: int) -> None:
    """Each round of SpringService sends one request to each of its routes."""
    if run.latest["AgentStatus"]["settings"]["endpoints"] == "off":
        return
    for endpoint in ("GET /order/{id}", "GET /async/{id}", "GET /api/items/{id}"):
        if run.requests[endpoint] != rounds:
            raise AssertionError(f"{run.requests[endpoint]} of {rounds} counted for {endpoint}")


def soak(java: Java, collector: str, flags: argparse.Namespace) -> Outcome:
    name = f"{java.jdk} {collector}"
    options = ",".join([hostile.HARD_SAMPLING, "interval=1s,method_window=5s", *flags.options])
    jvm_flags = [*hostile.collector_flags(collector), *hostile.EAGER_JIT]
    jvm_flags.append("-XX:ReservedCodeCacheSize=16m")
    jvm_flags += spring.hazard_flags(java.jdk)
    hazards = [*hostile.every_hazard(java.jdk), "SpringService"]
    run = hostile.HostileRun(java, hazards, options, jvm_flags, flags.seed, RETURN_FREED_CHUNKS)
    with run:
        try:
            grown = growth(watch(run, name, flags.minutes))
            check_requests(run, run.finish().measured["SpringService"])
        except (AssertionError, OSError) as failure:
            say(f"{name}: {failure}")
            return Outcome(False, f"{name}: FAILED: {str(failure).splitlines()[0]}", run.walks)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(run.samples.items()))
    summary = f"samples: {counts or 'none'}; RSS {grown / MB:+.1f} MB over the last quarter"
    if run.walks is not None:
        summary = f"{run.walks:,} walks; {summary}"
    if flags.minutes < MINUTES_TO_JUDGE_MEMORY:
        summary += " (too short a run to judge)"
    elif grown > ALLOWED_GROWTH:
        return Outcome(False, f"{name}: FAILED: memory grows; {summary}", run.walks)
    passed = run.samples["cpu"] > 0
    return Outcome(passed, f"{name}: {'passed' if passed else 'FAILED'}; {summary}", run.walks)


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/soak", description=__doc__)
    add = parser.add_argument
    add("--minutes", type=float, default=10, help="default: 10")
    add("--jdk", type=int, action="append", help="repeatable; default: each long-term release")
    add("--gc", choices=hostile.COLLECTORS, action="append", help="repeatable; default: by JDK")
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
        spring.hazard_flags(jdk)  # Compiles the workloads.
    scratch = Path(tempfile.mkdtemp(prefix="jvmpulse-soak-"))
    say(f"seed {flags.seed}; the JVMs' output and crash logs are in {scratch}")
    runs = [
        (Java(jdk, scratch), collector)
        for jdk in flags.jdk
        for collector in flags.gc or [hostile.usual_collector(jdk)]
    ]
    with ThreadPoolExecutor(len(runs)) as pool:
        results = list(pool.map(lambda run: soak(run[0], run[1], flags), runs))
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

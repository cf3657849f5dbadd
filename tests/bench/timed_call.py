"""Measures with JMH what it costs to time a near-empty method, beside two bare clock reads."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support import artifacts, harness, jdks
from support.jvm import Jvm, agent_flag, read_records

JDK = 25  # The first with JFR's method timing.
CLASS = "jvmpulse.bench.TimedCall"
JMH = ("jmh-core", "jmh-generator-annprocess", "jopt-simple", "commons-math3")
BASELINE = "clock-reads"
TARGET = 1.25
THREADS = (1, 2)

# The iterations' values, by the figure's name and the number of threads.
Figures = dict[tuple[str, int], list[float]]


def counted_by_agent(folder: Path) -> int:
    return sum(record["count"] for record in read_records(folder / "out.jsonl", "MethodLatency"))


def counted_by_jfr(folder: Path) -> int:
    command = [str(jdks.find(JDK).home / "bin/jfr"), "print", "--json"]
    printed = subprocess.check_output(
        [*command, "--events", "jdk.MethodTiming", folder / "out.jfr"]
    )
    events = json.loads(printed)["recording"]["events"]
    return max((int(event["values"]["invocations"]) for event in events), default=0)


def counted_by_async_profiler(folder: Path) -> int:
    lines = (folder / "out.collapsed").read_text().splitlines()
    return sum(int(line.rpartition(" ")[2]) for line in lines if "TimedCall.work" in line)


@dataclass(frozen=True)
class Timer:
    """A way to time the method. One that did not count its calls would look cheap."""

    flag: Callable[[Path], str] | None = None
    counted: Callable[[Path], int] | None = None
    benchmark: str = "call"


def agent(engine: str) -> Timer:
    options = f"file=out.jsonl,methods={CLASS}.work,method_engine={engine}"
    return Timer(lambda _: agent_flag(options), counted_by_agent)


TIMERS = {
    "bare": Timer(),
    BASELINE: Timer(benchmark="callBetweenClockReads"),
    "probes": agent("probes"),
    "jfr": Timer(
        lambda _: f"-XX:StartFlightRecording:method-timing={CLASS}::work,filename=out.jfr",
        counted_by_jfr,
    ),
    "async-profiler": Timer(
        lambda folder: (
            f"-agentpath:{artifacts.async_profiler(folder)}"
            f"=start,trace={CLASS}.work,file=out.collapsed"
        ),
        counted_by_async_profiler,
    ),
    "events": agent("events"),
}


def class_path() -> str:
    jars = [artifacts.jar(name) for name in JMH]
    classes = harness.compile_java("jmh", harness.SOURCES / "jmh", 8, *jars, processors=True)
    return os.pathsep.join(map(str, [classes, *jars]))


def measure(name: str, classes: str) -> Figures:
    timer = TIMERS[name]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "run"
        folder.mkdir()
        flags = ["-cp", classes, "-Djmh.ignoreLock=true"]
        # Or on a busy machine the warm-up could end before the compiler does.
        flags.append("-XX:CompileCommand=BackgroundCompilation,jvmpulse.bench.*::*,false")
        flags += [timer.flag(folder)] if timer.flag else []
        with Jvm([jdks.find(JDK).java, *flags, CLASS, timer.benchmark], folder) as jvm:
            output = jvm.wait(timeout=600).stdout
        figures: Figures = defaultdict(list)
        for figure, threads, value in re.findall(r"^(calls|cpu|jmh) (\d) (\S+)$", output, re.M):
            figures[figure, int(threads)].append(float(value))
        made = sum(sum(figures["calls", threads]) for threads in THREADS)
        counted = timer.counted(folder) if timer.counted else made
    if abs(counted - made) > made / 100:
        sys.exit(f"{name} counted {counted} of {made:.0f} calls")
    return figures


def report(rounds: list[dict[str, Figures]], figure: str) -> dict[str, list[float]]:
    """Prints one figure's table, and returns each timer's ratios by number of threads."""
    print("| Timer | 1 thread, ns | Ratio (range) | 2 threads, ns | Ratio (range) |")
    print("|---|--:|--:|--:|--:|")
    medians = defaultdict(list)
    for name in rounds[0]:
        cells = [name]
        for threads in THREADS:
            own, baseline = (
                [statistics.median(each[timer][figure, threads]) for each in rounds]
                for timer in (name, BASELINE)
            )
            ratios = [a / b for a, b in zip(own, baseline, strict=True)]
            medians[name].append(statistics.median(ratios))
            cells.append(f"{statistics.median(own):,.1f}")
            cells.append(f"{medians[name][-1]:.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
        print(f"| {' | '.join(cells)} |")
    return medians


def run_rounds(names: list[str], seconds: float) -> list[dict[str, Figures]]:
    """Runs every timer once a round, in rotating order, while another round fits in the time."""
    classes = class_path()
    rounds: list[dict[str, Figures]] = []
    start = time.monotonic()
    while not rounds or (time.monotonic() - start) * (1 + 1 / len(rounds)) < seconds:
        found = {}
        for turn in range(len(names)):
            name = names[(turn + len(rounds)) % len(names)]
            print(f"round {len(rounds) + 1}: {name}", file=sys.stderr)
            found[name] = measure(name, classes)
        rounds.append({name: found[name] for name in names})
    return rounds


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/methods", description=__doc__)
    parser.add_argument("--seconds", type=float, default=160, help="time for the rounds (160)")
    parser.add_argument("--timer", action="append", choices=TIMERS, help="repeatable; default all")
    arguments = parser.parse_args()
    chosen = {BASELINE, "probes", *(arguments.timer or TIMERS)}
    rounds = run_rounds([name for name in TIMERS if name in chosen], arguments.seconds)

    print(f"JDK {JDK}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, {len(rounds)} rounds")
    print("\nElapsed time for each call, from JMH:\n")
    report(rounds, "jmh")
    print("\nThe thread's CPU time for each call:\n")
    worst = max(report(rounds, "cpu")["probes"])
    print(f"\nProbes cost {worst:.2f} times two clock reads; the target is {TARGET} at most.")
    sys.exit(worst > TARGET)


if __name__ == "__main__":
    main()

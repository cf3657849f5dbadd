"""Measures the collector's CPU time and memory at a usual batch, and at ten times that.

Each row multiplies one quantity. It fails if a cost grows clearly more than tenfold.
"""

import argparse
import gzip
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support.collector import Collector
from support.records import Record, record
from support.wire import lines, post, send

FACTOR = 10
# Sorting, and tables that outgrow the CPU's caches, add this much to a linear cost.
ALLOWED_GROWTH = 15
DEPTH = 50
QUERIES = [
    "processes",
    "records",
    "methods",
    "timeline",
    "labels",
    "application",
    "diff?format=tree",
    "profile?format=top",
    "profile?format=tree&lines=on",
    "profile?format=collapsed&by=thread",
    "profile?format=tree&reverse=on",
    "profile?format=stacks",
    "profile?format=pprof",
]


def profile(process: int, seq: int, frames: int, nodes: int, sets: int) -> Record:
    """Distinct stacks of DEPTH frames. Each label set has a sample, and so has each stack."""
    stacks = nodes // DEPTH
    encoded = (
        f"{n + 1 if n % DEPTH == 0 else 1} {(n + n // frames) % frames} {n % 97}"
        for n in range(nodes)
    )
    samples = (f"{(i % stacks + 1) * DEPTH} {i % sets} 1000 1" for i in range(max(stacks, sets)))
    return record(
        f"p{process}",
        seq,
        "Profile",
        kind="cpu",
        encoding=1,
        frames=[f"org.example.package{i % 89}.Class{i}.method{seq}" for i in range(frames)],
        frameTypes="j" * frames,
        labelSets=[{"thread": f"worker {i}", "stage": str(i)} for i in range(sets)],
        nodes=" ".join(encoded),
        samples=" ".join(samples),
    )


def usual(process: int, first_seq: int) -> list[Record]:
    """The size of a Spark driver's busiest window: 8 records, 5,000 frames, 15,000 nodes."""
    profiles = [profile(process, first_seq + i, 1250, 3750, 25) for i in range(4)]
    return profiles + [
        record(f"p{process}", first_seq + 4 + i, name, figures=list(range(200)))
        for i, name in enumerate(("CpuAndMemory", "IO", "ThreadInfo", "AgentStatus"))
    ]


def latency(seq: int) -> Record:
    histogram = {"scale": 3, "zeroCount": 0, "offset": 100, "bucketCounts": [1] * 40}
    totals = {"count": 40, "thrown": 0, "sumNanos": 10**6, "minNanos": 6000, "maxNanos": 180_000}
    names = {"className": f"org.example.Class{seq}", "methodName": "run"}
    return record("p0", seq, "MethodLatency", histogram=histogram, **names, **totals)


AXES: dict[str, Callable[[int], list[Record]]] = {
    "Records": lambda n: [each for i in range(n) for each in usual(0, 8 * i)],
    "Processes": lambda n: [each for i in range(n) for each in usual(i, 0)],
    "Frames": lambda n: [profile(0, 0, 5000 * n, 5000 * n, 100)],
    "Nodes": lambda n: [profile(0, 0, 5000, 15_000 * n, 100)],
    "Label sets": lambda n: [profile(0, 0, 50, 50, 1000 * n)],
    "Methods": lambda n: [latency(seq) for seq in range(1000 * n)],
}


@dataclass
class Cost:
    seconds: dict[str, float]  # Of "ingest", and of each query.
    kibibytes: int


def cpu_seconds(pid: int) -> float:
    """Reads the clock that clock_getcpuclockid(3) names, which counts ended threads too."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_kibibytes(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def measure(body: bytes) -> Cost:
    with tempfile.TemporaryDirectory() as folder, Collector(Path(folder)) as collector:
        pid = collector.process.pid
        idle = peak_kibibytes(pid)
        seconds = {}
        for step in ["ingest", *QUERIES]:
            before = cpu_seconds(pid)
            is_query = step in QUERIES
            reply = send(collector, "GET", f"/v1/{step}") if is_query else post(collector, body)
            seconds[step] = cpu_seconds(pid) - before
            if reply.status != 200 or not (is_query or reply.json["stored"]):
                sys.exit(f"{step} failed: {reply.body!r}")
        return Cost(seconds, peak_kibibytes(pid) - idle)


def least(costs: list[Cost]) -> Cost:
    seconds = {step: min(cost.seconds[step] for cost in costs) for step in costs[0].seconds}
    return Cost(seconds, min(cost.kibibytes for cost in costs))


def compare(axis: str, rounds: int) -> float:
    """Prints a row, and returns its largest ratio."""
    bodies = [gzip.compress(lines(AXES[axis](n)), 1) for n in (1, FACTOR)]
    runs = [[measure(body) for body in bodies] for _ in range(rounds)]
    small, large = (least([run[size] for run in runs]) for size in (0, 1))
    ratios = {step: large.seconds[step] / small.seconds[step] for step in small.seconds}
    worst = max(QUERIES, key=ratios.__getitem__)
    memory = large.kibibytes / small.kibibytes
    print(
        f"| {axis} | {small.seconds['ingest'] * 1000:.0f} ms | {ratios['ingest']:.1f}x "
        f"| {ratios[worst]:.1f}x | {small.kibibytes / 1024:.0f} MiB | {memory:.1f}x | {worst} |",
        flush=True,
    )
    return max(memory, *ratios.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/growth", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="the least of so many runs counts")
    rounds = parser.parse_args().rounds
    print("| Tenfold | Ingest | Growth | Worst query's growth | Memory | Growth | Worst query |")
    print("|---" * 7 + "|")
    if max(compare(axis, rounds) for axis in AXES) > ALLOWED_GROWTH:
        sys.exit(f"a cost grew more than {ALLOWED_GROWTH} times")


if __name__ == "__main__":
    main()

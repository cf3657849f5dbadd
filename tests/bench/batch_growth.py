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
from pathlib import Path
from statistics import median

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
    "size",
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
    return record("p0", seq, "MethodLatency", 0, histogram=histogram, **names, **totals)


AXES: dict[str, Callable[[int], list[Record]]] = {
    "Records": lambda n: [each for i in range(n) for each in usual(0, 8 * i)],
    "Processes": lambda n: [each for i in range(n) for each in usual(i, 0)],
    "Frames": lambda n: [profile(0, 0, 5000 * n, 5000 * n, 100)],
    "Nodes": lambda n: [profile(0, 0, 5000, 15_000 * n, 100)],
    "Label sets": lambda n: [profile(0, 0, 50, 50, 1000 * n)],
    "Methods": lambda n: [latency(seq) for seq in range(1000 * n)],
}


def cpu_seconds(pid: int) -> float:
    """Reads the clock that clock_getcpuclockid(3) names, which counts ended threads too."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_kibibytes(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def measure(body: bytes) -> dict[str, float]:
    """CPU seconds under "ingest" and each query, and under "memory" the peak's rise in KiB."""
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
        return seconds | {"memory": peak_kibibytes(pid) - idle}


def compare(axis: str, rounds: int) -> float:
    """Prints a row, and returns its largest ratio. Each ratio is of two runs side by side."""
    bodies = [gzip.compress(lines(AXES[axis](n)), 1) for n in (1, FACTOR)]
    runs = [(measure(bodies[0]), measure(bodies[1])) for _ in range(rounds)]
    usual_cost = {key: median(small[key] for small, _ in runs) for key in runs[0][0]}
    growth = {key: median(large[key] / small[key] for small, large in runs) for key in usual_cost}
    worst = max(QUERIES, key=growth.__getitem__)
    print(
        f"| {axis} | {usual_cost['ingest'] * 1000:.0f} ms | {growth['ingest']:.1f}x "
        f"| {usual_cost['memory'] / 1024:.0f} MiB | {growth['memory']:.1f}x "
        f"| {growth[worst]:.1f}x, {worst} |",
        flush=True,
    )
    return max(growth.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/growth", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="the median of so many runs counts")
    rounds = parser.parse_args().rounds
    print("| Tenfold | Ingest | Growth | Memory | Growth | Growth of the worst query |")
    print("|---" * 6 + "|")
    if max(compare(axis, rounds) for axis in AXES) > ALLOWED_GROWTH:
        sys.exit(f"a cost grew more than {ALLOWED_GROWTH} times")


if __name__ == "__main__":
    main()

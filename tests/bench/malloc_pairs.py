"""Times pairs of malloc and free in a JVM with the default options, with and without the hooks.

The workload's library is preloaded, so it has the allocator's own functions from before the agent
starts. One thread alternates between those and the hooks, and sampling is part of the time.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

from support import harness, jdks
from support.allocators import ALLOCATORS, preload
from support.jvm import Java

TARGET = 1.15
SIZES = (64, 1024, 16384)
ROUNDS_PER_BATCH = 20


def measure(java: Java, allocator: str, size: int) -> tuple[float, float]:
    """The nanoseconds of a plain pair, and the ratio of a hooked one to that."""
    library = harness.cpp_library("native_memory", "native_memory.cpp")
    env = preload(allocator, library)
    jvm = java.start("NativeShapes", library, size, options="file=out.jsonl", env=env)
    jvm.send_line("time_pairs")
    rows = [line.split() for line in jvm.wait(600).stdout.splitlines()]
    plain, hooked = ([float(r[1]) for r in rows if r[0] == way] for way in ("plain", "hooked"))
    # The cost of sampling comes in bursts, which a median of single rounds would leave out.
    batches = [slice(i, i + ROUNDS_PER_BATCH) for i in range(0, len(plain), ROUNDS_PER_BATCH)]
    return median(plain), median(sum(hooked[batch]) / sum(plain[batch]) for batch in batches)


def main() -> int:
    argparse.ArgumentParser(prog="tests/bench/native", description=__doc__).parse_args()
    all_met = True
    with tempfile.TemporaryDirectory() as scratch:
        java = Java(jdks.preferred(), Path(scratch))
        for allocator in ALLOCATORS:
            for size in SIZES:
                plain, ratio = measure(java, allocator, size)
                all_met &= ratio <= TARGET
                sys.stdout.write(
                    f"{allocator:9} {size:6} bytes  {plain:5.1f} ns a pair  {ratio - 1:+6.1%}"
                    f"  {plain * (ratio - 1):+4.1f} ns  {'met' if ratio <= TARGET else 'MISSED'}\n"
                )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())

"""Measures what endpoints add to a request, and to the start of Spring Boot and of a bare JVM."""

import argparse
import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support import artifacts, corpus, harness, jdks, spring
from support.jvm import Java, read_records
from support.paths import AGENT

JDK = 25  # The first with AOT caches that take one command to make.
OPTIONS = "file=out.jsonl"
MOST_REQUEST_NANOS = 1000
MOST_START_RATIO = 1.03
WARM_UP_ROUNDS = 8


def counted(folder: Path, route: str) -> int:
    records = read_records(folder / "out.jsonl", "EndpointLatency")
    return sum(record["count"] for record in records if record["endpoint"] == route)


def request_cost(java: Java, name: str, stack: spring.Stack) -> float:
    """Prints a row, and returns the nanoseconds of CPU that the advice takes for one request."""
    jars = artifacts.framework(*spring.BOOT3.frameworks)
    classes = harness.compile_java("advice", Path(__file__).with_name("advice"), 8, *jars)
    flags = ["-cp", f"{classes}{os.pathsep}{spring.classpath(stack)}"]
    source = "--spring.main.sources=jvmpulse.bench.AdviceCost"
    shop = spring.Shop.start(java, stack, source, options=OPTIONS, jvm_flags=flags)
    (reply,) = shop.send("GET /advice/{id}")
    rounds = [[float(word) for word in line.split()] for line in reply.body.splitlines()]
    if counted(shop.jvm.wait().cwd, reply.route) < sum(each[0] for each in rounds):
        sys.exit(f"the agent did not count the requests on {name}")
    warm = rounds[WARM_UP_ROUNDS:]
    nanos = statistics.median(each[1] for each in warm)
    ratio = statistics.median(each[1] / each[2] for each in warm)
    print(f"| {name} | {nanos:.0f} | {ratio:.1f} |", flush=True)
    return nanos


@dataclass(frozen=True)
class Start:
    seconds: float
    cpu_seconds: float  # Of the whole process, to its exit.


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def start_spring(java: Java, flags: list[str], must_count: bool) -> Start:
    """Until the first answer, since some classes are hooked only for the first request."""
    cpu, start = children_cpu(), time.monotonic()
    jvm = java.start(spring.MAIN, *spring.SETTINGS, options=None, jvm_flags=flags)
    while "\nready\n" not in jvm.stdout and jvm.process.poll() is None:
        time.sleep(0.002)  # Finer than the tests' own waiting.
    spring.Shop(jvm).send("GET /refused/{id}")
    seconds = time.monotonic() - start
    result = jvm.wait()
    if must_count and counted(result.cwd, "GET /*") != 1:
        sys.exit("the agent did not count the first request")
    return Start(seconds, children_cpu() - cpu)


def start_bare(java: Java, flags: list[str], must_count: bool) -> Start:
    cpu, start = children_cpu(), time.monotonic()
    java.start(f"{harness.PACKAGE}.bench.FirstLine", options=None, jvm_flags=flags).process.wait()
    return Start(time.monotonic() - start, children_cpu() - cpu)


def spring_flags(java: Java, folder: Path) -> tuple[list[str], list[str]]:
    """The JVM's flags without an AOT cache, and with one. A cache takes classes only from jars."""
    classes = spring.classes(spring.BOOT3)
    files = {str(path.relative_to(classes)): path.read_bytes() for path in classes.rglob("*.class")}
    folders = {f"{parent}/": b"" for name in files for parent in Path(name).parents[:-1]}
    jar = corpus.write_jar(folder / "shop.jar", folders | files)
    jars = [jar, *artifacts.framework(*spring.BOOT3.frameworks)]
    flags = ["-cp", os.pathsep.join(map(str, jars)), "-Djava.io.tmpdir=."]
    start_spring(java, [*flags, f"-XX:AOTCacheOutput={folder}/shop.aot"], must_count=False)
    return flags, [*flags, "-XX:AOTMode=on", f"-XX:AOTCache={folder}/shop.aot"]


def ratios(own: list[float], baseline: list[float]) -> tuple[float, str]:
    each = sorted(a / b for a, b in zip(own, baseline, strict=True))
    middle = statistics.median(each)
    return middle, f"{middle:.3f} ({each[len(each) // 4]:.3f} to {each[len(each) * 3 // 4]:.3f})"


def compare_starts(name: str, start: Callable[[bool], Start], seconds: float) -> float:
    """Alternates `start(True)` with the baseline's, prints a row, and returns the times' ratio."""
    runs: dict[bool, list[Start]] = {True: [], False: []}
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for is_own in (True, False) if len(runs[True]) % 2 else (False, True):
            runs[is_own].append(start(is_own))
    times = [[run.seconds for run in runs[is_own]] for is_own in (True, False)]
    ratio, elapsed = ratios(*times)
    _, cpu = ratios(*([run.cpu_seconds for run in runs[is_own]] for is_own in (True, False)))
    millis = " | ".join(f"{statistics.median(each) * 1000:.1f}" for each in times)
    print(f"| {name} | {len(times[0])} | {millis} | {elapsed} | {cpu} |", flush=True)
    return ratio


def start_costs(java: Java, folder: Path, baseline: str, seconds: float) -> float:
    """Returns the higher of Spring Boot's two ratios."""

    def starter(start: Callable[..., Start], flags: list[str]) -> Callable[[bool], Start]:
        agents = {True: f"-agentpath:{AGENT}={OPTIONS}", False: baseline}
        return lambda is_own: start(java, [*flags, agents[is_own]], must_count=is_own)

    plain, cached = spring_flags(java, folder)
    print("| Start | Pairs | ms | Baseline, ms | Ratio (quartiles) | CPU ratio (quartiles) |")
    print("|---|--:|--:|--:|--:|--:|")
    compare_starts("no framework", starter(start_bare, []), seconds * 0.05)
    return max(
        compare_starts("Spring Boot", starter(start_spring, plain), seconds * 0.55),
        compare_starts("with an AOT cache", starter(start_spring, cached), seconds * 0.4),
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/endpoints", description=__doc__)
    parser.add_argument("--seconds", type=float, default=200, help="time for the starts (200)")
    parser.add_argument(
        "--baseline", type=Path, help="another libjvmpulse.so; by default this one, without hooks"
    )
    parser.add_argument("--only", choices=["requests", "starts"], help="default both")
    arguments = parser.parse_args()
    baseline = f"-agentpath:{AGENT}={OPTIONS},endpoints=off"
    if arguments.baseline:
        baseline = f"-agentpath:{arguments.baseline.resolve(strict=True)}={OPTIONS}"

    print(f"JDK {JDK}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        java = Java(jdks.find(JDK), Path(scratch))
        try:
            if arguments.only != "starts":
                print("| Spring MVC on | CPU for each request, ns | Ratio to two clock reads |")
                print("|---|--:|--:|")
                stacks = {"Tomcat": spring.BOOT3, "Jetty": spring.BOOT3_JETTY}
                worst = max(request_cost(java, *each) for each in stacks.items())
                print(f"\nAt most {worst:.0f} ns; the target is under {MOST_REQUEST_NANOS}.\n")
                missed |= worst >= MOST_REQUEST_NANOS
            if arguments.only != "requests":
                worst = start_costs(java, Path(scratch), baseline, arguments.seconds)
                print(f"\nSpring Boot's ratio is {worst:.3f}; the target is {MOST_START_RATIO}.")
                missed |= worst > MOST_START_RATIO
        finally:
            java.close()
    sys.exit(missed)


if __name__ == "__main__":
    main()

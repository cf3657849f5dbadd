"""The programs that the benchmark runs. To add one, add a function to WORKLOADS."""

import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from support import harness, javac, jdks
from support.jdks import Jdk
from support.paths import CACHE, ROOT

Figures = dict[str, float]
# The numbers that a run printed as key=value, and `launchNanoTime`, `elapsed`, `cpu` and `peakMib`.
Readings = Mapping[str, float]
# Takes an empty folder for the run's output, and JVM flags.
Command = Callable[[Path, Sequence[str]], Sequence[str]]

ELAPSED = "elapsed (s)"
WORK = "work alone (s)"
MEMORY = "peak RSS (MiB)"
DISTURBANCE = "gaps and other threads (% of a core)"
START_UP = "time to main (ms)"
THROUGHPUT = "requests a second"
TAIL = "p99 (ms)"
# How a heap happens to grow changes a run more than any profiler does.
FIXED_HEAP = ("-Xms2g", "-Xmx2g", "-Xmn128m")


def whole_process(readings: Readings, bare: Readings) -> Figures:
    work = {WORK: readings["workNanos"] / 1e9} if "workNanos" in readings else {}
    return work | {
        ELAPSED: readings["elapsed"],
        "CPU (s)": readings["cpu"],
        MEMORY: readings["peakMib"],
    }


@dataclass(frozen=True)
class Workload:
    title: str
    timed_method: str
    command: Command
    jdk: Jdk
    # Takes a run's readings, and those of the bare JVM in the same round.
    figures: Callable[[Readings, Readings], Figures] = whole_process
    kinds: Sequence[str] = ("cpu", "wall", "alloc")  # The profiles that a run must yield.
    rounds: int = 6


def harness_command(jdk: Jdk, name: str, *args: object, heap: Sequence[str] = ()) -> Command:
    java = [str(jdk.java), *heap, "-cp", harness.classpath(jdk)]
    java.append(f"-Djava.library.path={harness.native_folder()}")
    return lambda output, flags: [*java, *flags, f"{harness.PACKAGE}.{name}", *map(str, args)]


def disturbance(readings: Readings, bare: Readings) -> Figures:
    """The bare JVM's gaps are the machine's own interrupts, whose length drifts from run to run."""
    drift = bare["gapCount"] * (readings["usualGapNanos"] - bare["usualGapNanos"])
    one_percent = readings["measuredMillis"] * 1e4
    gaps = (readings["gapNanos"] - drift) / one_percent
    others = readings["otherThreadsNanos"] / one_percent
    return {
        DISTURBANCE: gaps + others,
        "gaps (% of a core)": gaps,
        "gaps with the drift left in (% of a core)": readings["gapNanos"] / one_percent,
        "other threads (% of a core)": others,
        MEMORY: readings["peakMib"],
    }


def busy_and_idle(idle: int, jdk: Jdk, scratch: Path) -> Workload:
    return Workload(
        f"one busy thread 60 frames deep and {idle:,} idle ones",
        f"{harness.PACKAGE}.bench.BusyAndIdle.spin",
        harness_command(jdk, "bench.BusyAndIdle", idle, 20),
        jdk,
        disturbance,
        kinds=("cpu", "wall"),
    )


def start_up(heap: str, jdk: Jdk, scratch: Path) -> Workload:
    return Workload(
        f"a program of one line, with -Xmx{heap}",
        f"{harness.PACKAGE}.bench.FirstLine.main",
        harness_command(jdk, "bench.FirstLine", heap=[f"-Xmx{heap}"]),
        jdk,
        lambda readings, _: {
            START_UP: (readings["mainNanoTime"] - readings["launchNanoTime"]) / 1e6,
            "time to exit (ms)": readings["elapsed"] * 1e3,
        },
        kinds=(),
        rounds=30,
    )


def compile_java_xml(jdk: Jdk, scratch: Path) -> Workload:
    compilation = javac.prepare(jdk.home, scratch)
    return Workload(
        f"javac compiling {javac.MODULE} ({len(compilation.sources):,} files)",
        javac.TIMED_METHOD,
        lambda output, flags: compilation.command(output, *flags),
        jdk,
    )


def http_service(jdk: Jdk, scratch: Path) -> Workload:
    return Workload(
        "an HTTP service under four connections",
        f"{harness.PACKAGE}.bench.HttpService.answer",
        harness_command(jdk, "bench.HttpService", heap=FIXED_HEAP),
        jdk,
        lambda seen, _: {THROUGHPUT: seen["requestsPerSecond"], TAIL: seen["p99Nanos"] / 1e6},
    )


def spark_job(jdk: Jdk, scratch: Path) -> Workload:
    spark, classes, jar = CACHE / "spark", scratch / "classes", scratch / "job.jar"
    sources = (ROOT / "examples/spark/job").glob("*.java")
    compiling = [jdk.javac, "-proc:none", "-cp", spark / "jars/*", "-d", classes, *sources]
    subprocess.run(list(map(str, compiling)), check=True)
    subprocess.run([jdk.home / "bin/jar", "cf", jar, "-C", classes, "."], check=True)
    submit = ["env", f"JAVA_HOME={jdk.home}", f"SPARK_HOME={spark}", "SPARK_LOCAL_IP=127.0.0.1"]
    submit += [str(spark / "bin/spark-submit"), "--master=local[2]"]
    submit += ["--conf=spark.ui.enabled=false", "--class=job.SkewedJob"]
    return Workload(
        "the Spark example's job, in one JVM",
        "job.Scramble.call",
        lambda _, flags: [*submit, "--driver-java-options", " ".join(flags), str(jar), "300000"],
        jdk,
    )


def allocation(jdk: Jdk, scratch: Path) -> Workload:
    return Workload(
        "one thread that only allocates",
        f"{harness.PACKAGE}.bench.Garbage.main",
        harness_command(jdk, "bench.Garbage", 40_000_000, heap=FIXED_HEAP),
        jdk,
    )


def exceptions(jdk: Jdk, scratch: Path) -> Workload:
    return Workload(
        "one thread that only throws exceptions, 100 frames deep",
        f"{harness.PACKAGE}.bench.Throws.main",
        harness_command(jdk, "bench.Throws", 2000, 100, heap=FIXED_HEAP),
        jdk,
    )


def hot_lock(lock: str, jdk: Jdk, scratch: Path) -> Workload:
    return Workload(
        f"four threads taking turns at one short {lock} lock",
        f"{harness.PACKAGE}.HotLock.contend",
        harness_command(jdk, "HotLock", lock, 3_000_000),
        jdk,
        kinds=("cpu", "wall", "lock"),
    )


def many_classes(jdk: Jdk, folder: Path) -> Workload:
    jdk = jdks.find(8)
    return Workload(
        "10,000 classes of 15 methods in one loader, on JDK 8",
        f"{harness.PACKAGE}.ManyClasses.main",
        harness_command(jdk, "ManyClasses", 10_000, 15, 20_000),
        jdk,
        kinds=(),  # It runs inside the JVM, where JFR takes no samples.
        rounds=30,
    )


def virtual_threads(jdk: Jdk, scratch: Path) -> Workload:
    if jdk.version < 21:
        jdk = jdks.preferred(21)
    return Workload(
        "a million virtual threads",
        f"{harness.PACKAGE}.ManyVirtualThreads.main",
        harness_command(jdk, "ManyVirtualThreads", 1_000_000, heap=FIXED_HEAP),
        jdk,
    )


def virtual_queue(threads: int, turns: int, jdk: Jdk, scratch: Path) -> Workload:
    if jdk.version < 21:
        jdk = jdks.preferred(21)
    return Workload(
        f"{threads:,} virtual threads queueing at one short lock",
        f"{harness.PACKAGE}.VirtualQueue.takeTurns",
        harness_command(jdk, "VirtualQueue", threads, turns, heap=FIXED_HEAP),
        jdk,
    )


WORKLOADS: dict[str, Callable[[Jdk, Path], Workload]] = {
    "idle-200": partial(busy_and_idle, 200),
    "idle-2000": partial(busy_and_idle, 2000),
    "start-up": partial(start_up, "4g"),
    "start-up-small-heap": partial(start_up, "256m"),
    "javac": compile_java_xml,
    "http": http_service,
    "spark": spark_job,
    "allocation": allocation,
    "exceptions": exceptions,
    "hot-monitor": partial(hot_lock, "monitor"),
    "hot-reentrant-lock": partial(hot_lock, "reentrant"),
    "many-classes": many_classes,
    "virtual-threads": virtual_threads,
    "virtual-hot-lock": partial(virtual_queue, 100, 100_000),
    "virtual-queue": partial(virtual_queue, 200_000, 1),
}

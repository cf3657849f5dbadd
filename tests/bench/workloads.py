"""The programs that the benchmark runs. To add one, add a function to WORKLOADS."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from support import harness, javac, jdks
from support.jdks import Jdk


@dataclass(frozen=True)
class Workload:
    title: str
    timed_method: str
    # Takes an empty folder for the run's output, and JVM flags. The command does a fixed amount
    # of work.
    command: Callable[[Path, Sequence[str]], Sequence[str]]
    jdk: Jdk
    baseline: str = "bare"  # The setup that the others are compared with.
    kinds: Sequence[str] = ("cpu", "wall", "alloc")  # The profiles that a run must yield.


def compile_java_xml(jdk: Jdk, scratch: Path) -> Workload:
    compilation = javac.prepare(jdk.home, scratch)
    return Workload(
        f"javac compiling {javac.MODULE} ({len(compilation.sources):,} files)",
        javac.TIMED_METHOD,
        lambda output, flags: compilation.command(output, *flags),
        jdk,
    )


def harness_command(jdk: Jdk, name: str, *args: str) -> Callable[[Path, Sequence[str]], list[str]]:
    java = [str(jdk.java), "-cp", harness.classpath(jdk)]
    return lambda output, flags: [*java, *flags, f"{harness.PACKAGE}.{name}", *args]


def hot_lock(lock: str, jdk: Jdk, scratch: Path) -> Workload:
    return Workload(
        f"four threads taking turns at one short {lock} lock",
        f"{harness.PACKAGE}.HotLock.contend",
        harness_command(jdk, "HotLock", lock, "5000000"),
        jdk,
        kinds=("cpu", "wall", "lock"),
    )


def virtual_threads(jdk: Jdk, scratch: Path) -> Workload:
    if jdk.version < 21:
        jdk = jdks.preferred(21)
    return Workload(
        "a million virtual threads",
        f"{harness.PACKAGE}.ManyVirtualThreads.main",
        harness_command(jdk, "ManyVirtualThreads", "1000000"),
        jdk,
        baseline="empty-agent",
    )


WORKLOADS: dict[str, Callable[[Jdk, Path], Workload]] = {
    "javac": compile_java_xml,
    "hot-monitor": partial(hot_lock, "monitor"),
    "hot-reentrant-lock": partial(hot_lock, "reentrant"),
    "virtual-threads": virtual_threads,
}

"""The programs that the benchmark runs. To add one, add a function to WORKLOADS."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from support import javac
from support.jdks import Jdk


@dataclass(frozen=True)
class Workload:
    title: str
    timed_method: str
    # Takes an empty folder for the run's output, and JVM flags. The command does a fixed amount
    # of work.
    command: Callable[[Path, Sequence[str]], Sequence[str]]


def compile_java_xml(jdk: Jdk, scratch: Path) -> Workload:
    compilation = javac.prepare(jdk.home, scratch)
    return Workload(
        f"javac compiling {javac.MODULE} ({len(compilation.sources):,} files)",
        javac.TIMED_METHOD,
        lambda output, flags: compilation.command(output, *flags),
    )


WORKLOADS: dict[str, Callable[[Jdk, Path], Workload]] = {"javac": compile_java_xml}

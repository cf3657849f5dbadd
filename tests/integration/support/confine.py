"""Launchers that give a JVM less than the test has: privilege, system calls, CPU or memory."""

import contextlib
import functools
import os
import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path

from support.paths import BUILD


@functools.cache
def _deny_program() -> Path:
    draft = BUILD / f"deny-{os.getpid()}"  # Another worker may be running the program.
    subprocess.run(["cc", "-O2", "-o", draft, Path(__file__).with_name("deny.c")], check=True)
    return draft.replace(BUILD / "deny")


def denying(what: str) -> list[str]:
    """`what` is perf, timers or perf-fatally."""
    return [str(_deny_program()), what]


def not_root(user: int = 65534) -> list[str]:
    """Root becomes nobody or another user, and keeps only the right to reach the test's files."""
    if os.geteuid() != 0:
        return []
    return [
        *("setpriv", f"--reuid={user}", "--regid=65534", "--clear-groups"),
        *("--securebits=+no_setuid_fixup", "--inh-caps=+dac_override"),
        "--ambient-caps=+dac_override",
    ]


def few_signals(limit: int) -> list[str]:
    """RLIMIT_SIGPENDING counts by user, so root becomes one that no other test has."""
    return ["prlimit", f"--sigpending={limit}", *not_root(1_000_000 + os.getpid())]


def _own_groups(controllers: set[str]) -> list[Path]:
    """The test's groups of version 1 for these controllers, or else its group of version 2."""
    root = Path("/sys/fs/cgroup")
    rows = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    first = [row for row in rows if controllers & set(row[1].split(","))]
    return [root / names / path[1:] for _, names, path in first or rows[-1:]]


@contextlib.contextmanager
def _child_groups(
    controllers: set[str], limits: dict[str, int | str]
) -> Iterator[list[str] | None]:
    """Yields a launcher into new child groups, or None where the test may not limit one."""
    name = f"jvmpulse-test-{uuid.uuid4()}"
    made = []
    try:
        with contextlib.suppress(OSError):
            for parent in _own_groups(controllers):
                (parent / name).mkdir()
                made.append(parent / name)
        limited = False
        for group in made:
            for file, value in limits.items():
                if (group / file).exists():
                    (group / file).write_text(str(value))
                    limited = True
        enter = 'echo $$ > "$1/cgroup.procs" && shift && exec "$@"'
        launcher = [word for group in made for word in ("sh", "-c", enter, "sh", str(group))]
        yield launcher if limited else None
    finally:
        for group in made:
            group.rmdir()


def half_a_core() -> contextlib.AbstractContextManager[list[str] | None]:
    limits: dict[str, int | str] = {"cpu.cfs_quota_us": 50000, "cpu.max": "50000 100000"}
    return _child_groups({"cpu", "cpuacct"}, limits)


def memory_limit(limit: int) -> contextlib.AbstractContextManager[list[str] | None]:
    """With no swap, so that the kernel kills at the limit."""
    limits: dict[str, int | str] = {"memory.limit_in_bytes": limit, "memory.swappiness": 0}
    return _child_groups({"memory"}, {**limits, "memory.max": limit, "memory.swap.max": 0})


def paranoid() -> int:
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def may_sample_kernel() -> bool:
    status = Path("/proc/self/status").read_text()
    capabilities = int(status.partition("CapEff:")[2].split()[0], 16)
    sys_admin, perfmon = 1 << 21, 1 << 38
    return bool(capabilities & (sys_admin | perfmon)) or paranoid() <= 1

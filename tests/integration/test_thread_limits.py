"""Under a limit on threads, the JVM starts whenever it would without the agent."""

import os

import pytest

from support import confine
from support.jvm import read_records

LEFT_TO_APPLICATION = 16
FLAGS = ["-XX:+UseSerialGC", "-XX:-UseDynamicNumberOfCompilerThreads", "-XX:-UsePerfData"]


def as_a_user_without_other_processes():
    if os.geteuid() != 0:
        return ["unshare", "--map-current-user", "--pid", "--fork", "--mount-proc"]
    user = 40_000 + os.getpid() % 20_000
    return [word.replace("65534", str(user)) for word in confine.not_root()]


def run(java, limit, options, check=True):
    launcher = [*as_a_user_without_other_processes(), "prlimit", f"--nproc={limit}"]
    flags = FLAGS if java.jdk.version > 8 else FLAGS[:1]
    how = {"options": options, "jvm_flags": flags, "launcher": launcher}
    return java.run("Exits", "return", check=check, **how)


@pytest.fixture(scope="module")
def fewest(java):
    """The lowest limit under which the JVM runs without the agent."""
    with java.start("Exits", "return", options=None, jvm_flags=FLAGS[:1]) as jvm:
        jvm.wait_for_output("ready")
        limit = len(os.listdir(f"/proc/{jvm.pid}/task")) - 2
    assert run(java, limit, None, check=False).returncode != 0
    while run(java, limit + 1, None, check=False).returncode != 0:
        limit += 1
        assert limit < 200
    return limit + 1


@pytest.mark.parametrize("spare", [0, 2])
def test_with_no_room_the_agent_says_so_in_one_line(java, fewest, spare):
    result = run(java, fewest + spare, "file=out")
    assert "activeThreads" in result.measured
    assert "warning" not in result.stdout
    [line] = result.stderr.splitlines()
    assert "limit on threads" in line


def test_with_little_room_the_status_says_what_is_off(java, fewest):
    def off(spare):
        result = run(java, fewest + LEFT_TO_APPLICATION + spare, "file=out")
        [*_, status] = read_records(result.cwd / "out", "AgentStatus")
        assert status["final"]
        return status["off"].keys()

    assert any("wall" in off(spare) for spare in (2, 1, 0))
    assert not off(8) & {"cpu", "wall", "alloc", "lock", "nativeThreads"}

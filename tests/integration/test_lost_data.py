"""Known call counts arrive exactly, however the JVM ends and whatever the clock does."""

import itertools
from pathlib import Path

import pytest

from support import harness
from support.receiver import Receiver
from support.waiting import wait_until

COUNTING = "methods=*.Rounds.work"


def start(java, ending, options, **how):
    jvm = java.start("Rounds", ending, options=f"{COUNTING},{options}", **how)
    jvm.wait_for_output("calls=1000")
    return jvm


def calls(collector, service):
    return sum(method["count"] for method in collector.methods(service=service))


@pytest.mark.one_jdk
@pytest.mark.parametrize("ending", ["return", "exit", "halt", "sigterm"])
def test_a_short_job_delivers_its_partial_window(java, collector, ending):
    options = f"collector={collector.url},service={ending},interval=1h,method_window=1h"
    jvm = start(java, ending, options)
    if ending == "sigterm":
        jvm.process.terminate()
        jvm.process.wait(60)
    assert jvm.wait(check=False).stderr == ""
    assert calls(collector, ending) == 1000


@pytest.mark.parametrize("profilers", ["cpu=10ms", "cpu=off,wall=off,alloc=off,lock=off"])
def test_sigterm_delivers_the_window_before_the_shutdown_hooks_end(java, collector, profilers):
    """So a SIGKILL that follows soon, as on YARN, finds nothing unsent."""
    service = f"linger-{java.jdk}-{len(profilers)}"
    options = f"collector={collector.url},service={service},interval=1h,method_window=24h"
    with start(java, "linger", f"{options},{profilers}") as jvm:
        jvm.process.terminate()
        wait_until(lambda: calls(collector, service), "the open window", 30)
        assert jvm.process.poll() is None
    assert calls(collector, service) == 1000


@pytest.mark.one_jdk
def test_failed_uploads_while_the_clock_steps_count_once(java, collector, tmp_path):
    def step_to(seconds):
        (tmp_path / "next").symlink_to(str(seconds))
        (tmp_path / "next").rename(tmp_path / "offset")

    def await_windows(count):
        goal = windows() + count
        wait_until(lambda: windows() >= goal, "more windows")

    def windows():
        return (tmp_path / "out").read_bytes().count(b'"AgentStatus"')

    source = Path(__file__).parent / "support/step_clock.c"
    library = harness.compile_library("step_clock", [source])
    env = {"LD_PRELOAD": str(library), "STEP_CLOCK": str(tmp_path / "offset")}
    (tmp_path / "out").touch()
    step_to(-600)
    with Receiver() as receiver:
        receiver.status = 503
        options = f"collector={receiver.url},file={tmp_path}/out,service=steps"
        jvm = start(java, "return", f"{options},interval=50ms,method_window=50ms", env=env)
        for seconds in (-900, -300, -700):
            await_windows(4)
            step_to(seconds)
            jvm.send_line()
        await_windows(4)
        wait_until(lambda: len(receiver.posts) > 1, "a retry")
        receiver.status = 200
        jvm.wait()

    statuses = receiver.accepted("AgentStatus")
    for earlier, later in itertools.pairwise(statuses):
        assert earlier["startMillis"] < earlier["endMillis"] == later["startMillis"]
    assert max(status["endMillis"] - status["startMillis"] for status in statuses) > 200_000
    assert statuses[-1]["clockLeadMillis"] > 300_000

    # As if each failed upload had been stored, and only its reply lost.
    collector.post([record for post in receiver.posts for record in post.records])
    assert calls(collector, "steps") == 4000

"""Wall time through GC pauses: each thread keeps its stack, and only stopped ones get the leaf."""

import pytest

from support.runs import GARBAGE_COLLECTORS, Run

PAUSE = "[gc_pause]"


@pytest.fixture(scope="module", params=["G1", pytest.param("Parallel", marks=pytest.mark.one_jdk)])
def pauses(request, java, collector):
    flags = ["-Xmx512m", *GARBAGE_COLLECTORS[request.param]]
    options = "interval=1s,wall=5ms"
    return Run(java, collector, "Pauses", 12, options=options, jvm_flags=flags).finish()


@pytest.mark.parametrize(
    ("thread", "method"), [("main", "collect"), ("main", "nap"), ("computer", "compute")]
)
def test_each_method_keeps_its_time(pauses, thread, method):
    seen = pauses.profile("wall", thread=thread).under(f"Pauses.{method}")
    assert seen == pytest.approx(pauses.measured[method], rel=0.05)


@pytest.mark.parametrize("method", ["collect", "compute"])
def test_a_stopped_thread_has_the_leaf_for_as_long_as_the_pauses_last(pauses, method):
    leaves = pauses.profile("wall").through(f"Pauses.{method}").leaves()
    assert leaves[PAUSE] == pytest.approx(pauses.measured["paused"], rel=0.1), leaves


@pytest.mark.parametrize(
    ("thread", "state"),
    [("sleeper", "TIMED_WAITING"), ("listener", "IO_WAIT"), ("blocked", "BLOCKED")],
)
def test_a_thread_that_waits_anyway_keeps_its_state_and_has_no_leaf(pauses, thread, state):
    wall = pauses.profile("wall", by="state", thread=thread)
    assert wall.roots()[f"[state={state}]"] > pauses.measured["compute"]
    assert wall.under(PAUSE) == 0


def test_the_jvms_idle_threads_have_no_leaf(pauses):
    stopped = pauses.profile("wall", by="thread").through(PAUSE).roots()
    others = sum(stopped.values()) - stopped["[thread=main]"] - stopped["[thread=computer]"]
    assert others < 0.1 * pauses.measured["paused"], stopped


def test_another_safepoint_is_neither_a_gc_pause_nor_a_wait_for_io(java, collector):
    flags = ["-Xmx512m", "-Ddumps=true"]
    run = Run(java, collector, "Pauses", 3, options="wall=5ms", jvm_flags=flags).finish()
    wall = run.profile("wall", by="state", thread="computer")
    assert wall.roots()["[state=RUNNABLE]"] == pytest.approx(run.measured["compute"], rel=0.05)
    assert wall.under(PAUSE) <= run.measured["paused"] + 0.1 * run.measured["collect"]

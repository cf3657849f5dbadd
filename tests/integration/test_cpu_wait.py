"""Time without a core has a leaf of its own in the wall profile, and a total in CpuAndMemory."""

import os

import pytest

from support import confine
from support.runs import Run

pytestmark = pytest.mark.one_jdk
WAIT = "[cpu_wait]"
OPTIONS = "interval=1s,wall=10ms"


def assert_split_as_measured(run: Run, thread: str) -> None:
    elapsed, cpu = run.measured[thread], run.measured[f"{thread}Cpu"]
    wall = run.profile("wall", thread=thread, state="RUNNABLE").through("Starved.spin")
    assert wall.total == pytest.approx(elapsed, rel=0.2)
    assert wall.leaves()[WAIT] == wall.under(WAIT)
    assert wall.under(WAIT) / wall.total == pytest.approx(1 - cpu / elapsed, abs=0.1)


@pytest.fixture(scope="module")
def on_one_core(java, collector):
    launcher = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    return Run(java, collector, "Starved", 4, options=OPTIONS, launcher=launcher).finish()


@pytest.mark.parametrize("thread", ["alone", "crowded"])
def test_the_leaf_has_the_time_without_a_core(on_one_core, thread):
    assert_split_as_measured(on_one_core, thread)


def test_the_cpu_profile_has_no_such_leaf(on_one_core):
    cpu = on_one_core.profile("cpu")
    assert cpu.under("Starved.spin") > 0
    assert cpu.under(WAIT) == 0


def test_the_total_grows_and_keeps_the_waits_of_ended_threads(on_one_core):
    measured = on_one_core.measured
    waited = sum(measured[name] - measured[f"{name}Cpu"] for name in ("alone", "crowded"))
    records = sorted(on_one_core.records("CpuAndMemory"), key=lambda record: record["seq"])
    totals = [record["cpuWaitNanos"] for record in records]
    assert totals == sorted(totals)
    # The JVM's own threads wait too, above all as it starts.
    assert totals[-1] > 0.9 * waited
    assert totals[-1] - totals[0] < 2 * waited


@pytest.mark.all_only
def test_throttling_is_a_wait_for_a_core(java, collector):
    with confine.half_a_core() as launcher:
        run = Run(java, collector, "Starved", 1, options=OPTIONS, launcher=launcher or ()).finish()
    assert not launcher or run.measured["crowdedCpu"] < 0.6 * run.measured["crowded"]
    assert_split_as_measured(run, "crowded")

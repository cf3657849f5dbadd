"""Above its budget the agent thins its sampling, keeps the weights true, says so, and recovers."""

import pytest

from support.profile import Profile
from support.runs import Run
from support.waiting import wait_until

SAMPLES_OF_ALLOC = {"kind": "alloc", "format": "collapsed", "value": "samples"}
# A total of time may be off by a sample or two. Allocation samples fall at random, and it takes
# 1,600 of them for 10% to be four standard deviations.
ENOUGH_WEIGHT = {"cpu": 20 * 10e6, "wall": 20 * 100e6, "alloc": 1600 * (512 << 10)}


def thinned(run):
    statuses = run.records("AgentStatus")
    return statuses[-1]["thinned"] if statuses else {}


def await_windows(run, count):
    wanted = len(run.records("AgentStatus")) + count
    wait_until(lambda: len(run.records("AgentStatus")) >= wanted, "more windows")


def has_enough_samples(run):
    """Thinned samples weigh more, and a slow machine thins them further."""
    windows = [status["thinned"] for status in run.records("AgentStatus")]
    return all(
        run.profile(kind, thread="surge").total
        >= weight * max(factors.get(kind, 1) for factors in windows)
        for kind, weight in ENOUGH_WEIGHT.items()
    )


def assert_weight_is_true(run, kind):
    weight = run.profile(kind, thread="surge").total
    assert weight == pytest.approx(run.measured[kind], rel=0.1)


@pytest.mark.one_jdk
@pytest.mark.parametrize("rate", ["cpu=1ms", "wall=1ms", "alloc=8k"])
def test_a_chosen_rate_is_thinned_with_one_warning(java, collector, rate):
    kind = rate.partition("=")[0]
    others = [f"{other}=off" for other in ("cpu", "wall", "alloc") if other != kind]
    options = ",".join([rate, *others, "budget=0.2%,interval=1s"])
    run = Run(java, collector, "Surge", options=options)
    wait_until(lambda: kind in thinned(run), "thinning")
    await_windows(run, 3)
    run.finish()

    assert_weight_is_true(run, kind)
    (warning,) = run.status()["warnings"]
    assert f"the option {kind} " in warning and "budget" in warning
    assert run.jvm.stderr.count(warning) == 1


@pytest.mark.min_jdk(11)
@pytest.mark.one_jdk
@pytest.mark.all_only
def test_defaults_are_thinned_quietly_and_recover(java, collector):
    run = Run(java, collector, "Surge", options="interval=1s")
    wait_until(lambda: "alloc" in thinned(run), "thinning")
    await_windows(run, 3)
    wait_until(lambda: has_enough_samples(run), "enough samples", timeout=180)
    run.jvm.send_line()
    wait_until(lambda: thinned(run) == {}, "recovery")
    run.finish()

    for kind in ("cpu", "wall", "alloc"):
        assert_weight_is_true(run, kind)
    taken = collector.get("/v1/profile", {"service": run.service}, **SAMPLES_OF_ALLOC)
    assert Profile.parse(taken).total < 0.8 * run.measured["alloc"] / (512 << 10)
    assert run.status()["warnings"] == [] and run.jvm.stderr == ""


@pytest.mark.one_jdk
def test_without_a_budget_nothing_is_thinned(java, collector):
    run = Run(java, collector, "Surge", options="interval=1s,alloc=8k,budget=off")
    wait_until(
        lambda: any(each["agentCpuNanos"] > 10**9 for each in run.records("AgentStatus")),
        "a second of the agent's CPU time",
    )
    await_windows(run, 2)
    assert all(each["thinned"] == {} for each in run.finish().records("AgentStatus"))

"""Kotlin's suspend functions, as its own compiler makes them, are timed from call to result."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest

from support import harness
from support.collector import jvmpulse
from support.jvm import read_records

MAIN = "jvmpulse.harness.SuspendsKt"
STORE = "jvmpulse.harness.Store"
# For ten calls from outside: the calls counted, those that threw, and the least time of each in ms.
SHAPES = {
    "overridable": (10, 0, 20),
    "overridable$suspendImpl": (10, 0, 20),
    "machine": (10, 0, 50),
    "tailCall": (10, 0, 20),
    "neverSuspends": (10, 0, 0),
    "recursive": (30, 0, 0),
    "throughPrivate": (10, 0, 20),
    "hidden": (10, 0, 20),
    "throwsEarly": (10, 10, 0),
    "throwsLate": (10, 10, 20),
    "cancelled": (10, 10, 0),
    "plain": (10, 0, 0),
}


def start(java, options, *flags):
    flags = ["-cp", harness.kotlin_classpath(), *flags]
    return java.start(MAIN, options=options, jvm_flags=flags)


def outcome(jvm):
    result = jvm.wait()
    out = result.cwd / "out"
    rows = json.loads(jvmpulse("methods", out, "--per=total", "--format=json").stdout)
    arguments = Counter()
    for record in read_records(out, "MethodArgument"):
        arguments[record["methodName"], record["metricName"]] += record["metricValue"]
    return SimpleNamespace(
        measured=result.measured,
        methods={row["methodName"]: row for row in rows if row["className"] == STORE},
        arguments=arguments,
        status=read_records(out, "AgentStatus")[-1],
    )


def run(java, options, *rounds):
    with start(java, f"file=out,{options}") as jvm:
        for name in rounds:
            jvm.order(name)
        return outcome(jvm)


@pytest.fixture(scope="module", params=["probes", "events"])
def timed(request, java):
    options = f"method_engine={request.param},methods={STORE}.*"
    options += "".join(
        f",arguments={STORE}.{name}:1" for name in ("machine", "hidden", "recursive")
    )
    return run(java, options, "shapes", "races", "foreign")


def test_each_call_counts_once(timed):
    expected = {name: (count, thrown) for name, (count, thrown, _) in SHAPES.items()}
    expected |= {"<init>": (1, 0), "overtaken": (10, 0), "busy": (2000, 0), "fromJava": (10, 0)}
    assert {name: (row["count"], row["thrown"]) for name, row in timed.methods.items()} == expected


def test_a_call_lasts_until_its_result_and_no_longer(timed):
    for name, (_, _, least) in SHAPES.items():
        assert timed.methods[name]["minMs"] >= least, name
    for name in SHAPES.keys() - {"overridable$suspendImpl", "hidden", "recursive"}:
        assert timed.methods[name]["sumMs"] <= timed.measured[f"nanos.{name}"] / 1e6, name
    # The two outer levels of each recursion wait 20 and 10 ms.
    assert 300 <= timed.methods["recursive"]["sumMs"] <= 3 * timed.measured["nanos.recursive"] / 1e6


def test_resumptions_have_no_arguments(timed):
    assert timed.arguments == {
        **{("machine", f"arg.1.{i}"): 1 for i in range(1, 11)},
        **{("recursive", f"arg.1.{depth}"): 10 for depth in range(3)},
        ("hidden", "arg.1.5"): 10,
    }


def test_a_call_whose_end_cannot_be_seen_is_reported(timed):
    assert timed.status["dropped"]["suspendedTimes"] == 10
    (warning,) = (line for line in timed.status["warnings"] if "suspended time" in line)
    assert f"{STORE}.fromJava" in warning


def test_results_and_stack_traces_stay_the_same(timed, bare):
    assert len(bare) == 10
    assert bare.items() <= timed.measured.items()


@pytest.fixture(scope="module")
def bare(java):
    with start(java, None) as jvm:
        jvm.order("shapes")
        return {key: value for key, value in jvm.wait().measured.items() if "results." in key}


@pytest.mark.one_jdk
@pytest.mark.all_only
def test_abandoned_coroutines_are_collected_and_a_crowd_is_still_counted(java):
    found = run(java, f"methods={STORE}.abandoned,methods={STORE}.held", "abandon", "crowd")
    assert found.measured["leaked"] == 0
    assert {name: row["count"] for name, row in found.methods.items()} == {"held": 140_000}
    # The list has 131,072 places, in buckets that fill unevenly.
    assert 140_000 - 131_072 <= found.status["dropped"]["suspendedTimes"] <= 25_000
    (warning,) = (line for line in found.status["warnings"] if "suspended time" in line)
    assert f"{STORE}.held" in warning
    assert "too many" in warning


def test_attaching_reaches_coroutines_that_have_run_already(java):
    allow = ["-XX:+EnableDynamicAgentLoading"] if java.jdk.version >= 21 else []
    with start(java, None, *allow) as jvm:
        jvm.order("races")
        jvmpulse("attach", jvm.pid, f"file={jvm.cwd}/out,arguments={STORE}.machine:1")
        jvm.order("shapes")
        jvmpulse("attach", jvm.pid, f"arguments=,methods={STORE}.tailCall")
        jvm.order("shapes")
        jvmpulse("attach", jvm.pid, "methods=")
        jvm.order("shapes")
        found = outcome(jvm)
    assert found.arguments == {("machine", f"arg.1.{i}"): 1 for i in range(1, 11)}
    assert {name: row["count"] for name, row in found.methods.items()} == {"tailCall": 10}
    assert found.methods["tailCall"]["minMs"] >= 20


@pytest.mark.one_jdk
def test_the_coroutine_library_itself_can_be_timed(java, bare):
    options = "methods=kotlin*,arguments=kotlin*:0,memory=256m"
    found = run(java, options, "shapes", "races")
    assert bare.items() <= found.measured.items()
    assert found.status["patterns"][0]["matched"] > 1000

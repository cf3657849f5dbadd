"""Patterns with parameter types, and with letters above U+FFFF."""

import json
from collections import Counter

import pytest

from support.collector import jvmpulse
from support.waiting import wait_until

pytestmark = pytest.mark.one_jdk

CLASS = "jvmpulse.harness.Overloads"
CONNECT = f"{CLASS}.connect"
SCRIPT_X = "\U0001d4b3"


def one_round(java, collector, service, options):
    options = f"collector={collector.url},service={service},{options}"
    with java.start("Overloads", options=options) as jvm:
        jvm.order()
        return jvm.wait()


def by_overload(collector, service):
    flags = ["--by=overload", "--per=total", "--format=json", f"--where=service={service}"]
    rows = json.loads(jvmpulse("methods", collector.url, *flags).stdout)
    return {row["methodName"] + row["by"]: row for row in rows}


def counts(collector, service):
    return {name: row["count"] for name, row in by_overload(collector, service).items()}


def arguments(collector, service):
    found = Counter()
    for record in collector.records("MethodArgument", service=service):
        found[record["metricName"]] += record["metricValue"]
    return found


@pytest.mark.parametrize("engine", ["probes", "events"])
def test_the_flag_and_the_config_file_choose_overloads(java, collector, engine, tmp_path):
    service = f"typed-{engine}"
    config = tmp_path / "jvmpulse.conf"
    config.write_text(f"methods = {CONNECT}(), {CONNECT}(int, String...)")
    options = f"config={config},method_engine={engine},methods={CONNECT}(int,String)"
    options += f",arguments={CONNECT}(long):1,arguments={CONNECT}(int\\,String):1"
    assert "matched no" not in one_round(java, collector, service, options).stderr
    assert counts(collector, service) == {
        "connect()": 10,
        "connect(int,java.lang.String)": 20,
        "connect(int,java.lang.String[])": 10,
    }
    assert arguments(collector, service) == {"arg.1.7": 10, "arg.1.80": 10, "arg.1.81": 10}
    # Counting the argument of the overload that it calls must not start its clock again.
    assert by_overload(collector, service)["connect()"]["minMs"] >= 20


@pytest.fixture(scope="module")
def untyped(java, jdk, collector, tmp_path_factory):
    service = f"untyped-{jdk.version}"
    rest = f"{CLASS}.rest{SCRIPT_X}"
    config = tmp_path_factory.mktemp("config") / "jvmpulse.conf"
    config.write_text(f"methods={CONNECT}\nmethods={rest}\narguments={rest}:1\n", "utf-8")
    one_round(java, collector, service, f"config={config},wall=10ms")
    return service


def test_the_query_splits_overloads_only_if_asked(untyped, collector):
    merged = collector.methods(service=untyped)
    assert sum(row["count"] for row in merged if row["methodName"] == "connect") == 50
    route = collector.get(
        "/v1/methods", {"service": untyped}, by="overload", per="total", format="json"
    )
    assert [(row["by"], row["count"]) for row in json.loads(route)[:4]] == [
        ("()", 10),
        ("(int,java.lang.String)", 20),
        ("(int,java.lang.String[])", 10),
        ("(long)", 10),
    ]
    assert jvmpulse("profile", collector.url, "--by=overload", check=False).returncode != 0


def test_a_letter_above_ffff_matches_and_stays_itself(untyped, collector):
    assert counts(collector, untyped)[f"rest{SCRIPT_X}(java.lang.String)"] == 10
    assert arguments(collector, untyped) == {f"arg.1.{SCRIPT_X}": 10}
    resting = collector.profile("wall", by="thread", service=untyped).through(f"rest{SCRIPT_X}")
    assert resting.roots().keys() == {f"[thread=thread-{SCRIPT_X}]"}


def test_a_probe_from_the_collector_chooses_an_overload(java, collector):
    options = f"collector={collector.url},service=probed,control=all,interval=200ms"
    with java.start("Overloads", options=options) as jvm:
        jvm.wait_for_output("ready")
        wait_until(
            lambda: (
                "agentStatus"
                in collector.get("/v1/processes", {"service": "probed"}, format="json")
            ),
            "a status",
        )
        for bad in (f"{CONNECT}(int", f"{CONNECT},{CONNECT}", "*(int)"):
            refused = jvmpulse("probe", collector.url, bad, "--where=service=probed", check=False)
            assert refused.returncode != 0
            assert "pattern" in refused.stderr
        jvmpulse("probe", collector.url, f"{CONNECT}(int, String)", "--where=service=probed")
        wait_until(lambda: '"matched":1' in collector.get("/v1/probes"), "the probe to be on")
        jvm.order()
        jvm.wait()
    assert counts(collector, "probed") == {"connect(int,java.lang.String)": 20}

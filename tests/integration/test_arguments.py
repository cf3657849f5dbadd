"""Counted arguments on both engines, against known calls."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest

from support.collector import jvmpulse
from support.jvm import read_records
from support.waiting import wait_until

TARGET = "jvmpulse.harness.Arguments.Target"
VERIFY = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+BytecodeVerificationLocal"]
EVERY_TYPE = ["true", "-8", "é", "-300", "7", str(-(2**63)), "0.1", "1.0E-7", "null", "NEW"]
PATTERNS = [
    *(f"{TARGET}::all:{number}" for number in range(1, 12)),
    *(f"{TARGET}.{name}:1" for name in ("overloaded", "over*", "awkward", "slow", "many", "typo")),
    f"{TARGET}.<init>:2",
    f"{TARGET}.instance:2",
    f"{TARGET}.overloaded:0",
    "java.util.HashMap.replace:1",
]


@pytest.fixture(scope="module", params=["probes", "events"])
def engine(request):
    return request.param


def rows(records, method):
    found = Counter()
    for record in records:
        if record["methodName"] == method:
            found[record["metricName"]] += record["metricValue"]
    return dict(found)


@pytest.fixture(scope="module")
def known(java, jdk, collector, engine):
    service = f"arguments-{engine}-{jdk.version}"
    options = [f"collector={collector.url},service={service},method_engine={engine}"]
    options += ["interval=1h,method_window=24h", f"methods={TARGET}.slow,methods={TARGET}.instance"]
    options += [f"arguments={pattern}" for pattern in PATTERNS]
    # JDK 11's checker warns of local references as soon as method events are on.
    flags = [*VERIFY, "-Xcheck:jni"] if engine == "probes" else VERIFY
    result = java.run("Arguments", "known", options=",".join(options), jvm_flags=flags)
    statuses = collector.records("AgentStatus", service=service)
    return SimpleNamespace(
        service=service,
        result=result,
        records=collector.records("MethodArgument", service=service),
        latencies={r["methodName"]: r for r in collector.records("MethodLatency", service=service)},
        status=next(status for status in statuses if status["final"]),
    )


def test_every_type_prints_as_java_prints_it(known):
    assert rows(known.records, "all") == {f"arg.{n}.{v}": 1 for n, v in enumerate(EVERY_TYPE, 1)}
    assert rows(known.records, "<init>") == {"arg.2.made": 1}


def test_calls_behave_as_before_and_count_when_they_throw(known, jdk):
    assert known.result.measured["sum"] == 150
    # JDK 8's launcher earns one warning from -Xcheck:jni by itself.
    assert known.result.stdout.count("WARNING") <= (jdk.version == 8)
    assert rows(known.records, "instance") == {"arg.2.1": 1, "arg.2.2": 2, "arg.2.9": 1}
    assert (known.latencies["instance"]["count"], known.latencies["instance"]["thrown"]) == (4, 1)
    assert known.latencies.keys() == {"instance", "slow"}


def test_overloads_merge_and_two_patterns_count_once(known):
    assert rows(known.records, "overloaded") == {"arg.0.": 3, "arg.1.1": 2}


def test_awkward_values_do_no_harm(known):
    assert rows(known.records, "awkward") == {
        "arg.1:unprintable": 2,
        "arg.1.null": 1,
        f"arg.1.{'x' * 256}…": 1,
        f"arg.1.{'x' * 256}": 1,
        f"arg.1.{'x' * 255}…": 1,
        'arg.1."<b>\n😀': 1,
        "arg.1.:other": 1,
    }


def test_what_to_string_does_is_neither_counted_nor_timed(known):
    assert rows(known.records, "slow") == {"arg.1.outer": 1}
    assert rows(known.records, "replace") == {"arg.1.outer": 1}
    assert known.latencies["slow"]["count"] == 1
    assert known.latencies["slow"]["sumNanos"] <= known.result.measured["slowNanos"] - 200e6


def test_values_past_the_limit_share_a_row(known):
    assert rows(known.records, "many") == {f"arg.1.{n}": 2 for n in range(500)} | {
        "arg.1:other": 200
    }


def test_patterns_report_their_matches(known):
    found = {
        entry["pattern"].removeprefix(TARGET): (entry["matched"], entry["tooFewParameters"])
        for entry in known.status["patterns"]
        if "argument" in entry
    }
    assert found[".overloaded:1"] == (2, 1)
    assert found["::all:10"] == (1, 0)
    assert found["::all:11"] == (0, 1)
    assert found[".typo:1"] == (0, 0)
    beyond, typo = (text for text in known.status["warnings"] if text.startswith("arguments="))
    assert "::all:11 counts nothing: no method of that name has 11 parameters" in beyond
    assert "typo:1 has matched no method" in typo


@pytest.mark.one_jdk
def test_the_command_shows_them(known, collector):
    flags = ["--type", "methodargument", "--where", f"service={known.service}"]
    done = jvmpulse("records", collector.url, *flags)
    assert done.stderr == ""
    shown = [json.loads(line) for line in done.stdout.splitlines()]
    assert rows(shown, "<init>") == {"arg.2.made": 1}


def test_eight_threads_lose_no_call_at_window_edges(java, collector, jdk):
    service = f"argument-windows-{jdk.version}"
    options = f"collector={collector.url},service={service},method_window=50ms"
    options += f",arguments={TARGET}.hot:1"

    def records():
        return collector.records("MethodArgument", service=service)

    with java.start("Arguments", "threads", 300, options=options) as jvm:
        wait_until(lambda: len({r["startMillis"] for r in records()}) >= 5, "five windows")
        jvm.send_line()
        rounds = jvm.wait().measured["rounds"]
    assert rows(records(), "hot") == {f"arg.1.{value}": rounds for value in range(4)}


@pytest.mark.min_jdk(21)
def test_virtual_threads_may_park_in_to_string(java, engine, tmp_path):
    out = tmp_path / "out.jsonl"
    options = f"file={out},method_engine={engine},arguments={TARGET}.hot:1,methods={TARGET}.hot"
    java.run("Arguments", "virtual", 500, options=options)
    assert rows(read_records(out, "MethodArgument"), "hot") == {"arg.1.outer": 500}
    assert sum(record["count"] for record in read_records(out, "MethodLatency")) == 500


def test_the_classes_that_printing_uses_can_be_targets(java, tmp_path):
    out = tmp_path / "out.jsonl"
    classes = [
        "lang.String",
        "lang.Long",
        "lang.AbstractStringBuilder",
        "lang.Thread",
        "util.HashMap",
    ]
    options = f"file={out},interval=1h,method_window=24h,methods=java.lang.String.*"
    options += "".join(f",arguments=java.{name}.*:1" for name in classes)
    result = java.run("Arguments", "known", options=options, jvm_flags=VERIFY)
    assert result.measured["sum"] == 150
    records = read_records(out, "MethodArgument")
    assert sum(rows([r for r in records if "HashMap" in r["className"]], "replace").values()) == 1


@pytest.mark.one_jdk
def test_values_past_the_memory_share_the_row_too(java, tmp_path):
    out = tmp_path / "out.jsonl"
    options = f"file={out},memory=1m,interval=1h,method_window=24h"
    options += f",arguments={TARGET}.many:1,arguments={TARGET}.many:0"
    java.run("Arguments", "known", options=options)
    found = rows(read_records(out, "MethodArgument"), "many")
    assert found.pop("arg.0.") == sum(found.values()) == 1200
    assert 200 < found["arg.1:other"] < 1200


def test_attaching_adds_changes_and_removes_patterns(java, tmp_path):
    out = tmp_path / "out.jsonl"
    allow = ["-XX:+EnableDynamicAgentLoading"] if java.jdk.version >= 21 else []
    with java.start("Attached", options=None, jvm_flags=allow) as jvm:
        jvm.wait_for_output("ready")
        patterns = ["*.Attached.first:0", "*.Attached::second:0", ""]
        for done, pattern in enumerate(patterns, 1):
            jvmpulse("attach", jvm.pid, f"file={out},arguments={pattern}")
            jvm.send_line("call")
            jvm.wait_for_output(f"done {done}.")
        for bad in ("a.b", "a::1", "a.b:", ":1", "a.b:-1", "a.b:256", "a.b:1x"):
            refused = jvmpulse("attach", jvm.pid, f"arguments={bad}", check=False)
            assert refused.returncode == 2
            assert "com.acme.Dao.find:1" in refused.stderr
        assert jvm.wait().stderr == ""
    records = read_records(out, "MethodArgument")
    assert rows(records, "first") == rows(records, "second") == {"arg.0.": 100}

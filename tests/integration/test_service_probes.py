"""A probe that is set for a service, and so outlives its JVMs."""

import json
from contextlib import ExitStack

import pytest

from support import harness
from support.collector import Collector, jvmpulse
from support.waiting import wait_until
from support.wire import lines, note, now_millis, post, send

FIRST, SECOND = (f"{harness.PACKAGE}.Attached.{name}" for name in ("first", "second"))
STORES = ["sqlite", pytest.param("clickhouse", marks=pytest.mark.all_only)]


@pytest.fixture(scope="module", params=STORES)
def pair(request, tmp_path_factory):
    """One collector for orders and one for agents. On SQLite they are the same."""
    shared = request.param == "clickhouse"
    flags = ["--store", request.getfixturevalue("clickhouse").store()] if shared else []
    with ExitStack() as stack:
        started = [
            stack.enter_context(Collector(tmp_path_factory.mktemp("collector"), *flags))
            for _ in range(1 + shared)
        ]
        yield started[0], started[-1]


def switch(collector, pattern, on=True, **targets):
    body = json.dumps({"pattern": pattern, "on": on, **targets})
    return send(collector, "POST", "/v1/probes", body, {"Content-Type": "application/json"})


def rows(collector, service):
    found = json.loads(collector.get("/v1/probes"))
    return [row for row in found if row.get("service") == service]


def status(process, service, seq=0, allows="all", **fields):
    fields = {"intervalMillis": 60_000, "settings": {"control": allows}, **fields}
    return note(seq, process, type="AgentStatus", service=service, **fields)


def orders(collector, process, *records):
    reply = post(collector, lines(records), {"Jvmpulse-Orders": f"1 {process}"}).body.decode()
    assert reply.startswith(f"jvmpulse-orders 1 {process}\n")
    return [line.removeprefix("probe ") for line in reply.splitlines()[1:-1]]


@pytest.mark.one_jdk
@pytest.mark.all_only
@pytest.mark.parametrize("store", STORES)
def test_a_deploy_and_a_restart_of_the_collector_keep_it(java, store, request, tmp_path):
    flags = ["--store", request.getfixturevalue(store).store()] if store == "clickhouse" else []
    interval = "2s" if flags else "500ms"  # The tests' ClickHouse would fall behind.

    def start(service, control="all"):
        options = (
            f"collector={collector.url},service={service},control={control},interval={interval}"
        )
        options += ",cpu=off,wall=off,alloc=off,lock=off"
        jvm = java.start("Attached", options=options)
        jvm.wait_for_output("ready")
        return jvm, wait_until(lambda: summary(jvm).get("agentStatus") and summary(jvm), "a report")

    def summary(jvm):
        return next((each for each in collector.processes() if each.get("pid") == jvm.pid), {})

    def await_patterns(jvm, *expected):
        def in_force():
            return [each["pattern"] for each in summary(jvm)["agentStatus"].get("patterns", [])]

        wait_until(lambda: in_force() == list(expected), f"the patterns {expected}")

    def progress():
        shown = rows(collector, "shop")
        return {row.get("processUuid"): (row["status"], row.get("matched")) for row in shown}

    def probe(*arguments):
        return json.loads(jvmpulse("probe", collector.url, *arguments, "--format=json").stdout)

    with Collector(tmp_path, *flags) as collector:
        old, known = start("shop")
        probe(FIRST, "--where=service=shop")
        probe(SECOND, f"--where=process={known['processUuid']}")
        await_patterns(old, FIRST, SECOND)
        old.wait()
        [waiting] = rows(collector, "shop")
        assert (waiting["status"], waiting["liveProcesses"]) == ("pending", 0)
        assert "processUuid" not in waiting

    with Collector(tmp_path, *flags) as collector:
        decoy, _ = start("shop-admin")
        refusing, refuser = start("shop", control="sampling")
        new, taker = start("shop")
        await_patterns(new, FIRST)
        expected = {taker["processUuid"]: ("on", 1), refuser["processUuid"]: ("failed", None)}
        wait_until(lambda: progress() == expected, "the probe to be on in one JVM of two")
        for jvm in (decoy, refusing, new):
            jvm.order("call")
        assert [
            row for row in probe(FIRST, "--where=service=shop", "--off") if "service" in row
        ] == []
        await_patterns(new)
        new.order("call")
        for jvm in (decoy, refusing, new):
            assert jvm.wait().stderr == ""
        timed = collector.records("MethodLatency")
        assert {(each["processUuid"], each["methodName"]) for each in timed} == {
            (taker["processUuid"], "first")
        }
        # The workload also makes one call as it starts, which the probe may be in time for.
        assert sum(each["count"] for each in timed) in (100, 101)


def test_deploys_leave_nothing_behind(pair):
    front, back = pair
    back.post([status("gen", "often", final=True)])
    assert switch(front, "a.B.c", services=["often"]).status == 200
    gone = [status(f"gen{i}", "often", final=True) for i in range(300)]
    killed = status("killed", "often", epochMillis=now_millis() - 3_600_000)
    back.post([*gone, killed])
    assert orders(back, "latest", status("latest", "often")) == ["a.B.c"]
    assert orders(back, "latest") == ["a.B.c"]
    assert orders(back, "sampling", status("sampling", "often", allows="sampling")) == []
    assert orders(back, "decoy", status("decoy", "often2")) == []
    assert orders(back, "never-reported") == []
    shown = {row["processUuid"]: row["status"] for row in rows(front, "often")}
    assert shown == {"latest": "pending", "sampling": "failed"}
    assert any("control=all" in row.get("reason", "") for row in rows(front, "often"))

    back.post([status(f"many{i}", "often") for i in range(300)])
    assert [row["liveProcesses"] for row in rows(front, "often")] == [302] * 256
    assert {tuple(orders(back, f"many{i}")) for i in (0, 150, 299)} == {("a.B.c",)}
    assert switch(back, "a.B.c", False, services=["often"]).status == 200
    assert orders(front, "many299") == rows(front, "often") == []


def test_a_later_jvm_whose_clock_is_behind_is_not_taken_for_silent(pair):
    behind = {"epochMillis": now_millis() - 100_000, "intervalMillis": 20_000}
    pair[1].post([status("late", "skewed", **behind)])
    switch(pair[0], "a.B.c", services=["skewed"])
    assert [(row["processUuid"], row["status"]) for row in rows(pair[0], "skewed")] == [
        ("late", "pending")
    ]


def test_its_probes_and_a_process_s_own_share_16_places(pair):
    front, back = pair
    back.post([status("full", "crowded")])
    switch(front, "a.B.own", processes=["full"])
    switch(front, "a.B.m0", processes=["full"])
    patterns = [f"a.B.m{i}" for i in range(16)]
    for i, pattern in enumerate(patterns):
        assert switch(pair[i % 2], pattern, services=["crowded"]).status == 200
    assert "has 16 probes" in switch(front, "a.B.more", services=["crowded"]).json["error"]
    assert "has 16 probes" in switch(front, "a.B.more", processes=["full"]).json[-1]["reason"]
    assert orders(back, "full") == ["a.B.own", *patterns[:15]]
    assert orders(back, "later", status("later", "crowded")) == patterns

    refused = switch(front, "a.B.m1", False, processes=["full"])
    assert (refused.status, "whole service 'crowded'" in refused.json["error"]) == (400, True)
    switch(front, "a.B.m0", False, services=["crowded"])
    assert orders(back, "full") == ["a.B.own", *patterns[1:]]


@pytest.mark.parametrize(
    ("targets", "code", "cause"),
    [
        ({"services": ["known", "typo"]}, 404, "service 'typo'"),
        ({"services": []}, 400, "from 1 to 256"),
        ({"services": "known"}, 400, "from 1 to 256"),
        ({"services": [""]}, 400, "name of a service"),
        ({"services": [7]}, 400, "name of a service"),
        ({"services": ["known"], "processes": ["k"]}, 400, "not both"),
        ({"services": ["known"], "host": "box"}, 400, "unknown field"),
    ],
)
def test_a_wrong_request_sets_nothing(pair, targets, code, cause):
    pair[1].post([status("k", "known")])
    reply = switch(pair[0], "a.B.c", **targets)
    assert (reply.status, cause in reply.json["error"]) == (code, True), reply.body
    assert orders(pair[1], "k") == []


def test_the_command_sets_it_only_if_the_filters_name_nothing_but_services(pair):
    front, back = pair
    name = "a=b 'c\"\té"

    def probe(pattern, *flags):
        return jvmpulse("probe", front.url, pattern, *flags, check=False)

    back.post([status("before", name, allows="sampling")])
    refused = probe("a.B.c", f"--where=service={name}")
    assert (refused.returncode, "stays set" in refused.stderr) == (1, True)
    back.post([status("now", name)])
    assert probe("a.B.here", f"--where=service={name}", "--where=host=box").returncode == 0
    assert orders(back, "now") == ["a.B.c", "a.B.here"]
    assert orders(back, "next", status("next", name)) == ["a.B.c"]

    assert probe("a.B.c", "--where=service=typo").returncode == 1
    assert probe("a.B.c", "--where=service=typo", "--off").returncode == 1
    back.post([status(each, name, 1, final=True) for each in ("before", "now", "next")])
    assert probe("a.B.c", f"--where=service={name}", "--off").returncode == 0
    assert orders(back, "last", status("last", name)) == []

"""Runs and probes, ordered through a real collector in real JVMs."""

import json

import pytest

from support import confine, harness
from support.collector import Collector, jvmpulse
from support.jvm import read_records
from support.receiver import Receiver
from support.waiting import wait_until
from support.wire import note, now_millis, send

FIRST = f"{harness.PACKAGE}.Attached.first"
SECOND = f"{harness.PACKAGE}.Attached.second"
OWN = {
    "cpu": "off",
    "wall": "off",
    "alloc": "off",
    "lock": "off",
    "exceptions": "off",
    "native": "off",
}
QUIET = ",".join(f"{name}={value}" for name, value in OWN.items()) + ",interval=500ms"
JSON = {"Content-Type": "application/json"}


def start(java, url, options, launcher=()):
    allow = ["-XX:+EnableDynamicAgentLoading"] if java.jdk.version >= 21 else []
    options = f"collector={url},{QUIET},{options}"
    jvm = java.start("Attached", options=options, jvm_flags=allow, launcher=launcher)
    jvm.wait_for_output("ready")
    return jvm


def reported(collector, service):
    def process():
        return next((p for p in collector.processes(service=service) if "agentStatus" in p), None)

    return wait_until(process, "the first AgentStatus")


def has_own_settings(status):
    return OWN.items() <= status["settings"].items()


def ask(collector, path, **body):
    reply = send(collector, "POST", f"/v1/{path}", json.dumps(body), JSON)
    assert reply.status == 200, reply.body
    return reply.json


def find_run(collector, run):
    return next(r for r in json.loads(collector.get("/v1/runs")) if r["id"] == run)


def reach(collector, run, status):
    def part():
        [found] = find_run(collector, run)["processes"]
        assert status == "failed" or found["status"] != "failed", found
        return found if found["status"] == status else None

    return wait_until(part, f"the run to be {status}")


def record(collector, service, *flags):
    return jvmpulse("record", collector.url, f"--where=service={service}", *flags).stdout.strip()


@pytest.fixture(scope="module")
def shared(java, collector):
    """It has no privileges, and the kernel denies it perf events."""
    launcher = [*confine.denying("perf"), *confine.not_root()]
    service = f"shared{java.jdk.version}"
    jvm = start(java, collector.url, f"service={service},control=all,methods={SECOND}", launcher)
    reported(collector, service)
    yield jvm, service
    assert jvm.wait().stderr == ""


@pytest.mark.one_jdk
@pytest.mark.parametrize(
    ("mode", "rate", "period"),
    [
        ("cpu", "1ms", 10**6),
        ("itimer", "4ms", 4 * 10**6),
        ("wall", "10ms", 10**7),
        ("lock", None, 0),
        pytest.param("alloc", "32k", 32768, marks=pytest.mark.min_jdk(11)),
    ],
)
def test_a_run_holds_what_happened_during_it(collector, shared, mode, rate, period):
    jvm, service = shared
    rate_flags = ["--rate", rate] if rate else []
    run = record(collector, service, "--mode", mode, "--duration", "5m", *rate_flags)
    reach(collector, run, "running")
    engine = reported(collector, service)["agentStatus"]["cpuEngine"]
    assert engine == {"cpu": "ctimer", "itimer": "itimer"}.get(mode, "off")
    jvm.order("work")
    jvmpulse("runs", collector.url, "--stop", run)
    reach(collector, run, "finished")

    kind = find_run(collector, run)["kind"]
    records = collector.records("Profile", run=run)
    kinds = {"lock", "holder"} if kind == "lock" else {kind}
    assert {(r["kind"], r["period"]) for r in records} == {(each, period) for each in kinds}
    spin = int(jvm.stdout.rpartition("spinNanos=")[2].split()[0])
    method, least = {"lock": ("waitForLock", 2e8), "alloc": ("allocate", 1e8)}.get(
        mode, ("spin", spin)
    )
    stacks = collector.get("/v1/profile", {"run": run}, kind=kind, format="collapsed").splitlines()
    weight = sum(int(line.split()[-1]) for line in stacks if f"Attached.{method}" in line)
    assert weight > least / 2
    assert has_own_settings(reported(collector, service)["agentStatus"])


@pytest.mark.one_jdk
def test_a_run_ends_on_time_and_excludes_another(collector, shared):
    _, service = shared
    long = record(collector, service, "--duration", "300s")
    second = jvmpulse("record", collector.url, f"--where=service={service}", check=False)
    assert second.returncode == 1
    assert "another run is under way" in second.stderr
    reach(collector, long, "running")
    ask(collector, f"runs/{long}/stop")
    reach(collector, long, "finished")

    run = record(collector, service, "--duration", "1s", "--wait")
    newest = json.loads(jvmpulse("runs", collector.url, "--format", "json").stdout)[0]
    assert (newest["id"], newest["status"], newest["mode"]) == (run, "finished", "cpu")
    assert newest["processes"][0]["endMillis"] - newest["processes"][0]["startMillis"] >= 990
    assert run in jvmpulse("runs", collector.url).stdout


@pytest.mark.one_jdk
def test_a_probe_counts_the_calls_while_it_is_on(collector, shared):
    jvm, service = shared
    where = f"--where=service={service}"

    def patterns():
        return [p["pattern"] for p in reported(collector, service)["agentStatus"]["patterns"]]

    def calls(name):
        records = collector.records("MethodLatency", service=service)
        return sum(r["count"] for r in records if r["methodName"] == name)

    jvmpulse("probe", collector.url, FIRST, where)
    wait_until(lambda: '"matched":1' in collector.get("/v1/probes"), "the probe to be on")
    assert jvmpulse("probe", collector.url).stdout.splitlines()[1].split()[2:4] == ["on", "1"]
    before = calls("second")
    jvm.order("call")
    jvmpulse("probe", collector.url, FIRST, where, "--off")
    wait_until(lambda: patterns() == [SECOND], "the probe to be off")
    jvm.order("call")
    wait_until(lambda: calls("second") == before + 200, "the JVM's own pattern to count on")
    assert calls("first") == 100
    assert json.loads(collector.get("/v1/probes")) == []


@pytest.mark.one_jdk
def test_the_agent_goes_back_when_the_collector_dies(java, tmp_path):
    with Collector(tmp_path) as first:
        jvm = start(java, first.url, f"service=orphan,file={tmp_path}/out.jsonl")
        reported(first, "orphan")
        run = record(first, "orphan", "--mode", "wall", "--duration", "2s")
        reach(first, run, "running")
        first.kill()

    def ended():
        return b'"status":"finished"' in (tmp_path / "out.jsonl").read_bytes()

    wait_until(ended, "the run to end")
    with Collector(tmp_path, port=first.port) as second:
        wait_until(lambda: find_run(second, run)["status"] == "finished", "the late report")
        assert second.records("Profile", run=run)

        interrupted = record(second, "orphan", "--duration", "300s")
        reach(second, interrupted, "running")
        jvmpulse("attach", jvm.pid, "depth=100")
        assert "attach" in reach(second, interrupted, "failed")["reason"]
        assert has_own_settings(reported(second, "orphan")["agentStatus"])

        cut_short = record(second, "orphan", "--duration", "300s")
        reach(second, cut_short, "running")
        jvm.wait()
        assert reach(second, cut_short, "failed")["reason"] == "the process has exited"
    statuses = read_records(tmp_path / "out.jsonl", "AgentStatus")
    end = next(s for s in statuses if "finished" in json.dumps(s.get("control")))
    assert has_own_settings(end)


@pytest.mark.max_jdk(8)
def test_a_mode_that_the_jdk_lacks_fails_with_the_reason(collector, shared):
    run = record(collector, shared[1], "--mode", "alloc")
    assert "needs JDK 11" in reach(collector, run, "failed")["reason"]
    assert has_own_settings(reported(collector, shared[1])["agentStatus"])


class Replies:
    """A JVM whose collector is a stand-in that replies what the test says."""

    def __init__(self, java, receiver, options):
        self.receiver = receiver
        self.jvm = start(java, receiver.url, f"{options},interval=50ms")
        uuid = wait_until(receiver.accepted, "records")[0]["processUuid"]
        self.opening = f"jvmpulse-orders 1 {uuid}\n"

    def status(self):
        return self.receiver.accepted("AgentStatus")[-1]

    def repeat(self, body):
        self.receiver.body = body.encode()
        seen = len(self.receiver.posts)
        wait_until(lambda: len(self.receiver.posts) > seen + 3, "the reply to be repeated")

    def outcome(self, name, line):
        """What the agent finally says about the run or probe."""
        self.repeat(f"{self.opening}{line}\nend\n")

        def entry():
            control = self.status().get("control", {})
            entries = control.get("runs", []) + control.get("probes", [])
            return next((e for e in entries if name in e.values() and e["status"] != "running"), 0)

        return wait_until(entry, f"a report on {name}")


@pytest.mark.one_jdk
def test_the_agent_checks_every_reply_itself(java):
    with Receiver() as receiver:
        agent = Replies(java, receiver, "control=sampling")
        good = "run a cpu 1000000 60\n"
        for foreign in [
            "<html>Sign in</html>",
            f"jvmpulse-orders 1 another-process\n{good}end\n",
            f"{agent.opening.replace(' 1 ', ' 2 ')}{good}end\n",
            f"{agent.opening}{good}",
            f"{agent.opening}{good}file other.jsonl\nend\n",
            f"{agent.opening}run a cpu 1ms,file=other.jsonl 60\nend\n",
            f"{agent.opening}{good}" + "probe a.B.c\n" * 17 + "end\n",
            f"{agent.opening}{good}end\n" + "x" * 100_000,
        ]:
            agent.repeat(foreign)
        assert "from 1ms" in agent.outcome("b", "run b cpu 999999 60")["reason"]
        assert "to 300" in agent.outcome("c", "run c cpu 1000000 301")["reason"]
        assert "mode" in agent.outcome("d", "run d file 1 1")["reason"]
        assert "control=all" in agent.outcome(FIRST, f"probe {FIRST}")["reason"]
        assert [run["id"] for run in agent.status()["control"]["runs"]] == ["b", "c", "d"]
        statuses = receiver.accepted("AgentStatus")
        assert all(has_own_settings(status) and not status["patterns"] for status in statuses)

        once = agent.outcome("e", "run e wall 10000000 1")
        agent.repeat(receiver.body.decode())
        assert once["status"] == "finished"
        assert agent.status()["control"]["runs"][-1] == once
        assert has_own_settings(agent.status())
        assert agent.jvm.wait().stderr == ""


@pytest.mark.one_jdk
def test_control_off_refuses_all(java):
    with Receiver() as receiver:
        agent = Replies(java, receiver, "control=off")
        assert "control=off" in agent.outcome("a", "run a cpu 1000000 60")["reason"]
        assert all(map(has_own_settings, receiver.accepted("AgentStatus")))
        agent.jvm.wait()


def pretend(collector, name, seq=0, control="all", **fields):
    fields = {"type": "AgentStatus", "settings": {"control": control}, **fields}
    collector.post([note(seq, name, **fields)])
    return [name]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"control": "off"}, "control="),
        ({"final": True}, "has exited"),
        ({"epochMillis": now_millis() - 600_000}, "stopped reporting"),
    ],
)
def test_a_process_that_cannot_obey_fails_at_once(collector, fields, reason):
    processes = pretend(collector, reason, **fields)
    run = ask(collector, "runs", processes=processes)
    assert run["status"] == "failed"
    assert reason in run["reason"]
    [probe] = ask(collector, "probes", processes=processes, pattern="a.B.c", on=True)
    assert probe["status"] == "failed"
    assert reason in probe["reason"]
    assert ask(collector, "probes", processes=processes, pattern="a.B.c", on=False) == []


def test_a_run_that_no_agent_asks_for_fails(collector):
    run = ask(collector, "runs", processes=pretend(collector, "deaf", intervalMillis=10))
    assert run["status"] == "running"
    wait_until(lambda: "never picked" in find_run(collector, run["id"]).get("reason", ""), "that")


def test_the_history_is_bounded_and_spares_a_run_under_way(fresh_collector):
    processes = pretend(fresh_collector, "busy", intervalMillis=3_600_000)
    ids = [ask(fresh_collector, "runs", processes=processes)["id"] for _ in range(105)]
    kept = [run["id"] for run in json.loads(fresh_collector.get("/v1/runs"))]
    assert kept == [*ids[:4:-1], ids[0]]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("runs", {"mode": "heap"}, 400, "cpu, itimer"),
        ("runs", {"rate": "100us"}, 400, "1ms"),
        ("runs", {"mode": "lock", "rate": "1ms"}, 400, "no rate"),
        ("runs", {"durationSeconds": 301}, 400, "300"),
        ("runs", {"durationSeconds": "30"}, 400, "300"),
        ("runs", {"file": "out.jsonl"}, 400, "unknown field"),
        ("runs", {"processes": []}, 400, "processes"),
        ("runs", {"processes": ["nobody"]}, 404, "nobody"),
        ("runs/abc/stop", {}, 404, "no run"),
        ("probes", {"pattern": "a.B.c"}, 400, "'on'"),
        ("probes", {"pattern": "*", "on": True}, 400, "name something"),
        ("probes", {"pattern": "a.B.c\nend", "on": True}, 400, "control character"),
    ],
)
def test_a_wrong_request_names_its_fault(collector, path, body, status, cause):
    body = json.dumps({"processes": pretend(collector, "plain"), **body})
    reply = send(collector, "POST", f"/v1/{path}", body, JSON)
    assert reply.status == status
    assert cause in reply.json["error"]


@pytest.mark.parametrize("path", ["/v1/runs", "/v1/probes"])
def test_another_site_gives_no_orders(collector, path):
    foreign = {**JSON, "Origin": "http://other.example"}
    assert send(collector, "POST", path, "{}", foreign).status == 403
    assert send(collector, "POST", path, "{}", {"Content-Type": "text/plain"}).status == 415

"""What OpenTelemetry's own receiver gets from otlp=URL, against the same run's file."""

from collections import Counter
from types import SimpleNamespace

import pytest

from support.collector import jvmpulse
from support.jvm import read_records
from support.otlp import METRICS, PROFILES, Gate, OtlpReceiver, Reply
from support.pyroscope import BURST_BYTES, MAX_SAMPLES
from support.waiting import wait_until

# JDK 8 gives no stacks for allocations.
pytestmark = [pytest.mark.all_only, pytest.mark.one_jdk, pytest.mark.min_jdk(11)]

ATTACHED = "jvmpulse.harness.Attached"
TIMED = "jvmpulse.harness.TimedCalls$Timed"
SAMPLE_TYPES = {
    "cpu": "cpu/nanoseconds",
    "wall": "wall/nanoseconds",
    "lock": "delay/nanoseconds",
    "alloc": "alloc_space/bytes",
    "live": "inuse_space/bytes",
    "holder": "holder_delay/nanoseconds",
    "exception": "exceptions/count",
    "native": "native_inuse_space/bytes",
}
POOL = {"jvm.memory.pool.name", "jvm.memory.type"}
CONVENTIONS = {
    "jvm.memory.used": ("updowncounter", "By", POOL),
    "jvm.memory.committed": ("updowncounter", "By", POOL),
    "jvm.memory.limit": ("updowncounter", "By", POOL),
    "jvm.gc.duration": ("histogram", "s", {"jvm.gc.name"}),
    "jvm.thread.count": ("updowncounter", "{thread}", set()),
    "jvm.cpu.time": ("counter", "s", set()),
    "jvm.cpu.count": ("updowncounter", "{cpu}", set()),
    "jvm.cpu.recent_utilization": ("gauge", "1", set()),
    "jvm.system.cpu.utilization": ("gauge", "1", set()),
    "jvm.buffer.memory.used": ("updowncounter", "By", {"jvm.buffer.pool.name"}),
    "jvm.buffer.memory.limit": ("updowncounter", "By", {"jvm.buffer.pool.name"}),
    "jvm.buffer.count": ("updowncounter", "{buffer}", {"jvm.buffer.pool.name"}),
}


@pytest.fixture
def receiver(tmp_path):
    with OtlpReceiver(tmp_path) as running:
        yield running


def samples_in(path):
    found = Counter()
    for record in read_records(path, "Profile"):
        if record["kind"].startswith("calls."):
            continue
        stacks = [()]
        numbers = map(int, record["nodes"].split())
        for back, frame, line in zip(numbers, numbers, numbers, strict=True):
            stacks.append((*stacks[-back], (record["frames"][frame], line)))
        window = SAMPLE_TYPES[record["kind"]], record["startMillis"], record["endMillis"]
        numbers = map(int, record["samples"].split())
        for node, label_set, weight, _ in zip(numbers, numbers, numbers, numbers, strict=True):
            labels = dict(record["labelSets"][label_set])
            labels["thread.name"] = labels.pop("thread")
            labels.pop("peer", None)  # It is never exported.
            found[(*window, frozenset(labels.items()), stacks[node])] += weight
    return found


@pytest.fixture(scope="module")
def run(java, tmp_path_factory):
    with OtlpReceiver(tmp_path_factory.mktemp("otlp")) as receiver:
        jvm = java.start(
            "Attached",
            options=f"otlp={receiver.url}/,file=out.jsonl,interval=300ms,alloc=16k,native=4k,"
            f"live=off,methods={ATTACHED}.first,label.zone=b",
            jvm_flags=["-Xmx64m", "-XX:+UseSerialGC", "-XX:ActiveProcessorCount=3"],
            env={
                "OTEL_SERVICE_NAME": "café",
                "OTEL_RESOURCE_ATTRIBUTES": "service.name=lost, zone=a ,team = a%2Cb%3D%C3%A9+1,"
                "host.name=node-7,share=5%,",
                "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Basic%20YTpi==, x-tenant = blue",
            },
        )
        jvm.order("work")
        jvm.order()
        result = jvm.wait()
        assert result.stderr == ""
        path = result.cwd / "out.jsonl"
        yield SimpleNamespace(receiver=receiver, result=result, path=path, points=receiver.points())


def test_every_sample_arrives_with_its_stack_labels_and_window(run):
    samples = run.receiver.samples()
    assert samples == samples_in(run.path)
    assert {kind for kind, *_ in samples} == set(SAMPLE_TYPES.values()) - {"inuse_space/bytes"}
    spun = sum(
        weight
        for (kind, *_, stack), weight in samples.items()
        if kind == "cpu/nanoseconds" and f"{ATTACHED}.spin" in dict(stack)
    )
    assert spun == pytest.approx(run.result.measured["spinNanos"], rel=0.25)


def test_live_objects_arrive(java, receiver):
    def kept_by_window():
        kept = Counter()
        for (kind, start, *_, stack), weight in receiver.samples().items():
            if kind == "inuse_space/bytes" and "jvmpulse.harness.Survivors.keepLarge" in dict(
                stack
            ):
                kept[start] += weight
        return kept.values()

    options = f"otlp={receiver.url},file=out.jsonl,live=on,alloc=32k,interval=200ms"
    jvm = java.start("Survivors", options=options)
    wait_until(lambda: max(kept_by_window(), default=0) > 0.9 * (48 << 20), "the kept arrays")
    result = jvm.wait()
    assert max(kept_by_window()) == pytest.approx(result.measured["kept"], rel=0.1)
    assert receiver.samples() == samples_in(result.cwd / "out.jsonl")


def test_dictionaries_follow_the_protocol(run):
    types = set()
    for profile, dictionary in run.receiver.profiles():
        assert int(profile["period"]) > 0
        assert dictionary.texts[0] == ""
        assert len(set(dictionary.texts)) == len(dictionary.texts)
        for table in dictionary.tables.values():
            assert not any(table[0].values())
            assert len(set(map(str, table))) == len(table)
        for location in dictionary.tables["location"][1:]:
            name, _ = dictionary.frame(location)
            types.add((name, dictionary.labels(location).get("profile.frame.type")))
    assert {(f"{ATTACHED}.spin", "jvm"), ("byte[]", None)} <= types


def test_jvm_metrics_follow_the_conventions(run):
    (info,) = read_records(run.path, "ProcessInfo")
    found = {}
    for name, (point, *_) in run.points.items():
        aggregation = point.metric[point.shape]
        counter = "counter" if aggregation.get("isMonotonic") else "updowncounter"
        instrument = counter if point.shape == "sum" else point.shape
        if name.startswith("jvm."):
            found[name] = (instrument, point.metric["unit"], set(point.attributes))
        if name.startswith("jvm.") and instrument != "gauge":
            assert aggregation["aggregationTemporality"] == 2
            assert int(point.data["startTimeUnixNano"]) == info["processStartMillis"] * 10**6
    assert found == CONVENTIONS


def test_metrics_equal_the_records(run):
    def values(name, **wanted):
        points = run.points[name]
        return [(p.end_millis, p.value) for p in points if wanted.items() <= p.attributes.items()]

    def fields(record_type, read):
        return [(r["endMillis"], read(r)) for r in read_records(run.path, record_type)]

    assert values("jvm.cpu.count") == fields("CpuAndMemory", lambda r: 3)
    assert values("jvm.cpu.time") == fields("CpuAndMemory", lambda r: r["processCpuTime"] / 1e9)
    assert values("process.memory.usage") == fields("CpuAndMemory", lambda r: r["vmRSS"])
    assert values("jvm.thread.count") == fields("ThreadInfo", lambda r: r["liveThreadCount"])
    assert values("jvmpulse.agent.cpu.time") == fields(
        "AgentStatus", lambda r: r["agentCpuNanos"] / 1e9
    )

    last = read_records(run.path, "CpuAndMemory")[-1]
    divided = [r for r in read_records(run.path, "CpuAndMemory") if "rssParts" in r][-1]
    for part, size in divided["rssParts"].items():
        points = values("jvmpulse.memory.resident", **{"jvmpulse.memory.part": part})
        assert points[-1] == (divided["endMillis"], size)
    for pool in last["memoryPools"]:
        kind = {"Heap memory": "heap", "Non-heap memory": "non_heap"}[pool["type"]]
        wanted = {"jvm.memory.pool.name": pool["name"], "jvm.memory.type": kind}
        assert values("jvm.memory.used", **wanted)[-1][1] == pool["usageUsed"]
        assert values("jvm.memory.committed", **wanted)[-1][1] == pool["usageCommitted"]
        limits = {limit for _, limit in values("jvm.memory.limit", **wanted)}
        assert limits == {pool["usageMax"]} - {-1}
    collections = {
        p.attributes["jvm.gc.name"]: (int(p.data.get("count", 0)), p.data["sum"])
        for p in run.points["jvm.gc.duration"]
    }
    assert collections == {
        gc["name"]: (gc["collectionCount"], gc["collectionTime"] / 1000) for gc in last["gc"]
    }
    assert collections["Copy"][0] >= 3


def test_the_environment_describes_the_resource(run):
    (info,) = read_records(run.path, "ProcessInfo")
    resources = run.receiver.resources()
    assert all(resource == resources[0] for resource in resources)
    expected = {
        "service.name": "café",
        "service.instance.id": info["processUuid"],
        "process.pid": run.result.pid,
        "host.name": "node-7",
        "zone": "b",
        "team": "a,b=é+1",
        "share": "5%",
        "telemetry.sdk.name": "jvmpulse",
    }
    assert {key: resources[0].get(key) for key in expected} == expected
    assert info["service"] != "café"


def test_headers_go_with_both_signals(run):
    seen = {
        (request["signal"], *request["headers"]["authorization"], *request["headers"]["x-tenant"])
        for request in run.receiver.requests()
    }
    assert seen == {(signal, "Basic YTpi==", "blue") for signal in ("metrics", "profiles")}


def test_method_durations_are_exact_histograms(java, receiver):
    options = f"otlp={receiver.url},file=out.jsonl,service=mine,methods={TIMED}.*"
    result = java.run("TimedCalls", 1000, options=options, env={"OTEL_SERVICE_NAME": "lost"})
    assert {resource["service.name"] for resource in receiver.resources()} == {"mine"}
    known = {"sleep": 3, "fibonacci": 1973, "hot": 8000, "overloaded": 21, "<clinit>": 2}
    calls = receiver.calls()
    assert {name: calls[f"{TIMED}.{name}"] for name in known} == known

    points = receiver.points()
    durations = {
        (*point.attributes.values(), point.end_millis): point
        for point in points["jvmpulse.method.duration"]
    }
    thrown = {
        (*point.attributes.values(), point.end_millis): point.value
        for point in points["jvmpulse.method.exceptions"]
    }
    records = read_records(result.cwd / "out.jsonl", "MethodLatency")
    assert len(durations) == len(records)
    assert sum(thrown.values()) >= 5
    for r in records:
        key = f"{r['className']}.{r['methodName']}", r["descriptor"], r["endMillis"]
        data, metric = durations[key].data, durations[key].metric
        assert (metric["unit"], metric["exponentialHistogram"]["aggregationTemporality"]) == (
            "ns",
            1,
        )
        assert int(data["startTimeUnixNano"]) == r["startMillis"] * 10**6
        assert (data["sum"], data["min"], data["max"]) == (
            r["sumNanos"],
            r["minNanos"],
            r["maxNanos"],
        )
        assert thrown[key] == r["thrown"]
        assert r["histogram"] == {
            "scale": data.get("scale", 0),
            "zeroCount": int(data.get("zeroCount", 0)),
            "offset": data["positive"].get("offset", 0),
            "bucketCounts": list(map(int, data["positive"].get("bucketCounts", []))),
        }


def bytes_as_pprof(profile, dictionary):
    """At least what Pyroscope's conversion gives, in which each sample spells out its stack."""
    stacks = [
        sum(1 + (i > 127) + (i > 16383) for i in stack.get("locationIndices", []))
        for stack in dictionary.tables["stack"]
    ]
    tables = 24 * sum(len(dictionary.tables[name]) for name in ("location", "function"))
    return (
        tables
        + sum(len(text.encode()) + 4 for text in dictionary.texts)
        + sum(
            stacks[sample["stackIndex"]] + 18 + 10 * len(sample["attributeIndices"])
            for sample in profile["samples"]
        )
    )


@pytest.mark.parametrize(
    "workload",
    [("ManyStacks", 2500, 900), ("ManyStacks", 17_000, 0), ("SharedStacks", 60, 50, 900)],
    ids=["bytes", "samples", "repeated-stacks"],
)
def test_a_large_profile_is_split_within_pyroscopes_limits(java, receiver, workload):
    options = f"otlp={receiver.url},file=out.jsonl,cpu=off,wall=off,lock=off,alloc=1k"
    options += ",exceptions=off,live=off,native=off,interval=1h,method_window=1h,memory=256m"
    result = java.run(*workload, options=options, jvm_flags=["-Xint"])
    expected = samples_in(result.cwd / "out.jsonl")
    parts = receiver.profiles()
    sizes = [bytes_as_pprof(*part) for part in parts]
    counts = [len(profile["samples"]) for profile, _ in parts]
    assert max(sizes) <= BURST_BYTES
    assert max(counts) <= MAX_SAMPLES
    assert sum(sizes) > BURST_BYTES or sum(counts) > MAX_SAMPLES

    windows = {(start, end) for _, start, end, *_ in expected}
    starts = [int(profile["timeUnixNano"]) // 10**6 for profile, _ in parts]
    assert len(set(starts)) == len(starts)
    received = Counter()
    for (kind, start, end, *rest), weight in receiver.samples().items():
        (window,) = [w for w in windows if w[1] == end and 0 <= start - w[0] < len(parts)]
        received[(kind, *window, *rest)] += weight
    assert received == expected


def test_a_receiver_without_profiles_gets_each_metric_once(java, tmp_path):
    with OtlpReceiver(tmp_path, "-profiles=false") as receiver:
        options = f"otlp={receiver.url},interval=100ms,methods={ATTACHED}.first"
        jvm = java.start("Attached", options=options)
        jvm.order()
        wait_until(lambda: len(receiver.points()["jvmpulse.agent.dropped"]) > 4, "counted losses")
        result = jvm.wait()
        ends = [point.end_millis for point in receiver.points()["jvm.thread.count"]]
        assert ends == sorted(set(ends))
        assert receiver.calls() == {f"{ATTACHED}.first": 101}
    (line,) = result.stderr.splitlines()
    assert "the receiver takes no profiles there); dropping them" in line
    assert list(result.cwd.iterdir()) == []


def test_the_spool_keeps_signals_and_tenants_apart(java, receiver, tmp_path):
    def run_for(tenant, name):
        options = f"otlp={gate.url},file=out.jsonl,spool={tmp_path}/spool,service={name}"
        env = {"OTEL_EXPORTER_OTLP_HEADERS": f"x-tenant={tenant}"}
        jvm = java.start("Attached", options=f"{options},methods={ATTACHED}.first", env=env)
        jvm.order("work")
        return samples_in(jvm.wait().cwd / "out.jsonl")

    with Gate(receiver) as gate:
        gate.always = {METRICS: Reply(503), PROFILES: Reply(503)}
        sent = run_for("blue", "stranded")
        gate.always = {}
        sent += run_for("red", "stranger")
        assert {resource["service.name"] for resource in receiver.resources()} == {"stranger"}
        sent += run_for("blue", "heir")
    assert receiver.samples() == +sent
    assert receiver.calls() == {f"{ATTACHED}.first": 303}
    assert list(tmp_path.glob("spool/*/*.v1")) == []


def test_attach_adds_and_removes_the_destination(java, receiver):
    jvm = java.start("Attached", options=f"methods={ATTACHED}.first")
    jvm.order()
    jvmpulse("attach", jvm.pid, f"otlp={receiver.url}")
    jvm.order()
    jvm.order()
    jvmpulse("attach", jvm.pid, "otlp=")
    jvm.order()
    wait_until(lambda: receiver.calls().total() >= 200, "the calls in between")
    (default_file,) = jvm.wait().cwd.iterdir()
    assert receiver.calls() == {f"{ATTACHED}.first": 200}
    assert sum(record["count"] for record in read_records(default_file, "MethodLatency")) == 201
    assert {resource["process.pid"] for resource in receiver.resources()} == {jvm.pid}

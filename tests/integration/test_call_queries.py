"""Queries of requests, slow calls, pauses and deadlocks, against a model, on every source."""

import csv
import itertools
import json
import random
import re
import uuid
from collections import Counter
from dataclasses import dataclass, field

import pytest

from support.calls import MS, Call, latencies, profiles, slow_calls
from support.collector import Collector, jvmpulse
from support.records import NASTY, START, encode_stacks, record
from support.rollups import DAY, MINUTE, reach, settle
from support.wire import lines, post

FIRST = (START // DAY - 2) * DAY
# Enough of each type for a collector to prefer rollups.
WINDOWS = 260
PAUSES_IN_WINDOW = 6
ORDER = "GET /order/{id}"
ODD = 'GET /a=b&c!=d+e%20;f,"g"'
ENDPOINTS = [ORDER, ODD, "GET /health", "POST /cart", "shop.Stock/Check", NASTY]
FIND = "com.acme.Dao.find"
SERVICES = {"p0": "shop", "p1": "till"}
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@dataclass
class Model:
    calls: list[Call] = field(default_factory=list)
    records: list[dict] = field(default_factory=list)

    def add(self, process, start, made):
        common = {"schema": 1, "processUuid": process, "service": SERVICES[process], "host": "box"}
        common |= {"startMillis": start, "endMillis": start + 9000, "epochMillis": start + 9000}
        for fields in made:
            self.records.append(common | {"seq": len(self.records)} | fields)

    def weight(self, method="", at_least=0, below=10**18, endpoint=None):
        """By leaf."""
        found = Counter()
        for call in self.calls:
            is_named = call.method == method and endpoint in (None, call.endpoint)
            if is_named and at_least <= call.nanos < below:
                found[call.stack[-1]] += call.nanos
        return found

    def of_type(self, record_type):
        return [each for each in self.records if each["type"] == record_type]


def window_calls(rng, process, start, number):
    """One order in twenty is slow, by a rare path. A health check is the decoy: always as slow."""
    for index, endpoint in enumerate(ENDPOINTS + [ORDER] * 4):
        nanos, leaf = rng.randrange(10 * MS, 30 * MS), "usual"
        labels = {"thread": "http", "state": "RUNNABLE"}
        extras = {}
        if endpoint == "GET /health":
            nanos, leaf = rng.randrange(100 * MS, 140 * MS), "decoy"
        elif index == 0 and number % 4 == 0:
            nanos, leaf = rng.randrange(150 * MS, 400 * MS), "rare"
            labels |= {"state": "IO_WAIT", "peer": "db:5432"}
            pause = {"startMillis": start + 5, "durationNanos": 7 * MS, "cause": "G1"}
            extras = {"traceId": TRACE, "thrown": True, "pauses": [pause]}
        yield Call(process, start + index, nanos, endpoint, ["run", leaf], "", labels, extras)
        if index == 0:
            yield Call(process, start, nanos // 2, endpoint, ["run", FIND, leaf], FIND, labels)


def cycle(since, names):
    threads = [
        {"thread": name, "lock": "shop.Account", "heldBy": other, "stack": ["run", f"in_{name}"]}
        for name, other in zip(names, names[1:] + names[:1], strict=True)
    ]
    return {"type": "Deadlock", "sinceMillis": since, "threads": threads}


@pytest.fixture(scope="module")
def model():
    rng = random.Random(1)
    made = Model()
    for number, process in itertools.product(range(WINDOWS), SERVICES):
        start = FIRST + number * 10_000
        calls = list(window_calls(rng, process, start, number))
        made.calls += calls
        made.add(process, start, [*profiles(calls), *latencies(calls), slow_calls(calls, 4)])
        for index in range(PAUSES_IN_WINDOW):
            pause = {"startMillis": start + index, "durationNanos": rng.randrange(10**9)}
            made.add(process, start, [{"type": "Pause", "cause": "G1", **pause}])
        if process == "p1":
            made.add(process, start, [cycle(FIRST, ["a", "b"]), cycle(FIRST, ["c", NASTY, "e"])])
    status = {"type": "AgentStatus", "settings": {"endpoints": "on"}, "final": True}
    made.add("p0", start, [status])
    made.add("p1", start, [status | {"deadlockedThreads": 5}])
    return made


@pytest.fixture(scope="module")
def file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("calls") / "run.jsonl"
    path.write_bytes(lines(model.records))
    return path


def fill(collector, records):
    for first in range(0, len(records), 2000):
        collector.post(records[first : first + 2000])
    settle(collector)


@pytest.fixture(scope="module")
def sqlite_url(model, tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("sqlite")) as running:
        fill(running, model.records)
        yield running.url


@pytest.fixture(scope="module")
def clickhouse_url(model, clickhouse, tmp_path_factory):
    name = f"test_{uuid.uuid4().hex}"
    clickhouse.query(f"CREATE DATABASE {name}")
    with Collector(tmp_path_factory.mktemp("store"), "--store", clickhouse.store(name)) as running:
        fill(running, model.records)
        yield running.url


@pytest.fixture(scope="module")
def sealed_url(model, tmp_path_factory):
    """Later records have pushed all the model's raw ones out."""
    with Collector(tmp_path_factory.mktemp("sealed"), "--max-size", "12m") as running:
        fill(running, model.records)
        for seq in itertools.count():
            if (reach(running)["raw"] or 0) > FIRST + DAY:
                break
            noise = random.Random(seq).randbytes(100_000).hex()
            running.post([record("other", seq, "Note", noise=noise)])
        yield running.url


@dataclass
class Source:
    place: object
    resolution: str | None

    def run(self, command, *flags, **how):
        resolution = ["--resolution", self.resolution] if self.resolution else []
        return jvmpulse(command, self.place, *flags, *resolution, **how)

    def json(self, command, *flags):
        return json.loads(self.run(command, *flags, "--format", "json").stdout)

    def leaves(self, *flags):
        text = self.run("profile", "--kind", "wall", "--format", "collapsed", *flags).stdout
        found = Counter()
        for line in text.splitlines():
            stack, _, weight = line.rpartition(" ")
            found[stack.rpartition(";")[2]] += int(weight)
        return found


def only_in_all(*values):
    return pytest.param(values, marks=pytest.mark.all_only)


@pytest.fixture(
    scope="module",
    params=[
        ("sqlite_url", "auto"),
        only_in_all("file", None),
        only_in_all("sqlite_url", None),
        only_in_all("sealed_url", "auto"),
        only_in_all("clickhouse_url", None),
        only_in_all("clickhouse_url", "auto"),
    ],
    ids=lambda each: f"{each[0]}-{each[1]}",
)
def source(request):
    return Source(request.getfixturevalue(request.param[0]), request.param[1])


def test_a_bound_keeps_only_the_requests_on_its_side(source, model):
    order = ["--where", f"endpoint={ORDER}"]
    slow = source.leaves("--slower-than", "150ms", *order)
    assert slow == model.weight(at_least=150 * MS) and set(slow) == {"rare"}
    assert source.leaves("--slower-than", "130ms") == model.weight(at_least=130 * MS)
    assert source.leaves("--faster-than", "130ms") == model.weight(below=130 * MS)
    between = source.leaves("--slower-than", "17ms", "--faster-than", "0.21s", *order)
    assert between == model.weight(at_least=17 * MS, below=210 * MS, endpoint=ORDER)
    timeline = source.json("timeline", "--kind", "wall", "--slower-than", "150ms")
    assert sum(value for _, value in timeline["points"]) == slow.total()
    flags = ["--where=service=shop", "--base-where=service=till", "--slower-than=150ms"]
    diff = json.loads(source.run("diff", "--kind=wall", "--format=frames", *flags).stdout)
    assert diff["baseTotal"] > 0 and diff["total"] + diff["baseTotal"] == slow.total()


def test_a_request_that_waits_is_not_idle(source, model):
    filters = ("--where=peer=db:5432", f"--where=endpoint={ORDER}")
    for flag in ("--slower-than=150ms", "--state=full", *filters):
        done = source.run("profile", "--kind=wall", "--format=stacks-json", flag)
        stacks = [stack for process in json.loads(done.stdout) for stack in process["stacks"]]
        rare = sum(stack["value"] for stack in stacks if "rare" in stack["frames"])
        assert rare == model.weight()["rare"]


def test_a_bound_of_three_digits_is_rounded_up_and_says_so(source, model):
    for flag, side in (("--slower-than", "at_least"), ("--faster-than", "below")):
        done = source.run("profile", "--kind=wall", "--format=frames", flag, "121ms")
        assert json.loads(done.stdout)["total"] == model.weight(**{side: 130 * MS}).total()
        assert f"{flag} was rounded up to 130ms" in done.stderr
    assert "rounded" not in source.run("profile", "--kind=wall", "--slower-than=120ms").stderr


def test_a_timed_method_is_named_with_or_without_its_package(source, model):
    assert source.leaves("--where", f"call={FIND}") == model.weight(FIND)
    slow = source.leaves("--where", "call=Dao.find", "--slower-than", "100ms")
    assert slow == model.weight(FIND, 100 * MS)
    assert source.leaves("--by", "call") == model.weight(FIND)
    assert not source.leaves("--where=call=find", "--where=call=acme.Dao.find")
    (row,) = source.json("methods", "--per=total", "--where=call=Dao.find")
    assert row["count"] == WINDOWS * len(SERVICES)
    assert source.json("methods", "--where=call!=Dao.find") == []


def test_nothing_counts_twice_and_internal_names_do_not_show(source, model):
    whole = model.weight()
    assert source.leaves() == source.leaves("--slower-than=0") == whole
    for flags in ([], ["--slower-than=0"]):
        page = source.run("profile", "--format=html", *flags).stdout
        data = json.loads(re.search(r'id="data">(.*?)</script>', page, re.S)[1])
        assert sum(data["nodes"][2::3]) == whole.total()
        assert "calls." not in json.dumps([data["frames"], [k["name"] for k in data["kinds"]]])
    assert not [kind for kind in source.json("kinds") if kind["name"].startswith("calls")]
    for flags in ([], ["--kind=wall"]):
        labels = source.json("labels", *flags)
        assert (labels["call"], labels["peer"]) == ([FIND], ["db:5432"])
        assert set(labels["endpoint"]) == set(ENDPOINTS)
        assert not {"duration", "slowCall"} & labels.keys()
    assert source.json("labels", "--key=call") == {"call": [FIND]}
    slow = source.json("labels", "--slower-than=150ms")
    assert slow["endpoint"] == [ORDER] and "duration" not in slow
    for flag in ("--kind=calls.wall", "--by=duration", "--where=slowCall=0", "--by=nothing"):
        done = source.run("profile", flag, check=False)
        assert done.returncode == 2
        assert not re.search(r"calls\.|duration|slowCall", done.stderr.partition("one of")[2])


def test_endpoints_count_every_request(source, model):
    rows = source.json("endpoints", "--per=total", "--histogram")
    assert {row["endpoint"] for row in rows} == set(ENDPOINTS)
    for row in rows:
        calls = [call for call in model.calls if call.name == row["endpoint"]]
        assert row["count"] == len(calls) == sum(row["histogram"]["bucketCounts"])
        assert row["thrown"] == sum("thrown" in call.extras for call in calls)
        assert round(row["sumMs"] * MS) == sum(call.nanos for call in calls)
        assert round(row["maxMs"] * MS) == max(call.nanos for call in calls)
    text = source.run("endpoints", "--format=csv", "--by=service", "--where", f"endpoint={ODD}")
    counts = Counter()
    for row in csv.DictReader(text.stdout.splitlines()):
        counts[row["endpoint"], row["by"]] += int(row["count"])
    assert counts == {(ODD, "shop"): WINDOWS, (ODD, "till"): WINDOWS}
    assert source.leaves("--where", f"endpoint={ODD}") == model.weight(endpoint=ODD)


def test_slow_lists_the_slowest_calls_with_their_stacks(source, model):
    ranked = sorted(model.calls, key=lambda call: -call.nanos)
    done = source.run("slow", "--limit=12", "--format=json")
    assert json.loads(done.stdout) == [
        {
            "startMillis": call.start_millis,
            "durationMs": call.nanos / MS,
            "endpoint": ORDER,
            "thread": "http",
            "processUuid": call.process,
            "service": SERVICES[call.process],
            "traceId": TRACE,
            "thrown": True,
            "pauses": [{"startMillis": call.start_millis + 5, "durationMs": 7, "cause": "G1"}],
            "stacks": [
                {
                    "frames": ["run", "rare"],
                    "state": "IO_WAIT",
                    "peer": "db:5432",
                    "durationMs": call.nanos / MS,
                }
            ],
        }
        for call in ranked[:12]
    ]
    assert "may lack" not in done.stderr
    for name, filters in (
        (FIND, ["--where=call=Dao.find"]),
        (ODD, ["--where", f"endpoint={ODD}", "--where=call="]),
    ):
        done = source.run("slow", "--limit=3", "--format=json", "--where=process=p1", *filters)
        expected = [c.nanos / MS for c in ranked if (c.name, c.process) == (name, "p1")][:3]
        assert [row["durationMs"] for row in json.loads(done.stdout)] == expected
        assert "may lack" not in done.stderr
    table = source.run("slow", "--limit=1").stdout
    assert all(part in table for part in (ORDER, TRACE, "pause of 7.00 ms", "peer=db:5432", "rare"))


def test_slow_says_when_calls_were_not_kept(source, model):
    flags = ["--where", f"endpoint={ORDER}", "--where=call=", "--faster-than=20ms", "--limit=1000"]
    done = source.run("slow", "--format=json", *flags)
    wanted = [call for call in model.calls if call.name == ORDER and call.nanos < 20 * MS]
    rows = json.loads(done.stdout)
    assert len(rows) < len(wanted) and all(row["durationMs"] < 20 for row in rows)
    assert "may lack calls of up to" in done.stderr


def listed(source, *flags):
    return [json.loads(line) for line in source.run("records", *flags).stdout.splitlines()]


def test_the_longest_pauses_stay_as_they_were(source, model):
    def facts(pause):
        return tuple(pause[key] for key in ("startMillis", "durationNanos", "processUuid", "cause"))

    pauses = sorted(model.of_type("Pause"), key=lambda pause: pause["durationNanos"])
    own = [pause for pause in pauses if pause["processUuid"] == "p0"]
    got = {*map(facts, listed(source, "--type=Pause", "--where=process=p0"))}
    assert {*map(facts, own[-10:])} <= got <= {*map(facts, own)}
    marks = listed(source, "--type=Pause", "--limit=4")
    assert 2 <= len(marks) <= 4 and facts(pauses[-1]) in map(facts, marks)
    assert marks == sorted(marks, key=lambda pause: pause["startMillis"])
    assert all(pause["service"] == SERVICES[pause["processUuid"]] for pause in marks)


def test_each_deadlock_shows_once_with_its_cycle(source, model):
    found = source.json("deadlocks")
    latest = model.of_type("Deadlock")[:-3:-1]
    for key in ("threads", "epochMillis", "processUuid"):
        assert [each[key] for each in found] == [each[key] for each in latest]
    text = source.run("deadlocks").stdout
    assert '"a" waits for a shop.Account held by "b"\n      in_a\n      run\n' in text
    assert "\x1b" not in text
    assert "no agent" in source.run("deadlocks", "--where=service=shop").stderr
    table = jvmpulse("processes", source.place, "--status=warnings").stdout.splitlines()
    assert len(table) == 2 and " p1 " in table[1] and "5 threads in a deadlock" in table[1]


def small_file(tmp_path, *made):
    path = tmp_path / "small.jsonl"
    path.write_bytes(lines([record("p", seq, f.pop("type"), **f) for seq, f in enumerate(made)]))
    return path


def status(**settings):
    return {"type": "AgentStatus", "settings": settings}


REQUEST = Call("p", START, 20 * MS, ORDER, ["run"])
TIMED = Call("p", START, 20 * MS, ORDER, ["run"], FIND)
SLOWER = ["profile", "--kind=wall", "--slower-than=1s"]


@pytest.mark.parametrize(
    ("made", "arguments", "reason"),
    [
        ([status(cpu="10ms")], SLOWER, "the agent is too old"),
        ([status(cpu="10ms")], ["endpoints"], "the agent is too old"),
        ([status(cpu="10ms")], ["slow"], "the agent is too old"),
        ([status(endpoints="off")], ["endpoints"], "the JVM ran with endpoints=off"),
        ([status(endpoints="on")], ["endpoints"], "no request was seen: the agent times"),
        ([status(endpoints="on") | {"off": {"integration.grpc": "odd"}}], SLOWER, "off: odd"),
        ([status(endpoints="on")], SLOWER, "no wall sample was taken inside a request"),
        ([status(endpoints="on") | {"off": {"integration.new": "odd"}}], SLOWER, "no wall sample"),
        ([*profiles([TIMED])], SLOWER, "name one with --where call="),
        ([*profiles([REQUEST])], SLOWER, "no wall samples match --slower-than 1s"),
        ([*profiles([REQUEST])], ["profile", "--kind=wall", "--by=call"], "methods= option"),
        ([*latencies([REQUEST])], ["endpoints", "--where=endpoint=x"], "passes the filters"),
        ([slow_calls([REQUEST])], ["slow", "--slower-than=1s"], "matches --slower-than 1s"),
    ],
)
def test_an_empty_result_gives_its_reason(tmp_path, made, arguments, reason):
    done = jvmpulse(arguments[0], small_file(tmp_path, *map(dict, made)), *arguments[1:])
    assert done.stdout == "" and reason in done.stderr


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["profile", "--kind=live", "--slower-than=1s"], "belongs to no call"),
        (["timeline", "--kind=depth", "--where=call=A.b"], "belongs to no call"),
        (["profile", "--slower-than=200"], "takes a duration such as 200ms"),
        (["slow", "--slower-than=2s", "--faster-than=1s"], "must be longer than --slower-than"),
        (["slow", "--limit=1001"], "1000 calls at most"),
        (["slow", "--where=peer=db"], "so only profile"),
        (["methods", "--where=endpoint=x"], "endpoints and slow take it"),
        (["records", "--limit=1"], "needs --type Pause or Deadlock"),
    ],
)
def test_a_wrong_call_says_why(tmp_path, arguments, error):
    level = {"type": "Profile", "kind": "depth", "level": True, **encode_stacks([(["a"], 1, {})])}
    done = jvmpulse(arguments[0], small_file(tmp_path, level), *arguments[1:], check=False)
    assert done.returncode != 0 and done.stdout == "" and error in done.stderr


def test_exceptions_are_plain_counts_in_every_format(tmp_path):
    stacks = encode_stacks([(["parse", "Oops"], 1234, {"stage": "1"})])
    file = small_file(tmp_path, {"type": "Profile", "kind": "exception", "unit": "count", **stacks})
    for form in ("top", "stacks", "collapsed"):
        text = jvmpulse("profile", file, "--kind=exception", "--format", form).stdout
        assert re.search(r"(^|\s)1234\s", text) and not re.search(r"\b(samples|us|KiB)\b", text)
    for form, unit in (("tree", "count"), ("frames", "count"), ("speedscope", "none")):
        text = jvmpulse("profile", file, "--kind=exception", "--format", form).stdout
        assert f'"unit":"{unit}"' in text and ":1234" in text
    assert jvmpulse("timeline", file, "--kind=exception").stdout.endswith(" 1234\n")
    table = jvmpulse("application", file).stdout
    assert re.search(r"ALLOC +EXCEPTION +SKEW\n.* 1234 ", table)


def test_wrong_fields_are_refused_and_odd_ones_are_harmless(fresh_collector):
    (latency,), slow = latencies([REQUEST]), slow_calls([REQUEST])
    call = slow["calls"][0]
    deadlock = cycle(START, ["a"])
    for fields in (
        latency | {"endpoint": 7},
        latency | {"histogram": {}},
        slow | {"calls": {}},
        slow | {"calls": [None]},
        slow | {"calls": [call | {"durationNanos": -1}]},
        slow | {"calls": [call | {"pauses": [{"startMillis": "now"}]}]},
        slow | {"samples": "9 0 1 1"},
        {"type": "Pause", "durationNanos": 1.5},
        deadlock | {"threads": ["a"]},
        deadlock | {"threads": [{"thread": "a", "stack": [1]}]},
    ):
        reply = post(fresh_collector, lines([record("p", 0, "") | fields]))
        assert reply.status == 400, fields
    strays = [(["x"], 1, {"slowCall": index}) for index in ("1", "-1", "9" * 30, "", "x")]
    durations = [(["x"], 1, {"duration": text}) for text in ("-5", "9" * 30, "", "1e9", "100")]
    odd = [
        slow | encode_stacks(strays),
        slow | {"encoding": 2},
        {"type": "Profile", "kind": "calls.wall", **encode_stacks(durations)},
    ]
    fresh_collector.post([record("p", seq, "") | fields for seq, fields in enumerate(odd)])
    settle(fresh_collector)
    assert [row["stacks"] for row in json.loads(fresh_collector.get("/v1/slow"))] == [[], []]
    flags = {"kind": "wall", "format": "collapsed", "faster-than": "1w"}
    assert fresh_collector.get("/v1/profile", **flags) == "x 1\n"


@pytest.mark.all_only
def test_rollups_of_fifty_endpoints_keep_their_durations(fresh_collector):
    """Their durations span four powers of ten, with many threads and peers."""
    rng = random.Random(2)
    made = Model()
    for number in range(1600):
        calls = []
        for _ in range(50):
            endpoint, nanos = rng.randrange(50), int(10 ** rng.uniform(6, 10))
            stack = ["run", f"handle{endpoint}", f"step{rng.randrange(8)}"]
            labels = {"thread": f"pool{rng.randrange(9)}", "peer": f"db{rng.randrange(9)}"}
            labels["state"] = "RUNNABLE" if stack[-1] < "step4" else "IO_WAIT"
            calls.append(Call("p0", 0, nanos, f"GET /{endpoint}", stack, "", labels))
        made.calls += calls
        made.add("p0", FIRST + number * 10_000, profiles(calls))
    fill(fresh_collector, made.records)
    rough = Source(fresh_collector.url, "auto")
    one = ["--kind=wall", "--format=collapsed", "--where=endpoint=GET /7"]
    for bound, used, is_rounded in ((250, 250, False), (260, 300, True)):
        for flag, side in (("--slower-than", "at_least"), ("--faster-than", "below")):
            done = rough.run("profile", *one, flag, f"{bound}ms")
            assert ("rounded up to 300ms" in done.stderr) == is_rounded
            expected = made.weight(endpoint="GET /7", **{side: used * MS})
            assert rough.leaves(one[-1], flag, f"{bound}ms") == expected
    exact = Source(fresh_collector.url, None).leaves("--slower-than=260ms")
    assert exact == made.weight(at_least=260 * MS)
    recent = rough.leaves("--slower-than=260ms", f"--from={FIRST + 60 * MINUTE}")
    assert recent == Model(made.calls[360 * 50 :]).weight(at_least=260 * MS)
    waits = Model([call for call in made.calls if call.labels["peer"] == "db3"])
    assert rough.leaves("--slower-than=1s", "--where=peer=db3") == waits.weight(at_least=1000 * MS)


@pytest.mark.all_only
def test_a_rollup_loses_the_peer_before_the_endpoint(fresh_collector):
    """Without the endpoints, fewer label sets would be left."""
    made = Model()
    for endpoint in range(180):
        sets = [{"endpoint": f"GET /{endpoint}", "peer": f"db{peer}"} for peer in range(100)]
        stacks = encode_stacks((["run"], 1, labels) for labels in sets)
        made.add("p0", FIRST, [{"type": "Profile", "kind": "wall", **stacks}])
    fill(fresh_collector, made.records)
    done = Source(fresh_collector.url, "auto").run("labels", "--format=json")
    assert len(json.loads(done.stdout)["endpoint"]) == 180
    assert "the label peer has too many values" in done.stderr

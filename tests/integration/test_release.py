"""What the last release stored still opens whole, and its programs work with today's."""

import functools
import gzip
import json
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest

from support import applications, harness, pprof, release
from support.collector import Collector, jvmpulse
from support.jvm import read_records
from support.kafka import Broker, address_of, figure, reserve_port, wait_until_published
from support.paths import AGENT, JVMPULSE
from support.records import NASTY, START, encode_stacks, record
from support.waiting import wait_until
from support.wire import lines, note, post, send

pytestmark = [pytest.mark.all_only, pytest.mark.one_jdk]

NEW = release.Version(AGENT, JVMPULSE)

# All that today's answers may have beyond the release's.
ADDED_FILTER_KEYS = ["agent", "call", "peer", "query", "job"]
ADDED_REPORT_FIELDS = ["kinds", "endpoints"]
ADDED_AMOUNTS = re.compile(r',"(holder|exception|python)":0')
ADDED_ROW_FIELDS = [
    *("query", "description", "callSite", "operators", "job", "status", "elapsedMs", "tasks"),
    *("gcMs", "inputBytes", "outputBytes", "shuffleReadBytes", "shuffleWriteBytes", "spillBytes"),
    *("memorySpillBytes", "holdsUp"),
]
ADDED_PROCESS_FIELDS = ["exit"]
# The note on a process that vanished for no known cause has become a sentence.
ADDED_NOTE_WORDS = re.compile(r"No cause was reported: it was cut off or (.*)\.$", re.M)

KINDS = ["cpu", "wall", "lock", "alloc", "live"]
TIMED, SLOW, PROBED = (f"{harness.PACKAGE}.Attached.{name}" for name in ("second", "spin", "first"))
CALLS_FOR_EACH_ORDER = 100

KEYS = "service host process appId role executor pod container label.team run"
KEYS += " thread stage task operator subtask wait"
SHAPES = [
    *("--depth 2 --by thread", "--reverse", "--lines", "--value samples", "--trim 20"),
    *("--min-width 5", "--focus Job.run", "--search SPIN", "--kind wall --state on_cpu"),
    *("--kind wall --state off_cpu", "--kind wall --by state"),
]
SELECTIONS = [
    *("--where appId=app-9", "--where service=nightly --where service=jvm", "--where appId="),
    *("--where label.team!=a", f"--from {START + 1}", f"--to {START + 10_000}"),
]
SIDES = "--where service=jvm --base-where service!=jvm"
QUERIES = [
    *(
        f"profile --kind {kind} --format {form}"
        for kind in KINDS
        for form in ("top", "collapsed", "tree", "pprof")
    ),
    *(
        f"profile --kind wall --lines --format {form}"
        for form in ("frames", "stacks", "stacks-json", "speedscope", "html")
    ),
    *("profile --format html", "profile --sort total --limit 5"),
    *(f"profile --format tree {shape}" for shape in SHAPES),
    *(f"profile --kind wall --format collapsed --depth 1 --by {key}" for key in KEYS.split()),
    *(f"profile --where {test}" for test in ("stage=7", "task=12", "thread!=main", "thread=")),
    *(
        f"{query} {selection}"
        for query in ("profile --format collapsed", "processes --format json", "records")
        for selection in SELECTIONS
    ),
    *(f"diff {SIDES} --format {form}" for form in ("top", "tree", "frames")),
    f"diff --from {START + 1} --base-to {START + 1}",
    *(
        f"{query} --format {form}"
        for query in (
            *("timeline", "timeline --kind live", "timeline --value samples --where stage=7"),
            *("labels", "labels --kind wall --state off_cpu", "processes"),
            *("application --where appId=app-2", "application --where appId=app-9"),
            "application --where service=clicks --by operator --kind wall",
        )
        for form in ("table", "json")
    ),
    *(f"methods --format {form}" for form in ("table", "json", "csv")),
    *("methods --per total --by process --format json", "records", "records --type MethodArgument"),
]
EMPTY_QUERIES = ["profile --where service=nobody", "profile --kind lock --where service=nightly"]
# Without a format, a route does not answer as its command does.
ROUTES = ["processes", "methods", "timeline", "labels", "application?where=appId=app-2"]


@functools.cache
def hand_made():
    """Spark and Flink, with a driver that learns its application's id and name late."""

    def profile(seq, kind, unit, weight, **identity):
        task = {"thread": "Executor task launch worker", "stage": "7", "task": "12"}
        state = {"state": "RUNNABLE"} if kind == "wall" else {}
        samples = [(["Job.run", "Job.spin"], weight, task | state)]
        samples.append((["Job.run", "<é;b>"], 3, {"thread": NASTY} | state))
        place = {"role": "driver", "executor": "driver", "pod": "pod-1", "containerId": "c1"}
        fields = {"kind": kind, "unit": unit, "labels": {"team": "a"}, **place, **identity}
        return record("driver", seq, "Profile", seq * 5000, **encode_stacks(samples), **fields)

    pending = {"identityPending": True, "service": "spark"}
    known = {"appId": "app-9", "service": "nightly"}
    return [
        profile(0, "cpu", "nanoseconds", 10**9, **pending),
        profile(1, "live", "bytes", 5000, **pending),
        profile(2, "cpu", "nanoseconds", 2 * 10**9, **known),
        profile(3, "live", "bytes", 700, **known),
        profile(4, "wall", "nanoseconds", 2**53 + 1, **known),
        record("driver", 5, "Novelty", 25_000, text=NASTY, **known),
        *applications.spark(),
        *applications.flink(),
    ]


def without(fields, names):
    return {name: value for name, value in fields.items() if name not in names}


@functools.cache
def read_pprof(content):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(content)
        header = pprof.run("-raw", file.name).partition("Samples:")[0]
        return header, pprof.read_labelled(Path(file.name))


def comparable(query, content):
    """Without what has been added, and with frames by name where a format numbers them."""
    if "pprof" in query:
        return read_pprof(content)
    text = content.decode()
    if "html" in query:
        data = json.loads(re.search(r'id="data">(.*?)</script>', text, re.S)[1])
        frames = list(zip(data.pop("frames"), data.pop("frameTypes"), strict=True))
        data["nodes"][1::3] = [frames[number] for number in data["nodes"][1::3]]
        data["processes"].sort(key=json.dumps)  # ClickHouse gives them in any order.
        return without(data, ADDED_REPORT_FIELDS)
    if "speedscope" in query:
        data = json.loads(text)
        frames = data["shared"].pop("frames")
        for event in (event for profile in data["profiles"] for event in profile["events"]):
            event["frame"] = frames[event["frame"]]
        return data
    if query.startswith("application") and "table" not in query:
        data = json.loads(ADDED_AMOUNTS.sub("", text))
        data["rows"] = [without(row, ADDED_ROW_FIELDS) for row in data["rows"]]
        return without(data, ["missing"])
    if query.startswith("processes") and "table" in query:
        return ADDED_NOTE_WORDS.sub(r"\1", text)
    if query.startswith("processes"):
        return [without(row, ADDED_PROCESS_FIELDS) for row in json.loads(text)]
    if query.startswith("labels") and "table" in query:
        return [row for row in text.split("\n") if row.split(" ")[0] not in ADDED_FILTER_KEYS]
    if query.startswith("labels"):
        return without(json.loads(text), ADDED_FILTER_KEYS)
    return text


def answers(version, source, queries=(*QUERIES, *EMPTY_QUERIES)):
    """An empty result says why on stderr, so silence there shows that an answer has data."""
    found = {}
    with tempfile.NamedTemporaryFile() as output:
        for query in queries:
            name, *flags = shlex.split(query)
            done = jvmpulse(name, source, *flags, "--output", output.name, program=version.command)
            content = Path(output.name).read_bytes()
            if query in EMPTY_QUERIES:
                assert done.stderr, query
            else:
                assert (done.stderr, bool(content)) == ("", True), query
            # These values also come in the store's order of processes.
            reason, _, values = done.stderr.strip().partition("values seen: ")
            found[query] = comparable(query, content), reason, sorted(values.split(", "))
    return found


def take_sections(report, prefix):
    """The release embeds kinds that it does not know, although its report never shows them."""
    taken, kept = set(), []
    numbers = iter(report["nodes"])
    for depth, (name, frame_type), weight in zip(numbers, numbers, numbers, strict=True):
        if depth == 0:
            section = name
        if section.startswith(prefix):
            taken.add(section)
        else:
            kept += [depth, (name, frame_type), weight]
    report["nodes"] = kept
    return taken


def served_answers(version, collector):
    found = answers(version, collector.url)
    for route in ROUTES:
        reply = send(collector, "GET", f"/v1/{route}")
        assert reply.status == 200, route
        found[f"/v1/{route}"] = reply.headers["Content-Type"], comparable(route, reply.body)
    for form in ("table", "json"):
        done = jvmpulse("runs", collector.url, "--format", form, program=version.command)
        assert "finished" in done.stdout
        found[f"runs --format {form}"] = done.stdout
    return found


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    different = [query for query in expected if found[query] != expected[query]]
    for query in different:
        assert found[query] == expected[query], f"{query}, the first of {different}"


def start(java, version, options):
    """A JVM with every kind of profile and of record.

    A small heap forces collections, and SLOW lasts long enough to have samples of its own.
    """
    options += ",interval=500ms,budget=off,live=on,alloc=16k,wall=20ms,control=all"
    options += f",methods={TIMED},methods={SLOW},arguments=*.Attached.startDaemon:1"
    flags = [f"-agentpath:{version.agent}={options}", "-Xmx64m", "-XX:+UseSerialGC"]
    jvm = java.start("Attached", options=None, jvm_flags=flags)
    jvm.wait_for_output("ready")
    return jvm


def work_under_a_run_and_a_probe(java, agent, collector, command):
    """Checks the known answers of a JVM called "jvm", and returns its recording."""

    def ask(name, *flags):
        return jvmpulse(name, collector.url, *flags, program=command.command).stdout

    def listed(name, *flags):
        return json.loads(ask(name, *flags, "--format", "json"))

    def wait_for(name, status):
        def reached():
            (order,) = listed(name)
            return order.get("processes", [order])[0]["status"] == status

        wait_until(reached, f"`{name}` to say {status}")

    def weight(kind, method, *flags):
        frames = json.loads(ask("profile", "--kind", kind, "--format", "frames", *flags))["frames"]
        return sum(frame["total"] for frame in frames if frame["name"].endswith(method))

    options = f"collector={collector.url},file=out.jsonl,service=jvm"
    with start(java, agent, options) as jvm:
        wait_until(lambda: collector.records("AgentStatus", service="jvm"), "the first window")
        run = ask("record", "--where", "service=jvm", "--rate", "2ms", "--duration", "5m").strip()
        ask("probe", PROBED, "--where", "service=jvm")
        wait_for("runs", "running")
        wait_for("probe", "on")
        jvm.order("work")
        ask("runs", "--stop", run)
        ask("probe", PROBED, "--where", "service=jvm", "--off")
        wait_for("runs", "finished")
        result = jvm.wait()
    assert result.stderr == ""

    recording = result.cwd / "out.jsonl"
    assert by_number(collector.records(service="jvm")) == by_number(read_records(recording))
    assert {each["kind"] for each in read_records(recording, "Profile")} >= set(KINDS)
    in_run = ["--where", f"run={run}"]
    spin = result.measured["spinNanos"]
    assert weight("cpu", "Attached.spin", *in_run) == pytest.approx(spin, rel=0.25)
    assert weight("alloc", "Attached.allocate", *in_run) == pytest.approx(104e6, rel=0.25)
    assert weight("lock", "Attached.waitForLock", *in_run) > 190e6
    counts = {row["methodName"]: row["count"] for row in listed("methods", "--per", "total")}
    assert counts == {"first": CALLS_FOR_EACH_ORDER, "second": CALLS_FOR_EACH_ORDER + 1, "spin": 1}
    return recording


def by_number(records):
    return sorted(records, key=lambda each: (each["processUuid"], each["seq"]))


def import_hand_made(version, collector, folder):
    records = hand_made()
    path = folder / "hand-made.jsonl.gz"
    path.write_bytes(gzip.compress(lines(records)))
    done = jvmpulse("import", path, "--to", collector.url, program=version.command)
    assert done.stdout == f"{len(records)} stored, 0 duplicate, 0 expired\n"
    assert collector.profile("cpu", appId="app-9").under("Job.spin") == 3 * 10**9
    assert collector.profile("live", service="nightly").under("Job.spin") == 700


@pytest.fixture(scope="module")
def old():
    return release.build()


@pytest.fixture(scope="module")
def spooled(java, old, tmp_path_factory):
    """The release's agent, whose collector is down: its recording, its spool, and that port."""
    spool = tmp_path_factory.mktemp("spool")
    with reserve_port() as port:
        options = f"collector=http://{address_of(port)},spool={spool},file=out.jsonl,service=jvm"
        with start(java, old, f"{options},flush_timeout=3s") as jvm:
            jvm.order("work")
            yield jvm.wait().cwd / "out.jsonl", spool, port


@pytest.fixture(scope="module")
def recording(spooled, tmp_path_factory):
    path = tmp_path_factory.mktemp("recording") / "all.jsonl"
    path.write_bytes(spooled[0].read_bytes() + lines(hand_made()))
    return path


def test_its_recordings_give_the_same_answers(old, recording, tmp_path):
    expected = answers(old, recording)
    assert_same(answers(NEW, recording), expected)
    packed = tmp_path / "all.jsonl.gz"
    packed.write_bytes(gzip.compress(recording.read_bytes()))
    assert_same(answers(NEW, packed), expected)


def test_the_new_agent_delivers_its_spool(java, spooled, tmp_path):
    recording, spool, port = spooled
    assert list(spool.glob("*/*.v1"))
    with Collector(tmp_path, port=port.getsockname()[1]) as collector:
        with start(java, NEW, f"collector={collector.url},spool={spool},service=heir") as jvm:
            wait_until(lambda: not list(spool.glob("*/*.v1")), "an empty spool")
            jvm.wait()
        assert by_number(collector.records(service="jvm")) == by_number(read_records(recording))
        assert collector.records("AgentStatus", service="heir")[-1]["dropped"] == {}


def test_the_new_collector_publishes_its_outbox(old, recording, tmp_path):
    """The release publishes a copy of the outbox, and both sets of topics must hold the same."""

    def published(version, name):
        flags = ["--kafka", broker.address, "--kafka-topic-prefix", name, "--kafka-stacktrace"]
        with Collector(tmp_path / name, *flags, command=version.command) as collector:
            wait_until_published(collector)
        return {
            topic.removeprefix(name): {json.dumps(each) for each in broker.read(topic)}
            for topic in broker.topics(name)
        }

    with reserve_port() as dead:
        flags = ["--kafka", address_of(dead), "--kafka-stacktrace"]
        with Collector(tmp_path / "old_", *flags, command=old.command) as collector:
            jvmpulse("import", recording, "--to", collector.url, program=old.command)
            assert figure(collector, "outbox_records") >= len(read_records(recording))
            collector.kill()
    shutil.copytree(tmp_path / "old_", tmp_path / "new_")
    with Broker(tmp_path) as broker:
        expected, found = published(old, "old_"), published(NEW, "new_")
    assert_same(found, expected)
    assert found.pop("Stacktrace")
    assert sum(map(len, found.values())) == len(read_records(recording))


@pytest.mark.parametrize("store", ["sqlite", "clickhouse"])
def test_its_store_gives_the_same_answers(java, old, store, request, tmp_path):
    flags = []
    if store == "clickhouse":
        flags = ["--store", request.getfixturevalue("clickhouse").store()]
    with Collector(tmp_path, *flags, command=old.command) as collector:
        recording = work_under_a_run_and_a_probe(java, old, collector, old)
        import_hand_made(old, collector, tmp_path)
        expected = served_answers(old, collector)
        collector.kill()  # So SQLite's write-ahead log is part of what is left.
    with Collector(tmp_path, *flags) as collector:
        assert_same(served_answers(NEW, collector), expected)
        again = jvmpulse("import", recording, "--to", collector.url).stdout
        assert again == f"0 stored, {len(read_records(recording))} duplicate, 0 expired\n"


@pytest.mark.parametrize("store", ["sqlite", "clickhouse"])
def test_its_stored_probes_stay_with_their_processes(old, store, request, tmp_path):
    flags = ["--store", request.getfixturevalue(store).store()] if store == "clickhouse" else []

    def probe(version, process, pattern):
        """Returns the patterns that the process is then told to time."""
        status = note(0, process, type="AgentStatus", settings={"control": "all"})
        with Collector(tmp_path, *flags, command=version.command) as collector:
            collector.post([status])
            jvmpulse("probe", collector.url, pattern, "--where=service=shop")
            orders = post(collector, lines([status]), {"Jvmpulse-Orders": f"1 {process}"})
        return orders.body.decode().splitlines()[1:-1]

    assert probe(old, "first", "a.B.once") == ["probe a.B.once"]
    assert probe(NEW, "second", "a.B.kept") == ["probe a.B.kept"]
    assert probe(NEW, "first", "a.B.kept") == ["probe a.B.once", "probe a.B.kept"]


@pytest.mark.parametrize("upgraded", ["collector", "agent and command"])
def test_either_side_can_be_upgraded_first(java, old, upgraded, tmp_path):
    """The same records go to a collector of the clients' own version, for the expected answers."""
    server, client = (NEW, old) if upgraded == "collector" else (old, NEW)
    with (
        Collector(tmp_path / "mixed", command=server.command) as mixed,
        Collector(tmp_path / "matching", command=client.command) as matching,
    ):
        recording = work_under_a_run_and_a_probe(java, client, mixed, client)
        matching.post(read_records(recording))
        for collector in (mixed, matching):
            import_hand_made(client, collector, tmp_path)
        found, expected = answers(client, mixed.url), answers(client, matching.url)
    if server is old:
        report, _, _ = found["profile --format html"]
        assert take_sections(report, "[calls.") >= {"[calls.cpu]", "[calls.wall]"}
        # It cannot know that `native` is a level, so it sums the windows, if any has a sample.
        for answer in (found, expected):
            take_sections(answer["profile --format html"][0], "[native]")
    assert_same(found, expected)

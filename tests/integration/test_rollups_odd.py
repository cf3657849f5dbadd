"""Records that ingest accepts and no agent sends, in a store that rolls them up."""

import json
import random
import re
from urllib.parse import urlencode

import pytest

from support.collector import Collector, jvmpulse
from support.records import START, encode_stacks, record
from support.waiting import wait_until
from support.wire import lines, send

MINUTE = 60_000
DAY = 24 * 60 * MINUTE
# From START to a midnight that is long past, so that every slot has ended.
PAST = -(START % DAY) - 2 * DAY
MOST = 2**63 - 1


def profiles(process, stacks, count=1, first=0, kind="cpu", **fields):
    """Rollups answer for more than 200."""
    own = {"kind": kind, **encode_stacks(stacks), **fields}
    return [record(process, first + i, "Profile", PAST + i * 500, **own) for i in range(count)]


def latency(seq, count, **histogram):
    own = {"className": "A", "methodName": "m", "count": count, "thrown": 0, "rollup": 7}
    times = {"sumNanos": MOST, "minNanos": 0, "maxNanos": 1}
    own["histogram"] = {"zeroCount": count, "bucketCounts": [], **histogram}
    return record("calls", seq, "MethodLatency", PAST + seq * 40, **own, **times)


def usage(process, service, seq, minute, **numbers):
    return record(process, seq, "CpuAndMemory", PAST + minute * MINUTE, service=service, **numbers)


def argument(seq, service):
    own = {"className": "A", "methodName": "m", "metricName": f"arg.1.v{seq % 2}", "metricValue": 3}
    return record(service, seq, "MethodArgument", PAST + seq % 3 * DAY // 2, **own)


PLAIN = [(["main", "work"], 5, {"own": "x"})]
WIDE = [(["main", f"caller{i}", "leaf"], 1 + i % 50, {}) for i in range(9000)]
USAGE = [
    *(usage("w1", "web", i, 0, vmRSS=10 + i, level=-1, rollup="text") for i in range(450)),
    usage("w1", "web", 450, 1, vmRSS=MOST, cores=0.5),
    usage("w2", "web", 0, 1, vmRSS=7, cores=2),
    usage("w2", "web", 1, 1, vmRSS="unknown", cores=-1),
    usage("decoy", "decoy", 0, 1, vmRSS=1, cores=64),
]
RECORDS = [
    *profiles("newer", PLAIN, 201),
    *profiles("newer", PLAIN, 3, 201, encoding=2),
    *profiles("newer", PLAIN, 1, 204, "own"),
    *profiles("newer", PLAIN, 1, 205, "own", encoding=2),
    *profiles("weightless", [*PLAIN, (["main", "instant"], 0, {})], 201),
    *profiles("wide", WIDE),
    *profiles("wide", PLAIN, 1600, 1),
    *profiles("huge", [(["main", "[pruned]"], MOST, {}), (["[pruned]", "f"], MOST, {})], 201),
    *profiles("deep", [([f"f{i % 9}" for i in range(32768)], 1, {})]),
    *profiles("keys", [([f"f{i}"], 1, {f"k{i}": "v"}) for i in range(2000)]),
    *(profiles("kinds", PLAIN, 1, i, f"k{i}", level=i % 2 == 0, unit=i)[0] for i in range(100)),
    *(latency(i, 1, scale=20, offset=1 << 25) for i in range(3001)),
    *(argument(i, "values") for i in range(3001)),
    argument(1, "decoy"),
    *USAGE,
]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("file") / "odd.jsonl"
    path.write_bytes(lines(RECORDS))
    return path


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector")) as collector:
        collector.post(RECORDS)

        def is_built():
            assert "cannot build" not in collector.stderr
            return "\njvmpulse_rollup_backlog_slots 0\n" in collector.get("/metrics")

        wait_until(is_built, "the rollups to be built")
        yield collector


def ask(store, command, service, **flags):
    """The answer, and its notice."""
    flags = {"where": f"service={service}", "resolution": "auto", **flags}
    query = {key.replace("_", "-"): value for key, value in flags.items() if value}
    reply = send(store, "GET", f"/v1/{command}?{urlencode(query)}")
    assert reply.status == 200, reply.body
    return reply.body.decode(), reply.headers.get("Jvmpulse-Notice")


def test_histograms_without_buckets_merge(store, file):
    exact = jvmpulse("methods", file, "--per=total", "--format=json").stdout
    assert json.loads(exact)[0]["count"] == 3001
    assert ask(store, "methods", "calls", per="total") == (exact, None)


@pytest.mark.parametrize(("days", "sums"), [(9, [4503, 4500]), (0.25, [1503, 1500])])
def test_each_value_of_an_argument_comes_once_however_many_slots_have_it(store, days, sums):
    end = START + PAST + int(days * DAY)
    text, _ = ask(store, "records", "values", type="MethodArgument", to=end)
    rows = [json.loads(line) for line in text.splitlines()]
    assert [(row["type"], row["metricName"], row["metricValue"]) for row in rows] == [
        ("MethodArgument", f"arg.1.v{i}", total) for i, total in enumerate(sums)
    ]


def test_a_list_of_stacks_has_a_bound_only_where_some_were_pruned(store):
    def first(service):
        return json.loads(ask(store, "profile", service, format="stacks-json")[0])[0]

    tree = json.loads(ask(store, "profile", "wide", format="tree")[0])
    assert first("wide")["bound"] == tree["pruned"] > 0
    assert "bound" not in first("weightless")


def test_the_largest_weights_stop_at_the_limit(store):
    assert json.loads(ask(store, "profile", "huge", format="tree")[0])["total"] == MOST


def test_a_search_finds_a_frame_named_pruned_only_where_no_rollup_made_it(store):
    flags = {"format": "collapsed", "search": "pruned"}
    assert "[pruned];f " in ask(store, "profile", "huge", resolution="exact", **flags)[0]
    assert ask(store, "profile", "wide", **flags)[0] == ""


@pytest.mark.parametrize("resolution", ["auto", "exact"])
def test_each_profile_of_a_newer_encoding_is_counted_once(store, resolution):
    tree, notice = ask(store, "profile", "newer", format="tree", min_width=1, resolution=resolution)
    assert json.loads(tree)["total"] == 201 * 5
    assert notice == "profiles skipped because their encoding needs a newer jvmpulse: 3"
    assert ask(store, "kinds", "newer", resolution=resolution)[1] is None


def test_samples_without_weight_are_counted(store):
    stacks, _ = ask(store, "profile", "weightless", format="collapsed", value="samples")
    assert stacks == "main;instant 201\nmain;work 201\n"


def test_the_notice_bounds_frames_only_where_their_cut_parts_count(store):
    """The leaf has thousands of rare callers, so a tool that sums it from stacks gets far less."""
    whole = sum(weight for _, weight, _ in WIDE)
    answer, notice = ask(store, "profile", "wide", format="frames")
    assert {each["name"]: each["self"] for each in json.loads(answer)["frames"]}["leaf"] == whole
    assert "no frame is low by more than" in notice

    stacks, notice = ask(store, "profile", "wide", format="collapsed")
    kept = sum(map(int, re.findall(r";leaf (\d+)", stacks)))
    assert whole - kept > json.loads(answer)["bound"]
    assert "the total is exact, and no call path is low by more than" in notice

    _, notice = ask(store, "profile", "wide", format="collapsed", search="leaf")
    assert "no call path is low by more than" in notice
    assert "exact" not in notice


def test_an_empty_result_gives_its_reason_though_raw_records_are_gone(tmp_path):
    noise = random.Random(1)
    with Collector(tmp_path, "--max-size", "1m") as collector:
        for minute in range(24):
            own = {"kind": "cpu", **encode_stacks(PLAIN), "padding": noise.randbytes(60_000).hex()}
            collector.post([record("full", minute, "Profile", PAST + minute * MINUTE, **own)])
        stacks, notice = ask(collector, "profile", "full", format="collapsed", resolution=None)
        assert stacks == f"main;work {24 * 5}\n"
        assert "only rollups" in notice
        _, notice = ask(collector, "profile", "typo", resolution=None)
        assert notice.endswith("; no process has service=typo; values seen: full")
        _, notice = ask(collector, "profile", "full", kind="lock", resolution=None)
        assert "; no lock samples in the selection" in notice
        _, notice = ask(collector, "profile", "full", kind="lock", resolution="exact")
        assert notice.endswith("which this result leaves out")


def test_records_by_merges_the_metrics_of_a_service(store, file):
    def row(minute, records, **figures):
        """Each figure is its min, max, sum and count."""
        rollup = {"records": records}
        for i, name in enumerate(["min", "max", "sum", "count"]):
            rollup[name] = {key: values[i] for key, values in figures.items()}
        start = START + PAST + minute * MINUTE
        span = {"startMillis": start, "endMillis": start + MINUTE}
        return {"type": "CpuAndMemory", "by": "web", **span, "rollup": rollup}

    web = [
        row(0, 450, vmRSS=(10, 459, sum(range(10, 460)), 450)),
        row(1, 3, vmRSS=(7, MOST, MOST, 2), cores=(0.5, 2, 2.5, 2)),
    ]
    decoy = row(1, 1, vmRSS=(1, 1, 1, 1), cores=(64, 64, 64, 1)) | {"by": "decoy"}
    for source in ([file], [store.url], [store.url, "--resolution=auto"]):
        for where, rows in [([], [web[0], decoy, web[1]]), (["--where=service=web"], web)]:
            done = jvmpulse("records", *source, "--type=CpuAndMemory", "--by=service", *where)
            assert [*map(json.loads, done.stdout.splitlines())] == rows, (source, where)

    refused = jvmpulse("records", file, "--type=Profile", "--by=service", check=False)
    assert refused.returncode != 0
    assert "--by needs --type CpuAndMemory" in refused.stderr

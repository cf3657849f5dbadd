"""Profiles on their way from a real JVM to a stand-in for Pyroscope, read with go tool pprof."""

import base64
import itertools
import math
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from support import pprof
from support.collector import jvmpulse
from support.jvm import read_records
from support.pyroscope import MAX_DEPTH, MAX_SAMPLES, Pyroscope
from support.waiting import wait_until

pytestmark = [pytest.mark.one_jdk, pytest.mark.min_jdk(11)]

TYPE_IDS = {
    "cpu": ("process_cpu:cpu:nanoseconds:cpu:nanoseconds",),
    "wall": ("wall:wall:nanoseconds:wall:nanoseconds",),
    "lock": ("mutex:contentions:count:mutex:count", "mutex:delay:nanoseconds:mutex:count"),
    "alloc": ("memory:alloc_in_new_tlab_bytes:bytes:space:bytes",),
    "live": ("memory:inuse_space:bytes:space:bytes",),
    "holder": ("holder:delay:nanoseconds:holder:nanoseconds",),
    "exception": ("exception:exception:count:exception:count",),
    "native": ("native_memory:inuse_space:bytes:space:bytes",),
}
ONLY_ALLOC = "cpu=off,wall=off,lock=off,native=off,alloc=1k"
ONLY_WALL = "cpu=off,alloc=off,lock=off,native=off,wall=10ms,interval=50ms"


@pytest.fixture
def server():
    with Pyroscope() as running:
        yield running


def to(server, options):
    return f"pyroscope={server.url},file=out,{options}"


def groups_of(size, text):
    return zip(*[map(int, text.split())] * size, strict=True)


def recorded(folder, kind):
    """The weights in a JVM's file, by stack and labels."""
    samples = Counter()
    for record in read_records(folder / "out", "Profile"):
        if record["kind"] != kind:
            continue
        stacks = [()]
        for distance, frame, line in groups_of(3, record["nodes"]):
            name = record["frames"][frame]
            stacks.append((*stacks[-distance], f"{name}:{line}" if line else name))
        for node, labels, weight, _ in groups_of(4, record["samples"]):
            samples[stacks[node], frozenset(record["labelSets"][labels].items())] += weight
    return samples


def pushed(server, kind, folder):
    """The same from what the server kept."""
    paths = []
    for push in server.pushes:
        if push.type_ids == TYPE_IDS[kind]:
            paths.append(folder / f"{kind}-{len(paths)}.pb.gz")
            paths[-1].write_bytes(push.pprof)
    types, samples = pprof.read_labelled(*paths)
    assert types == ["/".join(type_id.split(":")[1:3]) for type_id in TYPE_IDS[kind]]
    return samples


def without_labels(samples):
    stacks = Counter()
    for (stack, _), weight in samples.items():
        stacks[stack] += weight
    return stacks


def final_status(folder):
    return read_records(folder / "out", "AgentStatus")[-1]


@pytest.fixture(scope="module")
def every_kind(java):
    with Pyroscope() as server:
        url = server.url.replace("//", "//me:hunter%402@")
        options = f"pyroscope={url}/,pyroscope_tenant=Team-1,service=shop,live=on,interval=500ms"
        options += ",native=4k"
        env = {"JVMPULSE_TOKEN": "the-collectors-own-token"}
        result = java.run("EveryKind", options=to(server, options), env=env)
    return SimpleNamespace(server=server, result=result)


@pytest.mark.parametrize("kind", TYPE_IDS)
def test_stacks_lines_labels_and_weights_equal_the_files(every_kind, kind, tmp_path):
    expected = recorded(every_kind.result.cwd, kind)
    assert expected
    assert pushed(every_kind.server, kind, tmp_path) == expected


def test_each_profile_is_one_push_with_its_time_and_process(every_kind):
    records = read_records(every_kind.result.cwd / "out", "Profile")
    profiles = [record for record in records if record["samples"]]
    assert every_kind.result.stderr == ""
    for push, record in zip(every_kind.server.pushes, profiles, strict=True):
        assert (push.type_ids, push.millis) == (TYPE_IDS[record["kind"]], record["startMillis"])
        assert (push.labels["service_name"], push.labels["__delta__"]) == ("shop", "false")
        assert push.labels["process"] == record["processUuid"]
        assert push.labels["host"] == record["host"]


def test_requests_carry_the_tenant_and_password_but_never_the_token(every_kind):
    basic = f"Basic {base64.b64encode(b'me:hunter@2').decode()}"
    assert {
        (headers["X-Scope-OrgID"], *headers.get_all("Authorization"), "own-token" in str(headers))
        for headers, _, _ in every_kind.server.requests
    } == {("Team-1", basic, False)}
    assert "hunter" not in (every_kind.result.cwd / "out").read_text()


@pytest.mark.parametrize(
    ("count", "depth", "measure", "limit"),
    [
        pytest.param(17_000, 0, "samples", MAX_SAMPLES, id="samples"),
        pytest.param(5_000, 900, "size", 4 << 20, id="bytes", marks=pytest.mark.all_only),
    ],
)
def test_a_large_window_is_split_and_only_the_part_that_failed_is_sent_again(
    java, server, tmp_path, count, depth, measure, limit
):
    server.script = [200, 429, 503]
    options = to(server, f"{ONLY_ALLOC},interval=1h,method_window=1h")
    result = java.run("ManyStacks", count, depth, 3, 1_100, options=options)

    expected = Counter()
    for stack, weight in without_labels(recorded(result.cwd, "alloc")).items():
        is_cut = len(stack) > MAX_DEPTH
        expected[("[truncated]", *stack[1 - MAX_DEPTH :]) if is_cut else stack] += weight
    assert max(map(len, expected)) == MAX_DEPTH
    samples = pushed(server, "alloc", tmp_path)
    assert without_labels(samples) == expected
    assert any(dict(labels)["thread"].startswith("\U0001f600 €€") for _, labels in samples)

    assert sum(getattr(push, measure) for push in server.pushes) > limit
    bodies = [body for _, body, _ in server.requests]
    assert bodies[1] == bodies[2] == bodies[3]
    assert len(bodies) - 2 == len(set(bodies)) == len(server.pushes)


def test_labels_get_valid_names_and_stay_within_the_limits(java, server):
    given = {
        "k8s.io.zone": "a,b}",
        "k8s-io-zone": "same name",
        "1st": "x" + "é" * 1500,
        "__name__": "mine",
        "thread": "mine",
        "host": "mine",
        **{f"more{i}": "v" for i in range(30)},
    }
    labels = ",".join(f"label.{key}={value}".replace(",", "\\,") for key, value in given.items())
    jvm = java.start("Exits", "return", options=to(server, f"{ONLY_WALL},{labels}"))
    got = wait_until(lambda: server.pushes, "a push")[0].labels
    same_name, too_many = jvm.wait().stderr.splitlines()
    assert got.items() >= {
        ("k8s_io_zone", "a,b}"),
        ("label_1st", "x" + "é" * 1023),
        ("__name__", "wall"),
        ("label___name__", "mine"),
        ("label_thread", "mine"),
        ("host", "mine"),
    }
    assert [name for name in got if name.startswith("more")] == [f"more{i}" for i in range(7)]
    assert "label.k8s-io-zone" in same_name
    assert "first 12 labels only, so not label.more7" in too_many


def test_sample_labels_can_be_left_out_and_a_bad_tenant_is_named(java, server, tmp_path):
    options = f"{ONLY_WALL},pyroscope_sample_labels=off"
    env = {"JVMPULSE_PYROSCOPE_TENANT": "a\r\nX-Other: b"}
    jvm = java.start("Exits", "return", options=to(server, options), env=env)
    wait_until(lambda: server.pushes, "a push")
    assert "pyroscope_tenant" in jvm.wait().stderr
    assert not {"X-Scope-OrgID", "X-Other"} & set(server.requests[0][0])
    stacks = without_labels(recorded(jvm.cwd, "wall"))
    assert pushed(server, "wall", tmp_path) == {(s, frozenset()): w for s, w in stacks.items()}


def test_what_is_refused_or_too_old_is_counted_and_not_sent_again(java, server):
    server.script = [401, 400]
    server.clock_lead_s = 7200
    url = server.url.replace("//", "//me:hunter2@")
    jvm = java.start("Exits", "return", options=to(server, f"{ONLY_WALL},pyroscope={url}"))
    wait_until(lambda: len(server.requests) > 3, "refusals")
    server.clock_lead_s = 0
    wait_until(lambda: server.pushes, "recovery")
    failure, recovery = jvm.wait().stderr.splitlines()
    assert ("(HTTP 401); dropping" in failure, recovery.endswith("again")) == (True, True)

    lost = len(read_records(jvm.cwd / "out", "Profile")) - len(server.pushes)
    assert len(server.requests) == lost + len(server.pushes)
    assert final_status(jvm.cwd)["dropped"] == {
        "records": lost,
        "profiles": lost,
        "pyroscopeRefused": 2,
        "pyroscopeOutOfWindow": lost - 2,
    }


def test_the_servers_reason_is_shown(java, server):
    server.clock_lead_s = 7200
    jvm = java.start("Exits", "return", options=to(server, ONLY_WALL))
    wait_until(lambda: "outside of ingestion window" in jvm.stderr, "the reason")
    jvm.wait()


def test_an_attach_changes_the_tenant_and_loses_nothing(java, server):
    jvm = java.start("Exits", "return", options=to(server, f"{ONLY_WALL},pyroscope_tenant=a"))
    jvm.wait_for_output("ready")
    wait_until(lambda: server.requests, "a push")
    jvmpulse("attach", jvm.pid, "pyroscope_tenant=b")
    wait_until(lambda: server.requests[-1][0]["X-Scope-OrgID"] == "b", "the new tenant")
    jvm.wait()
    profiles = len(read_records(jvm.cwd / "out", "Profile"))
    wait_until(lambda: len(server.pushes) == profiles, "every profile")


def test_a_later_jvm_sends_the_spool_only_to_the_same_tenant(java, server, tmp_path):
    def run(tenant, count):
        options = f"{ONLY_ALLOC},spool={tmp_path}/spool,pyroscope_tenant={tenant}"
        return java.run("ManyStacks", count, 0, options=to(server, options)).cwd

    server.status = 503
    first = run("a", 10)
    server.status = 200
    folders = [run("b", 20), first, run("a", 30)]
    tenants = [headers["X-Scope-OrgID"] for headers, _, status in server.requests if status == 200]
    assert [tenant for tenant, _ in itertools.groupby(tenants)] == ["b", "a"]
    owner = final_status(first)["processUuid"]
    assert {
        tenant
        for tenant, push in zip(tenants, server.pushes, strict=True)
        if push.labels["process"] == owner
    } == {"a"}
    expected = sum((recorded(folder, "alloc") for folder in folders), Counter())
    assert without_labels(pushed(server, "alloc", tmp_path)) == without_labels(expected)


def count_recorded(folder, kind):
    records = read_records(folder / "out", "Profile")
    return sum(1 for r in records if r["kind"] == kind and r["samples"])


def count_pushed(server, kind):
    return sum(push.type_ids == TYPE_IDS[kind] for push in server.pushes)


@pytest.mark.parametrize("spool", ["", ",spool=spool"], ids=["memory", "spool"])
def test_a_throttled_type_holds_up_no_other_and_follows_later(java, server, spool):
    attempts = []

    def throttle_wall(push):
        if push.type_ids != TYPE_IDS["wall"]:
            return 200
        attempts.append(push)
        return 429

    server.status_of = throttle_wall
    began = time.monotonic()
    jvm = java.start("Attached", options=to(server, f"cpu=1ms,wall=10ms,interval=50ms{spool}"))
    jvm.wait_for_output("ready")
    wait_until(lambda: len(attempts) >= 3, "the throttle")
    before = count_pushed(server, "cpu")
    jvm.order("work")
    wait_until(lambda: count_pushed(server, "cpu") >= before + 2, "later CPU profiles")
    # The shortest pauses are 0.125 s, 0.25 s, 0.5 s and so on, from the third attempt at latest.
    assert len(attempts) <= 3 + math.log2(1 + (time.monotonic() - began) / 0.125)
    assert "again" not in jvm.stderr

    server.status_of = lambda _: 200
    result = jvm.wait()
    for kind in ("cpu", "wall"):
        assert count_pushed(server, kind) == count_recorded(jvm.cwd, kind)
    failure, recovery = result.stderr.splitlines()
    assert ("HTTP 429" in failure, recovery.endswith("again")) == (True, True)


@pytest.mark.parametrize(
    "spool", ["", pytest.param(",spool=spool", marks=pytest.mark.all_only)], ids=["memory", "spool"]
)
def test_at_exit_the_other_types_leave_although_one_is_throttled(java, server, spool):
    def throttle_cpu(push):
        # A reply that comes before the outbox is closed would not count among the tries at exit.
        if not server.requests:
            time.sleep(0.25)
        return 429 if push.type_ids == TYPE_IDS["cpu"] else 200

    server.status_of = throttle_cpu
    options = f"interval=1h,method_window=1h,native=4k{spool}"
    result = java.run("EveryKind", options=to(server, options))
    assert {push.type_ids for push in server.pushes} == {
        TYPE_IDS[kind]
        for kind in ("wall", "lock", "alloc", "live", "holder", "exception", "native")
    }
    assert [status for _, _, status in server.requests].count(429) == 4
    assert len(list(result.cwd.glob("spool/*/*.v1"))) == (1 if spool else 0)
    assert ("in the spool" if spool else "1 records not delivered") in result.stderr


def test_a_part_that_always_fails_holds_up_no_later_one_of_its_type(java, server):
    seen = []

    def fail_the_first(push):
        seen.append(push.millis)
        return 500 if push.millis == seen[0] else 200

    server.status_of = fail_the_first
    jvm = java.start("Exits", "return", options=to(server, ONLY_WALL))
    wait_until(lambda: len(server.pushes) > 3, "the later windows")
    failure, at_exit = jvm.wait().stderr.splitlines()
    assert ("HTTP 500" in failure, "1 records not delivered" in at_exit) == (True, True)
    assert len(server.pushes) == count_recorded(jvm.cwd, "wall") - 1

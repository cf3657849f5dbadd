"""Two collectors on one ClickHouse, which sometimes stops."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import harness
from support.collector import Collector
from support.jvm import read_records
from support.records import encode_stacks, record
from support.waiting import wait_until
from support.wire import lines, note, post, send

pytestmark = pytest.mark.all_only

DATABASE = "shared"
METHOD = f"{harness.PACKAGE}.Attached.first"


@pytest.fixture(scope="module")
def pair(clickhouse, tmp_path_factory):
    """They start together, so both create the schema."""
    folders = [tmp_path_factory.mktemp("collector") for _ in range(2)]
    one, two = at_once(lambda i: Collector(folders[i], "--store", clickhouse.store(DATABASE)), 2)
    with one, two:
        yield one, two


@pytest.fixture
def name():
    return uuid.uuid4().hex


def at_once(task, count):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(task, range(count)))


def ask(collector, path, **body):
    headers = {"Content-Type": "application/json"}
    reply = send(collector, "POST", f"/v1/{path}", json.dumps(body), headers)
    assert reply.status == 200, reply.body
    return reply.json


def runs(collector, process):
    found = json.loads(collector.get("/v1/runs"))
    return [run for run in found if run["processes"][0]["processUuid"] == process]


def patterns(collector, process):
    found = json.loads(collector.get("/v1/probes"))
    return sorted(probe["pattern"] for probe in found if probe["processUuid"] == process)


def orders(collector, process, seq):
    headers = {"Jvmpulse-Orders": f"1 {process}"}
    return post(collector, lines([note(seq, process)]), headers).body.decode()


def windows(process, seqs):
    stacks = encode_stacks([(["main", "work"], 10, {"thread": "main"})])
    return [record(process, seq, "Profile", seq * 1000, kind="cpu", **stacks) for seq in seqs]


def assert_once(collector, process, count):
    assert [each["seq"] for each in collector.records(service=process)] == list(range(count))
    assert collector.profile("cpu", service=process).stacks == {("main", "work"): 10 * count}
    assert len(collector.processes(service=process)) == 1


def start(java, collector, name, options):
    options = f"collector={collector.url},service={name},interval=1s,{options}"
    jvm = java.start("Attached", options=f"{options},methods={METHOD}")
    jvm.wait_for_output("ready")
    wait_until(lambda: collector.records("AgentStatus", service=name), "the first window")
    return jvm


def test_a_retry_at_the_other_collector_counts_once(pair, name):
    assert post(pair[0], lines(windows(name, range(3)))).json["stored"] == 3
    again = post(pair[1], lines(windows(name, range(5)))).json
    assert (again["stored"], again["duplicates"]) == (2, 3)
    for collector in pair:
        assert_once(collector, name, 5)


def test_overlapping_retries_at_the_same_moment_count_once(clickhouse, pair, name):
    for first in range(0, 40, 10):
        batches = [windows(name, range(first, first + size)) for size in (10, 10, 4, 7)]
        at_once(lambda i, batches=batches: pair[i % 2].post(batches[i]), 4)
    assert_once(pair[0], name, 40)
    for table in clickhouse.query("SHOW TABLES", DATABASE).split():
        clickhouse.query(f"OPTIMIZE TABLE {table} FINAL", DATABASE)
    assert_once(pair[1], name, 40)


def test_of_runs_started_at_the_same_moment_exactly_one_gets_the_process(pair, name):
    pair[0].post([note(0, name)])
    started = at_once(lambda i: ask(pair[i % 2], "runs", processes=[name]), 8)
    assert sorted(run["status"] for run in started) == ["failed"] * 7 + ["running"]
    for collector in pair:
        assert sorted(run["id"] for run in runs(collector, name)) == sorted(
            r["id"] for r in started
        )
    [winner] = [run["id"] for run in started if run["status"] == "running"]
    assert winner in orders(pair[1], name, 1)
    ask(pair[0], f"runs/{winner}/stop")
    assert winner not in orders(pair[1], name, 2)


def test_probes_switched_at_the_same_moment_are_all_kept(pair, name):
    processes = [f"{name}-{i}" for i in range(3)]
    pair[0].post([note(0, process) for process in processes])

    def switch(i, on):
        ask(pair[i % 2], "probes", processes=[processes[i % 3]], pattern=f"a.B.m{i}", on=on)

    at_once(lambda i: switch(i, True), 9)
    assert patterns(pair[1], processes[0]) == ["a.B.m0", "a.B.m3", "a.B.m6"]
    at_once(lambda i: switch(i, False), 6)
    for i, process in enumerate(processes):
        assert patterns(pair[i % 2], process) == [f"a.B.m{6 + i}"]


def test_a_run_on_many_processes_that_all_ask_at_once(pair, name):
    processes = [f"{name}-{i}" for i in range(256)]
    pair[0].post([note(0, process) for process in processes])
    run = ask(pair[0], "runs", processes=processes)["id"]
    assert all(
        run in reply for reply in at_once(lambda i: orders(pair[i % 2], processes[i], 1), 24)
    )
    stopped = ask(pair[1], f"runs/{run}/stop")["processes"]
    assert [part["processUuid"] for part in stopped] == processes
    # Only a process that has never had the order can be given up at once.
    assert [part["status"] for part in stopped] == ["pending"] * 24 + ["failed"] * 232


def test_a_version_that_a_crash_used_up_is_passed_over(clickhouse, pair, name):
    pair[0].post([note(0, name)])
    version = int(clickhouse.query("SELECT max(version) + 1 FROM controls", DATABASE))
    token = f"SETTINGS insert_deduplication_token = '{version:019}', async_insert = 0"
    clickhouse.query(
        f"INSERT INTO controls (type, removed) {token} VALUES ('lost', true)", DATABASE
    )
    run = ask(pair[0], "runs", processes=[name])
    assert runs(pair[1], name) == [run]
    assert int(clickhouse.query("SELECT max(version) FROM controls", DATABASE)) == version + 1


@pytest.mark.one_jdk
def test_a_run_started_at_one_collector_reaches_a_jvm_at_the_other(java, pair, name):
    with start(java, pair[1], name, "cpu=off") as jvm:
        process = pair[0].records(service=name)[0]["processUuid"]
        run = ask(pair[0], "runs", processes=[process], rate="1ms", durationSeconds=300)["id"]

        def has(status):
            return runs(pair[0], process)[0]["processes"][0]["status"] == status

        wait_until(lambda: has("running"), "the run to begin")
        jvm.send_line("work")
        jvm.wait_for_output("done 1.")
        ask(pair[0], f"runs/{run}/stop")
        wait_until(lambda: has("finished"), "the run to end")
        jvm.wait()
    assert runs(pair[0], process) == runs(pair[1], process)
    assert [(each["id"], each["status"]) for each in runs(pair[1], process)] == [(run, "finished")]
    assert pair[0].profile("cpu", run=run).through("Attached.spin").stacks


@pytest.mark.one_jdk
def test_nothing_is_lost_or_doubled_while_clickhouse_is_down(java, clickhouse, pair, name):
    pair[0].post([note(0, "idle")])
    run = ask(pair[0], "runs", processes=["idle"])["id"]
    with start(java, pair[0], name, "file=all.jsonl") as jvm:
        copy = jvm.cwd / "all.jsonl"
        clickhouse.stop()
        try:
            assert post(pair[1], lines(windows("refused", [0]))).status == 503
            for path in ("/healthz", "/v1/processes", "/v1/profile", "/v1/runs"):
                assert send(pair[1], "GET", path).status == 503, path
            assert send(pair[1], "GET", "/v1/resolutions").status == 503
            scrape = pair[1].get("/metrics")
            assert "jvmpulse_build_info" in scrape and "jvmpulse_rollup_backlog" not in scrape
            jvm.send_line("calls")
            jvm.wait_for_output("done 1.")
            enough = copy.read_bytes().count(b'"AgentStatus"') + 2
            wait_until(lambda: copy.read_bytes().count(b'"AgentStatus"') >= enough, "more windows")
        finally:
            clickhouse.start()
        jvm.wait()
    assert sorted(pair[1].records(service=name), key=lambda r: r["seq"]) == read_records(copy)
    assert sum(each["count"] for each in pair[1].records("MethodLatency", service=name)) == 101
    assert pair[1].records(service="refused") == []
    assert [each["id"] for each in runs(pair[1], "idle")] == [run]
    assert send(pair[1], "GET", "/healthz").status == 200

"""Why a process ended, and the OutOfMemoryErrors that one survived, on each kind of source."""

import json
import random

import pytest

from support.collector import Collector, jvmpulse
from support.endings import CRASH, ERROR, LIMIT, MIB, OUT_OF_MEMORY, STACK, life, pressure
from support.records import NASTY, START, record
from support.rollups import settle
from support.wire import lines, now_millis

STORES = ["sqlite", pytest.param("clickhouse", marks=pytest.mark.all_only)]
PENDING = OUT_OF_MEMORY | {"pending": True}
WRONG = {"cause": "crash", "message": 5, "thread": [], "stack": ["f", 7], "signal": {}}
WRONG |= {"summary": "All is well.", "evidence": {}, "pending": "no"}
LONG = {"cause": "out_of_memory", "message": "x" + "é" * 5000}

# By name: the status, the cause, and the windows. All fell silent ten minutes ago.
ENDINGS = {
    "released": ("exited", "exited", {"final": True}),
    "orderly": ("exited", "exited", {"final": True, "exit": {"cause": "exited"}}),
    "told": ("exited", "sigterm", {"final": True, "exit": {"cause": "sigterm", "signal": 15}}),
    "uncaught": ("exited", "out_of_memory", {"final": True, "exit": OUT_OF_MEMORY}),
    "heap": ("vanished", "out_of_memory", {}, {"exit": OUT_OF_MEMORY, "outOfMemoryErrors": 1}),
    "command": ("vanished", "out_of_memory", {"exit": PENDING}),
    "withdrawn": ("vanished", "unknown", {"exit": PENDING}, {"outOfMemoryErrors": 1}),
    "crash": ("vanished", "crash", {"exit": CRASH, "pressure": pressure(1, 50)}),
    "killed": ("vanished", "unknown", {}),
    "stopped": ("stopped", None, {"stopped": True, "final": True, "exit": {"cause": "exited"}}),
    "fast": ("vanished", "memory_limit", {}, {"pressure": pressure(50, 50)}),
    "slow": ("vanished", "memory_limit", {"pressure": pressure(10, 0)}),
    "over": ("vanished", "memory_limit", {"pressure": pressure(-1, -5)}),
    "not-so-fast": ("vanished", "unknown", {"pressure": pressure(50.1, 50)}),
    "not-so-full": ("vanished", "unknown", {"pressure": pressure(10.1, 0)}),
    "relieved": ("vanished", "unknown", {"pressure": pressure(1, 50)}, {}),
    "full-heap": ("vanished", "unknown", {"pressure": pressure(1, 50, "heap")}),
    "full-but-left": ("exited", "exited", {"pressure": pressure(1, 50), "final": True}),
    "no-limit": ("vanished", "unknown", {"pressure": pressure(1, 50) | {"limitBytes": -1}}),
    "no-figure": ("vanished", "unknown", {"pressure": pressure(1, 50) | {"usedBytes": "all"}}),
    "claim": ("vanished", "unknown", {"exit": {"cause": "memory_limit"}}),
    "no-cause": ("vanished", "unknown", {"exit": {"cause": 1}, "pressure": [1]}),
    "no-object": ("exited", "exited", {"exit": "crash", "final": True}),
    "wrong": ("vanished", "crash", {"exit": WRONG}),
    "long": ("vanished", "out_of_memory", {"exit": LONG}),
}
ENDED = [each for name, (_, _, *windows) in ENDINGS.items() for each in life(name, *windows)]


def open_store(request, folder, engine):
    flags = [] if engine == "sqlite" else ["--store", request.getfixturevalue(engine).store()]
    return Collector(folder, *flags)


@pytest.fixture(scope="module", params=["file", *STORES])
def source(request, tmp_path_factory):
    """Each record comes twice, in any order."""
    folder = tmp_path_factory.mktemp("endings")
    records = random.Random(17).sample(2 * ENDED, 2 * len(ENDED))
    if request.param == "file":
        (folder / "ended.jsonl").write_bytes(lines(records))
        yield folder / "ended.jsonl"
        return
    with open_store(request, folder, request.param) as collector:
        for first in range(0, len(records), 20):
            collector.post(records[first : first + 20])
        yield collector.url


@pytest.fixture(params=STORES)
def store(request, tmp_path):
    with open_store(request, tmp_path, request.param) as collector:
        yield collector


def rows(source, *flags):
    found = json.loads(jvmpulse("processes", source, "--format=json", *flags).stdout)
    return {row["processUuid"]: row for row in found}


def verdicts(source, *flags):
    found = rows(source, *flags).items()
    return {name: (row["status"], row.get("exit", {}).get("cause")) for name, row in found}


@pytest.mark.parametrize("flags", [[], ["--brief"]])
def test_each_ending_has_its_cause(source, flags):
    assert verdicts(source, *flags) == {name: ending[:2] for name, ending in ENDINGS.items()}


def test_processes_are_found_by_their_cause(source):
    found = rows(source, "--brief", "--cause=memory_limit", "--cause=crash")
    assert found.keys() == {"fast", "slow", "over", "crash", "wrong"}
    assert rows(source, "--cause=out_of_memory", "--status=exited").keys() == {"uncaught"}
    notice = jvmpulse("processes", source, "--cause=crash", "--status=live").stderr
    assert notice.endswith("has that status and has ended for that cause\n")


def test_a_report_gives_its_message_thread_and_stack(source):
    whole, brief = rows(source), rows(source, "--brief")
    summary = 'It died of an OutOfMemoryError (Java heap space) in thread "http-1".'
    assert whole["heap"]["exit"] == OUT_OF_MEMORY | {"summary": summary}
    assert brief["heap"]["exit"] == whole["heap"]["exit"] | {"stack": STACK[:16]}
    assert "agentStatus" not in brief["heap"]
    assert "OnOutOfMemoryError" in brief["command"]["exit"]["summary"]
    assert brief["uncaught"]["exit"]["summary"] == summary.replace("died of", "shut down after")
    assert brief["told"]["exit"]["summary"] == "It was told to stop by signal 15."
    assert CRASH.items() < brief["crash"]["exit"].items()
    assert brief["crash"]["exit"]["summary"].startswith("The JVM crashed with SIGSEGV in thread")


def test_the_memory_limit_comes_with_its_evidence(source):
    evidence = {"usedBytes": 950 * MIB, "limitBytes": LIMIT, "growthBytesPerSecond": 50 * MIB}
    for found in (rows(source), rows(source, "--brief")):
        assert found["fast"]["exit"] == {
            "cause": "memory_limit",
            "summary": "It vanished at its container's memory limit, with 950.00 MiB of"
            " 1000.00 MiB in use and growing by 50.00 MiB a second.",
            "evidence": evidence | {"epochMillis": START + 10_500},
        }
        assert found["not-so-fast"]["exit"] == {
            "cause": "unknown",
            "summary": "No cause was reported: it was cut off or ended abruptly,"
            " last heap 30.00 MiB of 64.00 MiB, last RSS 90.00 MiB.",
        }


def test_a_report_is_cleaned_and_bounded(source):
    whole, brief = rows(source), rows(source, "--brief")
    cleaned = {"cause": "crash", "summary": "The JVM crashed.", "stack": ["f"]}
    assert whole["wrong"]["exit"] == brief["wrong"]["exit"] == cleaned
    assert "exit" not in whole["no-cause"]["agentStatus"]
    assert "pressure" not in whole["no-cause"]["cpuAndMemory"]
    assert whole["long"]["exit"]["message"] == LONG["message"]
    assert brief["long"]["exit"]["message"] == LONG["message"][:256]
    summary = f"It died of an OutOfMemoryError ({LONG['message'][:100]}...)."
    assert whole["long"]["exit"]["summary"] == brief["long"]["exit"]["summary"] == summary


def test_the_table_has_the_sentence(source):
    table = jvmpulse("processes", source).stdout
    notes = {line.split()[0]: line for line in table.split("\n")[1:-1]}
    found = rows(source, "--brief")
    assert notes.keys() == ENDINGS.keys()
    for name in ("told", "heap", "fast", "killed"):
        assert notes[name].endswith(f"  {found[name]['exit']['summary']}")
    assert notes["withdrawn"].endswith(
        " 1 OutOfMemoryError (see jvmpulse records --type OutOfMemory)"
    )
    assert "NOTE" not in jvmpulse("processes", source, "--where", "process=orderly").stdout


def recent(name, seconds_ago, *windows):
    return life(name, *windows, offset=now_millis() - START - 10_000 - seconds_ago * 1000)


def test_only_a_sure_report_ends_a_process_at_once(store):
    hourly = {"intervalMillis": 3_600_000}
    store.post(recent("dying", 0, hourly | {"exit": OUT_OF_MEMORY}))
    store.post(recent("pending", 0, hourly | {"exit": PENDING}))
    store.post(recent("survivor", 0, hourly | {"outOfMemoryErrors": 3}))
    expected = {"dying": ("vanished", "out_of_memory"), "pending": ("live", None)}
    expected["survivor"] = ("live", None)
    assert verdicts(store.url) == verdicts(store.url, "--brief") == expected
    [row] = rows(store.url, "--brief", "--status=warnings").values()
    assert (row["processUuid"], row["agentStatus"]) == ("survivor", {"outOfMemoryErrors": 3})


def test_silence_under_pressure_is_judged_sooner(tmp_path):
    """A file's records count by their own time. One from the future is as fresh as can be."""
    calm = {"intervalMillis": 3_600_000}
    full, heap = calm | {"pressure": pressure(1, 9)}, calm | {"pressure": pressure(1, 9, "heap")}
    records = [*recent("calm", 21, calm), *recent("full", 11, full), *recent("heap", 21, heap)]
    (tmp_path / "run.jsonl").write_bytes(lines([*records, *recent("fresh", -120, full)]))
    assert verdicts(tmp_path / "run.jsonl") == {
        "calm": ("live", None),
        "full": ("vanished", "memory_limit"),
        "heap": ("vanished", "unknown"),
        "fresh": ("live", None),
    }


def test_errors_are_stored_and_add_up_in_rollups(store, tmp_path):
    """So many that a query with `auto` reads rollups."""
    others = [ERROR | {"stack": STACK[1:]}, {"message": NASTY, "thread": 5, "stack": {}}]
    errors = [
        record("shop", seq, "OutOfMemory", -7_200_000 + seq * 10_000, count=2, **error)
        for seq, error in enumerate([*others, *[ERROR] * 500])
    ]
    store.post(errors)
    settle(store)
    assert store.records("OutOfMemory") == errors
    (tmp_path / "run.jsonl").write_bytes(lines(errors))

    def ask(source, *flags):
        done = jvmpulse("records", source, "--type=outofmemory", "--resolution=auto", *flags)
        found = [json.loads(line) for line in done.stdout.split("\n")[:-1]]
        return [{k: v for k, v in each.items() if k != "rollup"} for each in found], done.stderr

    rolled_up, _ = ask(store.url)
    assert len(rolled_up) < len(errors) / 2
    assert sum(error["count"] for error in rolled_up) == 2 * len(errors)
    for source in (store.url, tmp_path / "run.jsonl"):
        (latest, odd), notice = ask(source, "--limit=2")
        assert latest == errors[-1] | {"count": 1000, "startMillis": errors[2]["startMillis"]}
        assert (odd, notice) == (errors[1], "jvmpulse: listed 2 of 3 errors\n")

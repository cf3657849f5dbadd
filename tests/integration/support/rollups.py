"""Three days of a random fleet, and checks of a store's rollups against the same in a file."""

import itertools
import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from support.collector import Collector, jvmpulse
from support.records import NASTY, START, Record, encode_stacks
from support.waiting import wait_until
from support.wire import lines, note, send

Query = list[tuple[str, Any]]
Sample = tuple[list[str], int, dict[str, str]]
Stack = tuple[str, ...]

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
FIRST = (START // DAY - 4) * DAY
END = FIRST + 3 * DAY
# Here two processes have more stacks than the rollup of a minute keeps.
CROWDED_MINUTES = [FIRST + 7 * HOUR + 9 * MINUTE, FIRST + 2 * DAY + 59 * MINUTE]
# No record is within an hour of this, though its slot of six hours has some on either side.
GAP = FIRST + DAY + 15 * HOUR
TASKS = 600
NAMES = [NASTY, *(f"f{i}" for i in range(60))]
TRUNKS = [["main", "run"], ["main", "run", "f1", "f1"], ["pool"], []]
EXECUTOR = {"service": "etl", "role": "executor"}
PROCESSES: dict[str, Record] = {
    "e0": EXECUTOR | {"host": "a", "appId": "app-1", "executor": "0"},
    "e1": EXECUTOR | {"host": "b", "appId": "app-1", "executor": "1"},
    "e2": EXECUTOR | {"host": "a", "appId": "app-2", "executor": "0"},
    "d": {"service": "etl", "role": "driver", "host": "b", "appId": "app-1", "executor": "driver"},
    "w0": {"service": "web", "host": "a", "labels": {"team": "x"}},
    "w1": {"service": "web", "host": "c", "labels": {"team": NASTY}},
}
# What these processes say of themselves in their first windows.
PENDING: dict[str, Record] = {
    "e0": PROCESSES["e0"] | {"service": "spark"},
    "d": {"service": "job.Main", "role": "driver", "host": "b", "executor": "driver"},
}
PROCESS_FILTERS = [
    *(["service=etl"], ["service!=web"], ["appId=app-1"], ["appId="], ["host=a"], ["process=e0"]),
    *(["process!=e1", "service=etl"], ["process=w0", "process=e1"], ["role=executor"]),
    *([f"label.team={NASTY}"], ["service=etl", "service=web"], ["executor=0"]),
]
SAMPLE_FILTERS = ["thread=x", "thread!=x", "stage=1", "stage=", "task=7", "task!=7"]


def random_samples(rng: random.Random, count: int, is_crowded: bool) -> Iterator[Sample]:
    """A few stacks recur and weigh much. A crowded window is mostly twigs that occur once."""
    for _ in range(count):
        is_twig = is_crowded and rng.random() < 0.8
        tail = rng.choices(NAMES, k=9) if is_twig else rng.choices(NAMES[:4], k=rng.randrange(4))
        labels = {"thread": rng.choice("xy"), "state": rng.choice(["RUNNABLE", "WAITING"])}
        if rng.random() < 0.7:
            task = rng.randrange(TASKS) if rng.random() < 0.95 else 7
            labels |= {"stage": str(task % 3), "task": str(task)}
        yield rng.choice(TRUNKS) + tail, rng.randint(1, 20 if is_twig else 400), labels


def random_latency(rng: random.Random) -> Record:
    counts = [rng.randint(1, 9) for _ in range(rng.randint(1, 6))]
    offset = rng.randrange(120, 200)
    nanos = [round(2 ** ((offset + i + 0.5) / 8)) for i in range(len(counts))]
    return {
        "className": "shop.Dao",
        "methodName": rng.choice(["find", "save"]),
        "descriptor": rng.choice(["()V", "(J)V"]),
        "count": sum(counts),
        "thrown": rng.randrange(2),
        "sumNanos": sum(each * count for each, count in zip(nanos, counts, strict=True)),
        "minNanos": nanos[0],
        "maxNanos": nanos[-1],
        "histogram": {"scale": 3, "zeroCount": 0, "offset": offset, "bucketCounts": counts},
    }


def random_window(rng: random.Random, is_crowded: bool) -> Iterator[Record]:
    for kind in ("cpu", rng.choice(["wall", "live"])):
        count = 250 if is_crowded and kind != "wall" else 3
        stacks = encode_stacks(random_samples(rng, count, is_crowded))
        yield {"type": "Profile", "kind": kind, **stacks}
    yield {"type": "MethodLatency", **random_latency(rng)}
    usage = {"vmRSS": rng.randrange(1 << 40), "processCpuCores": rng.randrange(64) / 8}
    figures: Record = dict(rng.sample(list(usage.items()), rng.randint(1, 2)))
    if "vmRSS" in figures:
        figures["rssParts"] = {"heap": figures["vmRSS"] // 3}
        figures["children"] = {"rssBytes": figures["vmRSS"] // 5}
    yield {"type": "CpuAndMemory", **figures}


def many_tasks(rng: random.Random) -> Record:
    """Every task has the same few stacks: too many pairs for a rollup to keep the label."""
    samples = [
        (["main", "run", name], rng.randint(1, 9), {"state": "RUNNABLE", "task": str(task)})
        for task in range(TASKS)
        for name in NAMES[:25]
    ]
    return {"type": "Profile", "kind": "wall", **encode_stacks(samples)}


def random_fleet(seed: int) -> list[Record]:
    """In the order of their times, some of which are on the edges of slots and just before."""
    rng = random.Random(seed)
    moments = [rng.randrange(FIRST, END - MINUTE) for _ in range(40)]
    moments += [FIRST, GAP - 2 * HOUR, GAP + 2 * HOUR, FIRST + DAY - 1, FIRST + 6 * HOUR - 10_000]
    starts = {each + i * 10_000 for each in moments if abs(each - GAP) > HOUR for i in range(3)}
    crowded = {minute + i * 10_000 for minute in CROWDED_MINUTES for i in range(6)}
    seqs = {name: itertools.count() for name in PROCESSES}
    records = []
    for window, start in enumerate(sorted(starts | crowded)):
        for name, identity in PROCESSES.items():
            if name in PENDING and window < 3:
                identity = PENDING[name] | {"identityPending": True}
            common = {"schema": 1, "processUuid": name, **identity}
            common |= {"startMillis": start, "endMillis": start + 9000, "epochMillis": start + 9000}
            made = [*random_window(rng, start in crowded and name in ("e0", "e1"))]
            if (start, name) == (CROWDED_MINUTES[0], "e2"):
                made.append(many_tasks(rng))
            records += [{**common, "seq": next(seqs[name]), **fields} for fields in made]
    return records


def random_time(rng: random.Random, start: int, end: int) -> int:
    if rng.random() < 0.2:
        inside = [minute for minute in CROWDED_MINUTES if start <= minute < end]
        return rng.choice(inside) + rng.randrange(MINUTE)
    unit = rng.choice([1, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY])
    return rng.randrange(start, end) // unit * unit


def random_selection(rng: random.Random, of_samples: bool, prefix: str = "") -> Query:
    query: Query = []
    if rng.random() < 0.6:
        query += [("from", random_time(rng, FIRST, FIRST + DAY))]
    if rng.random() < 0.6:
        query += [("to", random_time(rng, END - DAY, END))]
    if rng.random() < 0.6:
        query += [("where", test) for test in rng.choice(PROCESS_FILTERS)]
    if of_samples and rng.random() < 0.4:
        query += [("where", rng.choice(SAMPLE_FILTERS))]
    return [(prefix + key, value) for key, value in query]


def random_measure(rng: random.Random) -> Query:
    kind = rng.choice(["cpu", "cpu", "cpu", "wall", "live"])
    extras = [("value", "samples"), *([("state", "on_cpu")] if kind == "wall" else [])]
    return [("kind", kind), *(extra for extra in extras if rng.random() < 0.25)]


def random_shape(rng: random.Random) -> Query:
    by = rng.choice(["thread", "stage", "task", "service", "process", "appId", "host"])
    focus = [("focus", name) for name in rng.choice(TRUNKS[:3])]
    shapes: list[Query] = [[], [], [("by", by)], [("by", by)], focus, [("reverse", "true")]]
    return rng.choice(shapes) + ([("search", rng.choice(["f2", "f33"]))] * (rng.random() < 0.3))


def value_of(record: Record, labels: dict[str, str], key: str) -> str:
    identity = PROCESSES[record["processUuid"]]
    known = {**identity, **labels, "process": record["processUuid"]}
    return str((known | {"label.team": identity.get("labels", {}).get("team", "")}).get(key, ""))


def is_selected(record: Record, labels: dict[str, str], query: Query) -> bool:
    """A model of --from, --to and --where, which knows from the start who each process is."""
    wanted: dict[str, bool] = {}
    for test in (value for key, value in query if key == "where"):
        key, sign, value = re.split("(!?=)", test, maxsplit=1)
        is_equal = value_of(record, labels, key) == value
        if sign == "=":
            wanted[key] = wanted.get(key, False) or is_equal
        elif is_equal:
            return False
    flags = dict(query)
    is_in_range = flags.get("from", 0) <= record["startMillis"] < flags.get("to", START)
    return is_in_range and all(wanted.values())


def total_of(records: list[Record], query: Query) -> int:
    """A model of the total of a profile."""
    flags = dict(query)
    query = query + [("where", "state=RUNNABLE")] * ("state" in flags)
    profiles = [each for each in records if each.get("kind") == flags["kind"]]
    if flags["kind"] == "live":
        span = [(key, value) for key, value in query if key in ("from", "to")]
        profiles = [*{e["processUuid"]: e for e in profiles if is_selected(e, {}, span)}.values()]
    total = 0
    for each in profiles:
        numbers = [*map(int, each["samples"].split())]
        chosen = [is_selected(each, labels, query) for labels in each["labelSets"]]
        for label_set, weight in zip(numbers[1::4], numbers[2::4], strict=True):
            if chosen[label_set]:
                total += 1 if "value" in flags else weight
    return total


def backlog(collector: Collector) -> int:
    found = re.search(r"^jvmpulse_rollup_backlog_slots (\d+)$", collector.get("/metrics"), re.M)
    assert found
    return int(found[1])


def settle(collector: Collector) -> None:
    wait_until(lambda: backlog(collector) == 0, "the rollups to be built", 120)


def reach(collector: Collector) -> dict[str, int | None]:
    """How far back each resolution goes."""
    return {
        each["name"]: each["fromMillis"] for each in json.loads(collector.get("/v1/resolutions"))
    }


def remove_raw_records(collector: Collector, until: int) -> None:
    """Fills a store of limited size with newer records that no rollup holds."""
    noise = random.Random(1)
    seqs = itertools.count()

    def is_done() -> bool:
        padding = noise.randbytes(200_000).hex()
        collector.post([note(next(seqs), "filler", padding=padding)])
        return (reach(collector)["raw"] or 0) > until

    settle(collector)
    wait_until(is_done, "the raw records to go", 120)


def ask(collector: Collector, command: str, query: Query, resolution: str | None = "auto") -> str:
    query = query + [("resolution", resolution)] * bool(resolution)
    reply = send(collector, "GET", f"/v1/{command}?{urlencode(query)}")
    assert reply.status == 200, (query, reply.body)
    return reply.body.decode()


def figures(answer: Record, field: str) -> Counter[Stack]:
    """The value or the base of each node of a tree, or the self and total of each frame."""
    found: Counter[Stack] = Counter()
    for frame in answer.get("frames", []):
        for part in ("self", "total"):
            found[frame["name"], part] += frame[part if field == "value" else f"base{part.title()}"]
    left: list[tuple[Stack, Record]] = [((), answer["data"])] if "data" in answer else []
    while left:
        path, node = left.pop()
        found[path] = node[field]
        left += [((*path, child["name"]), child) for child in node["children"]]
    return found


def assert_within(rough: Counter[Stack], exact: Counter[Stack], bound: float, query: Query) -> None:
    """What an answer lacks counts as 0."""
    for key in rough.keys() | exact.keys():
        assert 0 <= exact[key] - rough[key] <= bound, (query, key, rough[key], exact[key], bound)


@dataclass
class Recording:
    """Records, and the answers that the command gives for a file of them."""

    records: list[Record]
    file: Path

    def __post_init__(self) -> None:
        self.file.write_bytes(lines(self.records))

    def answer(self, command: str, query: Query) -> str:
        return jvmpulse(command, self.file, *(f"--{key}={value}" for key, value in query)).stdout

    def check_graph(self, collector: Collector, command: str, query: Query) -> int:
        """Returns the bound that the collector stated."""
        rough = json.loads(ask(collector, command, query))
        exact = json.loads(self.answer(command, query))
        bound = int(rough.get("bound", 0))
        assert (rough["total"], rough.get("baseTotal")) == (exact["total"], exact.get("baseTotal"))
        assert_within(figures(rough, "value"), figures(exact, "value"), bound, query)
        assert 0 <= exact.get("matched", 0) - rough.get("matched", 0) <= rough.get("pruned", 0)
        if exact.get("baseTotal"):
            # The baseline is scaled and rounded down.
            scaled = rough.get("baseBound", 0) * exact["total"] / exact["baseTotal"]
            assert_within(figures(rough, "base"), figures(exact, "base"), -(-scaled // 1), query)
        return bound

    def check_totals(self, collector: Collector, span: Query, resolution: str | None) -> None:
        """Of each scope of rollups, and of a level, against the model."""
        selections = [("cpu", test) for test in ("stage!=1", "service=etl", "appId=app-1")]
        for kind, test in [*selections, ("cpu", "process=e0"), ("live", "host!=c")]:
            query = [("kind", kind), ("where", test), *span]
            shape: Query = [("format", "tree"), ("min-width", 20)]
            total = json.loads(ask(collector, "profile", query + shape, resolution))["total"]
            assert total == total_of(self.records, query), (query, total)
        query = [("per", "total"), ("by", "service"), ("format", "json"), *span]
        rows = json.loads(ask(collector, "methods", query, resolution))
        assert rows == json.loads(self.answer("methods", query))

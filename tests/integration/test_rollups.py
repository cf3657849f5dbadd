"""Random queries on a store with rollups, against the answers for a file of the same records."""

import json
import random
from collections import defaultdict

import pytest

from support import rollups
from support.collector import Collector
from support.rollups import (
    CROWDED_MINUTES,
    END,
    FIRST,
    MINUTE,
    Recording,
    ask,
    figures,
    is_selected,
    random_measure,
    random_selection,
    random_shape,
    total_of,
)

pytestmark = pytest.mark.all_only

WHOLE = [("from", FIRST), ("to", END)]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return Recording(rollups.random_fleet(1), tmp_path_factory.mktemp("file") / "fleet.jsonl")


@pytest.fixture(scope="module", params=["sqlite", "clickhouse"])
def store(request, recording, tmp_path_factory):
    is_sqlite = request.param == "sqlite"
    flags = [] if is_sqlite else ["--store", request.getfixturevalue("clickhouse").store()]
    with Collector(tmp_path_factory.mktemp("collector"), *flags) as collector:
        collector.post(recording.records)
        rollups.settle(collector)
        yield collector


@pytest.fixture
def rngs(request):
    """A seeded generator for each of a test's rounds."""
    name = request.node.originalname
    return lambda rounds: [random.Random(f"{name} {i}") for i in range(rounds)]


def random_graph(rng):
    """The total of a table with a focus is that of a node, so only a tree's is exact."""
    shape = random_shape(rng)
    form = "tree" if "focus" in dict(shape) else rng.choice(["tree", "frames"])
    return [("format", form), *random_measure(rng), *random_selection(rng, True), *shape]


def steps_of(query, start, step):
    """The query, narrowed to one step."""
    flags = dict(query)
    rest = [(key, value) for key, value in query if key not in ("from", "to")]
    end = min(start + step, flags.get("to", END))
    return [*rest, ("from", max(start, flags.get("from", 0))), ("to", end)]


def test_every_resolution_reaches_back_to_the_first_record(store):
    assert rollups.reach(store) == dict.fromkeys(["raw", "1m", "10m", "1h", "6h", "1d"], FIRST)


def test_an_exact_query_equals_the_files_answer(store, recording, rngs):
    for rng in rngs(2):
        trimmed = [*random_graph(rng), ("min-width", "0.01")]
        for command, query in [
            ("profile", trimmed),
            ("diff", [*trimmed, *random_selection(rng, True, "base-"), ("base-where", "host!=c")]),
            ("timeline", [("format", "json"), *random_measure(rng), *random_selection(rng, True)]),
            ("methods", [("format", "json"), *random_selection(rng, False)]),
        ]:
            resolution = rng.choice([None, "exact"])
            is_equal = ask(store, command, query, resolution) == recording.answer(command, query)
            assert is_equal, (command, query)


def test_an_exact_graph_that_rollups_guide_equals_the_files(store, recording, rngs):
    """Without the wide nodes that rollups name, it would have to keep every node while it sums."""
    for rng in rngs(8):
        path = [*rng.choice(rollups.TRUNKS), *rng.choices(rollups.NAMES[:9], k=rng.randrange(2))]
        query = [("format", "tree"), ("min-width", rng.choice([0.005, 0.03, 0.2, 1, 10]))]
        query += [*random_selection(rng, True), *(("focus", name) for name in path)]
        is_equal = ask(store, "profile", query, None) == recording.answer("profile", query)
        assert is_equal, query


def test_a_graph_is_never_high_and_low_by_at_most_its_bound(store, recording, rngs):
    bounds = [recording.check_graph(store, "profile", random_graph(rng)) for rng in rngs(12)]
    assert sum(bound > 0 for bound in bounds) >= 3


def test_both_sides_of_a_diff_are_within_their_bounds(store, recording, rngs):
    bounds = []
    for rng in rngs(4):
        baseline = [*random_selection(rng, True, "base-"), ("base-where", "host!=c")]
        bounds.append(recording.check_graph(store, "diff", random_graph(rng) + baseline))
    assert any(bounds)


def test_the_bound_of_the_whole_is_small(store, recording):
    bound = recording.check_graph(store, "profile", [("format", "tree"), *WHOLE])
    assert 0 < bound < total_of(recording.records, [("kind", "cpu")]) / 100


def test_a_zoom_to_a_pruned_node_is_exact(store, recording):
    crowded = [
        ("format", "tree"),
        ("from", CROWDED_MINUTES[0]),
        ("to", CROWDED_MINUTES[0] + MINUTE),
    ]
    nodes = figures(json.loads(recording.answer("profile", crowded)), "value")
    kept = figures(json.loads(ask(store, "profile", [("format", "tree"), *WHOLE])), "value")
    twig = max((path for path in nodes if path[:-2] not in kept), key=len)
    query = [("format", "tree"), *WHOLE, *(("focus", name) for name in twig[:-2])]
    assert recording.check_graph(store, "profile", query) == 0
    assert twig in figures(json.loads(ask(store, "profile", query)), "value")


@pytest.mark.parametrize("reading", [("where", "task=311"), ("by", "task")], ids=str)
def test_a_label_that_rollups_dropped_comes_from_finer_data(store, recording, reading):
    query = [("format", "frames"), ("kind", "wall"), *WHOLE, reading]
    assert recording.check_graph(store, "profile", query) == 0


def test_the_bound_under_a_narrow_filter_is_small_against_what_it_leaves(store, recording):
    for task in (7, 311, 599):
        query = [("kind", "cpu"), ("where", f"task={task}"), *WHOLE]
        bound = recording.check_graph(store, "profile", [("format", "tree"), *query])
        assert bound <= total_of(recording.records, query) / 20


def test_each_point_of_a_timeline_is_exact(store, recording, rngs):
    for rng in rngs(8):
        query = [*random_measure(rng), *random_selection(rng, True)]
        timeline = json.loads(ask(store, "timeline", query))
        step, points = timeline["stepMillis"], dict(timeline["points"])
        origin = min(points, default=0)
        by_step = defaultdict(list)
        for each in recording.records:
            by_step[origin + (each["startMillis"] - origin) // step * step].append(each)
        for start in by_step.keys() | points.keys():
            assert points.get(start, 0) == total_of(by_step[start], query), (query, start)


def test_the_figures_of_methods_are_exact(store, recording, rngs):
    for rng in rngs(4):
        by = rng.choice([[], [("by", "process")], [("by", "service")], [("by", "overload")]])
        query = [("format", "json"), *by, *random_selection(rng, False)]
        totals = [*query, ("per", "total")]
        whole = json.loads(recording.answer("methods", totals))
        assert json.loads(ask(store, "methods", totals)) == whole, query

        rows = json.loads(ask(store, "methods", query))
        assert sum(row["count"] for row in rows) == sum(row["count"] for row in whole) > 0
        row = rng.choice(rows)
        step = steps_of(totals, row.pop("startMillis"), row.pop("stepMillis", MINUTE))
        exact = json.loads(recording.answer("methods", step))
        assert row in [{key: each[key] for key in row} for each in exact], step


def test_the_sums_of_an_application_are_exact(store, recording, rngs):
    for rng in rngs(3):
        span = [each for each in random_selection(rng, False) if each[0] != "where"]
        query = [("format", "json"), ("where", f"appId=app-{rng.randint(1, 2)}"), *span]
        rows = json.loads(ask(store, "application", query))["rows"]
        assert rows == json.loads(recording.answer("application", query))["rows"] != [], query


def test_the_minima_maxima_and_sums_of_metrics_are_exact(store, recording, rngs):
    merged = 0
    for rng in rngs(4):
        query = [("type", "CpuAndMemory"), *random_selection(rng, False)]
        steps = [json.loads(line) for line in ask(store, "records", query).split("\n") if line]
        raw = [e for e in recording.records if e["type"] == "CpuAndMemory"]
        raw = [each for each in raw if is_selected(each, {}, query)]
        assert sum(step.get("rollup", {}).get("records", 1) for step in steps) == len(raw)
        for step in (step for step in steps if "rollup" in step):
            own = [each for each in raw if each["processUuid"] == step["processUuid"]]
            own = [
                e
                for e in own
                if step["startMillis"] <= e["startMillis"] and e["seq"] <= step["seq"]
            ]
            merged += len(own) > 1
            assert step["rollup"]["records"] == len(own)
            for field in ("vmRSS", "processCpuCores", "rssParts.heap", "children.rssBytes"):
                outer, _, inner = field.partition(".")
                values = [e[outer][inner] if inner else e[outer] for e in own if outer in e]
                stated = [
                    step["rollup"][name].get(field) for name in ("min", "max", "sum", "count")
                ]
                exact = (
                    [min(values), max(values), sum(values), len(values)] if values else [None] * 4
                )
                assert stated == exact, (query, step)
    assert merged > 0

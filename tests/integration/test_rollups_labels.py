"""Spark makes a label set for each task, and far more of them than a rollup keeps."""

import json
from urllib.parse import urlencode

import pytest

from support.collector import Collector
from support.records import START, encode_stacks, record
from support.rollups import DAY, MINUTE, settle
from support.wire import send

PAST = -(START % DAY) - 2 * DAY
WINDOWS = 240
TASKS_IN_WINDOW = 40


def window(number):
    """Each window has its own tasks. A task weighs its stage's number + 1."""
    stage = number % 3
    tasks = range(number * TASKS_IN_WINDOW, (number + 1) * TASKS_IN_WINDOW)
    samples = [(["run"], stage + 1, {"stage": str(stage), "task": str(task)}) for task in tasks]
    fields = {"kind": "cpu", "appId": "app", "executor": "1", **encode_stacks(samples)}
    return record("executor", number, "Profile", PAST + number * MINUTE // 6, **fields)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector")) as collector:
        collector.post([window(number) for number in range(WINDOWS)])
        settle(collector)
        yield collector


def ask(store, command, **query):
    reply = send(store, "GET", f"/v1/{command}?{urlencode(query | {'resolution': 'auto'})}")
    assert reply.status == 200, reply.body
    return json.loads(reply.body), reply.headers.get("Jvmpulse-Notice")


def test_a_long_rollup_loses_the_task_and_says_so(store):
    labels, notice = ask(store, "labels", kind="cpu")
    assert labels["stage"] == ["0", "1", "2"]
    assert "task" not in labels
    assert "the label task has too many values" in notice
    assert ask(store, "labels", kind="cpu", key="task", search="9599") == ({"task": ["9599"]}, None)


def test_the_stages_keep_their_totals(store):
    answer, notice = ask(store, "application")
    tasks = WINDOWS * TASKS_IN_WINDOW // 3
    totals = {row["name"]: row["cpu"] for row in answer["rows"]}
    assert (totals, notice) == ({"0": tasks, "1": 2 * tasks, "2": 3 * tasks}, None)


@pytest.mark.parametrize(("where", "total"), [("task=9599", 3), ("task!=9599", 19_197)])
def test_a_filter_on_the_task_is_answered_from_finer_data(store, where, total):
    tree, notice = ask(store, "profile", format="tree", where=where)
    assert (tree["total"], notice) == (total, None)
    answer, _ = ask(store, "application", where=where)
    assert sum(row["cpu"] for row in answer["rows"]) == total

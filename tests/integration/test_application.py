"""The application command and route, on recordings whose sums are known."""

import json
import re

import pytest

from support.applications import MIB, MILLI, ODD_OPERATOR, SECOND, flink, spark
from support.collector import jvmpulse
from support.wire import lines, send


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("application") / "all.jsonl"
    path.write_bytes(lines(spark() + flink()))
    return path


@pytest.fixture(scope="module")
def ask(collector, recording):
    """Runs the command on the file and on the collector, which must agree."""
    jvmpulse("import", recording, "--to", collector.url)

    def run(*flags):
        local, remote = (jvmpulse("application", at, *flags) for at in (recording, collector.url))
        assert (local.stdout, local.stderr) == (remote.stdout, remote.stderr)
        return local

    return run


def answer(ask, *flags):
    return json.loads(ask("--format", "json", *flags).stdout)


def test_stages_are_ranked_and_summed_by_executor(ask, collector):
    reply = answer(ask)
    assert reply == json.loads(collector.get("/v1/application"))
    assert (reply["by"], reply["across"], reply["kind"]) == ("stage", "executor", "cpu")
    assert [row["name"] for row in reply["rows"]] == ["3", "4", "10", "5"]
    first = reply["rows"][0]
    sums = [first[kind] for kind in ("cpu", "wall", "lock", "alloc")]
    assert sums == [12 * SECOND, 11 * SECOND, 7 * MILLI, 0]
    cells = [(cell["name"], cell["cpu"] / SECOND) for cell in first["cells"]]
    assert cells == [("1", 1), ("2", 9), ("10", 2)]


def test_skew_ignores_tiny_stages_and_absent_executors(ask):
    rows = answer(ask)["rows"]
    assert {row["name"]: row["skew"] for row in rows} == {"3": 6, "4": 1, "5": 9, "10": None}
    marked = [(row["name"], c["name"]) for row in rows for c in row["cells"] if c["skewed"]]
    assert marked == [("3", "2")]


def test_the_kind_ranks_and_decides_the_skew(ask):
    reply = answer(ask, "--kind", "alloc", "--limit", "1")
    (row,) = reply["rows"]
    assert (reply["count"], row["name"], row["alloc"]) == (4, "4", 900 * MIB)
    assert [cell["skewed"] for cell in row["cells"]] == [True, False]


def test_applications_are_never_mixed(ask):
    listed = [(each["appId"], each["service"]) for each in answer(ask)["applications"]]
    assert listed == [("app-2", "etl"), ("app-1", "etl"), ("", "clicks")]
    assert re.match(
        r"appId=app-2, the latest of 3 .*\n  appId=app-1\n  service=clicks", ask().stdout
    )
    (row,) = answer(ask, "--where", "appId=app-1")["rows"]
    assert (row["name"], row["cpu"]) == ("3", 50 * SECOND)


def test_operators_have_shares_that_leave_out_fetcher_threads(ask):
    reply = answer(ask, "--where", "service=clicks")
    assert reply == answer(ask, "--by", "operator")
    assert (reply["by"], reply["across"]) == ("operator", "subtask")
    busy, source = reply["rows"]
    assert busy["name"] == ODD_OPERATOR
    assert busy["shares"] == {"onCpu": 0.5, "backPressured": 0, "idle": 0.5, "other": 0}
    assert [(cell["shares"]["idle"], cell["skewed"]) for cell in busy["cells"]] == [
        (0, True),
        (1, False),
    ]
    assert source["shares"] == {"onCpu": 0.1, "backPressured": 0.7, "idle": 0, "other": 0.2}


def test_tables(ask):
    stages = ask("--where", "appId=app-2").stdout
    assert re.search(r"^3 +12.00 s +11.00 s +7.00 ms +0 B +6.0x \* executor 2$", stages, re.M)
    assert re.search(r"^STAGE +1 +2 +10\n3 +1.00 s +\* 9.00 s +2.00 s\n4 .* -$", stages, re.M)
    assert re.search(r"^Source .* 10.0% +70.0% +0.0% +20.0% +-$", ask("--by=operator").stdout, re.M)


def test_a_pipe_is_read_once(ask, recording):
    assert jvmpulse("application", "-", input=recording.read_text()).stdout == ask().stdout


def test_an_empty_result_says_why(ask):
    done = ask("--where", "service=etl", "--by", "operator", "--format", "json")
    assert json.loads(done.stdout)["rows"] == []
    assert "has the label operator" in done.stderr
    assert "no process has appId=app-9" in ask("--where", "appId=app-9").stderr


@pytest.mark.parametrize(("flag", "value"), [("by", "thread"), ("kind", "live")])
def test_wrong_calls_name_the_choices(collector, recording, flag, value):
    done = jvmpulse("application", recording, f"--{flag}", value, check=False)
    assert (done.returncode, "use one of" in done.stderr) == (2, True)
    assert send(collector, "GET", f"/v1/application?{flag}={value}").status == 400


@pytest.mark.parametrize("services", [("etl", "renamed"), ("renamed", "etl")])
def test_the_service_of_an_application_does_not_depend_on_the_order_of_records(services):
    records = [each | {"service": name} for each, name in zip(spark()[1:3], services, strict=True)]
    done = jvmpulse("application", "-", "--format=json", input=lines(records).decode())
    assert [each["service"] for each in json.loads(done.stdout)["applications"]] == ["etl"]

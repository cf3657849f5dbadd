"""SparkStage records and generated frames from a real Spark, against its REST API and its plans.

JP_SPARK_HOME chooses another Spark.
"""

import json
import os
import re
import sys
from datetime import datetime
from pathlib import Path

import pytest

from support import harness
from support.collector import recorded_profile
from support.jvm import Jvm, agent_flag, read_records
from support.paths import CACHE

pytestmark = [pytest.mark.all_only, pytest.mark.one_jdk]

SPARK = Path(os.environ.get("JP_SPARK_HOME", CACHE / "spark"))
GENERATED = re.compile(r".*\$GeneratedIteratorForCodegenStage(\d+)\.\S+(?: \[(.*)\])?")
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.port": "0",
    "spark.ui.liveUpdate.period": "0",
    "spark.local.dir": "local",
    "spark.sql.shuffle.partitions": "2",
}


def run_spark(jdk, folder, command, *arguments):
    agent = agent_flag("file=out.jsonl,interval=1s,cpu=2ms,budget=off")
    flags = [word for name, value in SETTINGS.items() for word in ("--conf", f"{name}={value}")]
    flags += ["--master", "local[2]", "--driver-java-options", f"-XX:TieredStopAtLevel=1 {agent}"]
    environment = {
        "JAVA_HOME": str(jdk.home),
        "SPARK_HOME": str(SPARK),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    with Jvm([SPARK / "bin" / command, *flags, *arguments], folder, environment) as jvm:
        return jvm.wait(timeout=900)


def latest_stages(folder):
    records = read_records(folder / "out.jsonl", "SparkStage")
    return {(record["stage"], record["attempt"]): record for record in records}


def millis(text):
    return round(datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z").timestamp() * 1000)


@pytest.fixture(scope="module")
def folder(jdk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stages")
    run_spark(jdk, folder, "spark-submit", harness.SOURCES / "pyspark/stages.py")
    return folder


@pytest.fixture(scope="module")
def account(folder):
    return json.loads((folder / "account.json").read_text())


@pytest.fixture(scope="module")
def stages(folder):
    return latest_stages(folder)


def test_each_attempt_is_as_the_rest_api_has_it(stages, account):
    assert {stage["status"] for stage in account["stages"]} == {"COMPLETE", "FAILED", "SKIPPED"}
    expected = {
        (stage["stageId"], stage["attemptId"]): {
            "description": stage.get("description"),
            "callSite": stage["name"],
            "taskCount": stage["numTasks"],
            "status": {"COMPLETE": "succeeded", "FAILED": "failed"}[stage["status"]],
            "submittedMillis": millis(stage["submissionTime"].replace("GMT", "Z")),
            "completedMillis": millis(stage["completionTime"].replace("GMT", "Z")),
            "lostTasks": 0,
        }
        for stage in account["stages"]
        if stage["status"] != "SKIPPED"
    }
    assert any(attempt > 0 for _, attempt in expected)
    assert stages.keys() - {max(stages)} == expected.keys()
    for key, fields in expected.items():
        assert {name: stages[key].get(name) for name in fields} == fields
    assert re.fullmatch(r"count at .*stages\.py:\d+", stages[1, 0]["callSite"])


def test_a_stage_names_its_job_and_query(stages, account):
    jobs = {job["jobId"]: job["stageIds"] for job in account["jobs"]}
    queries = {job: query["id"] for query in account["sql"] for job in query["successJobIds"]}
    assert queries and jobs.keys() - queries.keys()
    for key in stages.keys() - {max(stages)}:
        assert key[0] in jobs[stages[key]["job"]]
        assert stages[key].get("query") == queries.get(stages[key]["job"])


def test_a_stage_that_ends_just_before_the_exit_is_sent(stages):
    last = stages[max(stages)]
    assert (last["description"], last["status"]) == ("the last before the exit", "succeeded")


@pytest.mark.parametrize("adaptive", ["true", "false"])
def test_a_stage_has_its_own_operators(stages, adaptive):
    def operators(query):
        described = f"{query} adaptive={adaptive}"
        return [
            " > ".join(s["operators"]) for s in stages.values() if s.get("description") == described
        ]

    read = "AQEShuffleRead" if adaptive == "true" else "Exchange"
    assert sorted(operators("join")) == sorted(
        [
            *["Scan parquet > ColumnarToRow > Filter > Exchange"] * 2,
            f"{read} > Sort > {read} > Sort > SortMergeJoin > Project > HashAggregate > Exchange",
            "Exchange > HashAggregate",
        ]
    )
    assert sorted(operators("broadcast")) == [
        "Range > BroadcastHashJoin > HashAggregate > HashAggregate",
        "Scan parquet > ColumnarToRow > Filter > Project",
    ]
    assert sorted(operators("subquery")) == [
        *["Exchange > HashAggregate"] * 2,
        "Range > HashAggregate > Exchange",
        "Scan parquet > ColumnarToRow > Filter > Project > Generate > Filter > Project"
        " > HashAggregate > Exchange",
    ]


def generated_stages(plan):
    """Each codegen stage of the query and its subqueries: its number, and its operators."""
    found, open_stages = [], {}
    for line in plan.partition("\n+- == Initial Plan ==")[0].splitlines():
        match = re.search(r"\*\((\d+)\) (\w+)", line)
        if not match:
            continue
        # A subquery comes between an operator and its child, further to the right.
        number, column = match[1], match.start()
        key = (number, column - 3)
        operators = open_stages.pop(key, None)
        if operators is None:
            operators = []
            found.append((number, operators))
        operators.insert(0, match[2])
        open_stages[number, column] = operators
    return found


def test_generated_frames_name_the_operators_that_explain_shows(folder, stages, account):
    described = {str(key[0]): stage.get("description") for key, stage in stages.items()}
    profile = recorded_profile(folder / "out.jsonl", "--kind", "cpu", "--by", "stage")
    seen = set()
    for stack in profile.stacks:
        plan = account["plans"].get(described.get(re.sub(r"\D", "", stack[0])))
        for match in filter(None, map(GENERATED.fullmatch, stack if plan else ())):
            seen.add((plan, match[1], match[2]))
    for plan, number, suffix in seen:
        # A Project that only picks columns generates no code.
        named = [name for name in suffix.split(", ") if name != "Project"]
        assert named in [
            [name for name in dict.fromkeys(operators) if name != "Project"]
            for other, operators in generated_stages(plan)
            if other == number
        ], plan
    assert {suffix for _, _, suffix in seen} >= {
        "SortMergeJoin, HashAggregate",
        "Range, BroadcastHashJoin, HashAggregate",
        "Range, HashAggregate",
    }


def test_no_table_or_literal_is_sent_and_nothing_is_lost(folder):
    assert not re.search("hush|4111111111111111", (folder / "out.jsonl").read_text())
    status = read_records(folder / "out.jsonl", "AgentStatus")[-1]
    assert {"spark_driver", "spark_codegen"} <= set(status["integrations"])
    assert not {"adviceErrors", "sparkStages", "sparkOperators"} & status["dropped"].keys()


STATEMENTS = """
create table hush_t using parquet partitioned by (p)
  as select id, concat('hush', id) p from range(3);
select count(*) from hush_t where p != 'hush-where';
SELECT 4111111111111111 + rand() hush_alias;
-- hush in a comment
select max(id) from hush_t;
/* hush */ (select min(id) from hush_t);
with hush_w as (select id from hush_t) select sum(id) from hush_w;
from hush_t select count(distinct p);
insert into hush_t values (7, 'hush-value');
cache table hush_t;
table hush_t;
select count(*) from parquet.`spark-warehouse/hush_t`;
"""


def test_the_sql_shell_gives_away_no_statement_or_path(jdk, tmp_path):
    folder = tmp_path / "shell"
    folder.mkdir()
    (folder / "statements.sql").write_text(STATEMENTS)
    settings = [
        "spark.ui.enabled=false",
        "spark.sql.catalogImplementation=in-memory",
        "spark.sql.sources.parallelPartitionDiscovery.threshold=1",
    ]
    flags = [word for setting in settings for word in ("--conf", setting)]
    result = run_spark(jdk, folder, "spark-sql", *flags, "-f", "statements.sql")
    assert "hush-value" in result.stdout
    assert not re.findall(".{40}(?:hush|4111111111111111)", (folder / "out.jsonl").read_text())
    stages = latest_stages(folder).values()
    assert len({stage.get("query") for stage in stages}) >= STATEMENTS.count(";")
    assert {stage.get("description") for stage in stages} == {
        None,
        "Listing leaf files and directories",
    }
    assert any("Scan parquet" in stage["operators"] for stage in stages)

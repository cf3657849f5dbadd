"""examples/spark, run as written, against Spark's own account of the job."""

import json
import os
import signal
import subprocess
from collections import Counter
from dataclasses import dataclass

import pytest

from support import rss
from support.collector import jvmpulse
from support.paths import BUILD, ROOT

pytestmark = [pytest.mark.all_only, pytest.mark.one_jdk]

ROWS = 1_500_000
UDF = "job.Scramble.call"


@dataclass
class Job:
    app_id: str
    calls: int
    tasks: list[dict[str, str]]

    @property
    def heaviest(self):
        return max(self.tasks, key=lambda task: int(task["cpuNanos"]))


def printed(output, kind):
    lines = [line.split() for line in output.splitlines() if line.startswith(f"{kind} ")]
    return [dict(word.split("=") for word in line[1:]) for line in lines]


def run_example(jdk, *arguments):
    environment = {**os.environ, "JAVA_HOME": str(jdk.home), "JP_BUILD": str(BUILD)}
    environment.pop("SPARK_HOME", None)
    with subprocess.Popen(
        [ROOT / "examples/spark/run", *arguments],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as example:
        try:
            output, _ = example.communicate(timeout=900)
        except BaseException:
            os.killpg(example.pid, signal.SIGKILL)
            raise
    assert example.returncode == 0, output
    return output


@pytest.fixture(scope="module")
def job(jdk, collector):
    output = run_example(jdk, f"collector={collector.url},flush_timeout=8s")
    (totals,) = printed(output, "job")
    return Job(totals["appId"], int(totals["calls"]), printed(output, "task"))


def test_the_udf_is_counted_as_the_accumulator_counts_it(job, collector):
    rows = collector.methods(appId=job.app_id)
    assert {f"{row['className']}.{row['methodName']}" for row in rows} == {UDF}
    assert sum(row["count"] for row in rows) == job.calls == ROWS


def test_the_skewed_stage_ranks_first_on_the_right_executor(job, collector):
    answer = jvmpulse(
        "application", collector.url, "--where", f"appId={job.app_id}", "--format", "json"
    )
    first = json.loads(answer.stdout)["rows"][0]
    assert first["name"] == job.heaviest["stage"]
    assert [cell["name"] for cell in first["cells"] if cell["skewed"]] == [job.heaviest["executor"]]


def test_the_skewed_stage_spends_its_cpu_in_the_udf(job, collector):
    stage = collector.profile("cpu", appId=job.app_id, stage=job.heaviest["stage"])
    assert stage.under(UDF) >= 0.7 * stage.total > 0, stage.leaves().most_common(5)


def test_the_heavy_task_has_the_cpu_time_that_spark_measured(job, collector):
    where = {key: job.heaviest[key] for key in ("stage", "task", "executor")}
    task = collector.profile("cpu", appId=job.app_id, **where)
    assert task.total == pytest.approx(int(job.heaviest["cpuNanos"]), rel=0.1)


def test_each_executor_sends_its_last_window(job, collector):
    statuses = collector.records("AgentStatus", appId=job.app_id, role="executor")
    last = {status["executor"]: status for status in statuses if status.get("final")}
    assert last.keys() == {"0", "1"} == {task["executor"] for task in job.tasks}
    for task in job.tasks:
        assert last[task["executor"]]["endMillis"] > int(task["endMillis"])
    assert not any(status["dropped"].get("records") for status in last.values())


def test_resident_memory_is_explained(job, collector):
    for process in collector.processes(appId=job.app_id):
        rss.check_explained(collector.records("CpuAndMemory", process=process["processUuid"]))


def test_the_driver_is_grouped_with_its_executors(job, collector):
    processes = collector.processes(appId=job.app_id)
    assert Counter(process["role"] for process in processes) == {"driver": 1, "executor": 2}
    assert len(collector.processes()) == 3

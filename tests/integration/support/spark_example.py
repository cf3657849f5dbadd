"""Runs examples/spark as it is written, and reads Spark's own account of the job."""

import json
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.jdks import Jdk
from support.paths import BUILD, ROOT

Json = dict[str, Any]


@dataclass
class Job:
    app_id: str
    printed: dict[str, str]
    stages: dict[int, Json]  # Those that ran, by number, as the REST API gives them.

    @property
    def slow_stage(self) -> Json:
        """The join, which alone spills. On a busy machine, the first stage can take as long."""
        (stage,) = (stage for stage in self.stages.values() if stage["diskBytesSpilled"])
        return stage

    @property
    def slow_task(self) -> Json:
        """The one that has the customer with nine orders in ten."""
        return max(succeeded(self.slow_stage), key=rows_read)


def succeeded(stage: Json) -> list[Json]:
    return [task for task in stage["tasks"].values() if task["status"] == "SUCCESS"]


def run_time(task: Json) -> int:
    return int(task["taskMetrics"]["executorRunTime"])


def rows_read(task: Json) -> int:
    return int(task["taskMetrics"]["shuffleReadMetrics"]["recordsRead"])


def run_times(stage: Json) -> list[int]:
    return [run_time(task) for task in succeeded(stage)]


def run_example(
    jdk: Jdk, folder: Path, name: str, rows: int, is_adaptive: bool, options: str
) -> Job:
    """JP_SPARK_HOME names another Spark than the one that tools/bootstrap installs."""
    environment = {**os.environ, "JAVA_HOME": str(jdk.home), "JP_BUILD": str(BUILD)}
    environment["SPARK_HOME"] = os.environ.get("JP_SPARK_HOME", "")
    account = folder / "stages.json"
    command = [str(ROOT / "examples/spark/run"), "--job", name, "--rows", str(rows), options]
    command += ["--conf", f"spark.sql.adaptive.enabled={str(is_adaptive).lower()}"]
    command += ["--conf", f"spark.orders.account={account}"]
    with subprocess.Popen(
        command,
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
    (line,) = [line for line in output.splitlines() if line.startswith("job ")]
    printed = dict(word.split("=") for word in line.split()[1:])
    ran = [stage for stage in json.loads(account.read_text()) if stage["status"] == "COMPLETE"]
    return Job(printed["appId"], printed, {stage["stageId"]: stage for stage in ran})

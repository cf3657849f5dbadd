"""Runs three Spark applications in local mode, one after the other in one JVM.

Writes to account.json what Spark's REST API says of each, and the CPU time that its Python workers
measured. Each job's description names its case.
"""

import json
import os
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pyspark import TaskContext
from pyspark.sql import SparkSession, functions

CLOCKS = Path("clocks").absolute()
SPINNING = Path("spinning").absolute()
CHILD = "import time\nwhile time.process_time() < 0.5: pass"


def burn(seconds: float) -> None:
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(1000))


def note_clock() -> None:
    task = TaskContext.get()
    times = os.times()
    cpu = time.process_time() + times.children_user + times.children_system
    with CLOCKS.open("a") as clocks:
        print(json.dumps([task.stageId(), task.partitionId(), os.getpid(), cpu]), file=clocks)


def spin(seconds: float) -> float:
    burn(seconds)
    note_clock()
    return seconds


def delegate(seconds: float) -> None:
    thread = threading.Thread(target=burn, args=[seconds])
    thread.start()
    thread.join()
    subprocess.run([sys.executable, "-c", CHILD], check=True)
    note_clock()


def doze(seconds: float) -> None:
    time.sleep(seconds)
    note_clock()


def fail_once(number: int) -> int:
    note_clock()
    if number == 1 and TaskContext.get().attemptNumber() == 0:
        raise ValueError("a private value")
    return number


def spin_until_killed(seconds: float) -> None:
    spin(seconds)
    SPINNING.touch()
    time.sleep(600)


def spill(spark: SparkSession) -> None:
    rows = spark.range(0, 60_000, 1, 3).selectExpr("id", "id % 7 * (id % 2) AS key")
    rows.repartition(3, "key").sortWithinPartitions("id").write.parquet("rows")
    spark.read.parquet("rows").groupBy("key").count().collect()


def below_udf(spark: SparkSession) -> None:
    """The filter is JVM work that Spark 3 does on the thread that feeds the worker."""
    rows = spark.range(0, 600_000, 1, 1).where("sha2(string(id), 512) LIKE '000%'")
    rows.select(functions.udf(lambda _: spin(0.002), "double")("id")).collect()


def chained(spark: SparkSession) -> None:
    rows = spark.sparkContext.parallelize([0.5], 1).map(lambda seconds: (spin(seconds),))
    spark.createDataFrame(rows, "s double").select(functions.udf(spin, "double")("s")).collect()


def lost_shuffle(spark: SparkSession) -> None:
    shuffled = spark.sparkContext._jsc.parallelize([1, 2, 3], 2).repartition(1)
    shuffled.count()
    for file in Path("local").rglob("shuffle_*.data"):
        file.unlink()
    shuffled.count()


def killed(spark: SparkSession) -> None:
    def cancel() -> None:
        while not SPINNING.exists():
            time.sleep(0.05)
        spark.sparkContext.cancelAllJobs()

    threading.Thread(target=cancel, daemon=True).start()
    try:
        spark.sparkContext.parallelize([0.5], 1).foreach(spin_until_killed)
    except Exception as error:
        if "cancel" not in str(error):
            raise


def each(function: Callable[[Any], object], *values: float) -> Callable[[SparkSession], None]:
    """A job with one task for each value."""
    return lambda spark: spark.sparkContext.parallelize(values, len(values)).foreach(function)


def account(spark: SparkSession) -> dict[str, Any]:
    context = spark.sparkContext
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(path: str) -> Any:
        context._jsc.sc().listenerBus().waitUntilEmpty()
        url = f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/{path}"
        with direct.open(url) as reply:
            return json.load(reply)

    while any(stage["numActiveTasks"] for stage in get("stages")):
        time.sleep(0.1)
    clocks = [json.loads(line) for line in CLOCKS.read_text().splitlines()]
    CLOCKS.unlink()
    return {
        "appId": context.applicationId,
        "stages": get("stages?details=true"),
        "jobs": get("jobs"),
        "sql": get("sql?details=false"),
        "clocks": clocks,
    }


def run(
    master: str, settings: dict[str, str], **cases: Callable[[SparkSession], None]
) -> dict[str, Any]:
    builder = SparkSession.builder.master(master)
    for key, value in settings.items():
        builder = builder.config(key, value)
    with builder.getOrCreate() as spark:
        for name, case in cases.items():
            spark.sparkContext.setJobDescription(name)
            case(spark)
        return account(spark)


applications = {
    "reused": run(
        "local[2,2]",
        {},
        skewed=each(spin, 0.5, 2.5, 0.5),
        asleep=each(doze, 1),
        delegated=each(delegate, 0.5),
        spill=spill,
        below_udf=below_udf,
        chained=chained,
        fails_once=each(fail_once, 0, 1),
        lost_shuffle=lost_shuffle,
        killed=killed,
    ),
    "forked": run("local[2]", {"spark.python.worker.reuse": "false"}, brief=each(spin, 0.3, 0.4)),
    # Such a worker spends some 50 ms on its exit, after it has last read its clock.
    "launched": run("local[1]", {"spark.python.use.daemon": "false"}, brief=each(spin, 1, 1.5)),
}
Path("account.json").write_text(json.dumps(applications))

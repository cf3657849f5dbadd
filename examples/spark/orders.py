"""A nightly PySpark job of three steps. It knows nothing of the profiler.

The second step is slow: it calls a Python UDF, and nine orders in ten are one customer's.
"""

import sys
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from pyspark import Accumulator, SparkContext, TaskContext
from pyspark.sql import SparkSession
from pyspark.sql.functions import expr

PARTITIONS = 4
CUSTOMERS = 50_000
STEPS = 40


def timed_scramble(cpu_nanos: Accumulator) -> Callable[[int], int]:
    """A costly UDF. It adds up its worker's CPU time, from a task's first call to its last."""
    earlier: list[int] = []

    def scramble(seed: int) -> int:
        for _ in range(STEPS):
            seed = (seed * 48271 + 1) % 2147483647
        now = time.process_time_ns()
        cpu_nanos.add(now - earlier.pop() if earlier else 0)
        earlier.append(now)
        return seed

    return scramble


def notify_region(region: str) -> None:
    if region == "south" and TaskContext.get().attemptNumber() == 0:
        raise ConnectionError("no answer for card-4111111111111111")


def save_account(context: SparkContext, file: Path) -> None:
    context._jsc.sc().listenerBus().waitUntilEmpty()
    stages = f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/stages?details=true"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(stages) as answer:
        file.write_bytes(answer.read())


def main() -> None:
    spark = SparkSession.builder.getOrCreate()
    context = spark.sparkContext
    cpu_nanos = context.accumulator(0)
    spark.udf.register("scramble", timed_scramble(cpu_nanos), "long")
    orders = spark.range(0, int(sys.argv[1]), 1, PARTITIONS).withColumn(
        "customer", expr(f"if(id % 10 = 0, id div 10 % {CUSTOMERS}, 0)")
    )
    customers = (
        spark.range(0, CUSTOMERS, 1, PARTITIONS)
        .selectExpr("id as customer", "concat('card-', id) as card")
        .where("card <> 'card-4111111111111111'")
    )

    context.setJobDescription("Checksum the orders")
    orders.agg(expr("max(sha2(string(id), 512))")).first()

    context.setJobDescription("Score each order")
    orders.join(customers, "customer").agg(expr("sum(scramble(id))")).first()

    context.setJobDescription(None)
    context.parallelize(["north", "east", "south", "west"], PARTITIONS).foreach(notify_region)

    print(f"job appId={context.applicationId} pythonCpuNanos={cpu_nanos.value}")
    if account := context.getConf().get("spark.orders.account"):
        save_account(context, Path(account))
    spark.stop()


if __name__ == "__main__":
    main()

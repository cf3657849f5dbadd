"""Runs each sort of stage, and saves Spark's own account of them in account.json."""

import json
import urllib.request
from contextlib import suppress
from pathlib import Path

from pyspark.sql import SparkSession

QUERIES = {
    "join": "select /*+ merge(a) */ sum(hash(a.id * b.id)) from hush_table a join hush_table b"
    " on a.k = b.k + 1",
    "broadcast": "select max(hash(sha2(concat(a.id, b.id), 256))) from range(0, 200000, 1, 1) a"
    " join hush_table b on a.id % 1000 = b.id where b.k != 4111111111111111",
    # The subquery's generated classes have the same names as those of the query around it.
    "subquery": "select count(*) from (select explode(sequence(0, 20000)) x from hush_table"
    " where id < 100) where x > (select min(hash(sha2(string(id), 256))) from range(200000))",
}


def main() -> None:
    spark = SparkSession.builder.getOrCreate()
    context = spark.sparkContext

    context.setJobDescription("select the best customers")
    pairs = context.parallelize(range(100), 2).map(lambda n: (n % 3, n)).groupByKey(2)
    pairs.count()
    context.setJobDescription("Update daily totals 2027-01-02")
    pairs.count()  # Its first stage is skipped.
    context.setJobDescription("retried: Köln \N{ROCKET}")
    for file in Path("local").rglob("shuffle_*"):
        file.unlink()
    pairs.count()
    context.setJobDescription(None)
    with suppress(Exception):
        context.parallelize([0], 1).map(lambda n: 1 // n).collect()

    spark.range(0, 40_000, 1, 2).selectExpr("id", "id % 200 k").write.saveAsTable("hush_table")
    plans = {}
    for adaptive in ("true", "false"):
        spark.conf.set("spark.sql.adaptive.enabled", adaptive)
        for name, query in QUERIES.items():
            context.setJobDescription(f"{name} adaptive={adaptive}")
            frame = spark.sql(query)
            frame.collect()
            plans[f"{name} adaptive={adaptive}"] = (
                frame._jdf.queryExecution().executedPlan().toString()
            )

    context._jsc.sc().listenerBus().waitUntilEmpty()
    account = {"plans": plans}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for part in ("stages", "jobs", "sql?length=1000"):
        url = f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/{part}"
        with opener.open(url) as answer:
            account[part.partition("?")[0]] = json.load(answer)
    Path("account.json").write_text(json.dumps(account))

    context.setJobDescription("the last before the exit")
    spark.range(1).collect()


if __name__ == "__main__":
    main()

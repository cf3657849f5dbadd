"""Synthetic recordings for the page: two runs of a Spark job, and a Flink session cluster."""

import itertools
from collections.abc import Iterator
from typing import Any

from support.records import START, Record, encode_stacks, record

SECOND = 10**9
MIB = 2**20
GIB = 2**30
MARKUP = '<img src=x onerror="alert(1)"><b>a&b</b>=1'
GENERATED = (
    "org.apache.spark.sql.catalyst.expressions.GeneratedClass$GeneratedIteratorForCodegenStage3"
    ".processNext [Sort, SortMergeJoin, Project]"
)

_TASK = ["java.lang.Thread.run", "org.apache.spark.executor.Executor$TaskRunner.run"]
_SORT = [*_TASK, GENERATED, "org.apache.spark.util.collection.Sorter.sort"]
_SCORE = [*_TASK, GENERATED, "shop.Udf.call", "shop.Pricing.score", "java.lang.StrictMath.pow"]
_READ = [*_TASK, "org.apache.spark.rdd.HadoopRDD.compute", "org.apache.hadoop.fs.Stream.read"]
_FETCH = [*_TASK, "shop.Rates.fetch", "java.net.Socket.read"]
_SEQUENCE = itertools.count(1)

Samples = list[tuple[list[str], float, dict[str, str]]]


class _Process:
    def __init__(self, name: str, offset: int, **identity: str) -> None:
        self._name, self._offset, self._identity = name, offset, identity

    def sends(self, record_type: str, **fields: Any) -> Record:
        fields = {"endMillis": START + self._offset + 10_000, **self._identity, **fields}
        return record(self._name, next(_SEQUENCE), record_type, self._offset, **fields)

    def profile(self, kind: str, seconds: Samples) -> Record:
        stacks = encode_stacks((stack, int(s * SECOND), labels) for stack, s, labels in seconds)
        return self.sends("Profile", kind=kind, unit="nanoseconds", period=1, **stacks)


class _Run:
    """A driver and two executors of two cores."""

    def __init__(self, app: str, offset: int, service: str = "nightly") -> None:
        identity = {"appId": app, "service": service}
        self._start = START + offset
        self._driver = _Process(f"{app}-driver", offset, role="driver", **identity)
        self.executors = [
            _Process(f"{app}-{n}", offset, role="executor", executor=n, **identity) for n in "12"
        ]

    def stage(self, stage: int, query: int, seconds: int, **fields: Any) -> Record:
        return self._driver.sends(
            "SparkStage",
            stage=stage,
            attempt=0,
            job=query,
            query=query,
            status="succeeded",
            submittedMillis=self._start,
            completedMillis=self._start + 1000 * seconds,
            **fields,
        )

    def tasks(self, executor: int, stage: int, millis: dict[int, int], **fields: Any) -> Record:
        """`millis` has each task's run time under its index."""
        index = max(millis, key=lambda each: millis[each])
        times = sorted(millis.values())
        longest = {"index": index, "attempt": 0, "runMillis": millis[index]}
        return self.executors[executor - 1].sends(
            "SparkTasks",
            **{
                "stage": stage,
                "succeeded": len(millis),
                "failed": 0,
                "killed": 0,
                "runMillis": [[ms, times.count(ms)] for ms in sorted(set(times))],
                "totalRunMillis": sum(times),
                **fields,
                "longest": longest | fields.get("longest", {}),
            },
        )

    def end(self) -> Iterator[Record]:
        """Each executor's size and use, and every process's last report."""
        for executor in self.executors:
            yield executor.sends(
                "SparkExecutor",
                cores=2,
                taskCpus=1,
                heapBytes=7 * GIB,
                overheadBytes=GIB,
                offHeapBytes=0,
                pythonBytes=0,
                containerBytes=8 * GIB,
                dynamicAllocation=0,
                local=0,
                upMillis=10_000,
                taskMillis=15_000,
                idleMillis=1000,
                peakTasks=2,
            )
            yield executor.sends(
                "CpuAndMemory",
                processCpuCores=0.8,
                heapMemoryTotalUsed=GIB,
                heapMemoryMax=7 * GIB,
                vmRSS=3 * GIB // 2,
                children={"count": 2, "rssBytes": GIB // 2},
            )
        for process in (self._driver, *self.executors):
            yield process.sends("AgentStatus", final=True, exit={"cause": "exited"})


def _labels(stage: int, task: int, query: int, **others: str) -> dict[str, str]:
    return {"stage": str(stage), "task": str(task), "query": str(query), **others}


_JOIN = {
    "description": f"Join {MARKUP}",
    "callSite": "save at Nightly.java:42",
    "operators": ["Sort", "SortMergeJoin", "Project"],
}
_UDF = {
    "description": "Classify reviews",
    "callSite": "collect at /srv/jobs/nightly.py:7",
    "operators": ["Scan", "BatchEvalPython"],
}


def yesterday() -> Iterator[Record]:
    """The join is stage 13 and is even. Stage 15 is gone today."""
    run = _Run("night-1", 0)
    first = run.executors[0]
    yield run.stage(13, 5, 2, **_JOIN)
    yield run.stage(14, 6, 9, **_UDF)
    yield run.stage(15, 7, 1, description="Count rejects", callSite="count at Nightly.java:60")
    yield run.tasks(1, 13, dict.fromkeys(range(5), 1000))
    yield run.tasks(1, 14, {0: 9000, 1: 3000})
    yield first.profile(
        "cpu",
        [
            (_SORT, 4, _labels(13, 0, 5)),
            (_SCORE, 1, _labels(13, 1, 5)),
            (_READ, 0.5, _labels(14, 0, 6)),
            (_READ, 1, _labels(15, 0, 7)),
        ],
    )
    yield first.profile("python", [(["[python_worker]"], 14, _labels(14, 0, 6))])
    yield from run.end()


def today() -> Iterator[Record]:
    """Three stages, each with one long task: in a Java method (3), in Python (4), waiting (5).

    Stage 4 has the least CPU time in the JVM, and the most with Python's.
    """
    run = _Run("night-2", 120_000)
    first, second = run.executors
    yield run.stage(3, 1, 9, **_JOIN)
    yield run.stage(4, 2, 9, **_UDF)
    yield run.stage(5, 2, 8, description="Fetch rates", callSite="foreach at Nightly.java:51")
    yield run.tasks(1, 3, dict.fromkeys(range(4), 1000), shuffleReadBytes=40 * MIB)
    heavy = {"shuffleReadBytes": 90 * MIB, "spillBytes": 64 * MIB}
    yield run.tasks(2, 3, {7: 9000}, longest={**heavy, "shuffleReadRecords": 1_234_567}, **heavy)
    yield run.tasks(1, 4, {0: 9000, 1: 1000, 2: 1000, 3: 1000}, shuffleWriteBytes=2 * MIB)
    yield run.tasks(
        2, 5, {0: 500, 1: 500, 2: 8000, 3: 500}, failed=2, failure="java.net.ConnectException"
    )
    yield first.profile(
        "cpu",
        [
            *((_SORT, 0.75, _labels(3, task, 1)) for task in range(4)),
            *((_SCORE, 0.25, _labels(3, task, 1)) for task in range(4)),
            (_READ, 0.5, _labels(4, 0, 2)),
        ],
    )
    yield first.profile(
        "python",
        [
            (["[python_worker]"], 11, _labels(4, 0, 2)),
            *((["[python_worker]"], 1, _labels(4, task, 2)) for task in (1, 2, 3)),
        ],
    )
    # The thread that feeds a Python worker has the labels of its task.
    threads = [_labels(4, 1, 2, state="IO_WAIT", thread=name) for name in ("task", "writer")]
    yield first.profile("wall", [(_READ, 1.1, labels) for labels in threads])
    yield second.profile(
        "cpu",
        [
            (_SCORE, 6, _labels(3, 7, 1)),
            (_SORT, 2, _labels(3, 7, 1)),
            (_FETCH, 1, _labels(5, 2, 2)),
        ],
    )
    yield second.profile(
        "wall",
        [
            (_FETCH, 5, _labels(5, 2, 2, state="IO_WAIT")),
            ([*_FETCH, "[cpu_wait]"], 3, _labels(5, 2, 2, state="RUNNABLE")),
        ],
    )
    yield from run.end()


def stillborn() -> Iterator[Record]:
    """A run between yesterday's and today's that ended before its first stage."""
    yield from _Run("night-1b", 60_000).end()


def killed_run() -> Iterator[Record]:
    """Every process falls silent while task 4 of stage 0 is under way."""
    run = _Run("killed-1", 5000, service="killed")
    running = {"count": 1, "index": 4, "runMillis": 30_000}
    yield run.tasks(1, 0, dict.fromkeys(range(4), 1000), running=running)
    yield run.executors[0].profile("cpu", [(_SORT, 9, _labels(0, 4, 0))])


def long_runs() -> Iterator[Record]:
    """Two runs of 510 stages, and then one of only the first. Each stage spills.

    The first stage takes 4 s, 2 s and then 1 s. The others always take 1 s.
    """
    for number, (stages, first) in enumerate([(510, 4), (510, 2), (1, 1)], 1):
        run = _Run(f"long-{number}", 20_000 * number, service="long")
        for stage in range(stages):
            yield run.stage(stage, stage, 1, description=f"Step {stage}", callSite="at Long.java")
            yield run.tasks(1, stage, {0: 1000}, spillBytes=MIB)
        seconds = [first, *[1] * (stages - 1)]
        yield run.executors[0].profile(
            "cpu", [(_SORT, each, _labels(stage, 0, stage)) for stage, each in enumerate(seconds)]
        )


def session_cluster() -> Iterator[Record]:
    """Two jobs with operators of the same names. Only in the first does Enrich hold up Source."""
    manager = _Process("session", 0, service="session", role="taskmanager", executor="box:7")
    seconds: Samples = []
    for number, (job, wait) in enumerate({MARKUP: "backPressured", "calm": "idle"}.items()):
        edges = {"Source": ([], ["a"]), "Enrich": (["a"], [])}
        for vertex, (operator, (reads, writes)) in enumerate(edges.items()):
            ids = {"jobId": f"{number:032x}", "vertexId": f"{vertex:032x}"}
            yield manager.sends(
                "FlinkTask", job=job, operator=operator, reads=reads, writes=writes, **ids
            )
        source, enrich = ({"job": job, "operator": name, "subtask": "0"} for name in edges)
        asleep = {"state": "TIMED_WAITING", "wait": wait}
        work = 9 if wait == "backPressured" else 1
        seconds += [
            ([f"job{number}.Source.run"], 1, {**source, "state": "RUNNABLE"}),
            ([f"job{number}.Source.park"], 9, {**source, **asleep}),
            ([f"job{number}.Enrich.run"], work, {**enrich, "state": "RUNNABLE"}),
            ([f"job{number}.Enrich.park"], 10 - work, {**enrich, **asleep, "wait": "idle"}),
        ]
    yield manager.profile("wall", seconds)
    yield manager.profile("cpu", [each for each in seconds if each[2]["state"] == "RUNNABLE"])

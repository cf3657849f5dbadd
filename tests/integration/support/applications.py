"""Synthetic recordings of two Spark applications and a Flink cluster, with known sums."""

import itertools
from typing import Any

from support.wire import note, now_millis

SECOND = 10**9
MILLI = 10**6
MIB = 2**20
ODD_OPERATOR = 'parse -> <b>"a&b"</b>=1'

Record = dict[str, Any]
Samples = list[tuple[dict[str, str], int]]

_START = now_millis() - 600_000
_SEQUENCE = itertools.count(1)


def _profile(process: str, kind: str, samples: Samples, window: int, **fields: str) -> Record:
    """Each sample's stack is one frame, named for its process and its labels' values."""
    return note(
        next(_SEQUENCE),
        process,
        type="Profile",
        kind=kind,
        startMillis=_START + window * 10_000,
        epochMillis=_START + (window + 1) * 10_000,
        encoding=1,
        frames=[".".join([process, *labels.values()]) for labels, _ in samples],
        frameTypes="j" * len(samples),
        labelSets=[labels for labels, _ in samples],
        nodes=" ".join(f"{i + 1} {i} 0" for i in range(len(samples))),
        samples=" ".join(f"{i + 1} {i} {weight} 1" for i, (_, weight) in enumerate(samples)),
        **fields,
    )


def _executor(app: str, executor: str, kind: str, stages: dict[str, int], window: int) -> Record:
    state = {"state": "RUNNABLE"} if kind == "wall" else {}
    samples = [({"stage": stage, **state}, weight) for stage, weight in stages.items()]
    samples.append(({"thread": "GC Thread", **state}, 99 * SECOND))
    identity = {"appId": app, "service": "etl", "role": "executor", "executor": executor}
    return _profile(f"{app}-{executor}", kind, samples, window, **identity)


def spark() -> list[Record]:
    """In app-2, stage 3 is skewed, 4 is even, 5 is uneven but tiny, and 10 ran on one executor."""
    return [
        _executor("app-1", "1", "cpu", {"3": 50 * SECOND}, 0),
        _executor("app-2", "1", "cpu", {"3": SECOND, "4": 2 * SECOND, "5": 90 * MILLI}, 1),
        _executor("app-2", "2", "cpu", {"3": 5 * SECOND, "4": 2 * SECOND, "5": 10 * MILLI}, 1),
        _executor("app-2", "2", "cpu", {"3": 4 * SECOND}, 2),
        _executor("app-2", "10", "cpu", {"3": 2 * SECOND, "10": 3 * SECOND}, 1),
        _executor("app-2", "2", "wall", {"3": 11 * SECOND}, 1),
        _executor("app-2", "2", "lock", {"3": 7 * MILLI}, 1),
        _executor("app-2", "1", "alloc", {"4": 900 * MIB}, 1),
        _executor("app-2", "1", "live", {"4": 5 * MIB}, 1),
    ]


def flink() -> list[Record]:
    """A source that is back-pressured for 70% of its time, by an operator with one busy subtask."""

    def task(operator: str, subtask: int, **labels: str) -> dict[str, str]:
        return {"operator": operator, "subtask": str(subtask), **labels}

    cpu = [(task("Source", 0), SECOND), (task(ODD_OPERATOR, 0), 10 * SECOND)]
    wall = [
        (task("Source", 0, state="RUNNABLE"), SECOND),
        (task("Source", 0, state="TIMED_WAITING", wait="backPressured"), 7 * SECOND),
        (task("Source", 0, state="IO_WAIT", wait="other"), 2 * SECOND),
        (task("Source", 0, state="TIMED_WAITING", thread="Source Data Fetcher"), 6 * SECOND),
        (task("Source", 0, state="RUNNABLE", thread="Source Data Fetcher"), 4 * SECOND),
        (task(ODD_OPERATOR, 0, state="RUNNABLE"), 10 * SECOND),
        (task(ODD_OPERATOR, 1, state="TIMED_WAITING", wait="idle"), 10 * SECOND),
    ]
    identity = {"service": "clicks", "role": "taskmanager", "executor": "box:7"}
    return [_profile("tm", "cpu", cpu, 0, **identity), _profile("tm", "wall", wall, 0, **identity)]

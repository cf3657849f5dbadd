"""The records that an agent would send for made-up requests and timed calls."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from support.records import Record, encode_stacks

MS = 1_000_000


@dataclass
class Call:
    """A request, or with `method` a timed call inside one. It spends all its time in one stack."""

    process: str
    start_millis: int
    nanos: int
    endpoint: str
    stack: list[str]
    method: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    extras: Record = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.method or self.endpoint

    @property
    def names(self) -> dict[str, str]:
        return {"endpoint": self.endpoint} | ({"call": self.method} if self.method else {})


def two_digits(nanos: int) -> int:
    step = int(max(10 ** (len(str(nanos)) - 2), 100_000))
    return nanos // step * step


def latency(calls: list[Call]) -> Record:
    nanos = [call.nanos for call in calls]
    buckets = Counter(math.ceil(8 * math.log2(each)) - 1 for each in nanos)
    counts = [buckets[index] for index in range(min(buckets), max(buckets) + 1)]
    return {
        "count": len(calls),
        "thrown": sum("thrown" in call.extras for call in calls),
        "sumNanos": sum(nanos),
        "minNanos": min(nanos),
        "maxNanos": max(nanos),
        "histogram": {"scale": 3, "zeroCount": 0, "offset": min(buckets), "bucketCounts": counts},
    }


def slow_calls(calls: list[Call], slowest: int = 50) -> Record:
    listed: list[Call] = []
    omitted = []
    seen: Counter[str] = Counter()
    for call in sorted(calls, key=lambda call: -call.nanos):
        seen[call.name] += 1
        if len(listed) < slowest or (seen[call.name] <= 3 and len(listed) < 100):
            listed.append(call)
        else:
            omitted.append(call.nanos)
    rows = [
        {"startMillis": call.start_millis, "durationNanos": call.nanos, "thread": "http"}
        | call.names
        | call.extras
        for call in listed
    ]
    samples = [(c.stack, c.nanos, c.labels | {"slowCall": str(i)}) for i, c in enumerate(listed)]
    fields = {"type": "SlowCalls", "calls": rows, "kind": "wall", "unit": "nanoseconds"}
    return (
        fields | encode_stacks(samples) | ({"longestOmittedNanos": omitted[0]} if omitted else {})
    )


def profiles(calls: list[Call]) -> Iterator[Record]:
    plain = [(c.stack, c.nanos, c.labels | c.names) for c in calls if not c.method]
    by_duration = [
        (c.stack, c.nanos, c.labels | c.names | {"duration": str(two_digits(c.nanos))})
        for c in calls
    ]
    for kind, samples in (("wall", plain), ("calls.wall", by_duration)):
        yield {"type": "Profile", "kind": kind, "unit": "nanoseconds", **encode_stacks(samples)}


def latencies(calls: list[Call]) -> Iterator[Record]:
    groups = defaultdict(list)
    for call in calls:
        groups[call.name].append(call)
    for name, group in groups.items():
        if group[0].method:
            class_name, _, method = name.rpartition(".")
            names = {"type": "MethodLatency", "className": class_name, "methodName": method}
        else:
            names = {"type": "EndpointLatency", "endpoint": name}
        yield names | latency(group)

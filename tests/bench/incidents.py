"""
How much of each answer is the planted cause, on real services and with the default options.
The machine must be quiet: on a busy one, waiting for a core is a true cause of slowness too.
"""

import argparse
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from support import grpc, jdks, spring
from support.collector import Collector
from support.jvm import Java
from support.served import Served

ORDER = "GET /order/{id}"
LOCKS = {"monitor": ("Locks$Stock", "holdMonitor"), "lock": ("ReentrantLock", "holdLock")}


class Setup(NamedTuple):
    jdk: int
    stack: spring.Stack | None  # None for gRPC.
    virtual: bool = False


SETUPS = {
    "boot2-jdk8": Setup(8, spring.BOOT2),
    "boot2-jdk11": Setup(11, spring.BOOT2),
    "boot3-jdk17": Setup(17, spring.BOOT3),
    "jetty-jdk21": Setup(21, spring.BOOT3_JETTY),
    **{f"boot3-jdk{jdk}": Setup(jdk, spring.BOOT3) for jdk in (22, 23, 24, 25)},
    "virtual-jdk25": Setup(25, spring.BOOT3, virtual=True),
    "grpc-jdk17": Setup(17, None),
}


class Figure(NamedTuple):
    name: str
    value: float
    least: float
    most: float


def request_figures(served: Served, endpoint: str, sent: Counter[str]) -> Iterator[Figure]:
    counted = sum(served.endpoints().get(name, {}).get("count", 0) == sent[name] for name in sent)
    yield Figure("endpoints with the client's count", counted / len(sent), 1, 1)
    everything = served.profile("wall", endpoint=endpoint)
    yield Figure("rare path in all requests", everything.under("rarePath") / everything.total, 0, 1)
    slow = served.profile("wall", "--slower-than=200ms", endpoint=endpoint)
    yield Figure("rare path in slow requests", slow.under("rarePath") / slow.total, 0.8, 1)


def spring_figures(java: Java, setup: Setup, served: Served, options: str) -> Iterator[Figure]:
    assert setup.stack
    threads = f"--spring.threads.virtual.enabled={setup.virtual}"
    shop = spring.Shop.start(java, setup.stack, threads, options=options, jvm_flags=[])
    shop.send("GET /pool/leak")
    shop.send("GET /parse", 200)
    roles = {"hold": (3, 25), "pass": (3, 40), "decoy": (3, 35)}
    shop.load({f"GET /{at}/{role}": roles[role] for at in (*LOCKS, "pool") for role in roles})
    shop.load({ORDER: (12, 400)})
    measured = shop.jvm.wait().measured

    yield from request_figures(served, ORDER, Counter(reply.route for reply in shop.replies))
    holders = served.profile("holder")
    for name, (lock, holder) in LOCKS.items():
        held = holders.through(lock)
        yield Figure(f"{name}: true holder", held.under(holder) / held.total, 0.9, 1)
        yield Figure(f"{name}: total to waits", held.total / measured[f"{name}Wait"], 0.9, 1.1)
    pool = holders.through("HikariPool")
    yield Figure("pool: true holder", pool.under("slowReport") / pool.total, 0.5, 1)
    yield Figure("pool: leak, one of three", pool.under("leak") / pool.total, 0.3, 0.4)
    yield Figure("pool: total to waits", pool.total / measured["poolWait"], 0.9, 1.1)
    thrown = served.profile("exception", endpoint="GET /parse").under("NumberFormatException")
    yield Figure("exceptions to those made", thrown / measured["parseFailures"], 0.9, 1.1)


def grpc_figures(java: Java, served: Served, options: str) -> Iterator[Figure]:
    calls, _ = grpc.serve_and_call(java, options, 4800)
    yield from request_figures(served, grpc.GET, Counter(call.endpoint for call in calls))


def measure(name: str, collector: Collector, folder: Path) -> bool:
    setup, served = SETUPS[name], Served(collector, name)
    options = f"collector={collector.url},service={name}"
    java = Java(jdks.find(setup.jdk), folder)
    try:
        figures = list(
            spring_figures(java, setup, served, options)
            if setup.stack
            else grpc_figures(java, served, options)
        )
    finally:
        java.close()
    statuses = collector.records("AgentStatus", service=name)
    thinned = [status.get("thinned") or {} for status in statuses]
    print(f"\n{name}: the agent used {statuses[-1]['agentCpuNanos'] / 1e9:.2f} s of CPU")
    print(f"  thinned in each window: {thinned}")
    missed = [figure for figure in figures if not figure.least <= figure.value <= figure.most]
    for figure in figures:
        print(f"  {figure.name:36}{figure.value:7.1%}{'  MISSED' if figure in missed else ''}")
    sys.stdout.flush()
    return not missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help=f"a regular expression for {', '.join(SETUPS)}")
    names = filter(re.compile(parser.parse_args().only).search, SETUPS)
    with tempfile.TemporaryDirectory() as scratch, Collector(Path(scratch) / "data") as collector:
        met = [measure(name, collector, Path(scratch)) for name in names]
    return 0 if met and all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

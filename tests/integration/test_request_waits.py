"""The wall profile of requests adds up to their time, after a long idle and on virtual threads."""

from collections import Counter
from typing import Any

import pytest

from support.runs import Run

CROWD = 1000
LOOKS_PER_ROUND = 64


def sampled_shares(record: dict[str, Any], endpoint: str) -> list[float]:
    """For each of a SlowCalls' requests, the weight of its stacks over its duration."""
    numbers = [int(number) for number in record.get("samples", "").split()]
    sampled: Counter[int] = Counter()
    for labels, weight in zip(numbers[1::4], numbers[2::4], strict=True):
        sampled[int(record["labelSets"][labels]["slowCall"])] += weight
    return [
        sampled[index] / call["durationNanos"]
        for index, call in enumerate(record["calls"])
        if call["endpoint"] == endpoint
    ]


@pytest.mark.all_only
@pytest.mark.one_jdk
def test_a_thread_that_has_idled_for_long_is_seen_in_its_next_request(java, collector):
    """After 6.4 s it is polled once in eight rounds, which would give shares of 0 or 4."""
    options = "interval=1h,budget=off"
    run = Run(java, collector, "WaitingRequests", "pool", 7000, options=options).finish()
    shares = [s for record in run.records("SlowCalls") for s in sampled_shares(record, "GET /nap")]
    assert len(shares) == 20
    # A busy machine delays a round now and then.
    assert sum(0.3 < share < 2 for share in shares) >= 14, shares


@pytest.fixture(scope="module")
def virtual(java, collector):
    how = {
        "options": "interval=1s,wall=20ms",
        "jvm_flags": ["-Djdk.virtualThreadScheduler.parallelism=6"],
    }
    return Run(java, collector, "WaitingRequests", "virtual", CROWD, **how).finish()


@pytest.mark.all_only
@pytest.mark.min_jdk(21)
@pytest.mark.every_release
class TestVirtualThreads:
    @pytest.mark.parametrize(
        ("name", "state"),
        [
            ("sleep", "TIMED_WAITING"),
            ("read", "IO_WAIT"),
            ("enter", "BLOCKED"),
            ("await", "TIMED_WAITING"),
        ],
    )
    def test_a_wait_has_its_time_stack_and_state(self, virtual, name, state):
        wall = virtual.profile("wall", by="state", endpoint=f"GET /{name}")
        states = wall.through(f"WaitingRequests.{name}").roots()
        assert states.total() == pytest.approx(virtual.measured[name], rel=0.2), wall.stacks
        assert states[f"[state={state}]"] > 0.75 * states.total(), states

    def test_a_socket_names_its_peer(self, virtual):
        waits = virtual.profile("wall", by="peer", thread="[unmounted]", state="IO_WAIT")
        peers = waits.through("WaitingRequests.read").roots()
        assert peers[f"[peer={virtual.measured['peer']}]"] > 0.9 * peers.total() > 0, peers

    def test_time_on_a_carrier_counts_once(self, virtual):
        wall = virtual.profile("wall", endpoint="GET /compute")
        # A wait for a core has no stack if the thread unmounts before its next sample.
        spent = wall.under("WaitingRequests.compute") + wall.roots()["[cpu_wait]"]
        assert spent == pytest.approx(virtual.measured["compute"], rel=0.25), wall.stacks

    def test_a_thread_outside_requests_is_not_seen(self, virtual):
        unmounted = virtual.profile("wall", thread="[unmounted]")
        assert unmounted.total > 0
        assert unmounted.under("WaitingRequests.decoy") == 0
        assert "works for a request" in virtual.status()["off"]["unmountedThreads"]

    def test_a_crowd_keeps_its_total_at_a_bounded_cost(self, virtual):
        wall = virtual.profile("wall", endpoint="GET /crowd")
        spent = virtual.measured["crowd"]
        assert wall.under("WaitingRequests.sleep") == pytest.approx(spent, rel=0.1)
        unthinned = spent / 20e6
        assert virtual.status()["walks"] < 3 * LOOKS_PER_ROUND / CROWD * unthinned

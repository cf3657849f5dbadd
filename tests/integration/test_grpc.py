"""The methods of a real gRPC server as endpoints, beside OpenTelemetry's agent."""

from collections import Counter
from dataclasses import dataclass

import pytest

from support import spring
from support.grpc import GET, PACKAGE, Call, serve_and_call
from support.served import Served

pytestmark = [pytest.mark.all_only, pytest.mark.one_jdk]

RARE_PATH = f"{PACKAGE}.OrderServer.rarePath"


@dataclass(frozen=True)
class Run(Served):
    calls: list[Call]
    rare_nanos: int


@pytest.fixture(scope="module")
def run(java, collector):
    service = f"grpc-{java.jdk}"
    options = f"{Served(collector, service).options},methods={RARE_PATH}"
    flags = [*spring.QUICK, *spring.opentelemetry_flags()]
    calls, measured = serve_and_call(java, options, 4800, flags)
    return Run(collector, service, calls, measured["rarePath"])


def test_counts_equal_the_clients(run):
    rows = run.endpoints()
    assert {name: row["count"] for name, row in rows.items()} == Counter(
        call.endpoint for call in run.calls
    )
    assert {name: row["thrown"] for name, row in rows.items() if row["thrown"]} == {
        "shop.Orders/Fail": 10
    }


def test_the_server_answers_as_it_does_alone(run):
    assert {(call.endpoint, call.status) for call in run.calls if call.status != "OK"} == {
        ("shop.Orders/Fail", "UNKNOWN"),
        ("shop.Orders/Refuse", "NOT_FOUND"),
        ("shop.Orders/Watch", "CANCELLED"),
        ("gRPC /*", "UNIMPLEMENTED"),
    }


def test_a_name_that_the_client_made_up_is_in_no_record(run):
    records = run.ask("records")
    assert GET in records
    assert spring.SECRET not in records


@pytest.mark.parametrize(
    ("method", "least_ms"),
    [("Get", 20), ("Later", 100), ("Checked", 100), ("List", 100), ("Watch", 100), ("Chat", 400)],
)
def test_a_call_is_timed_from_its_start_to_its_close(run, method, least_ms):
    row = run.endpoints()[f"shop.Orders/{method}"]
    assert row["minMs"] >= least_ms
    seen = sum(int(call.nanos) for call in run.calls if call.method == row["endpoint"])
    assert row["sumMs"] <= 1.5 * seen / 1e6


@pytest.mark.parametrize(
    ("frame", "endpoint"),
    [
        ("OrderServer.get", GET),
        ("OrderServer.list", "shop.Orders/List"),
        ("OrderServer$Chat.onNext", "shop.Orders/Chat"),
        ("OrderServer$Chat.onCompleted", "shop.Orders/Chat"),
        ("OrderServer$TokenCheck.interceptCall", "shop.Orders/Checked"),
        ("OrderServer.handedWork", ""),
    ],
)
def test_each_callback_is_labelled(run, frame, endpoint):
    labelled = run.profile("wall", endpoint=endpoint).through(frame).under("Methods.sleep")
    assert labelled == run.profile("wall").through(frame).under("Methods.sleep") > 0


def test_the_slow_calls_profile_blames_the_rare_path(run):
    seen = [int(call.nanos) for call in run.calls if call.method == GET]
    run.check_rare_path(GET, run.rare_nanos, seen)


def test_slow_calls_have_their_stacks_and_the_clients_trace_ids(run):
    sent = {call.trace_id: call for call in run.calls}
    traced = [call for call in run.slow() if call["endpoint"] != "gRPC /*"]
    rare = set()
    for call in traced:
        assert sent[call["traceId"]].endpoint == call["endpoint"]
        if any(RARE_PATH in stack["frames"] for stack in call["stacks"]):
            assert sent[call["traceId"]].answer == "1"
            rare.add(call.get("call", call["endpoint"]))
    assert rare == {GET, RARE_PATH}

"""Why a request was slow, on real Spring Boot services and with the default options."""

from collections import Counter
from dataclasses import dataclass

import pytest

from support import jdks, rss, spring
from support.jvm import Java
from support.served import Served

pytestmark = pytest.mark.all_only

ORDER = "GET /order/{id}"
RARE_PATH = "jvmpulse.harness.spring.Orders.rarePath"
UNMATCHED = "GET /*"
# Routes that the service does not have. All others are their own endpoints.
ENDPOINTS = {
    "GET /nothing/{id}": UNMATCHED,
    "GET /refused/{id}": UNMATCHED,
    "GET /api/nothing/{id}": "GET /api/*",
}
ODD_ROUTES = {
    **dict.fromkeys(ENDPOINTS, (1, 2)),
    "GET /fail/{id}": (1, 3),
    "GET /parse": (1, 20),
    "GET /shelf/{shelf}/{book}": (1, 2),
    "GET /work": (1, 15),
    "GET /api/items/{id}/broken": (1, 2),
    "GET /api/items/{id}/reviews/{review}": (1, 3),
    "POST /api/items": (1, 4),
}
# Each waits 100 ms, the period of wall sampling, ten times or more.
WAITING_ROUTES = dict.fromkeys(
    ["GET /filtered/{id}", "GET /async/{id}", "GET /handoff", "GET /api/items/{id}"], (1, 15)
) | {"GET /peers": (1, 40)}
CONTENDED_ROUTES = {
    f"GET /{lock}/{role}": plan
    for lock in ("monitor", "lock", "pool")
    for role, plan in {"hold": (3 if lock == "pool" else 2, 10), "decoy": (2, 8)}.items()
}


@dataclass(frozen=True)
class Setup:
    jdk: int
    stack: spring.Stack
    traced: bool = False
    virtual: bool = False  # And from a fat jar.


SETUPS = {
    "boot2": Setup(8, spring.BOOT2),
    "boot3-traced": Setup(17, spring.BOOT3, traced=True),
    "boot3-jetty-traced": Setup(21, spring.BOOT3_JETTY, traced=True),
    "boot3-virtual": Setup(25, spring.BOOT3, virtual=True),
}


@dataclass(frozen=True)
class Run(Served):
    setup: Setup
    replies: list[spring.Reply]
    measured: dict


@pytest.fixture(scope="module", params=SETUPS)
def run(request, collector, tmp_path_factory):
    setup, folder = SETUPS[request.param], tmp_path_factory.mktemp(request.param)
    options = Served(collector, request.param).options
    java = Java(jdks.find(setup.jdk), folder)
    request.addfinalizer(java.close)
    shop = spring.Shop.start(
        java,
        setup.stack,
        "--functions=true",
        f"--spring.threads.virtual.enabled={setup.virtual}",
        options=f"{options},methods={RARE_PATH}" if setup.traced else options,
        jvm_flags=[*spring.QUICK, *(spring.opentelemetry_flags() if setup.traced else [])],
        jar=spring.fat_jar(setup.stack, folder / "shop.jar") if setup.virtual else None,
    )
    shop.send("POST /order/{id}", 50)  # These also load the classes that later requests need.
    shop.send("GET /pool/pass")
    shop.send("GET /pool/leak")
    shop.load(ODD_ROUTES)
    victims = {f"GET /{lock}/pass": (2, 10) for lock in ("monitor", "lock", "pool")}
    shop.load(WAITING_ROUTES | CONTENDED_ROUTES | victims)
    shop.load({ORDER: (16, 400)})
    return Run(collector, request.param, setup, shop.replies, shop.jvm.wait().measured)


def test_counts_equal_the_clients(run):
    sent = Counter(ENDPOINTS.get(reply.route, reply.route) for reply in run.replies)
    assert {name: row["count"] for name, row in run.endpoints().items()} == sent


def test_resident_memory_is_explained(run):
    rss.check_explained(run.collector.records("CpuAndMemory", service=run.service))


def test_the_service_answers_as_it_does_alone(run):
    failures = {reply.route: reply.status for reply in run.replies if reply.status != 200}
    assert failures == {
        "GET /nothing/{id}": 404,
        "GET /api/nothing/{id}": 404,
        "GET /fail/{id}": 500,
        "GET /api/items/{id}/broken": 500,
    }
    assert not [key for key in run.status().get("off", {}) if key.startswith("integration")]


@pytest.mark.parametrize(
    ("route", "inside"),
    [
        (ORDER, ["usualPath", "rarePath"]),
        ("GET /filtered/{id}", ["checkToken"]),
        ("GET /async/{id}", ["asyncWork"]),
    ],
)
def test_time_lies_between_the_handlers_and_the_clients(run, route, inside):
    row = run.endpoints()[route]
    total = row["sumMs"] * 1e6
    assert sum(run.measured[name] for name in inside) <= total
    # The server has a little left to do once the client has its answer.
    assert total <= 1.5 * sum(reply.nanos for reply in run.replies if reply.route == route)


def test_the_slow_requests_profile_blames_the_rare_path(run):
    seen = [reply.nanos for reply in run.replies if reply.route == ORDER]
    run.check_rare_path(ORDER, run.measured["rarePath"], seen)


@pytest.mark.parametrize(
    ("kind", "frame", "endpoint"),
    [
        ("cpu", "Orders.work", "GET /work"),
        ("alloc", "Orders.work", "GET /work"),
        ("exception", "Orders.parse", "GET /parse"),
        ("lock", "Locks.monitorVictim", "GET /monitor/pass"),
        ("lock", "Locks.lockVictim", "GET /lock/pass"),
        ("holder", "Locks.holdMonitor", "GET /monitor/hold"),
        ("holder", "Locks.holdLock", "GET /lock/hold"),
        ("holder", "Pool.slowReport", "GET /pool/hold"),
        ("wall", "Catalog.item", "GET /api/items/{id}"),
        ("wall", "Orders.handOff", "GET /handoff"),
    ],
)
def test_samples_carry_their_endpoint(run, kind, frame, endpoint):
    labelled = run.profile(kind, endpoint=endpoint).under(frame)
    assert labelled == run.profile(kind).under(frame)
    if kind == "alloc" and run.setup.jdk == 8:
        assert "allocStacks" in run.status()["off"]
    else:
        assert labelled > 0


def test_a_filter_counts_for_the_route_that_is_found_after_it(run):
    named = run.profile("wall", endpoint="GET /filtered/{id}").under("Shop.checkToken")
    # A window can end before the route is known.
    early = run.profile("wall", endpoint=UNMATCHED).under("Shop.checkToken")
    assert named + early == run.profile("wall").under("Shop.checkToken")
    assert named > 2 * early


def test_work_that_is_handed_off_has_no_endpoint(run):
    everything, unlabelled = run.profile("wall"), run.profile("wall", endpoint="")
    assert unlabelled.under("handedWork") == everything.under("handedWork") > 0
    assert unlabelled.under("asyncWork") == everything.under("asyncWork")


def test_no_record_has_a_path_or_a_query_string(run):
    records = run.ask("records")
    assert ORDER in records
    assert spring.SECRET not in records


def test_slow_lists_the_rare_requests_with_their_stacks(run):
    calls = run.slow("--slower-than=220ms", endpoint=ORDER, call="")
    rare = [c for c in calls if any(RARE_PATH in stack["frames"] for stack in c["stacks"])]
    assert len(rare) >= 3
    assert calls == sorted(calls, key=lambda call: -call["durationMs"])


def test_trace_ids_are_those_that_the_client_sent(run):
    calls = run.slow()
    if not run.setup.traced:
        assert calls
        assert not any("traceId" in call for call in calls)
        return
    sent = {reply.trace_id: reply for reply in run.replies}
    for call in calls:
        reply = sent[call["traceId"]]
        assert call["endpoint"] == ENDPOINTS.get(reply.route, reply.route)
        if "call" in call or any(RARE_PATH in stack["frames"] for stack in call["stacks"]):
            assert reply.body == "rare"
    assert {RARE_PATH, ORDER, "GET /async/{id}"} <= {c.get("call", c["endpoint"]) for c in calls}


@pytest.mark.parametrize(
    ("lock", "holder", "decoy", "waits"),
    [
        ("Locks$Stock", "holdMonitor", "monitorDecoy", "monitorWait"),
        ("ReentrantLock", "holdLock", "lockDecoy", "lockWait"),
    ],
)
def test_holder_names_the_true_holder(run, lock, holder, decoy, waits):
    held = run.profile("holder").through(lock)
    assert held.under(decoy) <= 0.02 * held.under(holder)
    # Two seconds of contention get only some dozens of looks.
    assert 0.7 * run.measured[f"{waits}ForHolder"] < held.under(holder) < 1.05 * run.measured[waits]


def test_holder_names_who_had_the_connections(run):
    held = run.profile("holder").through("HikariPool")
    assert held.under("slowReport") > max(held.under("poolDecoy"), held.under("quickLookup"))
    # One of three connections, and more while another is between two borrowers.
    assert 0.25 < held.under("leak") / held.total < 0.6
    waited = run.profile("lock").through("HikariPool").total
    assert held.total == pytest.approx(waited, rel=0.1)
    # The service also measures the rest of a borrow, which a busy machine draws out.
    assert 0.3 < waited / run.measured["poolWait"] < 1.05


def test_the_servers_idle_threads_wait_for_no_lock(run):
    assert run.profile("lock").under("waitForTask") == 0


def test_waits_for_a_socket_name_the_peer(run):
    slow = run.profile("wall", peer=f"127.0.0.1:{run.measured['slowPeerPort']}")
    assert slow.under("Peers.ask") == pytest.approx(run.measured["slowPeerWait"], rel=0.35)


def test_exceptions_are_counted(run):
    thrown = run.profile("exception", endpoint="GET /parse").under("NumberFormatException")
    assert thrown == pytest.approx(run.measured["parseFailures"], rel=0.1)

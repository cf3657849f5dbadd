"""The page's endpoints, slow calls, pauses, lock holders and deadlocks, on known records."""

import itertools
import re

import pytest
from playwright.sync_api import expect

from support.browser import chromium, open_tab
from support.calls import Call, latency
from support.collector import jvmpulse
from support.records import START, encode_stacks, record

pytestmark = pytest.mark.all_only

MILLI = 10**6
ORDER = "GET /order/{id}"
ODD = "GET /<img src=x onerror=alert(1)>&a=b"
TRACE = "0af7651916cd43dd8448eb211c80319c"
SERVER = [f"org.server.Filter{number}.next" for number in range(60)]
USUAL, RARE = [*SERVER, "shop.Orders.usualPath"], [*SERVER, "shop.Orders.rarePath"]
FIND = {"className": "shop.Dao", "methodName": "find", "descriptor": "()V"}
SEQUENCE = itertools.count(1)


def sent(record_type, process="shop", offset=0, **fields):
    fields.setdefault("endMillis", START + offset + 10_000)
    return record(process, next(SEQUENCE), record_type, offset, **fields)


def timed(record_type, millis, **fields):
    made = [Call("shop", START, round(each * MILLI), ORDER, []) for each in millis]
    return sent(record_type, **latency(made), **fields)


def stacks(kind, samples, unit="nanoseconds"):
    return {"kind": kind, "unit": unit, "period": 1, **encode_stacks(samples)}


def within(millis, **labels):
    return {"endpoint": ORDER, "duration": str(millis * MILLI), "state": "RUNNABLE", **labels}


def requests():
    """294 orders take 20 ms and 6 take over 230. Another endpoint and a method are decoys."""
    yield timed("EndpointLatency", [20] * 294 + [231] * 5 + [238], endpoint=ORDER)
    yield timed("EndpointLatency", [900], endpoint=ODD)
    yield timed("MethodLatency", [5.1] * 3 + [5.3] * 2 + [400], **FIND)
    wall = [
        (USUAL, 5880 * MILLI, within(20)),
        (USUAL, 120 * MILLI, within(230)),
        (RARE, 1080 * MILLI, within(230, peer="db:5432")),
        (["shop.Odd.decoy"], 900 * MILLI, within(900, endpoint=ODD)),
        (["shop.Dao.scan"], 400 * MILLI, within(400, call="shop.Dao.find")),
        (["shop.Dao.seek"], 25 * MILLI, within(5, call="shop.Dao.find")),
    ]
    yield sent("Profile", **stacks("calls.wall", wall))
    yield sent("Profile", **stacks("calls.cpu", [(["shop.Orders.sum"], 7 * MILLI, within(230))]))
    plain = [
        (USUAL, 6000 * MILLI, {"endpoint": ORDER}),
        (RARE, 1080 * MILLI, {"endpoint": ORDER, "peer": "db:5432"}),
        (["shop.Idle.nap", "[cpu_wait]"], 3000 * MILLI, {}),
    ]
    yield sent("Profile", **stacks("wall", plain))
    yield sent("Profile", offset=120_000, **stacks("wall", plain[-1:]))

    def call(millis, **fields):
        return {"startMillis": START + 2000, "durationNanos": millis * MILLI, **fields}

    pause = {"startMillis": START + 2040, "durationNanos": 85 * MILLI, "cause": "<b>Full GC"}
    calls = [
        call(900, endpoint=ODD, thread="exec"),
        call(400, endpoint=ORDER, call="shop.Dao.find", thread="exec"),
        call(238, endpoint=ORDER, thread="<i>exec", traceId=TRACE, pauses=[pause]),
        call(231, endpoint=ORDER, thread="exec", thrown=True),
        call(20, endpoint=ORDER, thread="exec"),
    ]
    labels = {"slowCall": "2", "state": "IO_WAIT", "peer": "db:5432"}
    yield sent("SlowCalls", calls=calls, **stacks("wall", [(RARE, 200 * MILLI, labels)]))


def stops():
    for process, offset, millis, cause in [
        ("shop", 2040, 85, "<b>Full GC"),
        ("shop", 2041, 3, "Deoptimize"),
        ("old", 7000, 999, "Another service's"),
    ]:
        known = {"timeToSafepointNanos": 2 * MILLI, "heapAfterBytes": 3 << 20} if millis > 3 else {}
        yield sent("Pause", process, offset, durationNanos=millis * MILLI, cause=cause, **known)


def locks():
    for kind, frame in {"lock": "shop.Victim.pass", "holder": "shop.Culprit.hold"}.items():
        yield sent("Profile", **stacks(kind, [([frame, "shop.Stock"], 4000 * MILLI, {})]))
    thrown = [(["shop.Parser.parse", "java.io.IOException"], 12345, {})]
    yield sent("Profile", **stacks("exception", thrown, "count"))
    cycle = [
        {"thread": "<i>a", "lock": "shop.Left", "heldBy": "b", "stack": [*SERVER, "shop.A.run"]},
        {"thread": "b", "lock": "shop.Right", "heldBy": "<i>a", "stack": ["shop.B.run"]},
    ]
    for offset in (0, 10_000):
        yield sent("Deadlock", offset=offset, sinceMillis=START, threads=cycle)


def processes():
    current = {"endpoints": "on", "exceptions": "on"}
    for pid, (name, status) in enumerate(
        {
            "shop": {"settings": current},
            "old": {"settings": {"cpu": "10ms"}},
            "off": {"settings": {"endpoints": "off", "exceptions": "off"}},
            "odd": {
                "settings": current,
                "off": {"integration.grpc": "<b>new", "kernelFrames": "x"},
            },
            "batch": {"settings": current, "integrations": ["virtual-threads"]},
        }.items(),
        1,
    ):
        yield sent("ProcessInfo", name, pid=pid, agentVersion="0.1.0", processStartMillis=START)
        yield sent("AgentStatus", name, **status)
    for window in (0, 1):
        waited = (window + 1) * 2500 * MILLI
        yield sent("CpuAndMemory", offset=window * 10_000, cpuWaitNanos=waited)


@pytest.fixture(scope="module")
def page_tab(collector):
    collector.post([*processes(), *requests(), *stops(), *locks()])
    with chromium() as browser, open_tab(browser, collector.url) as opened:
        yield opened


@pytest.fixture
def tab(page_tab):
    page_tab.page.set_viewport_size({"width": 1440, "height": 900})
    yield page_tab
    expect(page_tab.page.locator("main :is(img, b, i)")).to_have_count(0)


def expect_sides(tab, titles, totals):
    expect(tab.page.locator(".side-title")).to_contain_text(titles)
    expect(tab.page.locator(".explorer h2")).to_have_text(totals)


def side(tab, number):
    return tab.page.locator(".sides > *").nth(number)


def durations(tab):
    return tab.page.locator(".slowest summary strong")


def test_the_tail_opens_beside_the_fast_requests_and_a_link_repeats_it(tab):
    tab.open("endpoints")
    expect(tab.cells("endpoints", ORDER).nth(1)).to_have_text("300")
    expect(durations(tab)).to_have_text(["238 ms", "231 ms", "20 ms"])
    tab.page.locator(".bar").nth(-2).click()
    titles = ["Slow: 6 requests of 220 ms or more", "Fast: 294 requests under 220 ms"]
    expect_sides(tab, titles, ["1.2 s of thread time", "5.88 s of thread time"])
    expect(durations(tab)).to_have_text(["238 ms", "231 ms"])
    rare = side(tab, 0).locator(".frame", has_text="rarePath")
    expect(rare).to_be_in_viewport()  # Below sixty frames of the server's.

    side(tab, 1).locator(".frame", has_text="usualPath").click()
    expect(tab.page.locator(".selected code")).to_have_text(["shop.Orders.usualPath"])
    tab.page.reload()
    expect_sides(tab, titles, ["1.2 s of thread time", "5.88 s of thread time"])
    expect(side(tab, 1).locator(".selected code")).to_have_text("shop.Orders.usualPath")
    expect(side(tab, 0).locator(".selected")).to_be_hidden()

    tab.follow("CPU")
    expect_sides(tab, titles, ["7 ms of CPU time"])
    expect(side(tab, 1)).to_contain_text("No sample of this kind was recorded")
    side(tab, 0).get_by_role("link", name="Open in Flame graphs").click()
    expect(tab.page.get_by_role("button", name="Calls of at least 220ms")).to_be_visible()
    expect(tab.page.locator(".explorer h2")).to_have_text("7 ms of CPU time")


def test_a_method_takes_the_keyboard_and_percentiles(tab):
    tab.open("methods")
    for key in ["Home", "ArrowRight", "ArrowRight", "Enter"]:
        tab.page.get_by_role("slider").press(key)
    titles = ["Slow: 1 call of 370 ms or more", "Fast: 5 calls under 370 ms"]
    expect_sides(tab, titles, ["400 ms of thread time", "25 ms of thread time"])
    expect(durations(tab)).to_have_text(["400 ms"])
    expect(tab.page.get_by_role("slider")).to_be_focused()

    # The threshold is rounded, and lies in a bucket whose five calls may be on either side.
    tab.open("methods", **{"slower-than": "5.27ms"})
    titles = ["Slow: 1 to 6 calls of 5.2 ms or more", "Fast: 0 to 5 calls under 5.2 ms"]
    expect(tab.page.locator(".side-title")).to_contain_text(titles)

    tab.open("endpoints")
    tab.page.get_by_role("button", name="From p99").click()
    expect(side(tab, 0)).to_contain_text("Slow: 6 requests")
    tab.page.get_by_role("button", name="From p90").click()
    expect(side(tab, 0)).to_contain_text("Slow: 300 requests of 20 ms")
    expect(side(tab, 1)).to_contain_text("No such request")
    tab.page.go_back()
    expect(side(tab, 0)).to_contain_text("Slow: 6 requests")


def test_a_threshold_that_rollups_would_round_up_moves_down(tab):
    def as_from_rollups(route):
        reply = route.fetch()
        notice = {"Jvmpulse-Notice": "for part of the range 230ms was rounded up to 250ms"}
        route.fulfill(response=reply, headers=reply.headers | notice)

    tab.page.route(
        re.compile("v1/profile.*format=tree.*slower-than=230ms"), as_from_rollups, times=1
    )
    tab.open("endpoints", **{"slower-than": "230ms"})
    expect(side(tab, 0)).to_contain_text("Slow: 6 requests of 200 ms or more")


def test_a_slow_request_opens_to_its_pauses_and_stacks(tab):
    tab.open("endpoints")
    slowest, second = (tab.page.locator(".slowest details").nth(i) for i in (0, 1))
    expect(slowest.locator("summary > *")).to_have_text(
        ["238 ms", re.compile(r":02\.000$"), "<i>exec", "shop · 1@box", TRACE, "1 pause, 85 ms"]
    )
    slowest.locator("strong").click()
    expect(tab.fact("Pauses")).to_have_text("85 ms, <b>Full GC, after 40 ms")
    expect(slowest).to_contain_text("200 ms IO_WAIT for db:5432")
    slowest.get_by_role("button", name="more callers").click()
    expect(slowest.locator(".frame-list li")).to_have_text(RARE[::-1])
    second.get_by_text("threw").click()
    expect(second).to_contain_text("No wall-clock sample")
    tab.follow(ODD)
    expect(durations(tab)).to_have_text(["900 ms"])


@pytest.mark.parametrize("view", ["profile", "process", "endpoints"])
def test_the_longest_of_close_pauses_is_marked(tab, view):
    # Unasked, an endpoint leaves out the pauses of services that do not have it.
    where = {"where": "process=shop"} if view.startswith("pro") else {}
    tab.open(view, kind="wall", **where)
    marks = tab.page.locator(".u-over").first.locator(".pause")
    marks.hover()
    tooltip = tab.page.get_by_role("tooltip")
    expect(tooltip).to_contain_text("Pause of 85 ms")
    expect(tooltip.locator("dd")).to_have_text(
        ["<b>Full GC", re.compile(r":02\.040$"), "2 ms", "3 MiB", "shop · 1@box"]
    )
    tab.page.get_by_text("Longest pause: 85 ms").click()
    expect(tab.cells("pauses", "Deoptimize").nth(2)).to_have_text("3 ms")


def test_the_graph_does_not_wait_for_pauses_or_deadlocks(tab):
    held = []
    pattern = re.compile("type=(Pause|Deadlock)")
    tab.page.route(pattern, lambda route: held.append(route))
    tab.open("profile", kind="lock")
    expect(tab.frame("Victim.pass")).to_be_visible()
    while len(held) < 2:
        tab.page.wait_for_timeout(20)
    for route in held:
        route.fulfill(status=503, json={"error": "Too busy."})
    expect(tab.page.get_by_text("Pauses could not be loaded. Too busy.")).to_be_visible()
    expect(tab.page.get_by_text("Deadlocks could not be looked for. Too busy.")).to_be_visible()
    tab.page.unroute(pattern)


@pytest.mark.parametrize("kind", ["lock", "holder"])
def test_waiters_stand_beside_holders(tab, kind):
    tab.open("profile", kind=kind)
    expect(tab.page.locator(".side-title")).to_have_text(["Who waited", "Who held the lock"])
    waiter = side(tab, 0).locator(".frame", has_text="Victim.pass").bounding_box()
    holder = side(tab, 1).locator(".frame", has_text="Culprit.hold").bounding_box()
    assert waiter["x"] + waiter["width"] < holder["x"]
    expect(tab.page.locator(".deadlocks")).to_be_in_viewport()


def test_a_process_shows_its_deadlock_and_its_wait_for_a_core(tab):
    tab.open("process", where="process=shop")
    banner = tab.page.locator(".deadlocks")
    expect(banner.locator(".cycle p")).to_have_text(
        ["<i>a waits for shop.Left, held by b", "b waits for shop.Right, held by <i>a"]
    )
    expect(banner.locator(".frame-list li:first-child")).to_have_text(["shop.A.run", "shop.B.run"])
    expect(tab.card("Waiting for a core").locator(".legend strong")).to_have_text("250 ms")
    tab.open("process", where="process=old")
    expect(tab.page.locator("[aria-busy=true]")).to_have_count(0)
    expect(banner).to_have_count(0)


def test_the_new_filters_and_markers(tab):
    for where, total in [("peer=db:5432", "1.08 s"), ("call=shop.Dao.find", "425 ms")]:
        tab.open("profile", kind="wall")
        tab.page.get_by_label("Filter", exact=True).select_option(where)
        expect(tab.page.locator(".explorer h2")).to_have_text(f"{total} of thread time")
    tab.open("profile", kind="wall", where="endpoint=")
    tab.frame("[cpu_wait]").hover()
    expect(tab.page.get_by_role("tooltip")).to_contain_text("had no core")


def test_exceptions_are_counts_on_the_page_and_in_a_report(tab, collector, tmp_path):
    tab.open("profile", kind="exception")
    expect(tab.page.locator(".explorer h2")).to_have_text(re.compile("^12,345 exceptions"))
    report = tmp_path / "report.html"
    jvmpulse("profile", collector.url, "--kind=exception", "--format=html", "--output", report)
    with tab.page.context.new_page() as offline:
        offline.goto(report.as_uri())
        expect(offline.locator(".explorer h2")).to_have_text(re.compile("^12,345 exceptions"))


def test_an_empty_view_gives_the_reason_of_each_agent(tab):
    reasons = tab.page.locator(".state li")
    tab.open("endpoints", where="service!=shop")
    expect(reasons).to_have_count(4)
    assert set(reasons.all_inner_texts()) == {
        "1 process of old: The agent, version 0.1.0, is too old to record this.",
        "1 process of off: The agent runs with endpoints=off.",
        "1 process of odd: integration.grpc is off: <b>new",
        "1 process of batch: The agent has found no server that it knows in the JVM.",
    }
    tab.open("profile", kind="exception", where="service=off")
    expect(reasons).to_have_text(["1 process of off: The agent runs with exceptions=off."])
    tab.open("profile", kind="native", where="service=old")
    expect(reasons).to_contain_text(["is too old to record this."])
    tab.open("endpoints", where="service=none")
    expect(reasons).to_have_text(["No process of this selection reported in this time range."])


@pytest.mark.parametrize("view", ["endpoints", "profile", "process"])
def test_nothing_scrolls_sideways_on_a_phone(tab, view):
    tab.page.set_viewport_size({"width": 390, "height": 800})
    tail = {"slower-than": "200ms"} if view == "endpoints" else {}
    tab.open(view, where="process=shop", kind="wall" if tail else "lock", **tail)
    expect(tab.page.locator("[aria-busy=true]")).to_have_count(0)
    tab.page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    expect(tab.page.get_by_role("table", name="pauses")).to_be_visible()
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 390

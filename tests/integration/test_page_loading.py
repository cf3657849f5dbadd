"""What the page asks the collector for: which range, how much of each list, and for how long."""

import itertools
import json
import math
import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from support.browser import chromium, open_tab
from support.records import START, encode_stacks, record
from support.rollups import settle
from support.wire import now_millis

pytestmark = pytest.mark.all_only

MIB = 2**20
SECOND = 10**9
MINUTE = 60_000
HOUR = 60 * MINUTE
CROWD = 230
SEQUENCE = itertools.count(1)


def note(process, record_type, offset=0, **fields):
    return record(process, next(SEQUENCE), record_type, offset, **fields)


def cpu(process, seconds, offset=0, thread="main", **identity):
    stacks = encode_stacks([(["App.main", "App.work"], seconds * SECOND, {"thread": thread})])
    fields = {"kind": "cpu", "unit": "nanoseconds", "period": 1, **stacks}
    return note(process, "Profile", offset, **fields, **identity)


def calls(process, method, count):
    """Of a millisecond each."""
    times = {"sumNanos": count * 10**6, "minNanos": 10**6, "maxNanos": 10**6}
    histogram = {"scale": 0, "zeroCount": 0, "offset": 19, "bucketCounts": [count]}
    names = {"className": "cart.Dao", "methodName": method, "descriptor": "()V"}
    return note(
        process, "MethodLatency", count=count, thrown=0, histogram=histogram, **names, **times
    )


def crowd():
    """Each is a service and an application of its own. The last in the alphabet is the oldest."""
    for number in range(CROWD):
        name = f"job{number:03}"
        identity = {"appId": f"app{number:03}", "role": "executor"}
        yield note(name, "ProcessInfo", -number, pid=number, **identity)
        yield cpu(name, 1, -number, thread=f"thread{number:03}", **identity)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def filled(collector):
    cart = [
        note("cart", "ProcessInfo", -5 * HOUR, pid=7),
        cpu("cart", 100, -5 * HOUR),
        cpu("cart", 3, -MINUTE),
        note("cart", "CpuAndMemory", -5 * HOUR, heapMemoryTotalUsed=MIB),
        calls("cart", "load", 600),
        calls("cart", "loadAll", 5),
    ]
    split = [calls(f"job{number:03}", "save", number + 1) for number in range(10)]
    collector.post([*cart, *crowd(), *split])
    return collector


@pytest.fixture
def tab(browser, filled):
    with open_tab(browser, filled.url) as opened:
        yield opened


def heading(tab):
    return tab.page.locator(".explorer h2")


def asked(request):
    return {name: values[-1] for name, values in parse_qs(urlsplit(request.url).query).items()}


def amend(tab, pattern, change):
    """Has the replies to these requests pass through `change`, as if rollups had been read."""

    def answer(route):
        reply = route.fetch()
        route.fulfill(response=reply, body=json.dumps(change(reply.json())))

    tab.page.route(re.compile(pattern), answer)


def test_a_bare_address_opens_on_the_last_hour_and_a_link_keeps_its_meaning(tab):
    before = now_millis()
    with tab.page.expect_request(re.compile("format=tree")) as request:
        tab.open("profile")
    start = int(asked(request.value)["from"])
    assert start % MINUTE == 0
    assert before - HOUR - MINUTE < start <= now_millis() - HOUR
    assert tab.page.url.endswith("from=1h")
    expect(tab.page.locator(".reach")).to_contain_text("raw records 5 h ago")
    tab.page.get_by_label("Service").select_option("cart")
    expect(heading(tab)).to_have_text("3 s of CPU time")
    tab.page.get_by_label("Time range").select_option(label="All stored")
    expect(heading(tab)).to_have_text("1.72 min of CPU time")
    tab.open("profile", where="service=cart")
    expect(heading(tab)).to_have_text("1.72 min of CPU time")


def test_old_data_opens_on_its_latest_hour(browser, fresh_collector):
    fresh_collector.post([cpu("old", 9, -50 * HOUR), cpu("old", 2, -48 * HOUR)])
    with open_tab(browser, fresh_collector.url) as tab:
        tab.open("")
        tab.follow("Flame graphs")
        expect(heading(tab)).to_have_text("2 s of CPU time")


def test_a_process_opens_over_its_whole_life(tab):
    tab.open("processes", find="cart")
    tab.follow("7@box")
    expect(tab.card("Heap").locator(".legend strong").first).to_have_text("1 MiB")


def test_no_view_asks_for_every_process_or_for_anything_twice(tab):
    requests = []
    tab.page.on("request", lambda request: requests.append(request))
    views = ["processes", "profile", "compare", "stacks", "methods", "endpoints", "runs"]
    for view in [*views, "applications"]:
        tab.page.goto("about:blank")
        requests.clear()
        tab.open(view)
        expect(tab.page.locator("[aria-busy=true]")).to_have_count(0)
        queries = [each for each in requests if "?" in each.url]
        assert len({each.url for each in queries}) == len(queries)
        lists = [asked(each) for each in queries if re.search("/(processes|groups)", each.url)]
        assert lists
        for query in lists:
            assert {"limit", "members"} & set(query) or query["where"].startswith("process=")


@pytest.mark.parametrize(
    ("label", "text", "title"),
    [
        ("Service", "JOB229", "job229"),
        ("Process", "229@box", "job229 · 229@box"),
        ("Filter", "thread229", "thread thread229"),
    ],
)
def test_a_list_that_is_cut_says_so_and_can_be_searched(tab, label, text, title):
    tab.open("profile")
    tab.page.get_by_label(label, exact=True).select_option(label="Only 200 are listed. Search all…")
    dialog = tab.page.get_by_role("dialog")
    dialog.get_by_label("Search").fill(text)
    expect(dialog.locator(".choices button")).to_have_text([title])
    dialog.locator(".choices button").click()
    expect(heading(tab)).to_have_text("1 s of CPU time")
    expect(tab.page.locator(".filter-chip .value")).to_contain_text("229")


def test_applications_and_stacks_come_a_page_at_a_time(tab):
    tab.open("applications")
    links = tab.page.get_by_role("table", name="applications").get_by_role("link")
    expect(links).to_have_count(50)
    tab.page.get_by_role("button", name="Started").click()
    tab.page.get_by_role("button", name="Started").click()
    expect(links.first).to_have_text("app229")
    tab.page.get_by_role("button", name="Show more (180 left)").click()
    expect(links).to_have_count(CROWD)
    tab.page.get_by_label("Find").fill("app117")
    expect(links).to_have_text(["app117"])

    tab.open("stacks")
    cards = tab.page.locator(".nodes .card h2")
    expect(cards).to_have_text([f"{number}@box" for number in range(24)])
    tab.page.get_by_role("button", name="Show more processes").click()
    expect(cards).to_have_text([f"{number}@box" for number in range(48)])


def test_methods_asks_for_one_method_and_charts_its_slowest_processes(tab, filled):
    def counts(**parameters):
        rows = json.loads(filled.get("/v1/methods", per="total", **parameters))
        return [row["count"] for row in rows]

    assert counts(method="cart.Dao.load") == [600]
    assert counts(method="cart.Dao.save", by="process", limit=2) == [9, 10]
    tab.open("methods", method="cart.Dao.save", by="process")
    expect(tab.page.get_by_role("table", name="split").locator("tbody tr")).to_have_count(10)
    lines = [f"{number}@box {number + 1}" for number in range(9, 1, -1)]
    expect(tab.card("Calls").locator(".legend li")).to_have_text(lines)


def test_a_search_and_a_view_that_are_left_end_their_requests(tab):
    tab.open("profile", where="service=cart")
    expect(tab.page.locator("[aria-busy=true]")).to_have_count(0)
    held, ended = [], []
    tab.page.route(re.compile("search=held"), lambda route: held.append(route))

    def note_end(request):
        if "search=held" in request.url:
            ended.append(asked(request)["format"])

    tab.page.on("requestfailed", note_end)
    search = tab.page.get_by_label("Search frames")
    for leave in (lambda: search.fill("work"), lambda: tab.follow("Methods")):
        held.clear()
        ended.clear()
        search.fill("held")
        while len(held) < 2:
            tab.page.wait_for_timeout(10)
        leave()
        while len(ended) < 2:
            tab.page.wait_for_event("requestfailed")
        assert sorted(ended) == ["frames", "tree"]


def test_a_bound_is_shown_and_raw_records_can_be_asked_for(tab):
    amend(tab, r"/profile\?.*resolution=auto", lambda reply: reply | {"bound": 2.06 * SECOND})
    tab.open("profile", where="service=cart", search="work")
    notes = tab.page.locator(".bound")
    expect(notes).to_contain_text(["A frame may be low by up to 2.06 s (2%)"] * 2)
    expect(tab.page.locator("output")).to_contain_text("At least 100% matched")
    with tab.page.expect_request(re.compile("format=tree.*resolution=exact")):
        notes.first.get_by_role("button", name="Read raw records").click()
    tab.page.reload()
    expect(tab.page.locator("output")).to_have_text("100% matched (1.72 min)")
    expect(notes).to_have_count(0)
    assert "resolution" not in tab.page.locator(".export a").first.get_attribute("href")
    tab.page.get_by_role("button", name="Raw records ✕").click()
    expect(notes).to_have_count(2)

    amend(tab, r"/diff\?", lambda reply: reply | {"bound": 0, "baseBound": SECOND // 10})
    tab.open("compare", **{"where": "service=cart", "base-where": "service=job000"})
    expect(notes).to_contain_text(["up to 10.3 s (10%) in the scaled baseline"] * 2)


def test_what_only_rollups_cannot_answer_is_announced(tab):
    notice = "only rollups are left before noon"

    def answer(route):
        route.fulfill(response=route.fetch(), headers={"Jvmpulse-Notice": notice})

    tab.page.route(re.compile(r"/profile\?"), answer)
    tab.open("profile", where="service=cart")
    expect(tab.page.get_by_role("alert").locator("p")).to_have_text([notice])


def test_charts_in_long_steps_show_rates_means_and_peaks(tab):
    steps = {"stepMillis": 10 * MINUTE}
    amend(tab, r"/methods\?.*method=", lambda rows: [row | steps for row in rows])
    tab.open("methods", method="cart.Dao.load")
    expect(tab.card("Calls").locator(".legend strong")).to_have_text(["60", "0"])
    expect(tab.card("By 10 min").locator("td").nth(1)).to_have_text("600")

    figures = {"min": MIB, "max": 9 * MIB, "sum": 12 * MIB, "count": 3}
    rollup = {name: {"heapMemoryTotalUsed": value} for name, value in figures.items()}
    # The whole life ends on a minute, which the last seconds do not.
    amend(tab, "0000&type=CpuAndMemory", lambda latest: latest | {"rollup": rollup})
    tab.open("process", where="process=cart")
    expect(tab.card("Heap").locator(".legend li")).to_have_text(["Used 4 MiB", "Highest 9 MiB"])


def test_a_step_that_the_range_cuts_is_a_mean_over_what_is_left(tab):
    steps = {"startMillis": START - 20 * MINUTE, "stepMillis": HOUR}
    amend(tab, r"/methods\?.*method=", lambda rows: [row | steps for row in rows])
    span = {"from": str(START - 3 * MINUTE), "to": str(START + MINUTE)}
    tab.open("methods", method="cart.Dao.load", **span)
    expect(tab.card("Calls").locator(".legend strong")).to_have_text(["150", "0"])


def test_stacks_from_pruned_rollups_say_so_even_if_none_that_is_shown_was_cut(tab):
    amend(tab, "format=stacks-json", lambda rows: [row | {"bound": 1} for row in rows])
    tab.open("stacks", where="service=cart")
    expect(tab.page.locator(".bound")).to_contain_text("any other stack may be too low")


def test_memory_is_stacked_from_the_windows_that_have_its_parts(browser, fresh_collector):
    """Over a long range a point is a mean, though no step's latest record has the parts."""

    def usage(process, window):
        parts = {"heap": (100 + window % 3 * 20) * MIB, "mallocInUse": 30 * MIB, "other": 2 * MIB}
        fields = {"container": {"memoryLimitBytes": 512 * MIB}, "children": {"rssBytes": 64 * MIB}}
        if window % 3 < 2:
            fields["rssParts"] = parts
        offset = window * 10_000 - 2 * HOUR
        return note(process, "CpuAndMemory", offset, vmRSS=sum(parts.values()), **fields)

    fresh_collector.post([usage("brief", window) for window in range(3)])
    fresh_collector.post([usage("long", window) for window in range(600)])
    settle(fresh_collector)
    with open_tab(browser, fresh_collector.url) as tab:
        for process, heap in [("brief", 120), ("long", 110)]:
            tab.open("process", where=f"process={process}")
            expect(tab.card("Memory by use").locator(".legend li")).to_have_text(
                [
                    *(f"Java heap {heap} MiB", "malloc, in use 30 MiB", "Other 2 MiB"),
                    *("Child processes 64 MiB", "Container limit 512 MiB"),
                ]
            )
            expect(tab.card("Memory by use").locator("canvas")).to_be_visible()


def test_wrongly_typed_fields_break_no_view(browser, fresh_collector):
    fields = {
        "ProcessInfo": "pid cmdline mainClass jvmName processStartMillis agentVersion",
        "AgentStatus": "warnings off dropped thinned patterns settings cpuEngine agentCpuNanos",
        "CpuAndMemory": "gc memoryPools bufferPools container vmRSS heapMemoryMax rollup"
        " rssParts children",
        "IO": "stat self",
        "MethodArgument": "className methodName metricName metricValue",
    }
    values = [5, "five", None, [None, 5, {"name": 5, "pattern": {}}], {"a": None, "b": {"c": 1}}]
    for number, value in enumerate(values):
        for record_type, names in fields.items():
            wrong = dict.fromkeys(names.split(), value)
            fresh_collector.post([note(f"odd{number}", record_type, **wrong)])
        fresh_collector.post([note(f"odd{number}", "ThreadInfo", liveThreadCount=42)])
    with open_tab(browser, fresh_collector.url) as tab:
        tab.open("processes")
        expect(tab.page.locator("tbody tr")).to_have_count(len(values))
        tab.open("methods")
        expect(tab.page.get_by_text("No timed calls in this selection")).to_be_visible()
        for number in range(len(values)):
            tab.open("process", where=f"process=odd{number}")
            expect(tab.card("Threads").locator(".legend strong")).to_have_text(["42"])


def test_narrow_frames_far_down_are_drawn_when_they_are_scrolled_to(browser, fresh_collector):
    tower = [f"Tower.floor{number}" for number in range(200)]
    stacks = encode_stacks([(tower, 10, {}), (["Wide.hall"], 989, {}), (["Thin.pole"], 1, {})])
    fresh_collector.post([note("p", "Profile", kind="cpu", unit="nanoseconds", **stacks)])
    with open_tab(browser, fresh_collector.url) as tab:
        tab.open("profile", **{"from": str(START)})
        expect(tab.frame("Tower.floor0")).to_be_visible()
        expect(tab.frame("Tower.floor199")).to_have_count(0)
        pole = tab.page.locator(".flame path").bounding_box()
        tab.page.mouse.move(math.ceil(pole["x"]), pole["y"] + 5)
        expect(tab.page.get_by_role("tooltip").locator("code")).to_have_text("Thin.pole")
        tab.page.locator(".flame").evaluate("graph => graph.scrollTo(0, graph.scrollHeight)")
        tab.frame("Tower.floor199").click()
        expect(tab.page.locator(".selected code")).to_have_text("Tower.floor199")

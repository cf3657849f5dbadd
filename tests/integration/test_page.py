"""The page, on a real collector that holds records whose right answers are known."""

import itertools
import math
import re
import time

import pytest
from playwright.sync_api import expect

from support.browser import chromium, open_tab

MIB = 2**20
SECOND = 10**9
MARKUP = "<img src=x onerror=alert(1)>\"'&amp;"
START = (int(time.time()) // 60 - 30) * 60_000
SEQUENCE = itertools.count(1)


def record(process, record_type, window=0, **fields):
    """A record of the process "SERVICE-N" for its nth window of ten seconds."""
    start = START + window * 10_000
    return {
        "type": record_type,
        "schema": 1,
        "seq": next(SEQUENCE),
        "processUuid": process,
        "service": process.rpartition("-")[0],
        "host": "node",
        "startMillis": start,
        "endMillis": start + 10_000,
        "epochMillis": start + 10_000,
        **fields,
    }


def profile(process, kind, stacks, thread="main"):
    frames, nodes, samples = {}, [], []
    for stack, weight in stacks.items():
        for depth, name in enumerate(stack):
            to_parent = 1 if depth else len(nodes) + 1
            nodes.append(f"{to_parent} {frames.setdefault(name, len(frames))} 0")
        samples.append(f"{len(nodes)} 0 {weight} 1")
    return record(
        process,
        "Profile",
        kind=kind,
        unit="bytes" if kind == "alloc" else "nanoseconds",
        period=1,
        encoding=1,
        frames=list(frames),
        frameTypes="j" * len(frames),
        labelSets=[{"thread": thread}],
        nodes=" ".join(nodes),
        samples=" ".join(samples),
    )


def calls(process, window, count, millis, thrown=0):
    """Calls of one duration."""
    nanos = millis * 10**6
    return record(
        process,
        "MethodLatency",
        window,
        className="shop.Dao",
        methodName="load",
        descriptor="()V",
        count=count,
        thrown=thrown,
        sumNanos=count * nanos,
        minNanos=nanos,
        maxNanos=nanos,
        histogram={
            "scale": 3,
            "zeroCount": 0,
            "offset": int(8 * math.log2(nanos)),
            "bucketCounts": [count],
        },
    )


def metrics(window, gc_millis, read_mib):
    usage = {
        "processCpuCores": 1.5,
        "heapMemoryTotalUsed": 256.0 * MIB,
        "heapMemoryCommitted": 512.0 * MIB,
        "heapMemoryMax": 1024.0 * MIB,
        "vmRSS": 700 * MIB,
        "gc": [{"name": "Young", "collectionCount": 4, "collectionTime": gc_millis}],
    }
    return [
        record("shop-1", "CpuAndMemory", window, **usage),
        record("shop-1", "IO", window, self={"io": {"rchar": read_mib * MIB, "wchar": None}}),
        record("shop-1", "ThreadInfo", window, liveThreadCount=42, peakThreadCount=50),
    ]


def shop():
    status = {
        "final": True,
        "cpuEngine": "ctimer",
        "warnings": ["unknown option 'intervall'"],
        "off": {"alloc": "this JVM cannot sample allocations"},
        "dropped": {"batches": 1200},
        "thinned": {"wall": 4},
        "patterns": [
            {"pattern": "shop.Dao.*", "matched": 3},
            {"pattern": "shop.Typo.*", "matched": 0},
        ],
    }
    cpu = {
        ("App.main", "App.parse"): 6 * SECOND,
        ("App.main", "App.sort", "App.sort"): 2 * SECOND - 1000,
        ("App.main", "App.sort", "App.tiny"): 1000,
    }
    return [
        record("shop-1", "ProcessInfo", pid=11, mainClass="shop.Main", processStartMillis=START),
        *metrics(0, gc_millis=100, read_mib=10),
        *metrics(1, gc_millis=600, read_mib=40),
        profile("shop-1", "cpu", cpu),
        profile("shop-1", "wall", {("App.main", "Thread.sleep"): 30 * SECOND}),
        profile("shop-1", "lock", {("App.main", "shop.Stock"): SECOND // 4}),
        profile("shop-1", "alloc", {("App.main", "byte[]"): 64 * MIB}),
        calls("shop-1", 0, count=1000, millis=2, thrown=7),
        record("shop-1", "AgentStatus", 1, **status),
        record("shop-2", "ProcessInfo", pid=12),
        profile("shop-2", "cpu", {("App.main", "App.print"): 2 * SECOND}, thread="printer"),
        calls("shop-2", 6, count=500, millis=8),
    ]


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def fleet(collector):
    deep = tuple(f"Deep.level{level}" for level in range(1, 5001))
    odd = f"{MARKUP}-1"
    collector.post(
        [
            *shop(),
            profile("deep-1", "cpu", {deep: 5 * SECOND}),
            record(odd, "ProcessInfo", pid=13, cmdline=MARKUP),
            record(odd, "AgentStatus", warnings=[MARKUP]),
            profile(odd, "cpu", {(MARKUP,): SECOND}),
        ]
    )
    return collector


@pytest.fixture
def tab(browser, fleet):
    with open_tab(browser, fleet.url) as opened:
        yield opened


def test_empty_collector_shows_the_flag_until_a_process_reports(browser, fresh_collector):
    with open_tab(browser, fresh_collector.url) as tab:
        tab.open("")
        flag = tab.page.locator(".command code")
        expect(flag).to_contain_text(f"libjvmpulse.so=collector={fresh_collector.url},service=")
        fresh_collector.post([record("late-1", "ProcessInfo", pid=7)])
        expect(tab.page.get_by_role("link", name="7@node")).to_be_visible()


def test_list_shows_each_process_s_figures(tab):
    tab.open("processes")
    known = ["exited", "1.50 cores", "256 MiB of 1 GiB", "700 MiB", "600 ms 3%", "\N{EN DASH}"]
    expect(tab.cells("processes", "11@node")).to_have_text(
        ["11@node", *known, re.compile(r"\d+ (min|h) ago"), "5 unknown option 'intervall'"]
    )
    unknown = ["\N{EN DASH}"] * 4
    expect(tab.cells("processes", "12@node")).to_contain_text(["vanished", *unknown, "None"])
    expect(tab.card("shop 2 processes").locator("tbody tr")).to_have_count(2)


def test_process_page_shows_levels_rates_and_the_agent_s_troubles(tab):
    tab.open("processes")
    tab.follow("11@node")
    for chart, readings in {
        "CPU": ["1.50 cores"],
        "Heap": ["256 MiB", "512 MiB"],
        "Garbage collection": ["5%"],
        "I/O": ["3 MiB/s"],
        "Threads": ["42", "50"],
    }.items():
        expect(tab.card(chart).locator(".legend strong")).to_have_text(readings)
        expect(tab.card(chart).locator("canvas")).to_be_visible()
    expect(tab.page.locator(".warnings li")).to_have_text(
        [
            "unknown option 'intervall'",
            "alloc is off: this JVM cannot sample allocations",
            "Dropped batches: 1,200",
            "wall is sampled 4 times less often, to keep the budget",
            "No method matches shop.Typo.*",
        ]
    )
    expect(tab.fact("Patterns")).to_contain_text("shop.Dao.* matches 3 methods")
    expect(tab.fact("Runs")).to_have_text("shop.Main")


def test_flame_graph_merges_everything_a_service_or_a_process(tab):
    tab.open("profile")
    expect(tab.card("16 s of CPU time")).to_be_visible()
    tab.page.get_by_label("Service").select_option("shop")
    expect(tab.card("10 s of CPU time")).to_be_visible()
    tab.page.get_by_label("Process", exact=True).select_option("shop-1")
    expect(tab.card("8 s of CPU time")).to_be_visible()
    for kind, total in {
        "Wall clock": "30 s of thread time",
        "Locks": "250 ms waited for locks",
        "Allocation": "64 MiB allocated",
    }.items():
        tab.follow(kind)
        expect(tab.card(total)).to_be_visible()


def test_widths_tooltip_and_table_agree_with_the_weights(tab):
    tab.open("profile", where="service=shop")
    tab.frame("App.parse").hover()
    expect(tab.fact("Total")).to_have_text("6 s · 60%")
    parse, main = (tab.frame(name).bounding_box()["width"] for name in ("App.parse", "App.main"))
    assert parse / main == pytest.approx(0.6, abs=0.01)
    expect(tab.cells("frames", "App.main")).to_have_text(["App.main", "0 s 0%", "10 s 100%"])
    expect(tab.cells("frames", "App.sort")).to_have_text(["App.sort", "2 s 20%", "2 s 20%"])


def test_search_counts_recursion_once_and_finds_frames_too_thin_to_draw(tab):
    tab.open("profile", where="service=shop")
    tab.page.get_by_label("Search frames").fill("SORT")
    expect(tab.page.locator("output")).to_have_text("20% matched (2 s)")
    tab.page.get_by_label("Search frames").fill("tiny")
    expect(tab.page.locator("output")).to_contain_text("matched (1 µs)")


def test_zoom_and_split_live_in_the_url(tab):
    tab.open("profile", where="service=shop")
    tab.page.get_by_label("Split by").select_option("thread")
    tab.frame("[thread=printer]").click()
    tab.page.reload()
    labels = tab.page.locator(".flame .frame")
    expect(labels).to_have_text(["root", "[thread=printer]", "App.main", "App.print"])
    tab.page.go_back()
    expect(tab.frame("App.parse")).to_be_visible()


def test_stack_of_5000_frames_draws_scrolls_and_zooms(tab):
    tab.open("profile", where="service=deep")
    tab.frame("Deep.level5000").click()
    expect(tab.page.get_by_role("button", name="Reset zoom")).to_be_visible()
    expect(tab.page.locator(".flame .frame")).to_have_count(5001)


def test_method_table_adds_up_minutes_and_processes(tab):
    tab.open("methods")
    about_2, about_8 = re.compile(r"^2(\.0\d)? ms$"), re.compile(r"^(7\.[6-9]\d?|8) ms$")
    expect(tab.cells("methods", "shop.Dao.load")).to_have_text(
        ["shop.Dao.load", "1,500", "7", "6 s", "4 ms", "2 ms", about_2, about_8, about_8, "8 ms"]
    )
    counts = tab.page.get_by_role("table", name="minutes").locator("td:nth-child(2)")
    expect(counts).to_have_text(["500", "1,000"])
    expect(tab.card("Calls").locator(".legend strong")).to_have_text(["500", "0"])
    expect(tab.card("Total time").locator(".legend strong")).to_have_text(["4 s"])
    tab.card("By minute").get_by_role("button", name="Calls").click()
    tab.page.reload()
    expect(counts).to_have_text(["1,000", "500"])


def test_method_splits_by_process(tab):
    tab.open("methods")
    tab.page.get_by_label("Split by").select_option("process")
    expect(tab.cells("split", "11@node")).to_contain_text(["shop 11@node", "1,000", "7", "2 s"])
    expect(tab.cells("split", "12@node")).to_contain_text(["shop 12@node", "500", "0", "4 s"])
    expect(tab.card("Calls").locator(".legend li")).to_have_text(["12@node 500", "11@node 0"])


def test_markup_stays_text(tab):
    tab.open("processes")
    expect(tab.card(f"{MARKUP} 1 process")).to_be_visible()
    tab.follow("13@node")
    expect(tab.fact("Command line")).to_have_text(MARKUP)
    expect(tab.page.locator(".warnings li")).to_have_text([MARKUP])
    tab.follow("CPU")
    tab.frame(MARKUP).hover()
    expect(tab.page.get_by_role("tooltip").locator("code")).to_have_text(MARKUP)
    expect(tab.page.locator("main img")).to_have_count(0)


def test_empty_selection_and_bad_query_say_so(tab):
    tab.open("profile")
    tab.page.get_by_label("Time range").select_option("5m")
    expect(tab.page.get_by_text("No samples in this selection")).to_be_visible()
    tab.open("methods", where="colour=red")
    expect(tab.page.get_by_role("alert")).to_contain_text("colour")
    tab.page.get_by_role("button", name="colour=red").click()
    expect(tab.card("Timed methods")).to_be_visible()


def test_theme_follows_the_system_until_one_is_chosen(tab):
    tab.page.emulate_media(color_scheme="dark")
    tab.open("processes")
    expect(tab.page.locator("html")).to_have_css("color-scheme", "dark")
    tab.page.get_by_role("button", name="Light theme").click()
    tab.page.reload()
    expect(tab.page.locator("html")).to_have_css("color-scheme", "light")

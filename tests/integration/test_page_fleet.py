"""The page's list of processes, container charts and keys, with a fleet of known figures."""

import itertools
import re

import pytest
from playwright.sync_api import expect

from support import records
from support.browser import chromium, open_tab

MIB = 2**20
EXECUTORS = 400
ODD_APPLICATION = '<i>"a&b"</i>\n=1'
SEQUENCE = itertools.count(1)


def reporter(name, **identity):
    def record(record_type, window=0, **fields):
        offset = window * 10_000
        return records.record(name, next(SEQUENCE), record_type, offset, **identity, **fields)

    return record


def executor(number):
    record = reporter(
        f"executor-{number}",
        service="etl",
        host=f"node{number % 40}",
        appId=ODD_APPLICATION if number < 3 else f"app-{number % 2}",
        role="executor",
        labels={"zone": f"z{number % 4}"},
    )
    return [
        record("ProcessInfo", pid=1000 + number),
        record("CpuAndMemory", processCpuCores=number / 100),
        record("AgentStatus", final=number != 7),
    ]


def boxed():
    record = reporter("boxed", service="boxed", host="pod")
    yield record("ProcessInfo", pid=1, processStartMillis=records.START)
    # The container and the host were counting long before the process began.
    for window, throttled in enumerate([900, 915, 940]):
        container = {
            "cpuLimitCores": 0.5,
            "cpuUsedCores": 0.45,
            "cpuPeriods": 6000 + 100 * window,
            "cpuThrottledPeriods": throttled,
            "cpuThrottledNanos": throttled * 40 * 10**6,
            "memoryLimitBytes": 1024 * MIB,
            "memoryUsedBytes": 900 * MIB,
        }
        usage = {"processCpuCores": 0.4, "processCpuTime": 12 * 10**9, "vmRSS": 768 * MIB}
        gc = [{"name": "Copy", "collectionCount": 5 * window, "collectionTime": 150 * window}]
        yield record("CpuAndMemory", window, container=container, gc=gc, **usage)
        growth = {"user": 500, "nice": 100, "system": 100, "idle": 250, "iowait": 50}
        ticks = {kind: 10**6 + window * each for kind, each in growth.items()}
        yield record("IO", window, stat=[{"cpu": "cpu", **ticks}])
        cost = {"agentCpuNanos": 20 * 10**6 * (window + 1), "agentMemoryBytes": 3 * MIB}
        yield record("AgentStatus", window, final=window == 2, stopped=window == 2, **cost)


@pytest.fixture(scope="module")
def tab(collector):
    collector.post([*boxed(), *itertools.chain(*map(executor, range(EXECUTORS)))])
    with chromium() as browser, open_tab(browser, collector.url) as opened:
        yield opened


def names(tab):
    return tab.page.get_by_role("table", name="processes").get_by_role("link")


def test_row_shows_the_container_s_limit_and_the_agent_s_cost(tab):
    tab.open("processes")
    figures = ["stopped", "0.40 cores", "768 MiB of 1 GiB", "300 ms 1%", "0.2% of a core3 MiB"]
    expect(tab.cells("processes", "1@pod")).to_contain_text(figures)


def test_container_and_host_charts_read_the_latest_window(tab):
    tab.open("process", where="process=boxed")
    for chart, readings in {
        "CPU": ["0.40 cores", "0.50 cores"],
        "Resident memory": ["768 MiB", "1 GiB"],
        "Container CPU": ["0.45 cores", "0.50 cores"],
        "Throttling": ["25%"],
        "Time throttled": ["100 ms"],
        "Container memory": ["900 MiB", "1 GiB"],
        "Collections": ["0.5/s"],
        "Host CPU": ["60%", "10%", "5%"],
        "Agent's CPU": ["0.2%"],
        "Agent's memory": ["3 MiB"],
    }.items():
        expect(tab.card(chart).locator(".legend strong")).to_have_text(readings)
        expect(tab.card(chart).locator("canvas")).to_be_visible()


def test_one_of_hundreds_is_found_by_word_status_or_order(tab):
    tab.open("processes")
    expect(tab.card(f"etl {EXECUTORS} processes").locator("tbody tr")).to_have_count(10)
    tab.page.keyboard.press("/")
    tab.page.keyboard.type("ZONE=z3 1123")
    tab.page.reload()
    expect(names(tab)).to_have_text(["1123@node3"])
    tab.page.get_by_label("Find").fill("nobody")
    expect(tab.page.get_by_text("No process in this selection")).to_be_visible()

    tab.open("processes")
    tab.page.get_by_label("Status").select_option("vanished")
    expect(names(tab)).to_have_text(["1007@node7"])

    tab.open("processes", group="none")
    tab.page.get_by_role("button", name="CPU", exact=True).click()
    expect(names(tab).first).to_have_text("1399@node39")


def test_groups_are_applications_or_hosts_and_lead_to_their_own_selection(tab):
    tab.open("processes", group="host")
    expect(tab.page.locator(".card")).to_have_count(20)
    tab.page.get_by_role("button", name="Show more groups (21 left)").click()
    expect(tab.page.locator(".card")).to_have_count(40)

    tab.page.get_by_label("Group by").select_option("appId")
    expect(tab.card("app-0 198 processes")).to_be_visible()
    tab.card('<i>"a&b"</i> =1 3 processes').get_by_role("link", name="Methods").click()
    expect(tab.page.get_by_role("button", name='appId=<i>"a&b"</i> =1')).to_be_visible()
    expect(tab.page.locator("main i")).to_have_count(0)


def test_keys_open_each_view_and_list_themselves(tab):
    tab.open("profile", where="thread=main")
    tabs = tab.page.get_by_role("navigation", name="Views").get_by_role("link")
    titles = tabs.all_inner_texts()
    assert {"Processes", "Methods", "Profile now"} < set(titles)
    for number, title in reversed(list(enumerate(titles, 1))):
        tab.page.keyboard.press(str(number))
        expect(tab.page).to_have_title(re.compile(f"^{title}"))
        expect(tab.page.locator("main")).to_have_attribute("aria-busy", "false")
        expect(tab.page.locator(".state.error")).to_have_count(0)
    tab.page.keyboard.press("?")
    expect(tab.page.get_by_role("dialog", name="Keys")).to_contain_text("Profile now")
    tab.page.keyboard.press("Escape")
    expect(tab.page.get_by_role("dialog")).to_have_count(0)

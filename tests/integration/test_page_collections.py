"""The page keeps the garbage collector's pauses apart from its concurrent cycles."""

import pytest
from playwright.sync_api import expect

from support import records
from support.browser import chromium, open_tab

# Milliseconds in each ten seconds. Every process pauses for 2% of the time.
PAUSES = {
    "z": {"ZGC Pauses": 200},
    "generational": {"ZGC Minor Pauses": 150, "ZGC Major Pauses": 50},
    "shenandoah": {"Shenandoah Pauses": 200},
    # These names sound concurrent, but count pauses.
    "g1": {"G1 Young Generation": 150, "G1 Concurrent GC": 50},
    "cms": {"ParNew": 150, "ConcurrentMarkSweep": 50},
    "z11": {"ZGC": 200},
}
CYCLES = {
    "z": {"ZGC Cycles": 9500},
    "generational": {"ZGC Minor Cycles": 6000, "ZGC Major Cycles": 9000},
    "shenandoah": {"Shenandoah Cycles": 4000},
}


def reports(name):
    start = records.START
    yield records.record(name, 1, "ProcessInfo", host=name, pid=1, processStartMillis=start)
    for windows in (1, 2):
        gc = [
            {"name": collector, "collectionCount": windows, "collectionTime": millis * windows}
            for collector, millis in (CYCLES.get(name, {}) | PAUSES[name]).items()
        ]
        offset = (windows - 1) * 10_000
        yield records.record(name, 1 + windows, "CpuAndMemory", offset, host=name, gc=gc)


@pytest.fixture(scope="module")
def tab(collector):
    collector.post([record for name in PAUSES for record in reports(name)])
    with chromium() as browser, open_tab(browser, collector.url) as opened:
        yield opened


def test_the_list_adds_up_only_pauses(tab):
    tab.open("processes", group="none")
    expect(tab.page.get_by_role("cell", name="400 ms 2%", exact=True)).to_have_count(len(PAUSES))


@pytest.mark.parametrize("name", PAUSES)
def test_a_process_shows_each_apart(tab, name):
    tab.open("process", where=f"process={name}")
    cycles = CYCLES.get(name, {})
    for chart, times in {"Garbage collection": PAUSES[name], "Concurrent cycles": cycles}.items():
        shares = [f"{millis / 100:g}%" for millis in times.values()]
        expect(tab.card(chart).locator(".legend strong")).to_have_text(shares)
    figures = tab.page.locator(".stats")
    expect(figures).to_contain_text("GC time400 ms")
    for collector, millis in cycles.items():
        expect(figures).to_contain_text(f"{collector}{2 * millis // 1000} s")

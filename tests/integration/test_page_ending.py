"""The page of a process that died, or that survived an OutOfMemoryError."""

import pytest
from playwright.sync_api import expect

from support.browser import chromium, open_tab
from support.endings import CRASH, ERROR, LIMIT, MIB, OUT_OF_MEMORY, STACK, life, pressure
from support.records import NASTY, encode_stacks, record

HOURS_AGO = -5 * 3_600_000
EXECUTOR = {"service": "etl", "appId": "app-1", "role": "executor"}


def killed():
    """It died hours ago. Each profile has a decoy from an hour before that."""
    made = life(
        "killed", *({"pressure": pressure(400 - 20 * i, 40)} for i in range(20)), offset=HOURS_AGO
    )
    for usage in made[::2]:
        used = usage["pressure"]["usedBytes"]
        usage["container"] = {"memoryLimitBytes": LIMIT, "memoryUnreclaimableBytes": used}
        usage["container"]["memoryUsedBytes"] = LIMIT
        usage["vmRSS"] = used + 20 * MIB
    for kind, unit in {"native": "bytes", "alloc": "bytes", "cpu": "nanoseconds"}.items():
        for name, offset, weight in (("decoy", -3_600_000, 900 * MIB), ("last", 9000, 700 * MIB)):
            stacks = encode_stacks([(["shop.Main.run", f"shop.Zip.{name}_{kind}"], weight, {})])
            start = HOURS_AGO + offset
            made.append(
                record("killed", len(made), "Profile", start, kind=kind, unit=unit, **stacks)
            )
    return [each | EXECUTOR | {"executor": "7"} for each in made]


def survivor():
    errors = [
        ERROR | {"count": 2},
        {"message": NASTY, "thread": 5, "stack": 7},
        ERROR | {"count": 3},
    ]
    made = life("survivor", {"outOfMemoryErrors": 6, "intervalMillis": 3_600_000})
    return made + [
        record("survivor", 2 + i, "OutOfMemory", **each) for i, each in enumerate(errors)
    ]


@pytest.fixture(scope="module")
def tab(collector):
    heap = life("heap", {"exit": OUT_OF_MEMORY, "outOfMemoryErrors": 1})
    heap.append(record("heap", 2, "OutOfMemory", count=1, **ERROR))
    orderly = [each | EXECUTOR for each in life("orderly", {"final": True})]
    collector.post([*killed(), *survivor(), *heap, *orderly, *life("crash", {"exit": CRASH})])
    with chromium() as browser, open_tab(browser, collector.url) as opened:
        yield opened


def summary_of(collector, process):
    return collector.processes(process=process)[0]["exit"]["summary"]


def test_the_list_has_the_causes(tab):
    tab.open("processes", **{"from": "all"})
    statuses = {"killed": "vanished memory limit", "heap": "vanished out of memory"}
    for name, status in (statuses | {"orderly": "exited", "survivor": "live"}).items():
        expect(tab.cells("processes", f"{name}@box").nth(1)).to_have_text(status)
    expect(tab.cells("processes", "survivor@box").last).to_have_text("1 6 OutOfMemoryErrors")
    tab.page.get_by_label("Cause").select_option("crash")
    expect(tab.page.get_by_role("table", name="processes").get_by_role("link")).to_have_text(
        ["crash@box"]
    )


@pytest.mark.parametrize("process", ["heap", "crash", "killed", "orderly"])
def test_the_page_opens_with_the_sentence(tab, collector, process):
    tab.open("process", where=f"process={process}")
    first = tab.page.locator("main > .stack > :first-child")
    expect(first).to_contain_text(summary_of(collector, process))


def test_the_failing_stack_is_shown_once(tab):
    tab.open("process", where="process=heap")
    expect(tab.page.locator("[aria-busy=true]")).to_have_count(0)
    expect(tab.page.locator(".frame-list li")).to_have_text(STACK[:10])
    expect(tab.page.locator(".warnings:visible")).to_have_count(1)
    tab.page.get_by_role("button", name="more callers").click()
    expect(tab.page.locator(".frame-list li")).to_have_text(STACK)


def test_the_last_seconds_are_shown_whatever_the_range(tab):
    tab.open("process", where="process=killed", **{"from": "15m"})
    last = tab.page.locator(".last-seconds")
    memory = tab.card("Memory at the end").locator(".legend li")
    expect(memory).to_have_text(
        ["RSS 1000 MiB", "Container limit 1000 MiB", "Container, without the page cache 980 MiB"]
    )
    leaves = last.locator(".top-stacks ol li:first-child")
    expect(leaves).to_have_text([f"shop.Zip.last_{kind}" for kind in ("native", "alloc", "cpu")])
    expect(last).to_contain_text("No samples: Live")
    growth = last.get_by_role("link", name="What grew")
    expect(growth).to_have_attribute("href", "#/growth?where=process%3Dkilled&kind=native")
    tab.follow("Last profile: CPU")
    expect(tab.frame("last_cpu")).to_be_visible()
    expect(tab.frame("decoy")).to_have_count(0)


def test_survived_errors_have_their_messages_and_stacks(tab):
    tab.open("process", where="process=survivor")
    errors = tab.page.locator(".errors details")
    expect(errors).to_have_count(2)
    heap = errors.filter(has_text="Java heap space, 5 times")
    expect(heap).to_contain_text('in thread "http-1"')
    expect(heap.locator(".frame-list li")).to_have_text(STACK[:10])
    expect(errors.filter(has_text='<b>"a;b"')).to_contain_text("No stack was reported.")
    expect(tab.page.locator(".ending, .last-seconds")).to_have_count(0)


def test_an_application_says_why_its_executors_died(tab, collector):
    tab.open("applications", where="appId=app-1")
    rows = tab.card("Processes that died").locator("tbody tr")
    expect(rows).to_have_count(1)
    expect(rows.locator("td")).to_contain_text(["executor 7", summary_of(collector, "killed")])

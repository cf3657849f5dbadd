"""Kinds and labels that a newer agent sends: in the query `kinds`, on the page and in a report."""

import json

import pytest
from playwright.sync_api import expect

from support.browser import chromium, open_tab
from support.collector import jvmpulse
from support.records import START, encode_stacks, record
from support.wire import lines

DECLARED = ["cpu", "wall", "lock", "alloc", "live", "holder", "exception", "native", "python"]
# The page offers `python` only where the selection has it.
TITLES = [
    "CPU",
    "Wall clock",
    "Locks",
    "Allocation",
    "Live heap",
    "Lock holders",
    "Exceptions",
    "Native memory",
]
THROWN = "<img src=x onerror=alert(1)>/É?a&b#%"
# Also the name of a report's other view.
LEVEL = "methods"
KEY = '<b>"route"'


def profile(process, seq, kind, unit, weights, **fields):
    samples = [(["App.main", leaf], weight, {KEY: leaf}) for leaf, weight in weights.items()]
    fields |= {"kind": kind, "unit": unit, **encode_stacks(samples)}
    return record(process, seq, "Profile", seq * 10_000, **fields)


RECORDS = [
    profile("newer", 0, THROWN, "count", {"App.pay": 1000, "App.ship": 30}),
    profile("newer", 1, THROWN, "count", {"App.pay": 200}),
    profile("newer", 2, LEVEL, "bytes", {"App.map": 7 << 20}, level=True),
    profile("newer", 3, LEVEL, "bytes", {"App.map": 2 << 20}, level=True),
    profile("older", 0, "cpu", "nanoseconds", {"App.decoy": 10**9}),
]


@pytest.fixture(scope="module")
def filled(collector):
    collector.post(RECORDS)
    return collector


@pytest.fixture(params=["file", "collector"])
def source(request, filled, tmp_path):
    (tmp_path / "records.jsonl").write_bytes(lines(RECORDS))
    return tmp_path / "records.jsonl" if request.param == "file" else filled.url


def test_kinds_lists_the_declared_and_then_those_of_the_selection(source):
    def listed(*flags):
        rows = json.loads(jvmpulse("kinds", source, "--format", "json", *flags).stdout)
        assert [row["name"] for row in rows if row["declared"]] == DECLARED
        assert [row["name"] for row in rows[: len(DECLARED)] if row["level"]] == ["live", "native"]
        return [(row["name"], row["unit"], row["level"]) for row in rows[len(DECLARED) :]]

    assert listed() == [(THROWN, "count", False), (LEVEL, "bytes", True)]
    assert listed("--from", START + 20_000) == [(LEVEL, "bytes", True)]
    assert listed("--where", "service=older") == []
    table = [row.split() for row in jvmpulse("kinds", source).stdout.splitlines()]
    assert table[1] == ["cpu", "nanoseconds", "sum", "CPU"]
    assert table[-1] == [LEVEL, "bytes", "latest", LEVEL]


def test_a_new_kind_and_label_get_a_tab_a_graph_and_a_filter(filled, tmp_path):
    report = tmp_path / "report.html"
    report.write_text(filled.get("/v1/profile", format="html"))
    with chromium() as browser:
        with open_tab(browser, filled.url) as tab:
            heading = tab.page.locator(".explorer h2")
            tab.open("profile")
            tabs = tab.page.get_by_role("navigation", name="Kind").get_by_role("link")
            expect(tabs).to_have_text([*TITLES, THROWN, LEVEL])
            tab.follow(LEVEL)
            expect(heading).to_have_text("2 MiB in all")
            tab.follow(THROWN)
            expect(heading).to_have_text("1,230 in all")
            expect(tab.frame("App.pay")).to_have_count(1)
            tab.page.get_by_label("Filter", exact=True).select_option(f"{KEY}=App.ship")
            expect(heading).to_have_text("30 in all")
            expect(tab.frame("App.pay")).to_have_count(0)
            expect(tab.page.locator(".filter-chip")).to_contain_text(KEY)
            expect(tab.page.locator("main img, main b")).to_have_count(0)
            tab.page.get_by_label("Service", exact=True).select_option("older")
            expect(tabs).to_have_text([*TITLES, THROWN])
            expect(tab.page.locator("main")).to_contain_text("No samples in this selection")

        with open_tab(browser, tmp_path.as_uri()) as tab:
            heading = tab.page.locator(".explorer h2")
            tab.page.goto(report.as_uri())
            expect(tab.page.locator("header nav a")).to_have_text(["CPU", THROWN, LEVEL])
            tab.follow(THROWN)
            expect(heading).to_have_text("1,230 in all")
            tab.follow(LEVEL)
            expect(heading).to_have_text("2 MiB in all")

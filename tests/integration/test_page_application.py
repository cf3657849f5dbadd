"""The page's view of Spark and Flink applications, on recordings whose sums are known."""

import pytest
from playwright.sync_api import expect

from support.applications import ODD_OPERATOR, flink, spark
from support.browser import chromium, open_tab
from support.wire import note


@pytest.fixture(scope="module")
def tab(collector):
    collector.post(spark() + flink())
    with chromium() as browser, open_tab(browser, collector.url) as opened:
        yield opened


def test_a_skewed_cell_opens_its_flame_graph(tab):
    tab.open("processes")
    tab.follow("Applications")
    expect(tab.cells("applications", "app-2").nth(4)).to_have_text("3")
    tab.follow("app-2")
    expect(tab.cells("ranking", "Stage 3")).to_have_text(
        ["Stage 3", "12 s", "11 s", "7 ms", "0 B", "0 s", "0", "▲ 6.0× on executor 2"]  # noqa: RUF001
    )
    expect(tab.cells("matrix", "Stage 3")).to_have_text(["Stage 3", "1 s", "▲ 9 s", "2 s"])
    tab.page.get_by_role("link", name="stage 3, executor 2: 9 s, skewed").press("Enter")
    expect(tab.frame("app-")).to_have_text(["app-2-2.3"])
    expect(tab.page.get_by_label("Split by").locator("option")).to_contain_text(
        ["executor", "stage"]
    )


def test_an_operators_back_pressure_opens_its_flame_graph(tab):
    tab.open("applications")
    tab.follow("clicks")
    expect(tab.cells("ranking", "parse").first).to_have_text(ODD_OPERATOR)
    expect(tab.cells("ranking", "Source")).to_contain_text(["10%", "70%", "0%", "20%"])
    tab.follow("70%")
    expect(tab.frame("tm.")).to_have_text(["tm.Source.0.TIMED_WAITING.backPressured"])


def test_empty_states(tab):
    tab.open("applications", where="service=none")
    expect(tab.page.get_by_role("heading", name="No Spark or Flink application")).to_be_visible()
    tab.open("applications", where="appId=app-9")
    expect(tab.page.get_by_role("heading", name="No task was sampled")).to_be_visible()


def test_profiles_that_cannot_be_read_are_announced(tab, collector):
    collector.post([note(0, "newer", service="newer", type="Profile", kind="cpu", encoding=2)])
    tab.open("profile", where="service=newer")
    expect(tab.page.get_by_role("alert")).to_contain_text("needs a newer jvmpulse: 1")
    tab.open("profile", where="appId=app-2")
    expect(tab.frame("app-").first).to_be_visible()
    expect(tab.page.get_by_role("alert")).to_be_hidden()

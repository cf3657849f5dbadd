"""The two clicks from a Spark application's page to the hot method of its skewed task."""

import re

from playwright.sync_api import expect

from support.browser import Tab


def open_skewed_task(tab: Tab, stage: str | int) -> None:
    """On an application's page: one click, on the task that the stage's row names as skewed."""
    name = tab.page.get_by_role("link", name=f"Stage {stage}", exact=True)
    row = tab.page.get_by_role("table", name="ranking").locator("tbody tr", has=name)
    row.get_by_role("link", name=re.compile(r"^▲ task \d+")).click()
    expect(tab.page.get_by_role("heading", level=1)).to_contain_text(f"Stage {stage}, task ")


def zoom_to_hottest_method(tab: Tab) -> str:
    """On a task's page: one click, on the first of its hottest methods. Returns that frame."""
    first = tab.page.get_by_role("table", name="hottest methods").get_by_role("link").first
    method = first.inner_text()
    first.click()
    expect(tab.page.locator(".explorer .selected code").first).to_have_text(method)
    return method

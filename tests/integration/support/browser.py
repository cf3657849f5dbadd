"""Drives the collector's page in headless Chromium."""

import contextlib
import os
import re
import shutil
import urllib.parse
from collections.abc import Iterator

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_PATIENCE_MILLIS = 120_000


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """The browser named by JP_CHROMIUM, or else the one on PATH."""
    names = [os.environ.get("JP_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if not program:
        raise LookupError("Chromium is not on PATH; install it, or name it in JP_CHROMIUM")
    expect.set_options(timeout=_PATIENCE_MILLIS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        yield browser
        browser.close()


@contextlib.contextmanager
def new_page(browser: Browser) -> Iterator[Page]:
    """A page of its own, which waits long enough for a loaded machine."""
    with browser.new_context(viewport={"width": 1440, "height": 900}, locale="en-US") as context:
        context.set_default_timeout(_PATIENCE_MILLIS)
        yield context.new_page()


class Tab:
    """One collector's page. Lookups go by the words that a user sees."""

    def __init__(self, page: Page, url: str) -> None:
        self.page = page
        self._url = url

    def open(self, view: str, **parameters: str | list[str]) -> None:
        self.page.goto("about:blank")
        self.page.goto(f"{self._url}/#/{view}?{urllib.parse.urlencode(parameters, doseq=True)}")
        expect(self.page.locator("main")).to_have_attribute("aria-busy", "false")

    def follow(self, link: str) -> None:
        self.page.get_by_role("link", name=link, exact=True).click()

    def card(self, title: str | re.Pattern[str]) -> Locator:
        heading = self.page.get_by_role("heading", name=title, exact=True)
        return self.page.locator(".card", has=heading)

    def fact(self, name: str) -> Locator:
        return self.page.locator(f'dt:text-is("{name}") + dd')

    def cells(self, table: str, row_text: str) -> Locator:
        rows = self.page.get_by_role("table", name=table).locator("tbody tr", has_text=row_text)
        return rows.locator("td")

    def frame(self, label: str | re.Pattern[str]) -> Locator:
        return self.page.locator(".flame .frame", has_text=label)


@contextlib.contextmanager
def open_tab(browser: Browser, url: str) -> Iterator[Tab]:
    """Fails on leaving if the page threw, broke its security policy or asked another host."""
    faults: list[str] = []
    messages: list[str] = []
    requested: list[str] = []
    with new_page(browser) as page:
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: messages.append(message.text))
        page.on("request", lambda request: requested.append(request.url))
        yield Tab(page, url)
    faults += [message for message in messages if "Content Security Policy" in message]
    faults += [f"requested {each}" for each in requested if not each.startswith(f"{url}/")]
    if faults:
        raise AssertionError("\n".join(faults))

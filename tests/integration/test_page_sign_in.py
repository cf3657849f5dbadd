"""The page of a collector that has tokens."""

import pytest
from playwright.sync_api import expect

from support.access import AGENT_TOKEN, READ_TOKEN, WRONG_TOKEN, Secrets, bearer
from support.browser import chromium, open_tab
from support.collector import Collector
from support.wire import lines, post, small_profile


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    with Collector(folder, *Secrets(folder).token_flags) as running:
        post(running, lines([small_profile(0, "cpu", ["main", "pay", "log"])]), bearer(AGENT_TOKEN))
        yield running


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def tab(browser, guarded):
    with open_tab(browser, guarded.url) as opened:
        opened.open("profile", kind="cpu", where="service=shop")
        yield opened


def sign_in(tab, token):
    tab.page.get_by_label("Read token").fill(token)
    tab.page.keyboard.press("Enter")


def test_a_link_leads_through_the_sign_in_to_its_view_and_exports(tab):
    link = tab.page.url
    expect(tab.page.get_by_label("Read token")).to_be_focused()
    for token, cause in [(WRONG_TOKEN, "not one of"), (AGENT_TOKEN, "only post"), ("€", "ASCII")]:
        sign_in(tab, token)
        expect(tab.page.get_by_role("alert")).to_contain_text(cause)
    sign_in(tab, f" {READ_TOKEN} ")
    expect(tab.frame("pay").first).to_be_visible()
    assert tab.page.url == link

    tab.page.reload()
    tab.page.get_by_text("Export", exact=True).click()
    with tab.page.expect_download() as download:
        tab.page.locator("a[href*='format=collapsed']").click()
    assert "main;pay;pay 70" in download.value.path().read_text()

    (cookie,) = tab.page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["path"]) == (True, "Strict", "/v1")
    assert READ_TOKEN not in str(tab.page.context.storage_state())

    tab.page.get_by_role("button", name="Sign out").click()
    expect(tab.page.get_by_label("Read token")).to_be_visible()
    assert tab.page.context.cookies() == []


def test_a_session_that_ends_brings_the_sign_in_back(tab):
    sign_in(tab, READ_TOKEN)
    expect(tab.frame("pay").first).to_be_visible()
    tab.page.context.clear_cookies()
    tab.page.get_by_role("button", name="Refresh").click()
    expect(tab.page.get_by_label("Read token")).to_be_visible()
    expect(tab.page.get_by_role("button", name="Sign out")).to_have_count(0)
    sign_in(tab, READ_TOKEN)
    expect(tab.frame("pay").first).to_be_visible()

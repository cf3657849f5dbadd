"""Timing a method and "Profile now" from the page, in real JVMs."""

import re
import time

import pytest
from playwright.sync_api import expect

from support.browser import chromium, open_tab
from support.waiting import wait_until
from support.wire import note

pytestmark = pytest.mark.one_jdk

SERVE = "jvmpulse.harness.Counter.serve"
SCALES = {"µs": 1e3, "ms": 1e6, "s": 1e9, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


def amount(text):
    """Nanoseconds or bytes, from the first two words of a text on the page."""
    number, unit = text.split()[:2]
    return float(number) * SCALES[unit]


def serve(jvm, label, count):
    """What the workload measured while it served that many customers."""
    jvm.send_line(f"{label} {count}")
    wait_until(lambda: re.search(rf"^{label}\.nanos=\d+\n", jvm.stdout, re.M), f"{label} to end")
    return {key: int(value) for key, value in re.findall(rf"{label}\.(\w+)=(\d+)", jvm.stdout)}


@pytest.fixture(scope="module")
def jvms(java, collector):
    """A JVM of the service "counter" for each value of `control`, once all have reported."""
    common = f"collector={collector.url},service=counter,interval=500ms,method_window=1s,alloc=off"
    extras = {"all": "", "sampling": ",arguments=*.Counter.greet:1", "off": ""}
    started = {
        control: java.start("Counter", options=f"{common},control={control}{extra}")
        for control, extra in extras.items()
    }
    wait_until(
        lambda: sum("agentStatus" in process for process in collector.processes()) == len(started),
        "every agent to report",
    )
    return started


@pytest.fixture(scope="module")
def tab(collector, jvms):
    with chromium() as browser, open_tab(browser, collector.url) as opened:
        yield opened


def choice(tab, jvm):
    return tab.page.get_by_role("checkbox", name=f"counter {jvm.pid}@")


def press(within, label):
    within.get_by_role("button", name=label, exact=True).click()


def wait_for_a_later_report(collector, jvm):
    """Afterwards, all that the JVM has done so far is stored."""

    def latest():
        return next(each["lastMillis"] for each in collector.processes() if each["pid"] == jvm.pid)

    now = time.time() * 1000
    wait_until(lambda: latest() > now + 1000, "two more windows")


def test_from_the_fleet_to_a_method_s_exact_times_and_off_again(tab, collector, jvms):
    jvm = jvms["all"]
    serve(jvm, "before", 50)
    wait_until(lambda: collector.profile("cpu").under("Counter.serve"), "samples of the method")
    tab.open("processes")
    expect(tab.page.locator(".stat", has_text="Live processes").first).to_contain_text("3 of 3")
    tab.follow("CPU")
    press(tab.page, "Line numbers")
    tab.frame(re.compile(r"Counter\.serve:\d+")).first.click()
    press(tab.page, "Time this method")

    dialog = tab.page.get_by_role("dialog")
    expect(choice(tab, jvm)).to_be_checked()
    expect(choice(tab, jvms["sampling"])).to_be_disabled()
    expect(dialog).to_contain_text("Runs with control=sampling; this needs control=all")
    press(dialog, "Switch on")
    expect(dialog.get_by_role("table")).to_contain_text("on Times 1 method")
    tab.follow("See the method's figures")
    expect(tab.page.get_by_text("No timed calls of this method")).to_be_visible()

    measured = serve(jvm, "timed", 40)
    cells = tab.cells("methods", SERVE)
    expect(cells.first).to_be_visible()
    wait_for_a_later_report(collector, jvm)
    tab.page.reload()
    expect(cells).to_contain_text([SERVE, "40", "0"])
    total, _, least = map(amount, cells.all_inner_texts()[3:6])
    assert total == pytest.approx(measured["nanos"], rel=0.1)
    assert least >= 10e6

    press(tab.card("Probes"), "Switch off")
    expect(tab.card("Probes")).to_contain_text("None is switched on")
    wait_for_a_later_report(collector, jvm)
    serve(jvm, "after", 10)
    wait_for_a_later_report(collector, jvm)
    tab.page.reload()
    expect(cells.nth(1)).to_have_text("40")


def test_argument_values_are_counted_and_stay_text(tab, collector, jvms):
    serve(jvms["sampling"], "greeted", 20)
    wait_for_a_later_report(collector, jvms["sampling"])
    tab.open("methods")
    expect(tab.cells("arguments", "alice")).to_contain_text(["Counter.greet", "1", "15 75%"])
    bob = tab.cells("arguments", "bob")
    expect(bob.last).to_have_text("5 25%")
    assert bob.nth(2).inner_text() == '<b>"bob"</b>\n=1'


def test_run_finishes_stays_in_the_history_and_opens_as_a_flame_graph(tab, collector, jvms):
    jvm = jvms["sampling"]
    tab.open("processes")
    tab.card(re.compile("^counter")).get_by_role("link", name="Profile now").click()
    expect(tab.page.get_by_label("Duration")).to_have_value("30")
    expect(choice(tab, jvms["off"])).to_be_disabled()
    choice(tab, jvm).check()
    tab.page.get_by_label("Mode").select_option("alloc")
    tab.page.get_by_label("Rate").fill("64k")
    tab.page.get_by_label("Duration").fill("300")
    press(tab.page, "Start")

    row = tab.page.get_by_role("table", name="runs").locator("tbody tr").first
    expect(row.locator("td")).to_contain_text(["Allocation 64k", "5 min", f"{jvm.pid}@", "running"])
    expect(row.get_by_role("link", name="Flame graph")).to_be_visible()
    measured = serve(jvm, "run", 100)
    press(row, "Stop")
    expect(row).to_contain_text("finished")
    wait_for_a_later_report(collector, jvm)
    tab.page.reload()
    row.get_by_role("link", name="Flame graph").click()
    total = tab.page.get_by_role("heading", name=re.compile("allocated")).inner_text()
    assert amount(total) == pytest.approx(measured["bytes"], rel=0.15)


def test_bad_requests_say_why_and_start_nothing(tab, collector, jvms):
    before = collector.get("/v1/runs").count('"id"')
    tab.open("runs")
    press(tab.page, "Start")
    expect(tab.page.get_by_role("alert")).to_have_text("Choose at least one JVM.")
    press(tab.page, "Choose all")
    expect(tab.page.get_by_text("2 of 3 chosen")).to_be_visible()
    tab.page.get_by_label("Duration").fill("301")
    press(tab.page, "Start")
    expect(tab.page.locator("#duration:invalid")).to_be_focused()
    tab.page.get_by_label("Duration").fill("30")
    tab.page.get_by_label("Rate").fill("fast")
    press(tab.page, "Start")
    expect(tab.page.get_by_role("alert")).to_contain_text("rate")
    assert collector.get("/v1/runs").count('"id"') == before


def test_run_fails_with_its_reason_when_the_jvm_is_killed(tab, java, collector):
    options = f"collector={collector.url},service=doomed,interval=200ms"
    with java.start("Counter", options=options):
        wait_until(lambda: collector.records("AgentStatus", service="doomed"), "its first report")
        tab.open("runs", where="service=doomed")
        press(tab.page, "Start")
        row = tab.cells("runs", "doomed")
        expect(row.get_by_role("link", name="Flame graph")).to_be_visible()
    expect(row.nth(4)).to_have_text(re.compile(r"^failed \w+"))


def test_a_service_s_probe_is_shown_and_switched_off_while_no_jvm_runs(tab, collector):
    def report(process, seq, **fields):
        fields |= {"type": "AgentStatus", "service": "<b>batch", "intervalMillis": 60_000}
        collector.post([note(seq, process, pid=0, settings={"control": "all"}, **fields)])

    report("old", 0)
    tab.open("methods", where="service=<b>batch")
    tab.card("Probes").get_by_role("textbox").fill("a.B.c")
    press(tab.page, "Time a method")
    dialog = tab.page.get_by_role("dialog")
    press(dialog, "Switch on for the service")
    expect(dialog.get_by_role("table")).to_contain_text("The service <b>batch")
    report("old", 1, final=True)
    tab.page.reload()
    expect(tab.card("Probes")).to_contain_text("pending Waits for the service's next JVM")
    in_force = [{"pattern": "a.B.c", "status": "on", "matched": 2}]
    report("new", 0, control={"probes": in_force}, patterns=in_force)
    expect(tab.card("Probes")).to_contain_text("on Times 2 methods")
    report("new", 1, final=True)
    expect(tab.card("Probes")).to_contain_text("None is running")
    press(tab.card("Probes"), "Switch off for the service")
    expect(tab.card("Probes")).to_contain_text("None is switched on")

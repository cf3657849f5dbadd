"""JVMs that end without a final status: what is kept, and how they are shown."""

import re
import signal

import pytest
from playwright.sync_api import expect

from support.browser import chromium, open_tab
from support.collector import jvmpulse
from support.waiting import wait_until

pytestmark = pytest.mark.one_jdk

MIB = 1 << 20
CALLS = 123
HELD_MIB = 30
ENDINGS = {"killed": -signal.SIGKILL, "out-of-memory": 3}


def last_heap(collector, service):
    records = collector.records("CpuAndMemory", service=service)
    return records[-1].get("heapMemoryTotalUsed", 0) if records else 0


def counted(collector, service):
    return sum(row["count"] for row in collector.methods(service=service))


def end_abruptly(java, collector, service):
    jvm = java.start(
        "Ledger",
        options=f"collector={collector.url},file=out,service={service},interval=200ms,"
        "methods=jvmpulse.harness.Ledger.post",
        jvm_flags=["-Xmx64m", "-XX:+UseG1GC", "-XX:+ExitOnOutOfMemoryError"],
    )
    jvm.send_line(f"hold {HELD_MIB}\ncall {CALLS}")
    # The minute's MethodDuration never comes, so the counts must come with each interval.
    wait_until(lambda: counted(collector, service) == CALLS, "the calls to be reported")
    wait_until(lambda: last_heap(collector, service) > HELD_MIB * MIB, "the heap to be reported")
    if service == "killed":
        jvm.process.kill()
    else:
        jvm.send_line("hold 100")
    return jvm.wait(check=False)


@pytest.fixture(scope="module")
def ended(java, collector):
    results = {service: end_abruptly(java, collector, service) for service in ENDINGS}
    wait_until(
        lambda: all(process["status"] == "vanished" for process in collector.processes()),
        "the silence to be noticed",
    )
    return results


@pytest.mark.parametrize("service", ENDINGS)
def test_the_finished_intervals_are_kept(ended, collector, service):
    assert ended[service].returncode == ENDINGS[service]
    records = sorted(collector.records(service=service), key=lambda record: record["seq"])
    assert [record["seq"] for record in records] == list(range(len(records)))
    assert not any(record.get("final") for record in records)
    assert counted(collector, service) == CALLS
    table = jvmpulse("methods", ended[service].cwd / "out", "--per=total", "--format=json").stdout
    assert f'"count":{CALLS},' in table


def test_the_command_gives_the_cause_where_there_was_a_report(ended, collector):
    table = jvmpulse("processes", collector.url, "--where", "service=out-of-memory").stdout
    assert re.search(r'vanished .* OutOfMemoryError \(Java heap space\) in thread "main"', table)
    assert last_heap(collector, "out-of-memory") > 50 * MIB


def test_the_command_gives_the_last_memory_figures(ended, collector):
    service = "killed"
    table = jvmpulse("processes", collector.url, "--where", f"service={service}").stdout
    note = r"vanished .* ended abruptly, last heap ([\d.]+) MiB of 64[.0]* MiB, last RSS [\d.]+ MiB"
    match = re.search(note, table)
    assert match, table
    assert float(match[1]) == pytest.approx(last_heap(collector, service) / MIB, abs=0.1)


def test_the_page_gives_the_last_memory_figures(ended, collector):
    with chromium() as browser, open_tab(browser, collector.url) as tab:
        for service, title in (("killed", "Ended abruptly"), ("out-of-memory", "Out of memory")):
            [process] = collector.processes(service=service)
            name = f"{process['pid']}@{process['host']}"
            tab.open("processes")
            expect(tab.cells("processes", name).nth(1)).to_have_text(f"vanished {title.lower()}")
            tab.follow(name)
            expect(tab.page.get_by_role("heading", name=title)).to_be_visible()
            shown, _, limit = tab.fact("Last heap").inner_text().partition(" MiB of ")
            assert float(shown) == pytest.approx(last_heap(collector, service) / MIB, abs=0.5)
            assert limit.startswith("64 MiB")
            expect(tab.fact("Last RSS")).to_contain_text("MiB")

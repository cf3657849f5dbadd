"""The whole path on a real program: javac under the agent, read back on the page."""

import re

import pytest
from playwright.sync_api import expect

from support import javac
from support.browser import chromium, open_tab
from support.jvm import Jvm, agent_flag

# The module system, which lets javac patch java.xml, came after JDK 8.
pytestmark = [pytest.mark.min_jdk(11), pytest.mark.one_jdk, pytest.mark.all_only]

POSITIVE = r"(?:[1-9][\d.,]*|0\.\d*[1-9]\d*)"


@pytest.fixture(scope="module")
def compilation(jdk, tmp_path_factory):
    return javac.prepare(jdk.home, tmp_path_factory.mktemp("sources"))


@pytest.fixture(scope="module")
def runs(jdk, compilation, collector, tmp_path_factory):
    """The results of a bare run and a profiled one."""
    options = f"collector={collector.url},service={jdk},interval=1s,methods={javac.TIMED_METHOD}"
    options += ",cpu=2ms,budget=off"  # Enough samples to tell one percent from another.
    bare, profiled = tmp_path_factory.mktemp("bare"), tmp_path_factory.mktemp("profiled")
    with (
        Jvm(compilation.command(bare), bare) as first,
        Jvm(compilation.command(profiled, agent_flag(options)), profiled) as second,
    ):
        return first.wait(600), second.wait(600)


@pytest.fixture(scope="module")
def tab(runs, collector):
    with chromium() as browser, open_tab(browser, collector.url) as opened:
        yield opened


def test_class_files_are_identical(compilation, runs):
    bare, profiled = (javac.class_digests(run.cwd) for run in runs)
    assert len(bare) > len(compilation.sources) > 1000
    assert profiled == bare


def test_nearly_all_of_the_main_thread_s_cpu_reaches_main(jdk, runs, collector):
    main = collector.profile("cpu", service=jdk, thread="main")
    start = main.under("[jvm_start]")
    assert 0 < start < 0.02 * main.total
    assert main.under("com.sun.tools.javac.Main.main") >= 0.997 * (main.total - start), main.roots()


def test_process_page_shows_every_record(jdk, compilation, runs, tab):
    tab.open("processes", where=f"service={jdk}")
    expect(tab.page.locator(".badge.exited")).to_have_count(1)
    tab.page.get_by_role("link", name=f"{runs[1].pid}@").click()
    expect(tab.fact("Runs")).to_contain_text("com.sun.tools.javac.Main")
    expect(tab.fact("Patterns")).to_have_text(f"{javac.TIMED_METHOD} matches 1 method")
    for chart, reading in {
        "CPU": r"Process [\d.]+ cores",
        "Heap": rf"Used {POSITIVE} [MG]iB",
        "Resident memory": rf"RSS {POSITIVE} [MG]iB",
        "I/O": r"Written [\d.]+ \w+/s",
        "Threads": rf"Live {POSITIVE}",
        "Agent's CPU": r"Agent [\d.]+%",
    }.items():
        expect(tab.card(chart).locator(".legend")).to_contain_text(re.compile(reading))
    calls = tab.cells("methods", javac.TIMED_METHOD).nth(1)
    expect(calls).to_have_text(f"{len(compilation.sources):,}")


@pytest.mark.parametrize("kind", ["cpu", "wall", "alloc"])
def test_flame_graph_shows_the_compiler_s_share(jdk, kind, collector, tab):
    frame = "com.sun.tools.javac.main.JavaCompiler.compile"
    profile = collector.profile(kind, service=jdk)
    tab.open("profile", kind=kind, where=f"service={jdk}", search=frame)
    expect(tab.frame("JavaCompiler.compile").first).to_be_visible()
    total = tab.cells("frames", frame).nth(2).locator(".note").inner_text()
    assert float(total.rstrip("%")) == pytest.approx(
        100 * profile.under(frame) / profile.total, abs=0.06
    )


def test_lock_graph_agrees_with_the_collector(jdk, collector, tab):
    """javac has one busy thread, so it may never wait for a lock."""
    waited = collector.profile("lock", service=jdk).total > 0
    tab.open("profile", kind="lock", where=f"service={jdk}")
    heading = "waited for locks" if waited else "No samples in this selection"
    expect(tab.page.get_by_role("heading", name=heading).first).to_be_visible()


@pytest.fixture
def work_and_classes(jdk, tmp_path_factory):
    """A part of java.xml, since timing every call is slow, and its classes without the agent."""
    xpath = javac.prepare(jdk.home, tmp_path_factory.mktemp("xpath"), "com/sun/org/apache/xpath/")
    output = tmp_path_factory.mktemp("bare")
    with Jvm(xpath.command(output), output) as jvm:
        jvm.wait(600)
    return xpath, javac.class_digests(output)


def test_class_files_are_identical_with_every_method_timed(
    work_and_classes, fresh_collector, tmp_path
):
    work, bare = work_and_classes
    options = f"collector={fresh_collector.url},methods=com.sun.tools.javac.*,memory=256m"
    flag = agent_flag(f"{options},interval=1h")
    with Jvm(work.command(tmp_path, flag), tmp_path) as jvm:
        jvm.wait(1200)
    assert len(bare) >= len(work.sources) / 2 > 10
    assert javac.class_digests(tmp_path) == bare

    latencies = fresh_collector.records("MethodLatency")
    assert len({(r["className"], r["methodName"], r["descriptor"]) for r in latencies}) > 3000
    parsed = [r for r in latencies if f"{r['className']}.{r['methodName']}" == javac.TIMED_METHOD]
    assert sum(record["count"] for record in parsed) == len(work.sources)

"""`jvmpulse run` on real JVMs and scripts, and the HTML report in a browser."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from support import harness
from support.browser import Tab, chromium, new_page
from support.collector import jvmpulse
from support.paths import AGENT, BUILD, JVMPULSE
from support.wire import lines, small_profile

NASTY = "</script><!--<script>\"';\n<img src=x onerror=alert(1)>\u2028"
UNITS = {"s": 1e9, "ms": 1e6}
# Beside a sanitized command lies a sanitized agent, which no JVM can load.
RUN = ["run", "--agent", AGENT]


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@contextlib.contextmanager
def open_report(browser, path):
    """Fails on leaving if the report threw, logged, or asked for anything but itself."""
    seen = []
    with new_page(browser) as page:
        page.on("pageerror", lambda error: seen.append(str(error)))
        page.on("console", lambda message: seen.append(message.text))
        page.on("request", lambda request: seen.append(request.url))
        page.goto(path.as_uri())
        yield Tab(page, path.as_uri())
    assert seen == [path.as_uri()]


def java_command(jdk, workload):
    return [str(jdk.java), "-cp", harness.classpath(jdk), f"{harness.PACKAGE}.{workload}"]


@pytest.fixture
def place(tmp_path):
    """Arguments for a run in an empty folder, whose TMPDIR must be empty again afterwards."""
    scratch, cwd = tmp_path / 'tmp, 100%p "o\'k"', tmp_path / "cwd"
    scratch.mkdir()
    cwd.mkdir()
    yield {"cwd": cwd, "env": {**os.environ, "TMPDIR": str(scratch)}}
    assert list(scratch.iterdir()) == []


def nanos(text):
    number, unit = re.match(r"([\d.]+) (\w+)", text).groups()
    return float(number) * UNITS[unit]


def test_awkward_paths_and_the_users_own_variable(jdk, place, tmp_path):
    agent = tmp_path / "the agent's, folder" / AGENT.name
    agent.parent.mkdir()
    shutil.copy(AGENT, agent)
    place["env"]["JAVA_TOOL_OPTIONS"] = "-Dkept=yes"
    done = jvmpulse(
        "run", "--agent", agent, "--", jdk.java, "-XshowSettings:properties", "-version", **place
    )
    assert "kept = yes" in done.stderr
    (report,) = place["cwd"].iterdir()
    assert re.fullmatch(r"jvmpulse-\d{8}-\d{6}-\d+\.html", report.name)
    assert done.stderr.endswith(f"the report is in {report.name}\n")
    assert "warning" not in done.stderr


@pytest.mark.one_jdk
def test_the_agent_is_found_beside_the_command(jdk, place):
    command = [BUILD / "collector/jvmpulse", "run", "--report", "r.html", jdk.java, "-version"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120, **place)
    assert f"-agentpath:{AGENT}=" in done.stderr
    assert (place["cwd"] / "r.html").exists()


@pytest.mark.one_jdk
def test_a_script_with_two_jvms(jdk, place, browser):
    java = shlex.join(java_command(jdk, "CpuShares"))
    options = f"methods={harness.PACKAGE}.CpuShares.heavy,service=two words"
    script = f"cat; cd /; {java} & {shlex.quote(str(jdk.java))} -version; wait; exit 7"
    flags = ["--options", options, "--report", "a b.html", "--", "sh", "-c", script]
    done = jvmpulse(*RUN, *flags, input="in\n", check=False, **place)
    assert done.returncode == 7
    light, heavy = map(int, re.fullmatch(r"in\nlight=(\d+)\nheavy=(\d+)\n", done.stdout).groups())
    assert re.search(r"FRAME\n.*CpuShares\.scramble\n", done.stderr)

    with open_report(browser, place["cwd"] / "a b.html") as tab:
        expect(tab.page.locator("h1")).to_have_text("two words")
        expect(tab.page.locator("h1 + p")).to_contain_text("2 JVMs")
        for method, truth in (("CpuShares.heavy", heavy), ("CpuShares.light", light)):
            tab.page.get_by_role("searchbox").fill(method)
            expect(tab.cells("frames", "")).to_have_count(3)
            total = tab.cells("frames", method).last.inner_text()
            assert nanos(total) == pytest.approx(truth, rel=0.1)
        tab.follow("Timed methods")
        expect(tab.cells("methods", "CpuShares.heavy").nth(1)).to_have_text("3")


@pytest.mark.one_jdk
@pytest.mark.parametrize(
    ("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)]
)
def test_a_signal_ends_the_jvm_and_leaves_a_report(jdk, place, send, number):
    command = [JVMPULSE, *RUN, "--report", "r.html", *java_command(jdk, "Exits"), "return"]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        **place,
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        send(process.pid, number)
        assert process.wait(60) == 128 + number
    assert (place["cwd"] / "r.html").exists()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--", "true"], 0, "no JVM ran"),
        (["--", "sh", "-c", "kill -KILL $$"], 137, "no JVM ran"),
        (["--", "no-such-program"], 127, "cannot run no-such-program"),
        (["--", "/"], 126, "cannot run /"),
        (["--report", "absent/r.html", "--", "touch", "ran"], 1, "cannot write the report"),
        (["--options", "cpu=1ms, File=x", "--", "touch", "ran"], 2, "chooses the agent's file"),
        (["--report", "--", "touch", "ran"], 2, "--report needs a value"),
        ([], 2, "name a COMMAND"),
    ],
)
def test_runs_without_a_jvm(place, arguments, code, message):
    done = jvmpulse("run", *arguments, check=False, **place)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr
    assert list(place["cwd"].iterdir()) == []


def test_the_report_has_each_kind_and_keeps_text_as_text(browser, tmp_path):
    kinds = ["cpu", "cpu", "wall", "alloc"]
    records = [
        small_profile(seq, kind, ["main", "work", NASTY]) | {"service": NASTY}
        for seq, kind in enumerate(kinds)
    ]
    path = tmp_path / "report.html"
    jvmpulse("profile", "-", "--format", "html", "--output", path, input=lines(records).decode())

    with open_report(browser, path) as tab:
        page, heading = tab.page, tab.page.locator(".explorer h2")
        expect(page.locator(".top nav a")).to_have_text(["CPU", "Wall clock", "Allocation"])
        expect(heading).to_have_text("200 ns of CPU time")
        expect(tab.cells("frames", "work").last).to_have_text("140 ns 70%")
        assert page.locator("h1").text_content() == NASTY
        assert tab.cells("frames", "onerror").first.text_content() == NASTY
        expect(page.locator("img")).to_have_count(0)

        page.get_by_role("searchbox").fill("</SCRIPT>")
        expect(page.locator("output")).to_have_text("30% matched (60 ns)")
        tab.frame("work").first.click()
        expect(tab.frame("onerror")).to_have_count(0)
        page.get_by_role("button", name="Reset zoom").click()
        expect(tab.frame("onerror")).to_have_count(1)

        page.get_by_role("searchbox").fill("")
        page.get_by_role("button", name="Line numbers").click()
        expect(tab.cells("frames", "work:7").nth(1)).to_have_text("140 ns 70%")

        tab.follow("Allocation")
        expect(heading).to_have_text("100 B allocated")
        tab.follow("Wall clock")
        expect(heading).to_have_text("100 ns of thread time")
        tab.follow("Off CPU")
        expect(heading).to_have_text("30 ns of waiting thread time")
        page.get_by_role("button", name="Dark theme").click()
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_a_report_of_deep_collapsed_stacks(browser, tmp_path):
    stacks = ";".join(f"f{depth}" for depth in range(5000)) + " 3\nother 1\n"
    path = tmp_path / "report.html"
    jvmpulse("profile", "-", "--format", "html", "--output", path, input=stacks)
    with open_report(browser, path) as tab:
        expect(tab.page.locator(".explorer h2")).to_have_text("4 in all")
        expect(tab.cells("frames", "f4999").last).to_have_text("3 75%")

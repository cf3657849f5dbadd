"""The last window leaves when the process ends without VMDeath, and the end stays what it was."""

import os
import re
import signal
from pathlib import Path

import pytest

from support.jvm import read_records
from support.waiting import wait_until

OPTIONS = "file=out,interval=1h,methods=*.NativeEnds.called"


def start(java, ending, *flags, options=OPTIONS, **how):
    jvm = java.start("NativeEnds", ending, options=options, jvm_flags=flags, **how)
    jvm.wait_for_output("calls=")
    return jvm


def check_last_window(result):
    records = read_records(result.cwd / "out")
    calls = sum(record["count"] for record in records if record["type"] == "MethodLatency")
    assert calls == result.measured["calls"]
    assert [record["seq"] for record in records if record.get("final")] == [len(records) - 1]
    assert "jvmpulse:" not in result.stderr


@pytest.mark.parametrize("signo", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_under_xrs(java, signo):
    jvm = start(java, "return", "-Xrs")
    jvm.process.send_signal(signo)
    jvm.process.send_signal(signo)
    jvm.process.wait(60)
    result = jvm.wait(check=False)
    assert result.returncode == -signo
    check_last_window(result)


@pytest.mark.parametrize(
    ("ending", "code"), [("exit", 5), ("exitOnNativeThread", 6), ("quickExit", 7)]
)
def test_an_exit_in_native_code(java, ending, code):
    result = start(java, ending).wait(check=False)
    assert result.returncode == code
    check_last_window(result)


@pytest.mark.parametrize("main_returns", [False, True])
def test_the_signal_kills_although_a_destination_hangs(java, tmp_path, main_returns):
    os.mkfifo(tmp_path / "unread")
    options = f"file={tmp_path}/unread,flush_timeout=500ms"
    jvm = start(java, "return", "-Xrs", options=options)
    jvm.process.terminate()
    if main_returns:
        status = Path(f"/proc/{jvm.pid}/status")
        wait_until(lambda: re.search(r"ShdPnd:\s0+\n|zombie", status.read_text()), "delivery")
        jvm.process.stdin.close()
    assert jvm.process.wait(30) == -signal.SIGTERM


def test_an_ignored_signal_stays_ignored(java):
    jvm = start(java, "return", "-Xrs", launcher=["env", "--ignore-signal=HUP"])
    jvm.process.send_signal(signal.SIGHUP)
    check_last_window(jvm.wait())


def test_a_later_handler_decides_although_it_calls_the_agents(java):
    jvm = start(java, "handle", "-Xrs")
    jvm.process.terminate()
    jvm.wait_for_output("handled")
    out = jvm.cwd / "out"
    wait_until(lambda: out.exists() and b"MethodLatency" in out.read_bytes(), "the open window")
    check_last_window(jvm.wait())


def test_a_forked_child_ends_by_itself(java):
    result = start(java, "fork", "-Xrs").wait(30)
    assert os.waitstatus_to_exitcode(result.measured["signalledChild"]) == -signal.SIGTERM
    assert os.waitstatus_to_exitcode(result.measured["exitedChild"]) == 8
    check_last_window(result)


@pytest.mark.max_jdk(11)
def test_the_jvms_own_fatal_exit_is_not_reported_as_a_clean_one(java):
    """These JDKs call exit() for it, and later ones _exit()."""
    result = start(java, "outOfMemory", "-Xmx32m", "-XX:+ExitOnOutOfMemoryError").wait(30, False)
    assert result.returncode == 3
    out = result.cwd / "out"
    assert not out.exists() or b'"final":true' not in out.read_bytes()

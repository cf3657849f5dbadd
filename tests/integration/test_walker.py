"""The stack walker beside the JVM's own two, and on registers that are wrong."""

import pytest

from support import hostile
from support.walker_check import run_check

pytestmark = pytest.mark.every_release


def check(java, name, amount, hazards=None):
    flags = hostile.collector_flags(hostile.usual_collector(java.jdk))
    return run_check(java, name, amount, hazards or hostile.every_hazard(java.jdk), flags)


def test_it_agrees_with_jvmti_on_every_frame_name_and_line(java):
    # JDK 8 samples no allocations, and takes a safepoint for each stack.
    result = check(java, "jvmti", 300 if java.jdk.version == 8 else 5000)
    counts = result.measured
    assert counts["frames"] > 5 * counts["stacks"] and counts["names"] > 200
    assert counts["different"] == 0, result.stdout
    assert counts["broken"] <= 0.005 * counts["walks"], result.stdout


@pytest.mark.min_jdk(21)
def test_it_agrees_with_jvmti_on_a_virtual_threads_frozen_frames(java):
    result = check(java, "virtual", 150, ["VirtualThreads"])
    assert result.measured["different"] == 0, result.stdout


def test_it_agrees_with_async_get_call_trace(java):
    result = check(java, "agct", 5000)
    counts = result.measured
    assert counts["frames"] > 5 * counts["stacks"]
    # AsyncGetCallTrace itself skips a caller about once in 50,000 stacks.
    assert counts["different"] <= 2, result.stdout
    assert counts["broken"] <= 0.02 * counts["walks"], result.stdout


@pytest.mark.all_only
def test_a_million_corrupted_register_sets_do_no_harm(java):
    counts = check(java, "corruption", 1_000_000).measured
    assert counts["javaFrames"] > counts["corruptedWalks"] >= 1_000_000
    assert counts["failedReads"] > 10_000 and counts["racingWalks"] > 1000

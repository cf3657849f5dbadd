"""CPU samples reach their Java callers from wherever the signal finds the thread."""

import re

import pytest

from support.collector import recorded_profile
from support.hostile import HAZARD_FLAGS

HARD_TO_WALK = [
    "arrayCopies",
    "checksums",
    "digests",
    "megamorphicCalls",
    "clockReads",
    "systemCalls",
]


def cpu_profile(result, *flags):
    return recorded_profile(result.cwd / "out.jsonl", *flags)


@pytest.fixture(scope="module")
def hard_to_walk(java):
    return java.run("HardToWalk", 700, options="file=out.jsonl,cpu=2ms")


@pytest.mark.parametrize("method", HARD_TO_WALK)
def test_cpu_reaches_the_java_caller(hard_to_walk, method):
    thread = cpu_profile(hard_to_walk, "--where", f"thread={method}")
    whole = thread.through("HardToWalk.main").under(f"HardToWalk.{method}")
    assert whole == pytest.approx(hard_to_walk.measured[method], rel=0.10), thread.roots()


@pytest.mark.parametrize("method", ["arrayCopies", "checksums", "digests"])
def test_nearly_all_samples_in_intrinsics_name_the_java_caller(hard_to_walk, method):
    thread = cpu_profile(hard_to_walk, "--where", f"thread={method}")
    assert thread.under(f"HardToWalk.{method}") > 0.95 * thread.total, thread.roots()


def test_a_stub_has_its_name(hard_to_walk):
    copies = cpu_profile(hard_to_walk, "--where", "thread=arrayCopies")
    in_stub = sum(weight for leaf, weight in copies.leaves().items() if "_arraycopy" in leaf)
    assert in_stub > 0.5 * copies.total, copies.leaves()


@pytest.fixture(scope="module")
def inlined(java):
    result = java.run(
        "Inlined",
        options="file=out.jsonl,cpu=2ms",
        jvm_flags=["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=jit.log"],
    )
    log = (result.cwd / "jit.log").read_text()
    for method in ("divide", "allocate"):
        assert re.search(rf"name='{method}'.*\n(?:.*\n){{0,3}}<inline_success", log), method
    return result


@pytest.mark.every_release
def test_an_inlined_method_has_its_own_frame_and_line(inlined):
    exact = cpu_profile(inlined, "--lines").through(f"Inlined.outer:{inlined.measured['callLine']}")
    divisions = exact.under(f"Inlined.divide:{inlined.measured['divisionLine']}")
    assert divisions > 0.8 * cpu_profile(inlined).under("Inlined.outer")


@pytest.mark.every_release
def test_a_call_into_the_runtime_has_its_java_frames_and_lines(inlined):
    in_runtime = cpu_profile(inlined, "--lines").through("ObjArrayKlass::multi_allocate")
    caller = in_runtime.through(f"Inlined.callRuntime:{inlined.measured['allocatorLine']}")
    exact = caller.under(f"Inlined.allocate:{inlined.measured['allocationLine']}")
    assert exact > 0.95 * in_runtime.total > 0, in_runtime.roots()


@pytest.mark.one_jdk
def test_a_deep_stack_keeps_its_innermost_frames(java):
    result = java.run("CpuShares", options="file=out.jsonl,depth=2")
    stacks = cpu_profile(result).stacks
    assert max(map(len, stacks)) == 3
    innermost = ("jvmpulse.harness.CpuShares.burn", "jvmpulse.harness.CpuShares.scramble")
    assert stacks[("[truncated]", *innermost)] > 0.5 * result.measured["heavy"]


@pytest.mark.min_jdk(22)
@pytest.mark.every_release
def test_foreign_calls_in_both_directions_have_their_callers(java):
    options = "file=out.jsonl,cpu=1ms"
    result = java.run("ForeignWork", options=options, jvm_flags=HAZARD_FLAGS["ForeignCalls"])
    for method in ("critical", "plain", "sort"):
        thread = cpu_profile(result, "--where", f"thread={method}")
        whole = thread.through("ForeignWork.main").under(f"ForeignWork.{method}")
        assert whole > 0.98 * thread.total, thread.roots()
    upcalls = cpu_profile(result).through("ForeignWork.compare")
    assert upcalls.through("ForeignWork.main").under("ForeignWork.sort") > 0.99 * upcalls.total > 0

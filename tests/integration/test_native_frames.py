"""Stacks through JNI and the JVM's own code, with the names that a C++ programmer would write."""

import pytest

from support import harness

JNI_CALL = (
    "jvmpulse.harness.LateLibrary.main",
    "jvmpulse.harness.LateLibrary.measured",
    "jvmpulse.harness.LateLibrary.encodeFor",
    "jvmpulse.harness.LateLibrary.encode",
    "Java_jvmpulse_harness_LateLibrary_encode",
    "codec::Encoder::encode",
    "codec::Mixer<unsigned long>::mix",
)


@pytest.fixture(scope="module")
def run(java, collector):
    """The CPU profile, and the time that the workload measured in its library."""
    service = f"native-{java.jdk}"
    result = java.run(
        "LateLibrary",
        harness.late_library(),
        options=f"collector={collector.url},service={service},cpu=2ms",
        jvm_flags=["-Xmx128m", "-XX:+UseG1GC"],
    )
    return collector.profile("cpu", service=service), result.measured["measured"]


def weight_of(profile, calls):
    """The weight of the stacks in which these frames follow each other."""
    chain = f";{';'.join(calls)};"
    return sum(w for stack, w in profile.stacks.items() if chain in f";{';'.join(stack)};")


def test_a_stack_runs_from_java_into_a_deleted_library(run):
    profile, measured = run
    assert weight_of(profile, JNI_CALL) == pytest.approx(measured, rel=0.1)


@pytest.mark.parametrize("loop", ["CompileBroker::compiler_thread_loop", "VMThread::run"])
def test_the_jvms_own_threads_have_whole_stacks(run, loop):
    profile = run[0].through(loop)
    assert profile.total > 0
    # The function in which threads begin has a name only where libc's debug file is installed.
    assert all("clone" in root or root == "libc.so.6" for root in profile.roots())


def test_garbage_collection_is_named(run):
    profile, _ = run
    assert any(frame.startswith("G1") and "::" in frame for s in profile.stacks for frame in s)


def test_no_name_is_mangled_or_bears_a_compiler_suffix(run):
    frames = {frame for stack in run[0].stacks for frame in stack}
    assert [f for f in frames if f.startswith("_Z") or ".isra." in f or ".part." in f] == []

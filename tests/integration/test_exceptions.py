"""The exception profile, against a workload that counts the exceptions that it makes."""

import json

import pytest

from support.runs import GARBAGE_COLLECTORS, Run

MIX = "jvmpulse.harness.ExceptionMix"
# Each JDK gets another layout of objects, since the agent reads backtraces in the heap.
LAYOUTS = {
    8: ["-XX:-UseCompressedOops"],
    11: GARBAGE_COLLECTORS["Parallel"],
    21: [*GARBAGE_COLLECTORS["ZGC"], "-XX:+ZGenerational"],
    25: ["-XX:+UseCompactObjectHeaders"],
}


@pytest.fixture(scope="module")
def mix(java, collector):
    flags = ["-Xmx64m", "-Xbatch", *LAYOUTS.get(java.jdk.version, [])]
    options = "interval=1s,budget=off"
    return Run(java, collector, "ExceptionMix", 300_000, options=options, jvm_flags=flags).finish()


def made(run, method, exception):
    """The number of exceptions of a class whose stack ends with that method."""
    ending = (f"{MIX}{method}", exception if "." in exception else f"{MIX}${exception}")
    return sum(n for stack, n in run.profile("exception").stacks.items() if stack[-2:] == ending)


def test_a_storm_is_counted_from_few_samples(mix, jdk):
    assert made(mix, ".often", "Common") == pytest.approx(mix.measured["storm"], rel=0.05)
    profiles = [record for record in mix.records("Profile") if record["kind"] == "exception"]
    assert {record["unit"] for record in profiles} == {"count"}
    samples = sum(int(n) for record in profiles for n in record["samples"].split()[3::4])
    # In so small a heap ZGC keeps moving the classes, which starts their counts anew.
    most = 15_000 if "-XX:+UseZGC" in LAYOUTS.get(jdk.version, []) else 6000
    assert samples < most * len(profiles)


def test_a_rare_class_and_a_rare_place_in_its_midst_are_counted_exactly(mix):
    assert made(mix, ".often", "Rare") == mix.measured["rare"]
    assert made(mix, ".seldom", "Common") == mix.measured["rare"]


def test_so_is_a_rare_caller_far_above_a_common_place(mix):
    profile = mix.profile("exception")
    assert profile.under("ExceptionMix$RareCaller.run") == mix.measured["rareCaller"]
    common = profile.under("ExceptionMix$StormCaller.run")
    assert common == pytest.approx(mix.measured["stormCaller"], rel=0.05)


def test_only_the_exceptions_own_constructors_are_left_out(mix):
    few = mix.measured["few"]
    assert made(mix, "$Order.<init>", "Common") == few
    assert made(mix, ".wrap", "Wrapping") == few
    assert made(mix, "$Wrapping.<init>", "Rare") == few + 1


def test_samples_have_their_threads_labels_and_no_message(mix):
    other = mix.profile("exception", thread="other")
    assert other.under("ExceptionMix.seldom") == mix.measured["rare"] / 2
    assert "hunter2" not in json.dumps(mix.records("Profile"))


def test_what_the_manual_calls_unseen_is_not_counted(mix):
    profile = mix.profile("exception")
    assert not {f"{MIX}$Stackless", f"{MIX}$Unfilled"} & {*profile.leaves()}
    assert profile.under("ExceptionMix.rethrow") == 0
    assert made(mix, ".main", "Rare") == mix.measured["few"]
    assert mix.measured["reusedNulls"] == 1000
    nulls = made(mix, ".nullPointer", "java.lang.NullPointerException")
    assert nulls == pytest.approx(mix.measured["freshNulls"], rel=0.05)
    assert not {"java.lang.StackOverflowError", "java.lang.OutOfMemoryError"} & {*profile.leaves()}


def test_the_ends_of_the_stack_and_the_heap_do_no_harm(mix):
    assert mix.measured["overflowed"] == mix.measured["exhausted"] == "true"
    assert made(mix, ".overflow", "java.lang.IllegalStateException") >= 1
    assert mix.jvm.stderr == ""
    frames = [frame.partition("(")[0] for frame in mix.measured["trace"][1:-1].split(", ")]
    assert frames == [f"{MIX}$Wrapping.<init>", f"{MIX}.main"]


@pytest.mark.one_jdk
@pytest.mark.all_only
@pytest.mark.parametrize(
    ("options", "flag"),
    [("walker=agct,budget=off", "-XX:-OmitStackTraceInFastThrow"), ("budget=off", "-Xcheck:jni")],
)
def test_counts_hold_where_backtraces_cannot_be_read(java, collector, options, flag):
    flags = ["-Xmx64m", "-Dnulls=20000", flag]
    run = Run(java, collector, "ExceptionMix", 50_000, options=options, jvm_flags=flags).finish()
    assert made(run, ".often", "Common") == pytest.approx(run.measured["storm"], rel=0.1)
    assert made(run, ".often", "Rare") == run.measured["rare"]
    assert made(run, "$Wrapping.<init>", "Rare") == run.measured["few"] + 1
    nulls = made(run, ".nullPointer", "java.lang.NullPointerException")
    assert nulls == pytest.approx(run.measured["freshNulls"], rel=0.1)
    assert "WARNING" not in run.jvm.stdout.upper()

"""The samples of a timed method's calls, by how long each call turned out to last."""

import json

import pytest

from support.collector import jvmpulse, recorded_profile
from support.jvm import read_records

CLASS = "jvmpulse.harness.SlowCalls"
TIMED = ",".join(f"methods={CLASS}.{name}" for name in ("handle", "descend", "tiny"))
SLOW_NUMBERS = (10, 30)


def inside(recording, method, kind, *flags):
    return recorded_profile(recording, "--kind", kind, "--where", f"call={CLASS}.{method}", *flags)


def slowest(recording, method):
    flags = ["--where", f"call={CLASS}.{method}", "--limit=100", "--format=json"]
    return json.loads(jvmpulse("slow", recording, *flags).stdout)


def record(java, threads):
    """The windows are short, so each slow call spans several."""
    # Were it inlined, a sample in a probe's own code, outside the call, could read as `burn`.
    flags = ["-XX:CompileCommand=quiet", f"-XX:CompileCommand=dontinline,{CLASS}::burn"]
    options = f"file=out.jsonl,interval=400ms,{TIMED}"
    result = java.run("SlowCalls", threads, options=options, jvm_flags=flags)
    return result.cwd / "out.jsonl", result.measured


@pytest.fixture(scope="module")
def run(java):
    return record(java, "platform")


def check_cpu_by_duration(recording):
    whole = recorded_profile(recording, "--kind", "cpu")
    slow = inside(recording, "handle", "cpu", "--slower-than", "1.2s")
    quick = inside(recording, "handle", "cpu", "--faster-than", "1.2s")
    for method in ("SlowCalls.early", "SlowCalls.late"):
        assert slow.under(method) == whole.under(method) > 0
        assert quick.under(method) == 0
    assert quick.under("SlowCalls.usual") == whole.under("SlowCalls.usual") > 0
    assert slow.under("SlowCalls.usual") == 0
    assert whole.under("SlowCalls.decoy") > 0
    assert slow.under("SlowCalls.decoy") == quick.under("SlowCalls.decoy") == 0


def test_each_sample_goes_to_its_own_call_across_windows(run):
    check_cpu_by_duration(run[0])


@pytest.mark.all_only
@pytest.mark.min_jdk(21)
def test_a_virtual_thread_keeps_its_samples_and_its_name(java):
    recording, _ = record(java, "virtual")
    check_cpu_by_duration(recording)
    assert slowest(recording, "handle")[0]["thread"] == "server-7"


def test_a_call_that_never_ends_is_in_the_profile_but_among_no_calls(run):
    whole = recorded_profile(run[0], "--kind", "wall")
    slow = inside(run[0], "handle", "wall", "--slower-than", "1.2s")
    assert whole.under("SlowCalls.stuck") > slow.under("SlowCalls.rest")
    assert slow.under("SlowCalls.rest") == whole.under("SlowCalls.rest") > 0
    assert inside(run[0], "handle", "wall").under("SlowCalls.stuck") == 0


@pytest.mark.parametrize("method", ["descend", "tiny"])
def test_a_recursion_and_calls_of_microseconds_have_each_sample_once(run, method):
    whole = recorded_profile(run[0], "--kind", "cpu").through(f"SlowCalls.{method}")
    own = inside(run[0], method, "cpu")
    assert own.under("SlowCalls.burn") == whole.under("SlowCalls.burn") > 0


def test_the_slowest_calls_are_listed_with_their_own_stacks(run):
    recording, measured = run
    listed = slowest(recording, "handle")
    assert len(listed) == 40
    for call, number in zip(
        sorted(listed[:2], key=lambda call: call["startMillis"]), SLOW_NUMBERS, strict=True
    ):
        assert 1200 <= call["durationMs"] <= measured[f"nanos{number}"] / 1e6
        assert measured[f"start{number}"] - 1 <= call["startMillis"]
        assert call["startMillis"] <= measured[f"start{number + 1}"] - 1199
        assert call["thread"] == "server-7"
        stacks = call["stacks"]
        assert all(f"{CLASS}.handle" in stack["frames"] for stack in stacks)
        assert not any(f"{CLASS}.usual" in stack["frames"] for stack in stacks)
        resting = sum(s["durationMs"] for s in stacks if f"{CLASS}.rest" in s["frames"])
        assert resting == pytest.approx(1200, rel=0.4)


@pytest.mark.min_jdk(11)
@pytest.mark.one_jdk
def test_more_samples_than_can_name_their_calls_keep_their_weight(java):
    options = f"file=out.jsonl,memory=8m,alloc=16k,methods={CLASS}.allocate"
    recording = java.run("SlowCalls", "allocate", options=options).cwd / "out.jsonl"
    whole = recorded_profile(recording, "--kind", "alloc").under("SlowCalls.allocate")
    assert inside(recording, "allocate", "alloc").total == pytest.approx(whole, rel=0.05)

    def observations(kind):
        flags = ["--kind", "alloc", "--value", "samples", *kind]
        return recorded_profile(recording, *flags).under("SlowCalls.allocate")

    assert observations(["--where", f"call={CLASS}.allocate"]) < observations([])
    assert read_records(recording, "AgentStatus")[-1]["dropped"] == {}

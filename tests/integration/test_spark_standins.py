"""The hooks in Spark's driver and code generator, on stand-ins that run on every JDK."""

import pytest

from support import harness
from support.collector import recorded_profile
from support.jvm import agent_flag, read_records
from support.waiting import wait_until

FRAME = "jvmpulse.harness.GeneratedClass$Rows.processNext"


def start(java, main, options, *earlier_flags):
    classes = harness.compile_java("standins", harness.SOURCES / "standins", 8)
    flags = [*earlier_flags, agent_flag(f"file=out.jsonl,{options}"), "-cp", str(classes)]
    return java.start(main, options=None, jvm_flags=flags)


def generated_frames(jvm, kind, thread):
    file = jvm.cwd / "so-far.jsonl"
    lines = (jvm.cwd / "out.jsonl").read_bytes()
    file.write_bytes(lines[: lines.rfind(b"\n") + 1])
    if f'"{thread}"'.encode() not in lines or f'"kind":"{kind}"'.encode() not in lines:
        return set()
    stacks = recorded_profile(file, "--kind", kind, "--by", "thread").stacks
    return {
        frame
        for stack in stacks
        if thread in stack[0]
        for frame in stack
        if frame.startswith(FRAME)
    }


def windows(jvm):
    return (jvm.cwd / "out.jsonl").read_bytes().count(b'"AgentStatus"')


def run_until_sampled(jvm, kinds, *threads):
    jvm.order(" ".join(threads))
    for kind in kinds:
        for thread in threads:
            wait_until(lambda k=kind, t=thread: generated_frames(jvm, k, t), f"{kind} of {thread}")


@pytest.mark.parametrize(("walker", "has_tables"), [("vm", True), ("agct", True), ("agct", False)])
def test_classes_of_one_name_keep_their_own_operators(java, walker, has_tables):
    """Without HotSpot's tables, frames hold jmethodIDs."""
    saboteur = harness.compile_library("saboteur", [harness.SOURCES / "agents/saboteur.c"])
    flags = [] if has_tables else [f"-agentpath:{saboteur}=symbol=gHotSpotVMStructs"]
    kinds = ["cpu", "wall", "alloc"] if java.jdk.version >= 11 else ["cpu", "wall"]
    jvm = start(java, "GeneratedQueries", f"interval=200ms,walker={walker}", *flags)
    wait_until((jvm.cwd / "out.jsonl").exists, "the recording")
    run_until_sampled(jvm, kinds, "smj", "expand")
    jvm.order("")
    # The next classes may get the same addresses, and cached names are checked once a second.
    before = windows(jvm)
    wait_until(lambda: windows(jvm) >= before + 8, "a second's windows")
    run_until_sampled(jvm, kinds, "bhj", "unheard")
    jvm.wait()
    expected = {
        "smj": " [SortMergeJoin]",
        "expand": " [Expand]",
        "bhj": " [BroadcastHashJoin]",
        "unheard": "",
    }
    for kind in kinds:
        for thread, suffix in expected.items():
            assert generated_frames(jvm, kind, thread) == {FRAME + suffix}, kind


@pytest.mark.one_jdk
def test_the_option_leaves_spark_unhooked(java):
    jvm = start(java, "GeneratedQueries", "interval=200ms,spark=off")
    wait_until((jvm.cwd / "out.jsonl").exists, "the recording")
    run_until_sampled(jvm, ["cpu"], "smj")
    jvm.wait()
    assert generated_frames(jvm, "cpu", "smj") == {FRAME}
    assert read_records(jvm.cwd / "out.jsonl", "AgentStatus")[-1]["integrations"] == []


@pytest.mark.one_jdk
def test_the_window_ends_with_the_context_so_that_the_next_one_gets_none_of_its_records(java):
    jvm = start(java, "SparkInside", "interval=1h")
    file = jvm.cwd / "out.jsonl"
    wait_until(lambda: file.exists() and b'"ProcessInfo"' in file.read_bytes(), "the recording")
    jvm.send_line("app-1 Nightly")
    jvm.send_line("stop")
    wait_until(lambda: windows(jvm), "a window")
    jvm.send_line("app-2 Weekly")
    jvm.wait()
    first, *_, last = read_records(file, "AgentStatus")
    assert first.get("appId") != "app-2"
    assert first["endMillis"] <= last["startMillis"]


def test_an_unknown_version_runs_untouched_and_the_status_says_what_is_missing(java):
    jvm = start(java, "UnknownSpark", "interval=1h")
    jvm.send_line("app-1 Nightly")
    result = jvm.wait()
    assert (result.measured["events"], result.measured["rows"], result.stderr) == (2, 3, "")
    assert not read_records(jvm.cwd / "out.jsonl", "SparkStage")
    status = read_records(jvm.cwd / "out.jsonl", "AgentStatus")[-1]
    assert "has no suitable field stageInfo" in status["off"]["integration.spark_driver"]
    assert "has no suitable method doExecute" in status["off"]["integration.spark_codegen"]
    assert "adviceErrors" not in status["dropped"]
    assert (status["role"], status["appId"]) == ("driver", "app-1")

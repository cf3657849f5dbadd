"""The JVM uses its CDS archive or AOT cache under the agent, and the agent loses nothing by it."""

import zipfile
from collections import Counter

import pytest

from support import harness
from support.collector import jvmpulse
from support.jvm import agent_flag, read_records
from support.profile import Profile

LATE = f"{harness.PACKAGE}.FromArchive$Late"
# String is loaded before any agent runs, and the other two after.
TIMED = (
    "methods=*.called,methods=java.util.BitSet.previousClearBit,methods=java.lang.String.isEmpty"
)
OPTIONS = "file=out,wall=10ms"
LOG = "-Xlog:class+load:file=classes"


@pytest.fixture(scope="module")
def run(java, tmp_path_factory):
    """Archives take classes only from jars."""
    jar = tmp_path_factory.mktemp("jar") / "app.jar"
    with zipfile.ZipFile(jar, "w") as archive:
        for path in harness.classes().rglob("*.class"):
            archive.write(path, path.relative_to(harness.classes()))

    def run(*flags, options=None, **how):
        return java.run("FromArchive", options=options, jvm_flags=["-cp", jar, *flags], **how)

    return run


def came_from_archive(result, name):
    return f" {name} source: shared objects file" in (result.cwd / "classes").read_text()


def profile(result, kind, thread):
    flags = ["--kind", kind, "--format", "collapsed", "--where", f"thread={thread}"]
    return Profile.parse(jvmpulse("profile", result.cwd / "out", *flags).stdout)


def count_calls(result):
    calls = Counter()
    for record in read_records(result.cwd / "out", "MethodLatency"):
        calls[record["methodName"]] += record["count"]
    return calls


def check_lock_waits(result):
    waited = profile(result, "lock", "renamed").under("FromArchive.takeLock")
    assert waited == pytest.approx(result.measured["waitedNanos"], rel=0.25)


def check_everything_works(result):
    assert "jvmpulse:" not in result.stderr
    assert "WARNING" not in result.stdout + result.stderr
    check_lock_waits(result)
    assert profile(result, "wall", "Finalizer").under("FromArchive$Litter.finalize") > 0
    calls = count_calls(result)
    assert calls["called"] == calls["previousClearBit"] == result.measured["calls"]
    assert calls["isEmpty"] > 0


@pytest.mark.min_jdk(25)
def test_an_aot_cache(run):
    training = run(
        "-XX:AOTCacheOutput=app.aot", env={"JAVA_TOOL_OPTIONS": agent_flag(f"{OPTIONS},{TIMED}")}
    )
    assert "AOT cache" in read_records(training.cwd / "out", "AgentStatus")[-1]["off"]["methods"]
    flags = ["-XX:AOTMode=on", f"-XX:AOTCache={training.cwd}/app.aot", LOG]
    assert came_from_archive(run(*flags), LATE)
    plain = run(*flags, options=OPTIONS)
    assert came_from_archive(plain, LATE)
    check_lock_waits(plain)
    timed = run(*flags, options=f"{OPTIONS},{TIMED}")
    assert came_from_archive(timed, LATE)
    check_everything_works(timed)


@pytest.mark.min_jdk(17)
def test_a_dynamic_archive_is_made_without_the_agent_and_used_with_it(run):
    variable = {"JAVA_TOOL_OPTIONS": agent_flag(f"{OPTIONS},{TIMED}")}
    refused = run("-XX:ArchiveClassesAtExit=app.jsa", env=variable, check=False)
    assert refused.returncode == 1
    assert "CDS dumping does not support native JVMTI agent" in refused.stdout + refused.stderr

    without = ["env", "-u", "JAVA_TOOL_OPTIONS"]
    made = run("-XX:ArchiveClassesAtExit=app.jsa", env=variable, launcher=without)
    result = run("-Xshare:on", f"-XX:SharedArchiveFile={made.cwd}/app.jsa", LOG, env=variable)
    assert came_from_archive(result, f"{harness.PACKAGE}.FromArchive")
    check_everything_works(result)


@pytest.mark.max_jdk(11)
def test_a_static_archive_made_under_the_agent_holds_no_probes(java, run, tmp_path):
    flags = ["-XX:+UnlockDiagnosticVMOptions", f"-XX:SharedArchiveFile={tmp_path}/jdk.jsa"]
    run(*flags, "-Xshare:dump", options=f"{OPTIONS},{TIMED}")
    assert run(*flags, "-Xshare:on").measured["calls"] > 0
    result = run(*flags, "-Xshare:on", options=f"{OPTIONS},{TIMED}")
    if java.jdk.version == 8:
        assert "cannot time the classes that it loads from its CDS archive" in result.stderr
        check_lock_waits(result)
        assert count_calls(result)["called"] == result.measured["calls"]
        result = run(*flags, "-Xshare:auto", options=f"{OPTIONS},{TIMED}")
    check_everything_works(result)


@pytest.mark.one_jdk
def test_natives_are_wrapped_in_a_jvm_that_does_not_describe_its_methods(run):
    saboteur = harness.compile_library("saboteur", [harness.SOURCES / "agents/saboteur.c"])
    check_lock_waits(run(f"-agentpath:{saboteur}=symbol=gHotSpotVMTypes", agent_flag(OPTIONS)))

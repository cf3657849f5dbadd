"""ProcessInfo, CpuAndMemory, IO and ThreadInfo, against what the JVM says of itself."""

import socket
import subprocess
import zipfile

import pytest

from support import harness
from support.jvm import Jvm, agent_flag, read_records
from support.waiting import wait_until

MIB = 1 << 20
OUT = "out.jsonl"
QUIET = f"file={OUT},cpu=off,wall=off,alloc=off,lock=off"
OFTEN = f"{QUIET},interval=100ms"
SECRET = "hunter2"


def last(result, record_type):
    return read_records(result.cwd / OUT, record_type)[-1]


def rows(result, kind):
    lines = [line.split("\t") for line in result.stdout.splitlines()]
    return {cells[1]: cells[2:-1] for cells in lines if cells[0] == kind}


def by_name(entries):
    return {entry["name"]: entry for entry in entries}


def wait_for_more_windows(jvm, count):
    def windows():
        path = jvm.cwd / OUT
        return path.read_bytes().count(b'"ThreadInfo"') if path.exists() else 0

    wanted = windows() + count
    wait_until(lambda: windows() >= wanted, "more windows")


def idle_for_some_windows(java, *args, jvm_flags):
    with java.start("Bystander", *args, options=OFTEN, jvm_flags=jvm_flags) as jvm:
        jvm.wait_for_output("ready")
        wait_for_more_windows(jvm, 3)
        return jvm.wait()


def check_memory_matches(result):
    record, measured = last(result, "CpuAndMemory"), result.measured
    for field in ("heapMemoryMax", "heapMemoryCommitted", "nonHeapMemoryMax"):
        assert record[field] == measured[field]
        assert isinstance(record[field], float)
    # Allocation buffers count as used as soon as a thread takes one.
    assert 32 * MIB <= record["heapMemoryTotalUsed"] <= measured["heapMemoryTotalUsed"] + 8 * MIB
    assert record["nonHeapMemoryTotalUsed"] == pytest.approx(
        measured["nonHeapMemoryTotalUsed"], rel=0.2
    )
    pools = by_name(record["memoryPools"])
    assert {name: [pool["type"], str(pool["usageMax"])] for name, pool in pools.items()} == {
        name: cells[:2] for name, cells in rows(result, "pool").items()
    }
    assert pools["Metaspace"]["usageUsed"] == pytest.approx(
        int(rows(result, "pool")["Metaspace"][2]), abs=MIB
    )
    assert all(pool["peakUsageUsed"] <= pool["peakUsageCommitted"] for pool in pools.values())
    collectors = by_name(record["gc"])
    assert collectors.keys() == rows(result, "gc").keys()
    for name, (count, millis) in rows(result, "gc").items():
        assert collectors[name]["collectionCount"] == int(count)
        assert collectors[name]["collectionTime"] == int(millis)


@pytest.fixture(scope="module")
def short_job(java):
    return java.run(
        "OwnMetrics",
        *("--password", SECRET, "--class", "a.Job", f"jdbc:x://u:{SECRET}@db/a?token={SECRET}"),
        options=QUIET,
        jvm_flags=["-Xms256m", "-Xmx256m", "-XX:+UseG1GC", f"-Dopts=-Dpassword={SECRET} -Da=b"],
        env={"JAVA_TOOL_OPTIONS": f"-Dfrom.env.secret={SECRET}"},
    )


def test_memory_and_collections_match_the_beans(short_job):
    check_memory_matches(short_job)


@pytest.mark.parametrize(
    ("gc", "heap"),
    [
        ("Serial", "256m"),
        ("Parallel", "256m"),
        # With a tenth of its heap in use, ZGC starts a cycle by itself. That one could end between
        # the workload's reading and the agent's.
        pytest.param("Z", "2g", marks=pytest.mark.min_jdk(17)),
    ],
)
def test_other_collectors_match_too(java, gc, heap):
    flags = ["-Xms256m", f"-Xmx{heap}", f"-XX:+Use{gc}GC"]
    check_memory_matches(java.run("OwnMetrics", options=QUIET, jvm_flags=flags))


def test_buffer_pools_match_the_beans(short_job):
    pools = by_name(last(short_job, "CpuAndMemory")["bufferPools"])
    assert pools["mapped"]["totalCapacity"] == MIB
    assert {
        name: [str(pool[field]) for field in ("count", "memoryUsed", "totalCapacity")]
        for name, pool in pools.items()
    } == rows(short_job, "buffer")


def test_cpu_time_and_rates_agree(short_job):
    records = read_records(short_job.cwd / OUT, "CpuAndMemory")
    record, measured = records[-1], short_job.measured
    assert 0 <= record["processCpuTime"] - measured["processCpuTime"] < 1e9
    assert record["availableProcessors"] == measured["availableProcessors"]
    assert record["processCpuLoad"] == pytest.approx(
        min(1, record["processCpuCores"] / record["availableProcessors"])
    )
    in_windows = sum(r["processCpuCores"] * (r["endMillis"] - r["startMillis"]) for r in records)
    assert 0.3 < in_windows * 1e6 / record["processCpuTime"] < 1.5
    assert 32 * MIB < record["vmRSS"] <= record["vmHWM"] < record["vmPeak"]


def test_threads_match_the_bean(short_job):
    records = read_records(short_job.cwd / OUT, "ThreadInfo")
    record, measured = records[-1], short_job.measured
    assert record["peakThreadCount"] == measured["peakThreadCount"] > 40
    # The agent may attach a thread late, and a joined thread may not have left the count yet.
    assert abs(record["liveThreadCount"] - measured["liveThreadCount"]) <= 2
    assert 0 <= record["totalStartedThreadCount"] - measured["totalStartedThreadCount"] <= 2
    assert sum(r["newThreadCount"] for r in records) == record["totalStartedThreadCount"]


def test_io_counts_what_was_written(short_job):
    record = last(short_job, "IO")
    assert 2 * MIB <= record["self"]["io"]["wchar"] < 3 * MIB
    assert record["self"]["io"].keys() == {"rchar", "wchar", "read_bytes", "write_bytes"}
    assert record["stat"][0]["cpu"] == "cpu"
    assert record["stat"][1].keys() == {"cpu", "user", "nice", "system", "idle", "iowait"}


def test_process_info_describes_the_launch(short_job):
    (info,) = read_records(short_job.cwd / OUT, "ProcessInfo")
    assert info["pid"] == short_job.pid
    assert info["name"] == f"{short_job.pid}@{socket.gethostname()}"
    assert info["service"] == info["mainClass"] == "jvmpulse.harness.OwnMetrics"
    assert f"v{info['jvmVersion']}" == short_job.measured["runtimeVersion"]
    assert -50 < short_job.measured["startMillis"] - info["processStartMillis"] < 10_000
    assert (info["xmxBytes"], info["appClass"], info["appJar"]) == (256 * MIB, "a.Job", None)
    assert str(harness.classes()) in info["jvmClassPath"]


def test_no_secret_reaches_a_record(short_job):
    info = last(short_job, "ProcessInfo")
    assert SECRET not in (short_job.cwd / OUT).read_text()
    assert "-Dfrom.env.secret=***" in info["jvmInputArguments"]
    assert "-Dopts=-Dpassword=*** -Da=b" in info["jvmInputArguments"]
    assert info["cmdline"].endswith("--password *** --class a.Job jdbc:x://***@db/a?token=***")


def test_a_jar_names_the_service(jdk, tmp_path):
    folder = tmp_path / "my apps"
    folder.mkdir()
    jar, entry = folder / "check-out-1.4.2.jar", "jvmpulse/harness/Bystander.class"
    with zipfile.ZipFile(jar, "w") as archive:
        archive.writestr("META-INF/MANIFEST.MF", "Main-Class: jvmpulse.harness.Bystander\n")
        archive.write(harness.classes() / entry, entry)
    with Jvm([jdk.java, agent_flag(QUIET), "-jar", jar, "an argument"], folder) as jvm:
        info = last(jvm.wait(), "ProcessInfo")
    assert (info["service"], info["mainJar"]) == ("check-out", str(jar))


def test_nothing_that_the_application_configures_is_started(java):
    result = idle_for_some_windows(java, jvm_flags=["-verbose:class", "-Xcheck:jni"])
    assert last(result, "CpuAndMemory")["memoryPools"]
    assert "harness.Bystander" in result.stdout
    for unwanted in ("java.util.logging", ".management.", "sun.nio.ch.IOUtil", "WARNING"):
        assert unwanted not in result.stdout


@pytest.mark.max_jdk(21)
def test_a_security_manager_changes_nothing(java):
    result = idle_for_some_windows(java, jvm_flags=["-Djava.security.manager"])
    assert last(result, "CpuAndMemory")["memoryPools"]
    assert "jvmMetrics" not in last(result, "AgentStatus")["off"]


@pytest.mark.parametrize("gc", ["G1", "Serial"])
def test_a_full_heap_is_reported_and_left_alone(java, gc):
    result = idle_for_some_windows(java, "fill", jvm_flags=["-Xmx32m", f"-XX:+Use{gc}GC"])
    records = read_records(result.cwd / OUT, "CpuAndMemory")
    assert all(record["memoryPools"] and record["gc"] for record in records)
    full = [r for r in records if r["heapMemoryTotalUsed"] > 0.85 * r["heapMemoryMax"]]
    assert len(full) >= 2
    assert full[-1]["nonHeapMemoryTotalUsed"] > 0
    assert full[-1]["bufferPools"]
    assert not any("jvmMetrics" in s["off"] for s in read_records(result.cwd / OUT, "AgentStatus"))


def test_the_agent_forces_no_collection_in_a_full_heap(java):
    flags = ["-Xmx32m", "-XX:+UseSerialGC", "-verbose:gc"]
    with java.start("Bystander", "fill", options=OFTEN, jvm_flags=flags) as jvm:
        jvm.wait_for_output("ready")
        wait_for_more_windows(jvm, 2)
        log = jvm.stdout
        wait_for_more_windows(jvm, 3)
        assert "Full" in log
        assert jvm.stdout == log


@pytest.mark.one_jdk
@pytest.mark.min_jdk(11)
def test_a_stripped_runtime_without_management_gives_everything(jdk, tmp_path):
    image = tmp_path / "image"
    subprocess.run(
        [jdk.home / "bin/jlink", "--add-modules", "java.base", "--output", image], check=True
    )
    subprocess.run(["strip", image / "lib/server/libjvm.so"], check=True)
    command = [image / "bin/java", agent_flag(QUIET), "-Xcheck:jni", "-cp", harness.classes()]
    command.append("-XX:+UseSerialGC")  # G1 counts whole regions, and this program fills none.
    with Jvm([*command, "jvmpulse.harness.Bystander"], image) as jvm:
        result = jvm.wait()
    assert "jvmMetrics" not in last(result, "AgentStatus")["off"]
    assert last(result, "CpuAndMemory")["heapMemoryTotalUsed"] > 0
    assert by_name(last(result, "CpuAndMemory")["memoryPools"])["Metaspace"]["usageUsed"] > 0
    assert last(result, "CpuAndMemory")["gc"]
    assert last(result, "ThreadInfo")["peakThreadCount"] > 1
    assert last(result, "ThreadInfo")["liveThreadCount"] > 1
    assert result.stdout == "ready\n"

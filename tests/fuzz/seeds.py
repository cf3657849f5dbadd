"""Usage: seeds.py TARGET FOLDER. Fills the folder with a fuzz target's first inputs."""

import gzip
import json
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from support import harness
from support.paths import ROOT
from support.records import encode_stacks

Seeds = Iterator[bytes | str]

START = 1_760_000_000_000
FORMATS = ["top", "collapsed", "tree", "frames", "stacks", "stacks-json", "pprof", "speedscope"]
PROFILE_QUERIES = [
    *(f"profile&format={name}" for name in [*FORMATS, "html"]),
    "profile&format=tree&reverse&depth=2&trim=1.5&min-width=0.1",
    "profile&format=frames&focus=a.B.c&search=read&sort=total&limit=3",
    "diff&format=tree",
]
QUERIES = [
    *PROFILE_QUERIES,
    "profile&kind=wall&state=off_cpu&by=thread&lines&value=samples&where=thread!=main",
    "profile&kind=live&from=2025-10-09T08:53:20.5+00:00&to=15m&where=label.zone=a",
    f"diff&format=top&base-where=host=box&base-from={START}&base-to=1h&where=executor=2",
    *(f"{name}&format={form}" for name in ["processes", "timeline"] for form in ["table", "json"]),
    *(
        f"{name}&format={form}"
        for name in ["labels", "application", "size"]
        for form in ["table", "json"]
    ),
    "processes&format=json&brief&search=box 1&status=warnings&sort=-cost&offset=1&limit=2",
    "groups&format=json&by=application&members=2&sort=-role",
    "labels&resolution=auto&search=a&limit=1",
    "application&by=operator&kind=wall&limit=2",
    "application&format=table&base-previous=true",
    "application&format=table&by=operator&where=service=etl",
    "methods&format=table&per=total",
    "methods&format=csv&by=host",
    "methods",
    "methods&where=call=B.c&histogram",
    "endpoints&format=csv&where=endpoint=GET /a/{id}&by=host",
    "slow&format=table&where=endpoint=GET /a/{id}&limit=1",
    "slow&faster-than=1s&depth=1",
    "profile&kind=wall&slower-than=1.25ms&faster-than=2s&format=html",
    "timeline&kind=wall&where=call=B.c&slower-than=1ms",
    "labels&key=call&slower-than=0",
    "deadlocks&format=text",
    "growth&kind=live&format=table&own=A&depth=1",
    "growth&kind=live&limit=1",
    "records&type=Pause&limit=1",
    "records&type=AgentStatus&where=appId=app-1",
]


def _record(record_type: str, seq: int, process: str = "p1", **fields: Any) -> str:
    times = {"startMillis": START + seq * 10_000, "epochMillis": START + (seq + 1) * 10_000}
    identity = {"processUuid": process, "host": "box", "service": "etl", "labels": {"zone": "a"}}
    if "identityPending" not in fields:
        identity |= {"appId": "app-1", "role": "executor", "executor": process[1:]}
    record = {"type": record_type, "schema": 1, "seq": seq, **times, **identity, **fields}
    return json.dumps(record, separators=(",", ":")) + "\n"


def _profile(kind: str, seq: int, process: str = "p1", **fields: Any) -> str:
    task = {"stage": "3", "operator": "Map", "subtask": "0"}
    samples = [
        (["a.B.c", "a.B.d", "a.B.d"], 7 * 10**9, {"thread": "main", "state": "RUNNABLE", **task}),
        (["a.B.c", "read"], 10**9, {"thread": "io", "state": "IO_WAIT", "wait": "idle", **task}),
    ]
    stacks = encode_stacks(samples) | {"nodes": "1 0 5 1 1 6 1 1 7 3 2 0"}
    end = START + (seq + 1) * 10_000
    return _record("Profile", seq, process, kind=kind, endMillis=end, **stacks, **fields)


def _latency(seq: int, scale: int, record_type: str = "MethodLatency") -> str:
    histogram = {"scale": scale, "zeroCount": 1, "offset": 10 << scale, "bucketCounts": [2, 0, 1]}
    figures: dict[str, Any] = {
        "count": 4,
        "thrown": 1,
        "sumNanos": 4000,
        "minNanos": 0,
        "maxNanos": 1400,
    }
    method = {"className": "a.B", "methodName": "c"}
    figures |= method if record_type == "MethodLatency" else {"endpoint": "GET /a/{id}"}
    return _record(record_type, seq, histogram=histogram, **figures)


def _calls_profile() -> str:
    request = {"state": "IO_WAIT", "endpoint": "GET /a/{id}", "duration": "20000000"}
    timed = request | {"call": "a.B.c", "duration": "1300000"}
    samples = [(["a.B.c", "read"], 10**8, labels) for labels in (request, timed)]
    return _record("Profile", 1, kind="calls.wall", unit="nanoseconds", **encode_stacks(samples))


def _slow_calls(seq: int) -> str:
    pause = {"startMillis": START, "durationNanos": 10**6, "cause": "G1"}
    request = {"startMillis": START, "durationNanos": seq * 10**8, "endpoint": "GET /a/{id}"}
    calls = [request | {"traceId": "0f" * 16, "pauses": [pause]}, request | {"call": "a.B.c"}]
    samples = [(["a.B.c", "read"], 10**8, {"slowCall": index, "peer": "db:1"}) for index in "01"]
    stacks = encode_stacks(samples)
    return _record("SlowCalls", seq, calls=calls, longestOmittedNanos=10**7, kind="wall", **stacks)


def _deadlock(seq: int) -> str:
    cycle = [{"thread": a, "lock": "a.L", "heldBy": b, "stack": ["a.B.c"]} for a, b in ("xy", "yx")]
    return _record("Deadlock", seq, sinceMillis=START, threads=cycle)


def _status(seq: int, run: str) -> str:
    control = {
        "runs": [{"id": "5f1c", "status": run, "startMillis": START}],
        "probes": [{"pattern": "a.B.*", "status": "on"}],
    }
    return _record(
        "AgentStatus",
        seq,
        intervalMillis=10_000,
        final=False,
        settings={"control": "all"},
        control=control,
        patterns=[{"pattern": "a.B.*", "matched": 2}],
        dropped={"samples": 3},
        off={"lock": "why"},
        warnings=["text"],
    )


def _recording(query: str) -> str:
    """Only the records that the query reads, so that no change to the input is wasted."""
    if query.startswith("methods"):
        return _latency(1, 3) + _latency(2, 1)
    if query.startswith("endpoints"):
        return _latency(1, 3, "EndpointLatency") + _status(2, "running")
    if query.startswith("slow"):
        return _slow_calls(1) + _slow_calls(2)
    if query.startswith("deadlocks"):
        return _deadlock(1) + _deadlock(2)
    if "Pause" in query:
        return "".join(_record("Pause", seq, durationNanos=seq, cause="G1") for seq in (1, 2))
    if "slower-than" in query:
        return _calls_profile() + _status(2, "running")
    if query.startswith(("processes", "groups", "records")):
        memory: dict[str, Any] = {"heapMemoryTotalUsed": 5e6, "vmRSS": 10**8, "processCpuLoad": 0.5}
        info = _record("ProcessInfo", 0, pid=7, mainClass="Shop", identityPending=True)
        return info + _status(1, "running") + _record("CpuAndMemory", 2, **memory)
    kind = "live" if "live" in query else "cpu"
    pending = _profile(kind, 0, identityPending=True)
    return pending + _profile("wall", 1) + _profile(kind, 2, "p2")


def records() -> Seeds:
    yield from queries()
    for query in "profile", "records":
        member = gzip.compress(_recording(query).encode(), mtime=0)
        yield f"{query}\n".encode() + member * 2


def queries() -> Seeds:
    for query in QUERIES:
        yield f"{query}\n{_recording(query)}"


def collapsed() -> Seeds:
    stacks = "# note\na.B.c;G1::run;read_[k] 30\n[thread é];a.B.c 1.5\na.B.c\t9223372036854775807\n"
    for query in PROFILE_QUERIES:
        yield f"{query}\n{stacks}"
    yield b"profile\n" + gzip.compress(stacks.encode(), mtime=0)


def controls() -> Seeds:
    bodies: list[dict[str, Any]] = [
        {"mode": "cpu", "rate": "1ms", "durationSeconds": 30},
        {"mode": "alloc", "rate": "64k"},
        {"mode": "lock"},
        {"pattern": "a.B.*", "on": True},
        {"pattern": "a.B.*", "on": False},
    ]
    lines = [json.dumps({"processes": ["p1"], **body}) + "\n" for body in bodies]
    lines += [json.dumps({"services": ["s"], **body}) + "\n" for body in bodies[-2:]]
    for line in lines:
        yield _status(0, "pending") + line + _status(1, "running")
    yield _status(0, "pending") + "".join(lines) + _status(1, "finished")


def orders() -> Seeds:
    yield "jvmpulse-orders 1 p1\nrun 5f1c cpu 1000000 30\nprobe a.B.c\nprobe a.B.*\nend\n"


def options() -> Seeds:
    pairs = [
        *("collector=http://me:pw@[::1]:4747/x", "file=a-%p.jsonl.gz", "service='a b'", "strict"),
        *("cpu=1.5 ms", "wall=off", "alloc=512KiB", "depth=64", "cpu-engine=itimer", "lock=no"),
        *("methods=a.B.*", r"arguments=a.B.c\,d:1", "label.password=x", "control=all", "colector"),
    ]
    for first, second in zip(pairs, pairs[1:] + pairs[:1], strict=True):
        yield f"{first},{second}\n{second},methods=\n\n\n"
        yield f"\n\nJVMPULSE_{first}\nJVMPULSE_{second}\n"
        yield f"\n\n\n\n# note\n{first} # why\n{second}\n"


def cluster() -> Seeds:
    thread = "Executor task launch worker for task 12.0 in stage 3.1 (TID 99)"
    container = "container_e01_1700000000000_0042_01_000002"
    commands = [
        "spark.executor.CoarseGrainedExecutorBackend --app-id a --executor-id 2 --password=x",
        "spark.deploy.SparkSubmit --verbose --properties-file f --class a.Job job.jar --kill 1",
        "spark.deploy.yarn.ApplicationMaster --class a.Job http://me:pw@h/?token=x",
        "flink.runtime.taskexecutor.TaskManagerRunner --configDir c -D taskmanager.resource-id=t",
        "flink.yarn.entrypoint.YarnSessionClusterEntrypoint -Dyarn.application.name=n",
    ]
    files = [
        "jobmanager:\n  rpc:\n    address: 'jm' # note\nspark.submit.deployMode cluster\n",
        f"0::/kubepods/{'a' * 64}\n",
        f"1 2 /docker/{'b' * 64}/hostname /etc/hostname rw\n",
    ]
    for command in commands:
        for variable, text in zip(
            [f"CONTAINER_ID={container}", "POD_NAME=p", ""], files, strict=True
        ):
            yield f"{thread}\norg.apache.{command}\n/log/{container}/x\n{variable}\n\n\n{text}"
    for text in (
        "Delta: (with a as (select 'x') insert /* y */ into t select b c from a)",
        "Scan parquet db.t",
        'private void sort_addToSorter_0() { range_a_0 = "\\""; sort_b_0.c(); } // d\n'
        "protected void processNext() { sort_addToSorter_0(); project_mutableStateArray_0; }",
    ):
        yield "\n" * 6 + text


def spool() -> Seeds:
    """The target fills in the checksums."""
    whole = gzip.compress(_recording("records").encode(), mtime=0)
    lean = gzip.compress(_status(0, "running").encode(), mtime=0)
    for kept, body in (lean, whole), (lean, b""), (b"", whole):
        yield (
            struct.pack("<8s8I", b"JPSPOOL1", 3, 2, 1, len(kept), 0, len(whole), 0, 0) + kept + body
        )
    yield lean + whole[:-20]
    yield lean + whole[:5]


def class_file() -> Seeds:
    for path in sorted(harness.classes().rglob("*.class")):
        yield path.read_bytes()


def _libraries() -> Iterator[Path]:
    """Small ones, whose addresses are their offsets."""
    layout = "-Wl,--build-id,-z,noseparate-code,-z,norelro,-z,max-page-size=16"
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "seed.so"
        for flags in [
            ["-O2", "-Wl,--hash-style=gnu"],
            ["-O0", "-Wl,--hash-style=sysv", "-DPREFIX=_ZN2G13runEv"],
            ["-O2", "-mstackrealign", "-mforce-drap", "-fexceptions", "-Wl,--build-id=none"],
        ]:
            command = ["gcc", "-shared", "-fPIC", "-nostdlib", layout, *flags, "-o", str(library)]
            subprocess.run([*command, ROOT / "tests/unit/native/fixture.c"], check=True)
            subprocess.run(["objcopy", f"--add-gnu-debuglink={library}", library], check=True)
            yield library


def elf() -> Seeds:
    for library in _libraries():
        yield library.read_bytes()


def packed() -> Seeds:
    """The columns of a part and of stacks, for the stacks a;b and a;a."""
    part = [list(b"ja\0jb\0"), [0, 0, 2], [0, 0, 1], [0, 0], [7, 0]]
    stacks = [[2, 3, 2], [2, 0], [3], [2], [4, 2], [0, 0], [1, 1], [10, 12]]
    yield b"".join(bytes([len(column), *column]) for column in part + stacks)


def eh_frame() -> Seeds:
    for library in _libraries():
        sections = ["-j", ".eh_frame_hdr", "-j", ".eh_frame"]
        subprocess.run(["objcopy", "-O", "binary", *sections, library], check=True)
        yield library.read_bytes()


if __name__ == "__main__":
    for number, seed in enumerate(globals()[sys.argv[1]]()):
        Path(sys.argv[2], str(number)).write_bytes(seed.encode() if isinstance(seed, str) else seed)

"""Probes in unusual classes and threads, under changing patterns, and at their limits."""

import csv
import json
import math
import re
from collections import Counter

import pytest

from support import artifacts, harness
from support.collector import jvmpulse, recorded_profile
from support.jvm import Jvm, agent_flag, read_records
from support.paths import BUILD
from support.waiting import wait_until

TIMED = f"{harness.PACKAGE}.timed"
NO_SAMPLERS = "cpu=off,wall=off,lock=off,alloc=off"
MAX_TIMED = 10_000
MAX_LISTED = 1000


def timing(*patterns):
    return ",".join(["file=out.jsonl", *(f"methods={each}" for each in patterns)])


def calls(run, field="count", by="methodName"):
    found = Counter()
    for record in read_records(run.cwd / "out.jsonl", "MethodLatency"):
        found[record[by]] += record[field]
    return found


def last_status(run):
    return read_records(run.cwd / "out.jsonl", "AgentStatus")[-1]


def matches(run):
    return {entry["pattern"]: entry["matched"] for entry in last_status(run)["patterns"]}


def attachable(java):
    return ["-XX:+EnableDynamicAgentLoading"] if java.jdk.version >= 21 else []


def class_path(java, extra):
    return ["-cp", f"{harness.classpath(java.jdk)}:{extra}"]


@pytest.fixture(scope="module")
def generated():
    """Classes that are too long to keep as source."""
    folder = BUILD / "generated-sources"
    folder.mkdir(exist_ok=True)
    slow_to_link = "".join(f"void m{i}() {{ {'a = b; b = a;' * 400} }}" for i in range(6))
    sources = {
        "SlowToLink": f"""implements java.util.function.IntUnaryOperator {{
            int a, b; {slow_to_link}
            public int applyAsInt(int n) {{
                if (n < 0) throw new IllegalArgumentException();
                return n;
            }} }}""",
        "Natives": f"{{ {''.join(f'native void m{i}();' for i in range(100))} }}",
    }
    for part in range(6):
        methods = "".join(f"static void m{i}() {{}}" for i in range(2000))
        body = "".join(f"m{i}();" for i in range(2000))
        sources[f"Part{part}"] = f"{{ {methods} static void all() {{ {body} }} }}"
    body = "".join(f"Part{part}.all();" for part in range(6))
    sources["Main"] = f"{{ public static void main(String[] a) {{ new Natives(); {body} }} }}"
    for name, source in sources.items():
        (folder / f"{name}.java").write_text(f"package big; public class {name} {source}")
    return harness.compile_java("generated", folder, 8)


def test_any_class_loader_gives_the_same_results_and_exact_counts(java):
    run = java.run(f"{TIMED}.Loaders", options=timing(f"{TIMED}.Plugin.applyAsInt"))
    assert run.stdout.count("ownCopy=true") == 3
    assert run.stdout == java.run(f"{TIMED}.Loaders", options=None).stdout
    assert (calls(run), calls(run, "thrown")) == ({"applyAsInt": 444}, {"applyAsInt": 111})
    assert matches(run) == {f"{TIMED}.Plugin.applyAsInt": 1}


@pytest.mark.min_jdk(11)
def test_a_named_module_gives_the_same_result_and_exact_counts(jdk, tmp_path):
    module = harness.compile_java("module", harness.SOURCES / "module", 11)
    main = ["-p", module, "-m", "jvmpulse.sealed/jvmpulse.sealed.Main"]
    with Jvm([jdk.java, agent_flag(timing("jvmpulse.sealed.*")), *main], tmp_path) as jvm:
        run = jvm.wait()
    assert (run.stdout, run.stderr) == ("module jvmpulse.sealed 55\n", "")
    assert calls(run) == {"main": 1, "fibonacci": 177}


@pytest.mark.one_jdk
def test_a_scala_object_is_matched_by_its_name_in_the_source(java):
    name = "scala.reflect.NameTransformer"
    patterns = {f"{name}.encode": 2, f"{name}$.encode": 1, f"{name}.encdoe": 0}
    flags = class_path(java, artifacts.jar("scala-library"))
    run = java.run(f"{TIMED}.ScalaObject", options=timing(*patterns), jvm_flags=flags)
    assert run.measured["encoded"] == "$plus$minus$times"
    assert calls(run, by="className") == {name: 1, f"{name}$": 3}
    assert matches(run) == patterns
    assert re.findall(r"methods=(\S+) has matched no method", run.stderr) == [f"{name}.encdoe"]


def test_timing_starts_while_eight_threads_first_use_a_class(java, generated):
    copies = 200
    arguments = [generated, "big.SlowToLink", copies]
    jvm = java.start(f"{TIMED}.FirstUse", *arguments, options=None, jvm_flags=attachable(java))
    jvm.wait_for_output("ready")
    jvmpulse("attach", jvm.pid, f"{timing('big.SlowToLink.applyAsInt')},{NO_SAMPLERS}")
    run = jvm.wait()
    assert (run.measured["total"], run.stderr) == (8 * copies, "")
    assert last_status(run)["warnings"] == []
    assert calls(run, "thrown") == {"applyAsInt": copies}


def test_frames_keep_their_names_when_a_probe_is_added_to_their_methods(java):
    jvm = java.start("Attached", options=None, jvm_flags=attachable(java))
    jvm.wait_for_output("ready")
    jvmpulse("attach", jvm.pid, f"{timing(f'{harness.PACKAGE}.Attached.*')},wall=10ms")
    jvm.order("work")
    run = jvm.wait()
    assert calls(run)["spin"] == 1
    cpu, wall = (
        recorded_profile(run.cwd / "out.jsonl", "--kind", kind) for kind in ("cpu", "wall")
    )
    assert cpu.through("Attached.obey").under("Attached.spin") > 0.9 * run.measured["spinNanos"]
    assert wall.under("Attached.sleepForever") > 0.9 * run.measured["spinNanos"]
    assert wall.under("[unknown_method]") == wall.under("[unloaded]") == 0


def test_a_change_of_patterns_touches_only_its_classes_and_removal_restores_them(java):
    log = "-Xlog:redefine+class+load" if java.jdk.version > 8 else "-XX:TraceRedefineClasses=1"
    jvm = java.start(f"{TIMED}.Bytecodes", options=None, jvm_flags=[*attachable(java), log])

    def look(step):
        jvm.send_line(step)
        jvm.wait_for_output(f"{step} done")
        return dict(re.findall(rf"^{step}\.(\w+)=(\[.+\])$", jvm.stdout, re.M))

    def change(step, setting):
        """The classes that were retransformed, and those whose code is not the original."""
        seen = len(jvm.stdout)
        jvmpulse("attach", jvm.pid, setting)
        code = look(step)
        redefined = re.findall(r"redefined name=([^,]+),", jvm.stdout[seen:])
        names = [name.removeprefix(f"{TIMED}.Bytecodes$") for name in redefined]
        return names, [name for name in original if code[name] != original[name]]

    original = look("original")
    assert list(original) == ["First", "Second", "Other"]
    first, second = f"{TIMED}.Bytecodes.First.run", "*.Second.run"
    unhooked = (
        ",lock=off"  # A leading star links every class, and VirtualThread would get its hook.
    )
    assert change("one", timing(first) + unhooked) == (["First"], ["First"])
    assert change("both", timing(first, second) + unhooked) == (["Second"], ["First", "Second"])
    assert change("other", timing(second) + unhooked) == (["First"], ["Second"])
    assert change("none", "--stop") == (["Second"], [])
    run = jvm.wait()
    assert sorted(calls(run, by="className").values()) == [2, 2]
    assert matches(run) == {second: 1}


@pytest.mark.parametrize("mode", ["-Xint", "-Xbatch"])
def test_a_warm_probe_allocates_nothing(java, mode):
    # The interpreter has no escape analysis that could hide an allocation. A JIT that lags would
    # compile a method of Unsafe on its own, and for that the caller makes the class's strings.
    options = f"{timing(f'{TIMED}.Garbageless.timed')},{NO_SAMPLERS}"
    run = java.run(f"{TIMED}.Garbageless", 50_000, options=options, jvm_flags=[mode])
    assert run.measured["allocated"] == 0
    assert (calls(run), calls(run, "thrown")) == ({"timed": 50_002}, {"timed": 25_001})


def test_threads_that_end_across_window_edges_lose_no_call(java, collector):
    service = f"brief-{java.jdk}"
    options = f"collector={collector.url},service={service},interval=100ms"
    jvm = java.start(f"{TIMED}.BriefThreads", options=f"{options},methods=*.BriefThreads.timed")
    wait_until(lambda: len(collector.records("MethodLatency", service=service)) >= 8, "8 windows")
    jvm.send_line()
    made = jvm.wait().measured["calls"]
    assert sum(row["count"] for row in collector.methods(service=service)) == made


@pytest.mark.min_jdk(21)
def test_memory_does_not_grow_with_virtual_threads(java):
    def bytes_in_use(threads):
        options = f"{timing('*.ManyVirtualThreads.lambda*')},{NO_SAMPLERS},interval=1h"
        # The heap is too small to keep anything for each thread.
        run = java.run("ManyVirtualThreads", threads, options=options, jvm_flags=["-Xmx32m"])
        assert sum(calls(run).values()) == threads
        return last_status(run)["agentMemoryBytes"]

    most_cells = 64 * 4096
    assert bytes_in_use(300_000) <= bytes_in_use(2000) + most_cells


@pytest.mark.one_jdk
def test_methods_past_the_limit_or_without_code_run_unchanged_and_are_named(java, generated):
    options = timing("big.Natives.m*", "big.Part*.m*")
    run = java.run("big.Main", options=options, jvm_flags=class_path(java, generated))
    status = last_status(run)
    timed = read_records(run.cwd / "out.jsonl", "MethodLatency")
    assert matches(run) == {"big.Natives.m*": 100, "big.Part*.m*": 12_000}
    assert sum(record["count"] for record in timed) == MAX_TIMED - 100
    assert status["dropped"] == {"untimedMethods": 12_100 - (MAX_TIMED - 100)}
    untimed = {entry["method"]: entry["reason"] for entry in status["untimed"]}
    assert len(untimed) == MAX_LISTED
    assert all(untimed.pop(f"big.Natives.m{i}()V") == "it has no bytecode" for i in range(100))
    assert all("limit of 10,000" in reason for reason in untimed.values())
    assert untimed.keys().isdisjoint(f"{r['className']}.{r['methodName']}()V" for r in timed)
    assert len(run.stderr.splitlines()) == 16


@pytest.mark.one_jdk
def test_percentiles_merge_across_processes_and_minutes(java, fresh_collector):
    inside, outside = [], []
    for minutes_ago, micros in enumerate((20, 50, 150)):
        run = java.run(f"{TIMED}.Spread", micros, options=timing(f"{TIMED}.Spread.spin"))
        inside += [int(nanos) / 1e6 for nanos in run.measured["inside"].split()]
        outside += [int(nanos) / 1e6 for nanos in run.measured["outside"].split()]
        records = read_records(run.cwd / "out.jsonl", "MethodLatency")
        for record in records:
            for field in ("startMillis", "endMillis", "epochMillis"):
                record[field] -= minutes_ago * 300_000
        fresh_collector.post(records)

    def ask(form):
        return jvmpulse("methods", fresh_collector.url, "--per", "total", "--format", form).stdout

    by_minute = fresh_collector.methods()
    (total,) = json.loads(ask("json"))
    assert len(by_minute) >= 3
    assert (total["count"], total["startMillis"]) == (len(inside), by_minute[0]["startMillis"])
    (in_csv,) = csv.DictReader(ask("csv").splitlines())
    heading, row = (re.split(r"\s{2,}", line.strip()) for line in ask("table").splitlines())
    in_table = dict(zip(heading, row, strict=True))
    for percent in (50, 90, 99):
        rank = math.ceil(len(inside) * percent / 100) - 1
        found = total[f"p{percent}Ms"]
        assert sorted(inside)[rank] * 0.95 <= found <= sorted(outside)[rank] * 1.05
        assert float(in_csv[f"p{percent}Ms"]) == found
        number, unit = re.fullmatch(r"([\d.]+) ?(\w+)", in_table[f"P{percent}"]).groups()
        shown = float(number) * {"µs": 1e-3, "us": 1e-3, "ms": 1, "s": 1e3}[unit]
        assert shown == pytest.approx(found, rel=0.01)

"""Unusual code, and every class version, run with probes on real JVMs."""

import os
import re
import subprocess
from collections import Counter
from types import SimpleNamespace

import pytest

from support import artifacts, corpus, harness
from support.runs import Run

SHAPES = "jvmpulse.harness.shapes"
CALLS = 5  # Of each method, in each version.
# With stack map frames, from version 50 on, a conditional jump is not widened.
CONDITIONAL = ["farIf", "farIfNull"]


@pytest.fixture(scope="module")
def shapes(java, jdk, collector):
    asm = artifacts.jar("asm")
    classes = harness.compile_java("asm", harness.SOURCES / "asm", 8, asm)
    flags = ["-cp", f"{classes}{os.pathsep}{asm}", "-XX:-OmitStackTraceInFastThrow"]
    options = f"methods={SHAPES}.Classic.*,methods={SHAPES}.Modern.*"
    timed = Run(java, collector, f"{SHAPES}.Shapes", options=options, jvm_flags=flags)
    bare = java.run(f"{SHAPES}.Shapes", options=None, jvm_flags=flags)
    return SimpleNamespace(timed=timed.finish(), bare=bare, versions=range(45, 45 + jdk.version))


def test_results_stack_traces_and_line_numbers_stay_the_same(shapes):
    assert shapes.timed.measured == shapes.bare.measured
    for version in shapes.versions:
        trace = shapes.bare.measured[f"farGoto.{version}.1"]
        assert re.search(r"ArithmeticException.*farGoto\(Classic.java:10\d\d\)", trace)


def test_counts_are_exact_in_every_version(shapes):
    every, modern = len(shapes.versions), len(shapes.versions) - 7
    # For each method: in how many versions it is timed, its calls in each, and those that throw.
    expected = {
        "<clinit>": (every, 1, 0),
        "<init>": (every, CALLS, 1),
        "construct": (every, CALLS, 3),
        "locked": (every, CALLS - 1, 2),
        "switches": (every, CALLS, 1),
        **dict.fromkeys(["wideGoto", "farGoto", "farBack"], (every, CALLS, 1)),
        **dict.fromkeys(CONDITIONAL, (5, CALLS, 1)),
        **dict.fromkeys(["nearJsr", "farJsr"], (6, CALLS, 1)),
        **dict.fromkeys(["throughLambda", "divide", "lambda$throughLambda$0"], (modern, CALLS, 1)),
    }
    calls, thrown = Counter(), Counter()
    for record in shapes.timed.records("MethodLatency"):
        calls[record["methodName"]] += record["count"]
        thrown[record["methodName"]] += record["thrown"]
    assert {name: (calls[name], thrown[name]) for name in calls} == {
        name: (versions * each, versions * throwing)
        for name, (versions, each, throwing) in expected.items()
    }


def test_methods_that_stay_unchanged_are_named(shapes):
    warnings = "\n".join(shapes.timed.status()["warnings"])
    assert sorted(set(re.findall(r"Classic\.(\w+).*conditional jumps", warnings))) == CONDITIONAL


def test_both_compilers_take_timed_methods_that_lock(java, collector):
    """They refuse a method in which they cannot pair each monitorenter with its monitorexit."""
    flags = ["-Xbatch", "-XX:+PrintCompilation", "-XX:+TieredCompilation"]
    flags += ["-XX:CompileCommand=dontinline,*Monitors::locked*"]
    options = "methods=*.Monitors.locked*"
    run = Run(java, collector, "Monitors", 50_000, options=options, jvm_flags=flags).finish()
    assert sum(record["count"] for record in run.records("MethodLatency")) == 150_000
    log = [line for line in run.jvm.stdout.splitlines() if "Monitors::locked" in line]
    assert [line for line in log if "SKIPPED" in line or "not compilable" in line] == []
    assert set(re.findall(r" ([34]) +\S+::(\w+) ", "\n".join(log))) == {
        (tier, f"locked{name}") for tier in "34" for name in ("Block", "Twice", "Method")
    }


def annotated_code(jdk, class_file):
    """The type annotations in the code, with each offset replaced by the instruction there."""
    command = [jdk.home / "bin/javap", "-v", "-p", class_file]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    method = listing.partition(" annotated(")[2]
    code = dict(re.findall(r"^ +(\d+): ([a-z].*)$", method, re.M))
    # What led to a return now leads to its probe, which starts with this method's only lload.
    code = {int(at): "areturn" if "lload" in text else text for at, text in code.items()}
    found = "\n".join(re.findall(r"^ +\d+: #.*$", method, re.M))
    found = re.sub(r"offset=(\d+)", lambda at: code[int(at[1])], found)
    return re.sub(
        r"start_pc=(\d+), length=(\d+)",
        lambda span: f"{code[int(span[1])]} to {code.get(int(span[1]) + int(span[2]), 'areturn')}",
        found,
    )


@pytest.mark.one_jdk
def test_type_annotations_follow_their_instructions(jdk, tmp_path):
    original = harness.classes() / "jvmpulse/harness/TypeAnnotated.class"
    result = corpus.rewrite({"class": original.read_bytes()})
    assert result.methods == 2
    (tmp_path / original.name).write_bytes(result.classes["class"])
    expected = annotated_code(jdk, original)
    for target in ("NEW", "CAST", "INSTANCEOF", "LOCAL_", "RESOURCE_", "EXCEPTION_"):
        assert target in expected
    assert annotated_code(jdk, tmp_path / original.name) == expected

"""The native profile, against leaks of known size beside innocent users of the same functions."""

import statistics
from collections import Counter

import pytest

from support import harness
from support.allocators import ALLOCATORS, preload
from support.collector import jvmpulse
from support.jvm import read_records
from support.profile import Profile
from support.waiting import wait_until

MB = 1 << 20
APIS = ["deflater", "direct", "unsafe", "jni"]
KEEPING = [
    *("malloc", "small", "large", "calloc", "realloc", "reallocarray", "posix_memalign", "valloc"),
    *("aligned_alloc", "memalign", "strdup", "new", "sized_delete", "new_array", "aligned_new"),
    *("mmap", "munmap", "mremap", "coroutine"),
]
FREEING = ["through_libc", "relocated_pointer", "dlsym_pointer", "other_mappings", "child"]
QUIET = "cpu=off,wall=off,alloc=off,interval=1h"


def library():
    return harness.cpp_library("native_memory", "native_memory.cpp")


def held(run, name="out.jsonl"):
    flags = ["--kind", "native", "--format", "collapsed", "--by", "thread"]
    return Profile.parse(jvmpulse("profile", run.cwd / name, *flags).stdout)


def on_thread(profile, name):
    return profile.under(f"[thread={name}]")


def dropped(run, name="out.jsonl"):
    return read_records(run.cwd / name, "AgentStatus")[-1]["dropped"]


def run_shapes(java, megabytes, shapes, options, env=None):
    options = f"file=out.jsonl,{options}"
    jvm = java.start("NativeShapes", library(), megabytes, options=options, env=env)
    jvm.order(" ".join(shapes))
    return jvm.wait()


def by_workload_method(profile):
    """Bytes by the innermost frame of NativeLeaks that is Java code, or else by the thread."""
    sites = Counter()
    for stack, weight in profile.stacks.items():
        own = [frame.rpartition(".")[2] for frame in stack if ".NativeLeaks." in frame]
        sites[next((name for name in reversed(own) if name != "open"), stack[0])] += weight
    return sites


def test_with_the_defaults_each_leak_outranks_all_else(java):
    run = java.run("NativeLeaks", library(), 64, *APIS, options="file=out.jsonl")
    profile = held(run)
    sites = by_workload_method(profile)
    assert {site for site, _ in sites.most_common(4)} == {f"leak{api.title()}" for api in APIS}
    assert sum(sites[f"use{api.title()}"] for api in APIS) < 8 * MB  # They load a few classes.
    jni = profile.through("NativeLeaks.leakJni")
    assert jni.leaves().keys() == {"Java_jvmpulse_harness_NativeLeaks_open"}
    assert profile.under("[mmap]") == 0
    assert not [stack for stack in profile.stacks if stack[0].startswith("[thread=jvmpulse")]
    assert dropped(run) == {}


def test_at_a_fixed_rate_the_bytes_are_true(java):
    run = java.run(
        "NativeLeaks", library(), 32, *APIS, options=f"file=out.jsonl,native=16k,{QUIET}"
    )
    sites = by_workload_method(held(run))
    for api in APIS:
        assert sites[f"leak{api.title()}"] == pytest.approx(32 * MB, rel=0.1), api
        assert sites[f"use{api.title()}"] < 4 * MB, api  # The JVM keeps what it loads for them.


@pytest.mark.min_jdk(22)
def test_arenas_and_downcalls_to_malloc(java):
    flags = ["--enable-native-access=ALL-UNNAMED"]
    options = f"file=out.jsonl,native=16k,{QUIET}"
    profile = held(java.run("ForeignLeaks", 24, options=options, jvm_flags=flags))
    for way in ("Arena", "Downcall"):
        assert profile.under(f"ForeignLeaks.leak{way}") == pytest.approx(24 * MB, rel=0.1)
        assert profile.under(f"ForeignLeaks.use{way}") < MB


@pytest.mark.one_jdk
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_every_way_to_take_and_give_back(java, allocator):
    shapes = [*KEEPING, *FREEING, "early_pointer"]
    run = run_shapes(java, 8, shapes, f"native=64k,{QUIET}", preload(allocator))
    profile = held(run)
    for shape in KEEPING:
        assert on_thread(profile, shape) == pytest.approx(8 * MB, rel=0.4), shape
    kept = sum(on_thread(profile, shape) for shape in KEEPING)
    assert kept == pytest.approx(len(KEEPING) * 8 * MB, rel=0.1)
    for shape in ("large", "mmap", "munmap", "mremap"):
        assert on_thread(profile, shape) == pytest.approx(8 * MB, rel=0.04), shape
    assert profile.under("[mmap]") == 3 * 8 * MB
    for shape in [*FREEING, "early_pointer"]:
        assert on_thread(profile, shape) < MB / 2, shape
    assert profile.through("[thread=coroutine]").under("[unsampled]") > 4 * MB
    assert run.measured["coroutineStackBytes"] < 4096
    assert dropped(run).keys() <= {"nativeFrees"}


@pytest.mark.one_jdk
def test_threads_that_are_brief_or_have_little_stack(java):
    profile = held(run_shapes(java, 32, ["brief_threads", "small_stack"], f"native=32k,{QUIET}"))
    assert profile.under("native_main") == pytest.approx(32 * MB, rel=0.2)
    assert profile.under("[unsampled]") == pytest.approx(32 * MB, rel=0.2)


@pytest.mark.one_jdk
def test_full_tables_are_thinned_without_bias(java):
    """So few samples are left that one run is off by about 6%. The mean of eight shows a bias."""
    runs = [run_shapes(java, 64, ["many_stacks"], f"native=4k,memory=8m,{QUIET}") for _ in range(8)]
    mean = statistics.mean(on_thread(held(run), "many_stacks") for run in runs)
    assert mean == pytest.approx(64 * MB, rel=0.15)
    for run in runs:
        assert dropped(run) == {}
        assert read_records(run.cwd / "out.jsonl", "AgentStatus")[-1]["agentMemoryBytes"] < 8 * MB


@pytest.mark.one_jdk
def test_a_full_table_of_mappings_thins_no_block(java):
    options = "file=out.jsonl,native=64k,interval=200ms"
    with java.start("NativeShapes", library(), 32, options=options) as jvm:
        jvm.order("malloc many_mappings")
        out = jvm.cwd / "out.jsonl"
        wanted = out.read_text().count('"AgentStatus"') + 8  # Thinning comes once a second.
        wait_until(lambda: out.read_text().count('"AgentStatus"') >= wanted, "more windows")
        profile = held(jvm.wait())
    assert on_thread(profile, "malloc") == pytest.approx(32 * MB, rel=0.2)
    assert on_thread(profile, "many_mappings") == pytest.approx(700 * 32 * MB, rel=0.2)


@pytest.mark.one_jdk
def test_attaching_stopping_and_attaching_again(java):
    jvm = java.start("NativeShapes", library(), 16, options=None)
    jvm.order("valloc")
    jvmpulse("attach", jvm.pid, f"file=out.jsonl,native=16k,budget=off,{QUIET}")
    jvm.order("malloc relocated_pointer early_pointer")
    jvmpulse("attach", jvm.pid, "--stop")
    jvm.order("calloc munmap")
    first = held(jvm)
    assert on_thread(first, "malloc") == pytest.approx(16 * MB, rel=0.15)
    for shape in ("valloc", "relocated_pointer", "early_pointer"):
        assert on_thread(first, shape) < MB / 2, shape
    assert dropped(jvm)["nativeFrees"] > 0

    jvmpulse("attach", jvm.pid, "file=again.jsonl")
    jvm.order("strdup")
    second = held(jvm.wait(), "again.jsonl")
    assert on_thread(second, "strdup") == pytest.approx(16 * MB, rel=0.15)
    assert [on_thread(second, shape) for shape in ("malloc", "calloc", "munmap")] == [0] * 3


@pytest.mark.one_jdk
def test_off_gives_no_profile(java):
    run = run_shapes(java, 8, ["malloc"], "native=off")
    assert "native" not in {r["kind"] for r in read_records(run.cwd / "out.jsonl", "Profile")}
    assert read_records(run.cwd / "out.jsonl", "AgentStatus")[-1]["settings"]["native"] == "off"

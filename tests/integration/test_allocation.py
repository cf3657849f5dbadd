"""Allocation weights where HotSpot's own choice of samples is biased."""

import pytest

from support.collector import jvmpulse
from support.paths import AGENT
from support.profile import Profile
from support.runs import GARBAGE_COLLECTORS, Run

GAP = 32 << 10
SAMPLES = 10_000  # At least, for each site, so 5% is five standard deviations.
HEAPS = {
    "small-TLABs": ["-XX:+UseSerialGC", "-Xmn4m", "-XX:TLABSize=48k", "-XX:-ResizeTLAB"],
    "G1": [*GARBAGE_COLLECTORS["G1"], "-Xmn8m"],
    "ZGC": GARBAGE_COLLECTORS["ZGC"],
}
SITES = {
    "threads-come-and-go": ("briefFirst", "briefSecond", "betweenThreads"),
    "frequent-collections": ("afterCollection", "beforeCollection"),
    "mixed-sizes": ("smallAmongLarge", "largeAmongSmall"),
}

pytestmark = pytest.mark.min_jdk(11)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("small-TLABs", marks=pytest.mark.every_release),
        pytest.param("G1", marks=pytest.mark.all_only),
        pytest.param("ZGC", marks=[pytest.mark.all_only, pytest.mark.one_jdk]),
    ],
)
def shapes(request, java, collector):
    flags = ["-Xmx64m", *HEAPS[request.param]]
    options = f"alloc={GAP},cpu=off,wall=off,budget=off"  # Thinning would take fewer samples.
    run = Run(java, collector, "AllocationShapes", GAP, SAMPLES, options=options, jvm_flags=flags)
    return run.finish()


@pytest.mark.parametrize("shape", SITES)
def test_each_site_gets_its_own_bytes(shapes, shape):
    profile = shapes.profile("alloc")
    weights = {site: profile.under(f"AllocationShapes.{site}") for site in SITES[shape]}
    assert weights == pytest.approx({site: shapes.measured[site] for site in weights}, rel=0.05)
    assert "allocGaps" not in shapes.status()["off"]


@pytest.mark.all_only
@pytest.mark.one_jdk
def test_mixed_sizes_far_below_the_default_gap(java, collector):
    flags = ["-Xmx64m", *HEAPS["small-TLABs"]]
    options = "cpu=off,wall=off,budget=off"
    run = Run(java, collector, "AllocationShapes", GAP, SAMPLES, options=options, jvm_flags=flags)
    profile = run.finish().profile("alloc")
    for site in SITES["mixed-sizes"]:  # 625 samples each, so 20% is five standard deviations.
        weight = profile.under(f"AllocationShapes.{site}")
        assert weight == pytest.approx(run.measured[site], rel=0.2)


def test_threads_from_before_an_attach_count_from_then_on(java):
    flags = ["-XX:+EnableDynamicAgentLoading"] if java.jdk.version >= 21 else []
    with java.start("EarlyAllocators", options=None, jvm_flags=flags) as jvm:
        jvm.wait_for_output("ready")
        jvmpulse("attach", jvm.pid, "file=out.jsonl,alloc=4k,budget=off", "--agent", AGENT)
        allocated = jvm.wait().measured["after"]  # Due 10,000 samples.
    flags = ["--kind", "alloc", "--format", "collapsed"]
    profile = Profile.parse(jvmpulse("profile", jvm.cwd / "out.jsonl", *flags).stdout)
    assert profile.under("EarlyAllocators.after") == pytest.approx(allocated, rel=0.05)
    assert profile.under("EarlyAllocators.before") == 0

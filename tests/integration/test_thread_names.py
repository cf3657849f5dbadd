"""A thread's label follows its name, whoever changes it, and the agent counts what that costs."""

from collections import Counter

import pytest

from support.collector import jvmpulse
from support.jvm import read_records
from support.profile import Profile


def test_a_thread_that_another_renames_gets_the_new_label(java):
    result = java.run("RenamedByAnother", options="file=out,cpu=2ms,wall=10ms")

    def by_thread(kind):
        flags = ["--kind", kind, "--format", "collapsed", "--by", "thread"]
        roots = Profile.parse(jvmpulse("profile", result.cwd / "out", *flags).stdout).roots()
        return Counter({root[len("[thread=") : -1]: weight for root, weight in roots.items()})

    wall = by_thread("wall")
    renamed_nanos = (result.measured["endMillis"] - result.measured["renamedMillis"]) * 1e6
    for name, threads in [("new busy", 1), ("new asleep", 1), ("new newborn", 50)]:
        assert wall[name] / threads == pytest.approx(renamed_nanos, rel=0.25), wall
    assert wall["old asleep"] > 0
    assert wall["decoy"] == pytest.approx(wall["old asleep"] + wall["new asleep"], rel=0.1)
    cpu = by_thread("cpu")
    assert cpu["new busy"] > cpu["old busy"] > 0


@pytest.mark.one_jdk
def test_following_names_counts_as_the_agents_cpu_time(java):
    def costs(renames):
        result = java.run("Renames", renames, options=options)
        [*_, status] = read_records(result.cwd / "out", "AgentStatus")
        return result.measured["cpuNanos"], status["agentCpuNanos"]

    options = "file=out,cpu=off,wall=off,alloc=off"
    _, idle = costs(0)
    slowed, counted = costs(5000)
    # The JVM converts the name once for itself and once for the agent.
    assert slowed / 10 < counted - idle < slowed

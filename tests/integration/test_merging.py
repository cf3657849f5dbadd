"""Several real JVMs in one query."""

import json

import pytest

from support.collector import Profile, jvmpulse

pytestmark = pytest.mark.one_jdk

WORK = "jvmpulse.harness.CpuShares.scramble"


@pytest.fixture(scope="module")
def recordings(java):
    options = "file=out.jsonl,cpu=2ms,wall=10ms"
    results = [java.run("GeneratedFrames", decoys, options=options) for decoys in (0, 3, 12)]
    assert len({result.stdout for result in results}) == 3, "the proxies' numbers must differ"
    return [result.cwd / "out.jsonl" for result in results]


@pytest.mark.parametrize("kind", ["cpu", "wall"])
@pytest.mark.parametrize(
    ("caller", "generated"),
    [
        ("viaLambda", "$$Lambda"),
        ("viaReflection", "MethodAccessor|MethodHandleAccessor"),
        ("viaProxy", "$Proxy"),
        ("viaHandle", "LambdaForm$"),
    ],
)
def test_one_tower_for_each_code_path(recordings, kind, caller, generated):
    flags = ["--kind", kind, "--by", "process", "--format", "collapsed"]
    profile = Profile.parse(jvmpulse("profile", *recordings, *flags).stdout)
    path = profile.through(f"GeneratedFrames.{caller}").through(WORK)
    assert len(path.roots()) == 3
    towers = {stack[1 : stack.index(WORK)] for stack in path.stacks}
    assert len(towers) == 1, towers
    tower = ";".join(towers.pop())
    assert any(mark in tower for mark in generated.split("|")), tower


def test_each_process_has_its_busy_stacks_and_no_idle_ones(recordings):
    def processes(*flags):
        call = ["profile", *recordings, "--kind=wall", "--format=stacks-json", "--depth=1"]
        return json.loads(jvmpulse(*call, *flags).stdout)

    busy = processes("--where=thread=main")
    assert len({process["pid"] for process in busy}) == 3
    assert all([WORK] in [stack["frames"] for stack in process["stacks"]] for process in busy)
    # The finalizer thread has nothing to do, though a sample may catch it while it starts.
    awake = sum(each["total"] for each in processes("--where=thread=Finalizer"))
    asleep = sum(each["total"] for each in processes("--where=thread=Finalizer", "--state=off_cpu"))
    assert awake < asleep / 2

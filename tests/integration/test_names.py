"""Generated classes and renamed threads have one name in every process."""

import os

import pytest

from support import artifacts, harness

pytestmark = pytest.mark.one_jdk

PROXIED = "jvmpulse.harness.generated.Proxied"
JARS = ["guice", "guava", "failureaccess", "javax.inject", "aopalliance", "byte-buddy", "javassist"]


@pytest.fixture(scope="module")
def runs(java, jdk, collector):
    jars = [artifacts.jar(name) for name in JARS]
    classes = harness.compile_java("generators", harness.SOURCES / "generators", 8, *jars)
    flags = ["-cp", os.pathsep.join(map(str, [classes, *jars])), "-XX:TieredStopAtLevel=1"]
    found = {}
    for head_start in (0, 3):
        service = f"names-{jdk.version}-{head_start}"
        options = f"collector={collector.url},service={service},wall=10ms"
        found[service] = java.run(PROXIED, head_start, options=options, jvm_flags=flags).measured
    return found


def test_generated_classes_have_one_name(runs, jdk, collector):
    first, second = runs.values()
    assert [first[f"class.{i}"] == second[f"class.{i}"] for i in (0, 1, 2, 4)] == [0, 0, 0, 1]
    proxy = "jdk.proxy.$Proxy" if jdk.version >= 16 else "com.sun.proxy.$Proxy"
    own = ["Orders$$EnhancerByGuice", "Orders$ByteBuddy", "Orders_$$_jvst", "Proxy2"]
    for service in runs:
        profile = collector.profile("wall", service=service).through(f"{PROXIED}.pause")
        called = {stack[stack.index(f"{PROXIED}.main") + 1] for stack in profile.stacks}
        called.remove(f"{PROXIED}.pause")
        assert called == {f"{proxy}.run", *(f"{PROXIED}${name}.run" for name in own)}


def test_twenty_uuids_give_one_label(runs, collector):
    for service in runs:
        profile = collector.profile("wall", by="thread", service=service)
        labels = {stack[0] for stack in profile.stacks if f"{PROXIED}.pause" in stack}
        assert labels == {"[thread=main]", "[thread=query]", "[thread=facade-decade]"}

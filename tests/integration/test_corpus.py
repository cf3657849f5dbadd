"""Every method of java.base and of real Scala and Kotlin code is rewritten, and then verified."""

import os
from types import SimpleNamespace

import pytest

from support import artifacts, corpus, harness

pytestmark = [pytest.mark.min_jdk(11), pytest.mark.one_jdk]

# The fewest classes that must be verified, and methods that must be rewritten.
FLOORS = {
    "java.base": (6000, 45_000),
    "spark-core_2.12": (4800, 85_000),
    "scala-library": (2500, 45_000),
    "kotlin-stdlib": (950, 9500),
    "kotlinx-coroutines-core-jvm": (750, 4000),
}
# The verifier loads some of the classes that Spark's code names.
SPARK_NEEDS = [
    "hadoop-client-api",
    "jakarta.servlet-api",
    "json4s-ast_2.12",
    "kryo-shaded",
    "log4j-api",
    "log4j-core",
    "metrics-core",
    "scala-xml_2.12",
    "spark-common-utils_2.12",
    "spark-network-common_2.12",
    "spark-network-shuffle_2.12",
    "spark-unsafe_2.12",
]
# Their methods also get advice, around the probes.
ADVISED = ("scala-library", "kotlin-stdlib", "kotlinx-coroutines-core-jvm")
# One class for each kind of loader is spoilt, to show that the verifier sees what it is given.
SPOILT = {"java.base": "java/util/Stack.class", "kotlin-stdlib": "kotlin/Pair.class"}


def class_name(path):
    return path.removesuffix(".class").replace("/", ".")


def start_verifier(java, folder, bodies, paths):
    """Links the classes at `paths`, in a JVM that itself runs on bodies["java.base"]."""
    jars = {name: corpus.write_jar(folder / f"{name}.jar", body) for name, body in bodies.items()}
    (folder / "names").write_text("".join(f"{class_name(path)}\n" for path in paths))
    flags = ["-Xverify:all", "-Xshare:off", "-XX:TieredStopAtLevel=1"]
    flags += ["--patch-module", f"java.base={jars.pop('java.base')}"]
    classpath = [harness.classes(), *jars.values(), *map(artifacts.jar, SPARK_NEEDS)]
    flags += ["-cp", os.pathsep.join(map(str, classpath))]
    return java.start("Verify", folder / "names", options=None, jvm_flags=flags)


def verdicts(jvm):
    return dict(line.split(" ", 1) for line in jvm.wait(600).stdout.splitlines())


@pytest.fixture(scope="module")
def bodies(jdk, tmp_path_factory):
    original = {
        name: corpus.read_jar(artifacts.jar(name)) for name in FLOORS.keys() - {"java.base"}
    }
    original["java.base"] = corpus.java_base(jdk, tmp_path_factory.mktemp("image"))
    # The agent leaves it alone too: with probes in finalize(), every object would be finalizable.
    del original["java.base"]["java/lang/Object.class"]
    rewritten = {name: corpus.rewrite(classes) for name, classes in original.items()}
    probed = {name: dict(result.classes) for name, result in rewritten.items()}
    for name in ADVISED:
        advised = corpus.rewrite(probed[name], "advise_all")
        assert advised.methods == rewritten[name].methods, advised.refusals
        probed[name] = advised.classes
    probe = corpus.idle_probe(jdk, tmp_path_factory.mktemp("probe"))
    probed["java.base"] |= probe
    return SimpleNamespace(original=original, rewritten=rewritten, probed=probed, probe=probe)


@pytest.fixture(scope="module")
def before_and_after(java, bodies, tmp_path_factory):
    paths = [path for classes in bodies.original.values() for path in classes]
    jvms = [
        start_verifier(java, tmp_path_factory.mktemp("jars"), classes, paths)
        for classes in (bodies.original, bodies.probed)
    ]
    return [verdicts(jvm) for jvm in jvms]


@pytest.mark.parametrize("name", FLOORS)
def test_the_verifier_accepts_all_that_it_accepted_before(name, bodies, before_and_after):
    before, after = before_and_after
    accepted = [c for c in map(class_name, bodies.original[name]) if before[c] == "accepted"]
    assert {c: after[c] for c in accepted if after[c] != "accepted"} == {}

    result = bodies.rewritten[name]
    print(f"{len(accepted)} of {len(result.classes)} classes, {result.methods} methods")
    assert [refusal for refusal in result.refusals if "size limit" not in refusal] == []
    assert len(result.refusals) <= 2
    fewest_classes, fewest_methods = FLOORS[name]
    assert len(accepted) >= fewest_classes
    assert result.methods >= fewest_methods


def test_a_wrong_probe_would_be_noticed(java, bodies, tmp_path):
    spoilt = {"java.base": dict(bodies.probe), "kotlin-stdlib": {}}
    for name, path in SPOILT.items():
        spoilt[name][path] = bodies.probed[name][path].replace(b"\0\5(JI)V", b"\0\5(DI)V")
    found = verdicts(start_verifier(java, tmp_path, spoilt, SPOILT.values()))
    assert [verdict.split(":")[0] for verdict in found.values()] == ["java.lang.VerifyError"] * 2

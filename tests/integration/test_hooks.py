"""Hooks come and go without harm, and time the requests of the JDK's own HTTP server."""

import os
import zipfile

import pytest

from support import corpus, endpoints, harness
from support.collector import jvmpulse
from support.endpoints import OPTIONS, SECRET
from support.jvm import agent_flag
from support.waiting import wait_until

CHAIN = "com.sun.net.httpserver.Filter$Chain"
PAUSE_NANOS = 150e6
MOST_ENDPOINTS = 1000
# Each request, the status that it gets, and its endpoint.
PLAN = [
    (f"GET /order/{SECRET}", 200, "GET /order"),
    (f"{SECRET.upper()} /order", 200, "OTHER /order"),
    (f"PUT /{SECRET}", 404, "PUT /*"),
    ("GET /guarded", 403, "GET /guarded"),
    ("GET /handed", 200, "GET /handed"),
    ("GET /unavailable", 503, "GET /unavailable"),
    ("GET /broken", 0, "GET /broken"),
]
ROUNDS = 2
REDEFINITIONS = "-Xlog:redefine+class+load:file=redefined"


def redefinitions(jvm, name):
    return (jvm.cwd / "redefined").read_text().count(f"redefined name={name},")


def harness_jar(path, manifest=""):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("META-INF/MANIFEST.MF", f"Manifest-Version: 1.0\n{manifest}\n")
        for file in harness.classes().rglob("Served*.class"):
            archive.write(file, file.relative_to(harness.classes()))
    return path


def order(jvm, times, before=0):
    assert endpoints.Client(jvm).send(*["GET /order"] * times) == [(200, "order")] * times
    endpoints.await_requests(jvm.cwd / "out", before + times)


@pytest.mark.every_release
def test_each_request_counts_once_also_in_a_method_that_is_timed(java):
    options = f"{OPTIONS},methods={CHAIN}.doFilter"
    jvm = java.start("Served", options=options, jvm_flags=["-Xcheck:jni"])
    client, out = endpoints.Client(jvm), jvm.cwd / "out"
    for request, status, _ in PLAN * ROUNDS:
        assert client.send(request)[0][0] == status, request
    endpoints.await_requests(out, ROUNDS * len(PLAN))
    result = jvm.wait()
    assert "WARNING" not in result.stdout + result.stderr
    assert SECRET not in out.read_text().lower()

    assert endpoints.figure(out) == {endpoint: ROUNDS for _, _, endpoint in PLAN}
    assert endpoints.figure(out, "thrown") == {"GET /unavailable": ROUNDS, "GET /broken": ROUNDS}
    for endpoint in ("GET /guarded", "GET /handed"):
        assert endpoints.figure(out, "sumNanos")[endpoint] >= ROUNDS * PAUSE_NANOS
    wall = endpoints.wall_by_endpoint(out)
    assert wall.through("[endpoint=GET /guarded]").under("Served$Guard.authenticate") > 0
    assert wall.through("[endpoint=GET /handed]").under("Served.pause") == 0
    assert '"methodName":"doFilter"' in out.read_text().replace(" ", "")
    virtual = ["virtual-threads"] if java.jdk.version >= 21 else []
    assert endpoints.last_status(out)["integrations"] == ["jdk-httpserver", *virtual]


@pytest.mark.all_only
@pytest.mark.one_jdk
@pytest.mark.max_jdk(21)
def test_endpoints_past_the_limit_are_counted_together_under_a_security_manager(java, tmp_path):
    policy = tmp_path / "policy"
    policy.write_text("""grant {
        permission java.net.SocketPermission "127.0.0.1:*", "listen,accept,resolve";
        permission java.util.PropertyPermission "sun.net.httpserver.nodelay", "write";
    };""")
    flags = ["-Djava.security.manager", f"-Djava.security.policy={policy}"]
    contexts = MOST_ENDPOINTS + 50
    jvm = java.start("Served", contexts, options=OPTIONS, jvm_flags=flags)
    endpoints.Client(jvm).send(*(f"GET /many/{number}/" for number in range(contexts)))
    endpoints.await_requests(jvm.cwd / "out", contexts)
    counts = endpoints.figure(jvm.wait().cwd / "out")
    assert counts.total() == contexts
    assert MOST_ENDPOINTS - 5 <= len(counts) <= MOST_ENDPOINTS + 1
    assert {name for name, count in counts.items() if count > 1} == {"[other]"}


@pytest.mark.all_only
@pytest.mark.one_jdk
@pytest.mark.min_jdk(11)
def test_attaching_adds_the_hooks_and_stopping_takes_them_out(java):
    allow = ["-XX:+EnableDynamicAgentLoading"] if java.jdk.version >= 21 else []
    jvm = java.start("Served", options=None, jvm_flags=[REDEFINITIONS, *allow])
    client, out = endpoints.Client(jvm), jvm.cwd / "out"
    stack = client.send("GET /stack")

    jvmpulse("attach", jvm.pid, OPTIONS)
    assert client.send("GET /stack") == stack
    order(jvm, 3, before=1)
    for step, (off, on) in enumerate([("endpoints=off", "endpoints=on"), ("--stop", OPTIONS)], 1):
        jvmpulse("attach", jvm.pid, off)
        assert redefinitions(jvm, CHAIN) == 2 * step
        client.send("GET /unavailable")
        jvmpulse("attach", jvm.pid, on)
        order(jvm, 3, before=1 + 3 * step)
    assert jvm.wait().stderr == ""
    assert endpoints.figure(out) == {"GET /stack": 1, "GET /order": 9}


@pytest.mark.all_only
@pytest.mark.one_jdk
def test_the_hooks_outlast_another_agents_retransformation(java, tmp_path):
    manifest = f"Premain-Class: {harness.PACKAGE}.Served\nCan-Retransform-Classes: true\n"
    flags = [f"-javaagent:{harness_jar(tmp_path / 'agent.jar', manifest)}"]
    jvm = java.start("Served", options=OPTIONS, jvm_flags=flags)
    assert endpoints.Client(jvm).send("GET /retransform") == [(200, "retransformed")]
    order(jvm, 3, before=1)
    assert endpoints.figure(jvm.wait().cwd / "out") == {"GET /retransform": 1, "GET /order": 3}


@pytest.mark.all_only
@pytest.mark.one_jdk
@pytest.mark.min_jdk(11)
def test_an_unknown_version_runs_untouched_and_the_status_says_so(java):
    classes = harness.compile_java("standins", harness.SOURCES / "standins", 8)
    jvm = java.start("UnknownVersions", options=OPTIONS, jvm_flags=["-cp", classes, REDEFINITIONS])
    jvm.wait_for_output("jetty=")
    channel = "org.eclipse.jetty.server.HttpChannel"
    # It gets its hooks as it loads, since a framework has been seen by then.
    wait_until(lambda: redefinitions(jvm, channel) == 1, "the hooks to be taken out")
    result = jvm.wait()
    assert result.measured == {
        "tomcat": "served one",
        "jetty": "handled two",
        "tracer": "attached it",
    }
    assert redefinitions(jvm, "org.apache.catalina.connector.CoyoteAdapter") == 0
    status = endpoints.last_status(jvm.cwd / "out")
    assert "CoyoteAdapter has no suitable method service" in status["off"]["integration.tomcat"]
    assert f"{channel} has no suitable field _request" in status["off"]["integration.jetty"]
    assert "api.trace.Span" in status["off"]["integration.opentelemetry"].replace("/", ".")
    assert status["integrations"] == []
    assert not endpoints.figure(jvm.cwd / "out")


@pytest.mark.all_only
@pytest.mark.min_jdk(25)
def test_an_aot_cache_is_made_without_hooks_and_used_with_them(java, tmp_path):
    flags = ["-cp", harness_jar(tmp_path / "app.jar")]
    training = java.start(
        "Served",
        options=None,
        jvm_flags=[*flags, f"-XX:AOTCacheOutput={tmp_path}/app.aot"],
        env={"JAVA_TOOL_OPTIONS": agent_flag(OPTIONS)},
    )
    endpoints.Client(training).send("GET /order")
    assert "AOT cache" in endpoints.last_status(training.wait().cwd / "out")["off"]["integrations"]

    flags += ["-XX:AOTMode=on", f"-XX:AOTCache={tmp_path}/app.aot", "-Xlog:class+load:file=classes"]
    jvm = java.start("Served", options=OPTIONS, jvm_flags=flags)
    order(jvm, 3)
    assert endpoints.figure(jvm.wait().cwd / "out") == {"GET /order": 3}
    for name in (CHAIN, f"{harness.PACKAGE}.Served"):
        assert f" {name} source: shared objects file" in (jvm.cwd / "classes").read_text()


@pytest.mark.all_only
@pytest.mark.one_jdk
def test_advice_gets_its_operands_cannot_throw_and_is_compiled(java, tmp_path):
    path = "jvmpulse/harness/Advised$Subject.class"
    advised = corpus.rewrite({path: (harness.classes() / path).read_bytes()}, "advise_all")
    jar = corpus.write_jar(tmp_path / "advised.jar", advised.classes)
    flags = ["-cp", f"{jar}{os.pathsep}{harness.classes()}", "-Xbatch", "-XX:+PrintCompilation"]
    flags += ["-XX:CompileCommand=compileonly,*Subject::*", "-XX:CompileThresholdScaling=0.02"]
    result = java.run("Advised", 600, options=None, jvm_flags=flags)
    assert result.measured["working"].split() == [
        *("[1]", "[this,1,value,null]"),
        *("[this,40]", "[this,40,value,5.0,null]", "->5.0"),
        *("[7]", "[7,value,7,null]", "->7"),
        *("[x]", "[x,value,NumberFormatException,null]", "->NumberFormatException"),
        *("[this]", "[this,value,own]", "->own@fail"),
    ]
    assert result.measured["failing"] == "->5.0 ->7 ->NumberFormatException ->own@fail"
    log = [line.split() for line in result.stdout.splitlines() if "Subject::" in line]
    assert [line for line in log if "SKIPPED:" in line or "compilable" in line] == []
    for method in ("halve", "lockAndCatch", "fail"):
        name = f"{harness.PACKAGE}.Advised$Subject::{method}"
        assert {line[line.index(name) - 1] for line in log if name in line} >= {"3", "4"}

"""Plain servlets on real containers: each request counts once, under its servlet's pattern."""

import os
from collections import Counter

import pytest

from support import artifacts, endpoints, harness, jdks, spring
from support.endpoints import SECRET
from support.jvm import Java

pytestmark = pytest.mark.all_only

PACKAGE = "jvmpulse.harness.servlets"
PAUSE_NANOS = 150e6
# The line of tools/frameworks.txt, the JDK, the servlet API, and the argument of Container.
CONTAINERS = [
    ("tomcat9", 8, "javax", "tomcat"),
    ("tomcat11", 25, "jakarta", "tomcat"),
    ("jetty9", 8, "javax", "org.eclipse.jetty.servlet"),
    ("jetty11", 11, "jakarta", "org.eclipse.jetty.servlet"),
    ("jetty12-ee8", 17, "javax", "org.eclipse.jetty.ee8.servlet"),
    ("jetty12-ee11", 21, "jakarta", "org.eclipse.jetty.ee11.servlet"),
]
# Each request, the status that it gets, and its endpoint.
PLAN = [
    ("GET /site/a", 200, "GET /site/a"),
    (f"POST /site/{SECRET}.do", 200, "POST /site/*.do"),
    (f"{SECRET.upper()} /site/a", 200, "OTHER /site/a"),
    (f"GET /site/b/{SECRET}", 200, "GET /site/b/*"),
    (f"DELETE /site/b/{SECRET}", 403, "DELETE /site/b/*"),
    (f"GET /site/{SECRET}", 404, "GET /site/*"),
    ("GET /site/forward", 200, "GET /site/forward"),
    ("GET /site/async", 200, "GET /site/async"),
    ("GET /site/twice", 200, "GET /site/twice"),
    ("GET /site/forgotten", 500, "GET /site/forgotten"),
    ("GET /site/broken", 500, "GET /site/broken"),
]
ROUNDS = 2


def class_path(api, framework):
    sources, jars = harness.SOURCES / "servlets", artifacts.framework("tomcat10")
    if api == "javax":
        sources = harness.edited_copy("javax-sources", sources, "s/jakarta[.]/javax./g")
        jars = artifacts.framework("tomcat9")
    classes = harness.compile_java(f"{api}-servlets", sources, 8, *jars)
    return ["-cp", os.pathsep.join(map(str, [classes, *artifacts.framework(framework)]))]


def serve(tmp_path, container, plan, counted):
    """Returns the agent's file, once it has the `counted` requests of each round."""
    framework, version, api, argument = container
    flags = [*class_path(api, framework), *spring.QUICK, "-Djava.io.tmpdir=."]
    java = Java(jdks.find(version), tmp_path)
    with java.start(
        f"{PACKAGE}.Container", argument, options=endpoints.OPTIONS, jvm_flags=flags
    ) as jvm:
        client = endpoints.Client(jvm)
        for _ in range(ROUNDS):
            for request, status, _ in plan:
                assert client.send(request)[0][0] == status, request
        endpoints.await_requests(jvm.cwd / "out", ROUNDS * counted)
        jvm.wait()
    assert SECRET not in (jvm.cwd / "out").read_text().lower()
    return jvm.cwd / "out"


@pytest.mark.parametrize("container", CONTAINERS, ids=lambda container: container[0])
def test_a_known_container(tmp_path, container):
    plan = PLAN.copy()
    if not container[0].startswith("jetty12"):
        plan.append((f"GET /{SECRET}", 404, "GET /*"))
    out = serve(tmp_path, container, plan, len(plan))
    assert endpoints.figure(out) == {endpoint: ROUNDS for _, _, endpoint in plan}
    assert endpoints.figure(out, "thrown") == {
        name: ROUNDS for _, code, name in plan if code == 500
    }

    nanos = endpoints.figure(out, "sumNanos")
    for endpoint, pauses in {
        "DELETE /site/b/*": 1,
        "GET /site/async": 1,
        "GET /site/twice": 2,
    }.items():
        assert nanos[endpoint] >= ROUNDS * pauses * PAUSE_NANOS
    wall = endpoints.wall_by_endpoint(out)
    assert wall.through("[endpoint=DELETE /site/b/*]").under("Site$Guard.doFilter") > 0
    assert wall.through("[endpoint=GET /site/twice]").under("Site.pause") > 0
    handed_over = Counter()
    for stack, weight in wall.through("Site.pause").stacks.items():
        if any("lambda$handOver" in frame for frame in stack):
            handed_over[stack[0]] += weight
    assert list(handed_over) == ["[endpoint=]"]

    status = endpoints.last_status(out)
    assert container[0].startswith(tuple(status["integrations"]))
    assert not [key for key in status["off"] if key.startswith("integration")]
    assert not {"adviceErrors", "untimedRequests"} & set(status["dropped"])


def test_another_container_is_seen_at_its_servlets(tmp_path):
    seen = [row for row in PLAN if row[1] != 403]
    out = serve(tmp_path, ("undertow", 17, "jakarta", "undertow"), PLAN, len(seen))
    assert endpoints.figure(out) == {endpoint: ROUNDS for _, _, endpoint in seen}
    assert endpoints.figure(out, "thrown") == {"GET /site/broken": ROUNDS}
    assert endpoints.last_status(out)["integrations"] == ["servlet"]


@pytest.mark.one_jdk
def test_class_loaders_can_refuse_the_advice_and_can_be_unloaded(java):
    flags = class_path("jakarta", "tomcat10")
    result = java.run(f"{PACKAGE}.Redeploy", options=endpoints.OPTIONS, jvm_flags=flags)
    assert result.measured == {"open": "served", "sandbox": "served", "unloaded": "true"}
    assert endpoints.figure(result.cwd / "out") == {"GET /*": 1}

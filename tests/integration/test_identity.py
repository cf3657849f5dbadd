"""Cluster processes know who they are, and group with their application from their first record."""

import json
import time

import pytest

from support import harness
from support.collector import jvmpulse
from support.jvm import read_records
from support.records import record
from support.waiting import wait_until

DRIVER = "org.apache.spark.deploy.SparkSubmit"
EXECUTOR = "org.apache.spark.executor.CoarseGrainedExecutorBackend"


def start(java, main, *args, options, env=None, flags=()):
    classes = harness.compile_java("standins", harness.SOURCES / "standins", 8)
    return java.start(
        main, *args, options=options, env=env, jvm_flags=["-cp", str(classes), *flags]
    )


def identities(records, *fields):
    return {tuple(record.get(field) for field in fields) for record in records}


def selected(source, where, *sources, **how):
    output = jvmpulse("records", source, *sources, "--where", where, **how).stdout
    return [json.loads(line) for line in output.splitlines()]


def test_a_driver_groups_with_its_executor_from_its_start(java, collector):
    app = f"app-{java.jdk}"
    options = f"collector={collector.url},file=out.jsonl,interval=200ms"
    driver = start(java, DRIVER, "--class", app, "job.jar", options=options)
    pod = {"SPARK_EXECUTOR_POD_NAME": f"{app}-3", "CONTAINER_ID": f"container_{app}"}
    # As in the pod of a StatefulSet, only SparkEnv has the executor's id.
    flags = ["--app-id", app, "--executor-id", "EXECID"]
    executor = start(java, EXECUTOR, *flags, options=options, env={**pod, "EXECUTOR_ID": "3"})
    wait_until(lambda: len(collector.records("AgentStatus", service=app)) > 1, "early windows")
    for jvm in (driver, executor):
        jvm.send_line(f"{app} Nightly {app}")
    assert driver.wait().measured["initialisedBy"] == "main"
    executor.wait()

    files = [driver.cwd / "out.jsonl", executor.cwd / "out.jsonl"]
    sent = [record for file in files for record in read_records(file)]
    assert "appId" not in sent[0] and sent[0]["identityPending"]
    assert identities(sent, "executor") == {("driver",), (None,), ("3",)}
    for where in (f"appId={app}", f"service=Nightly {app}"):
        for found in (selected(collector.url, where), selected(files[0], where, files[1])):
            assert identities(found, "processUuid", "seq") == identities(sent, "processUuid", "seq")
            assert identities(found, "role", "executor") == {
                ("driver", "driver"),
                ("executor", "3"),
            }
    for where in ({"pod": f"{app}-3"}, {"container": f"container_{app}"}):
        for found in (collector.processes(**where), collector.records(**where)):
            assert identities(found, "executor", "pod") == {("3", f"{app}-3")}


@pytest.mark.one_jdk
def test_a_context_that_ends_within_a_window_is_caught_and_options_win(java):
    driver = start(java, DRIVER, "job.jar", options="file=out.jsonl,interval=1h,service=mine")
    file = driver.cwd / "out.jsonl"
    wait_until(lambda: file.exists() and file.stat().st_size, "the first record")
    driver.send_line("local-1 Nightly")
    driver.wait_for_output("started")
    time.sleep(2)  # The context's lifetime. Nothing shows before the window ends.
    driver.send_line("stop")
    driver.wait()
    last = read_records(file)[-1]
    assert (last["final"], last["appId"], last["service"]) == (True, "local-1", "mine")


@pytest.mark.parametrize(("executor", "role"), [("driver", "driver"), ("7", "executor")])
def test_any_program_is_what_its_spark_env_says(java, executor, role):
    options = "file=out.jsonl,interval=200ms"
    main, env = "jvmpulse.harness.SparkInside", {"EXECUTOR_ID": executor}
    jvm = start(java, main, options=options, env=env, flags=["-Xcheck:jni"])
    file = jvm.cwd / "out.jsonl"
    wait_until(lambda: file.exists() and b"AgentStatus" in file.read_bytes(), "a window")
    jvm.send_line("app-1 Nightly")
    assert "WARNING" not in jvm.wait().stdout
    first, *_, last = read_records(file)
    fields = ("role", "executor", "appId", "service", "identityPending")
    assert identities([first], *fields) == {
        (None, None, None, "jvmpulse.harness.SparkInside", None)
    }
    assert identities([last], *fields) == {(role, executor, "app-1", "Nightly", None)}


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (2, 0, 3, 1)])
def test_early_records_join_the_first_application_in_any_order(fresh_collector, order):
    records = [
        record("driver", 0, "IO", identityPending=True),
        record("driver", 1, "IO", 10_000, appId="first"),
        record("driver", 2, "IO", 20_000, appId="second"),
        record("never", 3, "IO", identityPending=True),
    ]
    for index in order:
        fresh_collector.post([records[index]])
    lines = "".join(f"{json.dumps(records[index])}\n" for index in order)
    for where, expected in {"appId=first": [0, 1], "appId=second": [2], "appId=": [3]}.items():
        assert [found["seq"] for found in selected(fresh_collector.url, where)] == expected
        if order != (2, 0, 3, 1):  # A recording is read once, so its order has a say.
            piped = selected("/dev/stdin", where, input=lines)
            assert sorted(found["seq"] for found in piped) == expected

"""docs/records.md names every field that the agent sends, under the right heading."""

import re
from collections import defaultdict

import pytest

from support.endpoints import Client
from support.jvm import read_records
from support.paths import ROOT

# The keys of these objects are data.
MAPS = {"labels", "off", "dropped", "thinned", "settings"}


def names_by_heading():
    sections = re.split(r"^## ", (ROOT / "docs/records.md").read_text(), flags=re.M)[1:]
    return {text.partition("\n")[0]: set(re.findall(r"`(\w+)`", text)) for text in sections}


def field_names(value):
    if isinstance(value, list):
        for item in value:
            yield from field_names(item)
    elif isinstance(value, dict):
        for name, member in value.items():
            yield name
            if name not in MAPS:
                yield from field_names(member)


@pytest.mark.one_jdk
def test_every_field_is_explained(java):
    options = "file=out.jsonl,label.team=a,wall=10ms,methods=jvmpulse.harness.OwnMetrics.print*"
    options += ",arguments=java.io.PrintStream.println:1"
    result = java.run("OwnMetrics", options=options, jvm_flags=["-Xmx256m"])
    deadlocked = java.run("Deadlocks", options="file=out.jsonl")
    failed = java.start("Failures", 0, options="file=out.jsonl", jvm_flags=["-Xmx64m"])
    failed.send_line("heap")
    server = java.start("Served", options="file=out.jsonl")
    Client(server).send("GET /order", "GET /broken")
    sent = defaultdict(set)
    for run in (result, deadlocked, failed.wait(), server.wait()):
        for record in read_records(run.cwd / "out.jsonl"):
            sent[record["type"]].update(field_names(record))
    explained = names_by_heading()
    common = explained.pop("Common fields")
    assert sent.keys() == explained.keys()
    explained["EndpointLatency"] |= explained["MethodLatency"]
    explained["SlowCalls"] |= explained["Profile"]
    unexplained = {kind: names - common - explained[kind] for kind, names in sent.items()}
    assert {kind: names for kind, names in unexplained.items() if names} == {}

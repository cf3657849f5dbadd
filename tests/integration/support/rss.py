"""What holds for the `rssParts` of any JVM."""

from typing import Any

ALWAYS = {"heap", "metaspace", "code", "stacks", "mallocInUse", "mallocRetained", "mappedFiles"}


def check_sums(records: list[dict[str, Any]]) -> dict[str, Any]:
    """The parts add up in each CpuAndMemory record that has them. Returns the last such record."""
    divided = [record for record in records if "rssParts" in record]
    for record in divided:
        assert sum(record["rssParts"].values()) == record["vmRSS"]
        assert min(record["rssParts"].values()) >= 0
    return max(divided, key=lambda record: record["seq"])


def check_explained(records: list[dict[str, Any]]) -> None:
    last = check_sums(records)
    assert {part for part, size in last["rssParts"].items() if size > 0} >= ALWAYS
    assert last["rssParts"]["other"] < 0.1 * last["vmRSS"], last["rssParts"]

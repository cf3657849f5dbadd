"""Records written by hand, for queries whose answers are known."""

import time
from collections.abc import Iterable
from typing import Any

START = (int(time.time()) // 60 - 10) * 60_000
NASTY = '=<b>"a;b",\n\x1b[2J\x9b'

Record = dict[str, Any]


def record(process: str, seq: int, record_type: str, offset: int = 0, **fields: Any) -> Record:
    """Covers ten seconds from START + offset. The process's name is its service's too."""
    start = START + offset
    identity = {"processUuid": process, "host": "box", "service": process, "seq": seq}
    return {
        "type": record_type,
        "schema": 1,
        "epochMillis": start + 10_000,
        **identity,
        "startMillis": start,
        **fields,
    }


def encode_stacks(samples: Iterable[tuple[Iterable[str], int, dict[str, str]]]) -> Record:
    """A Profile's own fields, from (frames, weight, labels)."""
    frames: dict[str, int] = {}
    nodes: dict[tuple[int, int], int] = {}
    label_sets: list[dict[str, str]] = []
    encoded = []
    for stack, weight, labels in samples:
        node = 0
        for name in stack:
            node = nodes.setdefault((node, frames.setdefault(name, len(frames))), len(nodes) + 1)
        if labels not in label_sets:
            label_sets.append(labels)
        encoded.append(f"{node} {label_sets.index(labels)} {weight} 1")
    return {
        "encoding": 1,
        "frames": list(frames),
        "frameTypes": "j" * len(frames),
        "labelSets": label_sets,
        "nodes": " ".join(f"{n - parent} {frame} 0" for (parent, frame), n in nodes.items()),
        "samples": " ".join(encoded),
    }

"""Random profiles and queries, for comparing a store's flame graphs with a file's."""

import random
from pathlib import Path

from support.collector import Collector, jvmpulse
from support.records import NASTY, START, Record, encode_stacks, record
from support.wire import lines

Query = list[tuple[str, str]]

NAMES = ["a", "b", "c", NASTY, *(f"rare{i}" for i in range(8))]


def random_stack(rng: random.Random, phase: int) -> list[str]:
    """Two trunks that change with the phase, and twigs that seldom recur."""
    trunk = rng.choice([["main", f"phase{phase}", "a", "a"], ["pool"], []])
    return trunk + rng.choices(NAMES, [20, 8, 4, 2] + [1] * 8, k=rng.randrange(7))


def random_profile(rng: random.Random, process: str, window: int) -> Record:
    samples = [
        (
            random_stack(rng, window // 8),
            rng.choices([0, 10, 30, 7, 5000], [2, 200, 20, 2, 1])[0],
            {"thread": rng.choice("xy"), "state": rng.choice(["RUNNABLE", "WAITING"])},
        )
        for _ in range(80)
    ]
    kind = rng.choice(["wall", "wall", "wall", "cpu", "live"])
    return record(process, window, "Profile", window * 10_000, kind=kind, **encode_stacks(samples))


def random_profiles(windows: int) -> list[Record]:
    rng = random.Random(1)
    return [random_profile(rng, f"p{n}", window) for window in range(windows) for n in range(4)]


def random_query(rng: random.Random) -> Query:
    query = [("kind", rng.choice(["wall", "wall", "wall", "cpu", "live"]))]
    query += [("min-width", rng.choice(["0.01", "0.3", "1", "5", "25"]))]
    if rng.random() < 0.5:
        query += [("focus", name) for name in random_stack(rng, rng.randrange(3))[:5]]
    extras = [
        ("where", rng.choice(["service=p1", "service!=p2"])),
        ("where", "thread=x"),
        ("from", str(START + rng.randrange(10) * 10_000)),
        ("to", str(START + rng.randrange(11, 24) * 10_000)),
        ("value", "samples"),
        ("trim", "10"),
    ]
    if query[0][1] == "wall":
        extras.append(("state", "on_cpu"))
    query += [extra for extra in extras if rng.random() < 0.3]
    rarer = [("search", "rare1"), ("reverse", "true"), ("by", "thread"), ("depth", "3")]
    return query + [extra for extra in rarer if rng.random() < 0.05]


def assert_equal_trees(collector: Collector, recording: Path, query: Query) -> bool:
    """Tells whether the graph left anything out."""
    flags = ["--format=tree", *(f"--{key}={value}" for key, value in query)]
    stored = jvmpulse("profile", collector.url, *flags, check=False)
    plain = jvmpulse("profile", recording, *flags, check=False)
    assert plain.returncode != 2, plain.stderr
    assert (stored.returncode, stored.stdout) == (plain.returncode, plain.stdout), query
    return plain.stdout.count('"trimmed"') > 1


def save(folder: Path, records: list[Record]) -> Path:
    (folder / "plain.jsonl").write_bytes(lines(records))
    return folder / "plain.jsonl"

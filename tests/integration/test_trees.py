"""Trimming, focus and search on random, very large and very deep trees."""

import itertools
import json
import random
import re
from collections import Counter
from fractions import Fraction

import pytest

from support.collector import Profile, jvmpulse
from support.records import encode_stacks, record


def as_collapsed(stacks):
    return "".join(f"{';'.join(stack)} {weight}\n" for stack, weight in stacks.items())


def query(stacks, form, *flags):
    return jvmpulse("profile", "-", "--format", form, *flags, input=as_collapsed(stacks)).stdout


def flatten(node, key, path=()):
    """The nodes that have the field `key`, by path."""
    found = {path: node[key]} if key in node else {}
    for child in node["children"]:
        found |= flatten(child, key, (*path, child["name"]))
    return found


def random_stacks(rng):
    """Small weights make exact ties with the threshold common; large ones defeat doubles."""
    largest = rng.choice([1, 4, 1000, 2**55])
    names = "abcde"[: rng.randint(2, 5)]
    return {
        tuple(rng.choices(names, k=rng.randint(1, 7))): rng.randint(1, largest)
        for _ in range(rng.randint(1, 80))
    }


def totals_of(stacks):
    totals = Counter()
    for stack, weight in stacks.items():
        totals.update({stack[:length]: weight for length in range(len(stack) + 1)})
    return totals


def model(totals, trim, min_width="0", focus=()):
    """The rule as the manual words it. Returns the nodes that stay, and the dropped subtrees."""

    def is_small(path):
        share = Fraction(100 * totals[path])
        return share / totals[path[:-1]] < Fraction(trim) or share / totals[focus] < Fraction(
            min_width
        )

    kept = {focus[:length] for length in range(len(focus) + 1)}
    dropped = set()
    for path in sorted(totals, key=len):
        if len(path) > len(focus) and path[: len(focus)] == focus and path[:-1] in kept:
            (dropped if is_small(path) else kept).add(path)
    return {path: totals[path] for path in kept}, dropped


def random_percent(rng):
    return rng.choice(["0", "10", "12.5", "20", "25", "50", "100", f"{rng.uniform(0, 60):.3f}"])


@pytest.mark.parametrize("seed", range(100))
def test_trim_drops_exactly_the_nodes_below_the_share_of_their_parent(seed):
    rng = random.Random(seed)
    stacks, trim = random_stacks(rng), random_percent(rng)
    totals = totals_of(stacks)
    kept, dropped = model(totals, trim)
    reply = json.loads(query(stacks, "tree", "--trim", trim))
    assert flatten(reply["data"], "value") == kept
    assert (reply["total"], reply["trimmed"]) == (totals[()], sum(totals[p] for p in dropped))
    lines = Profile.parse(query(stacks, "collapsed", "--trim", trim))
    assert lines.total == totals[()]
    assert {p: w for p, w in totals_of(lines.stacks).items() if p != ("[trimmed]",)} == kept


@pytest.mark.parametrize("seed", range(100, 150))
def test_focus_search_and_reverse_combine_with_trimming(seed):
    rng = random.Random(seed)
    given, trim, width = random_stacks(rng), random_percent(rng), rng.choice(["0.5", "5", "25"])
    reverse = rng.choice([False, True])
    stacks = {stack[::-1] if reverse else stack: weight for stack, weight in given.items()}
    totals = totals_of(stacks)
    focus = rng.choice(list(stacks))[: rng.randint(0, 2)]
    kept, dropped = model(totals, trim, width, focus)
    lost, hidden = Counter(), Counter()
    for path in dropped:
        lost[path[:-1]] += totals[path]
        for stack, weight in stacks.items():
            if stack[: len(path)] == path and "b" in stack[len(path) - 1 :]:
                hidden[path[:-1]] += weight

    flags = [f"--trim={trim}", f"--min-width={width}", f"--reverse={reverse}", "--search=B"]
    reply = json.loads(query(given, "tree", *flags, *(f"--focus={name}" for name in focus)))
    assert flatten(reply["data"], "value") == kept
    assert flatten(reply["data"], "trimmed") == dict(lost)
    assert flatten(reply["data"], "hidden") == dict(hidden)
    assert reply["trimmed"] == lost.total()
    assert reply["matched"] == sum(weight for stack, weight in stacks.items() if "b" in stack)


def post_stacks(collector, service, stacks):
    fields = encode_stacks((stack, weight, {}) for stack, weight in stacks.items())
    collector.post([record(service, 1, "Profile", kind="cpu", **fields)])

    def ask(form, *flags):
        where = f"--where=service={service}"
        return jvmpulse("profile", collector.url, where, "--format", form, *flags).stdout

    return ask


def test_search_and_focus_reach_a_tiny_frame_among_200_000_nodes(collector):
    levels = [
        [f"{level}{i}" for i in range(width)]
        for level, width in zip("abc", (20, 100, 100), strict=True)
    ]
    stacks = dict.fromkeys(itertools.product(*levels), 9999)
    needle = ("a7", "b42", "c3", "com.acme.Needle.find")
    stacks[needle] = 200_000
    whole = sum(stacks.values())
    assert stacks[needle] * 10_000 == whole
    ask = post_stacks(collector, "wide", stacks)
    pixel = ["--trim=0.1", "--min-width=0.1", "--search=needle"]

    overview = json.loads(ask("tree", *pixel))
    assert (overview["total"], overview["matched"]) == (whole, 200_000)
    assert len(flatten(overview["data"], "value")) == 21
    assert flatten(overview["data"], "hidden") == {("a7",): 200_000}

    (frame,) = json.loads(ask("frames", *pixel))["frames"]
    assert (frame["self"], frame["path"]) == (200_000, list(needle))
    zoomed = json.loads(ask("tree", *pixel, *(f"--focus={name}" for name in frame["path"])))
    totals = [whole, 10_000 * 9999 + 200_000, 100 * 9999 + 200_000, 209_999, 200_000]
    assert flatten(zoomed["data"], "value") == {needle[:n]: v for n, v in enumerate(totals)}

    table = json.loads(ask("frames", "--trim=50", "--min-width=50"))
    assert (table["count"], sum(frame["self"] for frame in table["frames"])) == (221, whole)


def test_a_stack_5000_frames_deep(collector):
    deep = tuple(
        f"com.acme.orders.internal.RecursiveDescentParser.parseLevel{i}" for i in range(5000)
    )
    ask = post_stacks(collector, "deep", {deep: 3, ("shallow",): 1})

    def names(text):
        """Python's JSON reader cannot nest this deep."""
        assert text.count("[") == text.count("]")
        return tuple(re.findall(r'"name":"([^"]+)"', text)[1:])

    assert names(ask("tree", "--trim=50")) == deep
    assert names(ask("tree", "--reverse", f"--focus={deep[-1]}")) == deep[::-1]
    assert names(ask("tree", *(f"--focus={name}" for name in deep[:700]))) == deep
    assert (
        names(
            jvmpulse(
                "diff",
                collector.url,
                "--format=tree",
                "--where=service=deep",
                "--base-where=service=deep",
                "--trim=50",
            ).stdout
        )
        == deep
    )
    (frame,) = json.loads(ask("frames", "--search=Level4999"))["frames"]
    assert frame["path"] == list(deep)


def test_a_reversed_tree_past_the_limit_is_refused():
    """Each of 5,000 frames has weight, so the reversed stacks make 12.5 million nodes."""
    fields = encode_stacks([([f"f{i}" for i in range(5000)], 1, {})])
    fields["samples"] = " ".join(f"{node} 0 1 1" for node in range(1, 5001))
    line = json.dumps(record("steep", 1, "Profile", kind="cpu", **fields))
    done = jvmpulse("profile", "-", "--reverse", input=line, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "use --depth" in done.stderr

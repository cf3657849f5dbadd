"""Reads pprof files with Go's own tool."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

_LOCATION = re.compile(r"^ *(\d+): 0x0 M=1 (.*) :(\d+)(?::0)? s=0", re.M)
_SAMPLE = re.compile(r"^ *(\d+): ([\d ]+)$", re.M)
_LABELLED_SAMPLE = re.compile(r"^([\d ]+): ([\d ]+)\n(?: +([a-z]\w*:\[.*)\n)?", re.M)
_LABEL = re.compile(r"(\w+):\[(.*?)\](?= \w+:\[| ?$)")

Labelled = tuple[tuple[str, ...], frozenset[tuple[str, str]]]


def run(*arguments: str | Path) -> str:
    go = shutil.which("go")
    if not go:
        raise LookupError("Go is not on PATH; run tools/bootstrap test")
    done = subprocess.run([go, "tool", "pprof", *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        raise AssertionError(f"pprof failed\n{done.stderr}")
    return done.stdout


def _location_names(raw: str) -> dict[str, str]:
    return {
        number: name if line == "0" else f"{name}:{line}"
        for number, name, line in _LOCATION.findall(raw)
    }


def read_labelled(*paths: Path) -> tuple[list[str], Counter[Labelled]]:
    """The merged files' sample types, and the last type's values by stack and labels."""
    raw = run("-raw", *paths)
    names = _location_names(raw)
    samples: Counter[Labelled] = Counter()
    for values, numbers, labels in _LABELLED_SAMPLE.findall(raw):
        stack = tuple(map(names.__getitem__, reversed(numbers.split())))
        samples[stack, frozenset(_LABEL.findall(labels))] += int(values.split()[-1])
    return raw.partition("Samples:\n")[2].partition("\n")[0].split(), samples


def read(path: Path) -> tuple[str, dict[tuple[str, ...], int]]:
    """The sample type as TYPE/UNIT, and the values by stack, root first, with any lines."""
    raw = run("-raw", path)
    names = _location_names(raw)
    stacks: Counter[tuple[str, ...]] = Counter()
    for value, numbers in _SAMPLE.findall(raw):
        stacks[tuple(names[number] for number in reversed(numbers.split()))] += int(value)
    return raw.partition("Samples:\n")[2].split()[0], dict(stacks)

"""Reads pprof files with Go's own tool."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

_LOCATION = re.compile(r"^ *(\d+): 0x0 M=1 (.*) :(\d+)(?::0)? s=0", re.M)
_SAMPLE = re.compile(r"^ *(\d+): ([\d ]+)$", re.M)


def run(*arguments: str | Path) -> str:
    go = shutil.which("go")
    if not go:
        raise LookupError("Go is not on PATH; run tools/bootstrap test")
    done = subprocess.run([go, "tool", "pprof", *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        raise AssertionError(f"pprof failed\n{done.stderr}")
    return done.stdout


def read(path: Path) -> tuple[str, dict[tuple[str, ...], int]]:
    """The sample type as TYPE/UNIT, and the values by stack, root first, with any lines."""
    raw = run("-raw", path)
    names = {
        number: name if line == "0" else f"{name}:{line}"
        for number, name, line in _LOCATION.findall(raw)
    }
    stacks: Counter[tuple[str, ...]] = Counter()
    for value, numbers in _SAMPLE.findall(raw):
        stacks[tuple(names[number] for number in reversed(numbers.split()))] += int(value)
    return raw.partition("Samples:\n")[2].split()[0], dict(stacks)
